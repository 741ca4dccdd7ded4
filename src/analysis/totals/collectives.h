/* The totals of NCCL's calls.
 *
 * A rank's kernel runs from that rank's arrival until all have finished. So the shortest kernel of
 * a call is its transfer, and what another rank's kernel takes beyond that is waiting. This needs
 * no shared clock, but it needs the kernels of all the ranks. */
#pragma once

#include "core/annotations.h"

/* All zero is empty, and matches no calls. */
typedef struct {
    const uint32_t
        *process; /* points to the process that a record comes from, if there are several */
    size_t process_count;
    profi_map rows;
    profi_map unmatched; /* by id: the calls that some ranks' kernels have not come for */
    size_t unmatched_kernels;
    profi_vector waiting; /* profi_rank_waiting, by process */
} profi_collectives;

/* One process's part in the calls that all ranks' kernels were found for. */
typedef struct {
    uint64_t calls;
    uint64_t wait_ns;
    uint64_t
        awaited_ns; /* in the calls that it joined last: for how long it was the only one missing */
} profi_rank_waiting;

/* False without memory. */
bool profi_collectives_add(profi_collectives *all, const profi_collective_record *record);
void profi_collectives_free(profi_collectives *all);

/* Adds a child for each kind of call, number of ranks and power of two of the bytes. */
void profi_collectives_describe(const profi_collectives *all, prof_sample *table);

profi_rank_waiting profi_collectives_waiting(const profi_collectives *all, size_t process);
