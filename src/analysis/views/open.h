/* What was open in each process, and which processes are not where the others are. */
#pragma once

#include "core/open.h"
#include "core/process_info.h"
#include "core/sink.h"

/* The latest snapshot of one process. A zeroed one is empty. */
typedef struct {
    profi_vector notes;                /* profi_open_note */
    const profi_process_info *process; /* needed only if there are several */
    uint64_t time_ns;                  /* notes of another time are ignored */
    bool out_of_memory;
} profi_open_set;

profi_sink profi_open_set_sink(profi_open_set *set);

/* Its own name, short and escaped. */
profi_label profi_open_label(const profi_open_note *open);

/* Adds a child for each note of each set. */
void profi_open_describe(const profi_open_set *sets, size_t count, prof_sample *parent);

/* Gives a child for each group of processes that are in the same regions, the smallest group first.
 * It has none if nothing is open. */
prof_sample *profi_open_whereabouts(const profi_open_set *sets, size_t count, uint64_t time_ns);
