/* What each host thread did lately: the regions that it was in, and the calls in which it waited.
 * Records may come in any order. */
#pragma once

#include "core/periods.h"
#include "core/records.h"

/* A shorter instance is left out, so its time counts with the region around it. */
#define PROFI_SHORTEST_INSTANCE_NS (2 * PROFI_US)

typedef struct {
    profi_period period;
    const profi_path *path;
    const prof_name *name;    /* of the call, or the label of a pageable copy; may be NULL */
    const profi_stack *stack; /* or NULL */
    uint8_t cause;            /* profi_wait_cause */
} profi_host_wait;

/* All the instances of one name on one thread. */
typedef struct {
    const profi_path *path;
    uint64_t calls, host_ns, sync_ns;
} profi_thread_share;

typedef struct {
    uint32_t id;
    bool active;           /* it has had a record since the history was last shortened */
    uint64_t launched_ns;  /* the start of its latest operation, or 0 */
    uint64_t forgotten_ns; /* nothing is known of the regions that ended before this */
    profi_vector boundaries, waits;
    size_t sorted_boundaries, sorted_waits; /* how many there were at the last sort */
    size_t boundary_cursor, wait_cursor;    /* where the last search ended */
    profi_map shares;                       /* profi_thread_share, by name id */
} profi_host_thread;

/* The threads of one process. All zero is an empty history. */
typedef struct {
    profi_map threads;
    profi_host_thread *recent[16]; /* by the low bits of their ids */
    size_t bytes, share_count;
    profi_vector scratch;
} profi_history;

profi_host_thread *profi_history_find_thread(profi_history *history, uint32_t id);

/* Adds the thread if it is new. NULL without memory. */
static inline profi_host_thread *profi_history_thread(profi_history *history, uint32_t id)
{
    profi_host_thread *recent = history->recent[id % PROFI_COUNT(history->recent)];
    return PROFI_LIKELY(recent && recent->id == id) ? recent
                                                    : profi_history_find_thread(history, id);
}

/* These two return false without memory. `placed` says whether to keep the instance's times. */
bool profi_history_add_instance(profi_history *history, const profi_region *region, bool placed);
bool profi_history_add_wait(profi_history *history, uint32_t thread, profi_host_wait wait);

/* Needed after any addition, before the history is searched or shortened. */
bool profi_history_sort(profi_history *history);

/* The operations that start before this time could lose their regions if the history were shortened
 * now. */
uint64_t profi_history_next_horizon(const profi_history *history);

/* Forgets the older half of each busy thread's history, and all of an inactive thread's. */
void profi_history_shorten(profi_history *history);

/* Forgets every boundary and wait, and keeps the threads with their shares. */
void profi_history_forget_times(profi_history *history);

/* Returns the time of the thread's last boundary before `end_ns`, and gives the path that it was in
 * before that boundary. If there is none after `from_ns`, returns that time and gives nothing. */
uint64_t profi_history_step_back(profi_host_thread *thread, uint64_t from_ns, uint64_t end_ns,
                                 uint32_t *path_id);

/* Gives the path that the thread was in just before `ns`. False unless a boundary from then
 * up to `until_ns` tells. */
bool profi_history_path_before(profi_host_thread *thread, uint64_t ns, uint64_t until_ns,
                               uint32_t *path_id);

typedef struct {
    const profi_host_wait *longest; /* or NULL */
    uint64_t blocked_ns;            /* how much of the period they fill together */
} profi_waits;

/* The thread's waits that touch the period. */
profi_waits profi_history_waits(profi_host_thread *thread, profi_period period);

void profi_history_free(profi_history *history);
