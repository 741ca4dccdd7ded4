/* The launches that have not finished, for snapshots. */
#pragma once

#include "collect/state.h"
#include "core/open.h"

#define PROFI_OPEN_LAUNCH_ROWS 16

/* A thread's launches whose records have not come, with a row for each kernel, region and stack. */
typedef struct profi_open_launches {
    profi_open_note rows[PROFI_OPEN_LAUNCH_ROWS]; /* oldest first; their notes are not filled in */
    size_t count;
    uint64_t unlisted;
} profi_open_launches;

void profi_launches_list_open(const profi_collector *collector, const profi_known_thread *thread,
                              profi_open_launches *list);

/* As profi_waits_find_open(), for a launching call. It blocks while the GPU's queue is full. */
bool profi_launches_find_open_call(const profi_collector *collector,
                                   const profi_known_thread *thread, profi_open_note *wait);

/* For a launch that is settled because the run ends. If its work never finished, it stays listed.
 */
void profi_launches_keep_if_unfinished(const profi_collector *collector, profi_known_thread *thread,
                                       const profi_launch *launch);
