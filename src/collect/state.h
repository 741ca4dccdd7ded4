/* The data that the collector's files share. Each file uses only those after it in this list:
 * collector, logs, joins, launches, open_launches, replays, regions, spans, leaves, steps, last,
 * memory, graphs, launch_table, queues, instances. */
#pragma once

#include "collect/graphs.h"
#include "collect/launch_table.h"
#include "collect/queues.h"
#include "core/periods.h"

/* What the collector knows of one thread. */
typedef struct profi_known_thread {
    uint32_t id;
    profi_log *log;               /* NULL once the thread has ended and its log has been read */
    const profi_entry *published; /* where this pass stops reading */
    uint64_t active_ns;           /* when its log last had something new */
    uint64_t now_ns;              /* the time of its last entry */
    uint64_t argument;            /* from a PROFI_ENTRY_ARGUMENT, until the next entry takes it */
    const profi_stack *stack;     /* likewise from a PROFI_ENTRY_STACK, or NULL */
    profi_vector reading;         /* profi_user_value, of the reading being written */

    profi_instance *innermost;
    uint32_t depth;
    uint32_t untracked;  /* how many of its innermost regions found no memory for an instance */
    profi_map last;      /* by name id: the instance that closed last */
    int64_t prefetched;  /* how many of its next starts profi_last_prefetch() has seen */
    profi_vector ranges; /* profi_instance *: the open ranges that it started, oldest first */
    uint32_t ranges_started;
    profi_captures captures;

    /* See helpers.h. */
    struct profi_known_thread *leader; /* the thread that its open regions are helping, or NULL */
    uint32_t helpers;                  /* how many threads have this one as their leader */
    bool independent;
    bool needs_no_order; /* it is not expected to help */

    profi_instance *ranges_share;
    uint32_t launches_read;
    uint32_t oldest_launch, newest_launch; /* the slots of its unsettled launches, or 0 */
    uint64_t cut_at; /* the count of boundaries, plus 1, when it last did something in a pause */
    struct profi_open_launches
        *given_up; /* the launches that the run's end did not outwait, or NULL */
} profi_known_thread;

typedef struct {
    profi_recorder *recorder;
    profi_sink sink;
    profi_clock clock;
    uint64_t delivered_bytes;

    profi_vector threads; /* profi_known_thread * */
    profi_vector merge_heap;

    profi_paths paths;
    profi_instances instances;
    profi_map shared_last;             /* `last`, of the threads that have ended or found no room */
    profi_map open_ranges, open_spans; /* by id */
    profi_queues range_queues, span_queues;
    uint64_t device_bytes;
    profi_map titles;         /* const prof_name *, by owner and id */
    profi_vector collectives; /* the calls whose ranges are not resolved yet */

    uint32_t leaders;           /* threads that are in a region and help no other */
    uintptr_t leader_addresses; /* theirs, combined by XOR: the leader's, if there is only one */
    bool in_order;              /* this pass reads the logs in order of time */

    profi_graphs graphs;
    profi_map replays; /* by the slot of their launch */

    profi_launch_table launches;
    profi_vector held_batches;
    profi_instance *others_share; /* takes the launches made in no region */
    uint64_t no_regions_at; /* the count of boundaries when no thread was last seen in a region */
    uint64_t suspect_ns;    /* records were dropped up to this time */
    uint64_t dropped;       /* records that CUPTI says it dropped */
    uint64_t missing;       /* launches that should have given a record and did not */
    profi_period skipped;   /* as in profi_run_state */
    uint64_t untracked_launches;  /* counted as lost, and not yet met as unmatched operations */
    uint64_t recordless_launches; /* since the last launch that had a record */

    bool has_unread_log; /* a new thread's log waits, because there was no memory to track it */
    bool is_ending;      /* the run is; what is open now stays so, for the last snapshot */
    bool was_cut_short;  /* it did not outwait its GPU work */
    bool tracks_memory;
    bool tracing;                /* launches and their records are both coming in */
    bool is_skipping;            /* launches are going unrecorded */
    bool any_launch, any_record; /* whether one has been seen in this run */
    bool silent;                 /* the last kernel that should have given a record gave none */
} profi_collector;

/* Takes in one entry of a thread's log. */
typedef void profi_entry_handler(profi_collector *collector, profi_known_thread *thread,
                                 const profi_entry *entry);

static inline void profi_collector_lose(const profi_collector *collector, profi_loss_cause cause,
                                        uint64_t count)
{
    profi_lose(&collector->recorder->losses, cause, count);
}

/* The instance's path, or for NULL the root. */
static inline const profi_path *profi_path_or_root(const profi_collector *collector,
                                                   const profi_instance *instance)
{
    return instance ? instance->region.path : &collector->paths.root;
}

/* Converts the ticks of the thread's next entry. The result is never earlier than the thread's last
 * entry, so its regions nest even if the clock's rate has been corrected. */
static inline uint64_t profi_known_time(const profi_collector *collector,
                                        profi_known_thread *thread, uint64_t ticks)
{
    uint64_t ns = profi_clock_ns(&collector->clock, ticks);
    return thread->now_ns = PROFI_MAX(ns, thread->now_ns);
}

/* The region that owns what the thread does now: its innermost, else its newest range,
 * else NULL. */
static inline profi_instance *profi_known_owner(const profi_known_thread *thread)
{
    if (thread->innermost || !thread->ranges.count)
        return thread->innermost;
    return profi_vector_pointer(&thread->ranges, thread->ranges.count - 1);
}

static inline uint64_t profi_known_take_argument(profi_known_thread *thread)
{
    uint64_t argument = thread->argument;
    thread->argument = 0;
    return argument;
}

static inline const profi_stack *profi_known_take_stack(profi_known_thread *thread)
{
    const profi_stack *stack = thread->stack;
    thread->stack = NULL;
    return stack;
}

static inline profi_known_thread *profi_known_at(const profi_collector *collector, size_t index)
{
    return profi_vector_pointer(&collector->threads, index);
}
