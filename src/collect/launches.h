/* Joins operations to their launches, and decides when a launch has given all its records. From
 * then on the launch is settled. */
#pragma once

#include "collect/state.h"
#include "core/open.h"
#include "cuda/batches.h"

/* The table keeps this many of the newest launches, settled or not, because a graph gives any
 * number of records. It grows only if most of them are unsettled. */
#define PROFI_LAUNCH_BUCKET_BITS 18
#define PROFI_LAUNCHES_KEPT (1U << PROFI_LAUNCH_BUCKET_BITS)

profi_entry_handler profi_on_launch, profi_on_return;

/* Says that from this time on, launches go unrecorded or are recorded again. */
void profi_launches_note_skipping(profi_collector *collector, bool skipping, uint64_t ns);

/* Stops waiting for the return of the thread's newest launch, which may have been dropped. */
void profi_launches_assume_return(profi_collector *collector, profi_known_thread *thread);

/* The launches of the batch's operations must have been read. */
void profi_launches_join(profi_collector *collector, profi_batch *batch);

/* Settles the launches whose batches have all been joined, or with `give_up` all launches. */
void profi_launches_settle(profi_collector *collector, bool give_up);

/* As profi_collector_launches_pending(). */
bool profi_launches_pending(const profi_collector *collector, uint32_t thread_id, uint64_t ns);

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

void profi_launches_free(profi_launch_table *launches);
uint64_t profi_launches_bytes(const profi_launch_table *launches);
