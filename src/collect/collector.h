/* Thread logs and activity batches in, records out. For one thread at a time. */
#ifndef PROFI_COLLECTOR_H
#define PROFI_COLLECTOR_H

#include "collect/graphs.h"
#include "collect/launches.h"
#include "core/clock.h"
#include "core/periods.h"
#include "record/log.h"

/* What the collector knows of one thread. */
typedef struct {
    profi_log *log; /* NULL once the thread has ended and its log has been read */
    const profi_entry *published;
    uint64_t active_ns; /* when its log last had something new */
    uint32_t thread;

    profi_instance *innermost;
    uint32_t depth;
    uint64_t now_ns;    /* of its last entry */
    uint32_t untracked; /* innermost regions for which there was no memory */
    profi_map last;     /* by name id: the instance that closed last */

    profi_vector ranges; /* profi_instance *: those it started that are open, oldest first */
    profi_instance *range_share;
    profi_captures captures;
    uint64_t argument; /* for its next mark or launch of a graph; then 0 */
    uint32_t ranges_started;
    profi_vector reading; /* profi_user_value, of the reading being written */

    uint32_t launches_read;
    uint32_t oldest_launch, newest_launch; /* the slots of its unsettled launches */
} profi_lane;

typedef struct {
    profi_recorder *recorder;
    profi_sink sink;
    profi_clock clock;
    profi_paths paths;
    profi_instances instances;
    profi_launches launches;
    profi_vector lanes;                /* profi_lane * */
    profi_map shared_last;             /* `last`, of the threads that have ended or found no room */
    profi_map open_ranges, open_spans; /* by id */
    profi_graphs graphs;
    bool has_unread_log; /* of a new thread, since there was no memory for its lane */
    profi_vector merge_heap;
    profi_vector held_batches;

    bool tracing;        /* launches and their records are both coming in */
    uint64_t suspect_ns; /* records were dropped up to this time */
    uint64_t dropped, missing;
    profi_period skipped; /* as in profi_run_state */
    bool any_launch, is_skipping;
    bool any_record;
    uint64_t recordless_launches;     /* since the last that had a record */
    uint64_t changes_without_regions; /* when no thread was last seen to have one open, plus 1 */
    bool silent; /* the last kernel that should have given a record gave none */

    bool tracks_memory;
    uint64_t device_bytes;

    uint64_t delivered_bytes;
} profi_collector;

void profi_collector_init(profi_collector *collector, profi_recorder *recorder, profi_sink sink);
void profi_collector_destroy(profi_collector *collector);

/* Takes in everything that is ready. Returns how many bytes that was. */
uint64_t profi_collector_pass(profi_collector *collector);

/* Regions that start from now on will have their GPU work measured. So will the open ones, if no
 * GPU work can have run yet. */
void profi_collector_begin_tracing(profi_collector *collector, bool nothing_has_run);

/* No more records will come: what has not come by now is lost. The second says so of events too. */
void profi_collector_end_tracing(profi_collector *collector);
void profi_collector_end_gpu_work(profi_collector *collector);

/* The program's calls are out of sight from now on, so its graphs and memory are not known. */
void profi_collector_forget_device(profi_collector *collector);

/* Whether a launch made up to this time, by this thread or with 0 any, still awaits its records. */
bool profi_collector_launches_pending(const profi_collector *collector, uint32_t thread,
                                      uint64_t ns);

/* The same, for launches of graphs that may replay a region of this name. */
bool profi_collector_replays_pending(const profi_collector *collector, const prof_name *name,
                                     uint64_t ns);

/* The instance that this thread closed last; else the newest of any thread; else NULL. */
profi_instance *profi_collector_last(const profi_collector *collector, const prof_name *name,
                                     uint32_t thread);

/* Whether a living thread other than this one has recorded in the last moments. */
bool profi_collector_others_active(const profi_collector *collector, uint32_t thread);

uint64_t profi_collector_bytes(const profi_collector *collector);

/* Never earlier than the lane's last entry, so that its regions nest whatever the clock's rate. */
static inline uint64_t profi_lane_time(const profi_collector *collector, profi_lane *lane,
                                       uint64_t ticks)
{
    uint64_t ns = profi_clock_ns(&collector->clock, ticks);
    return lane->now_ns = PROFI_MAX(ns, lane->now_ns);
}

/* The region that owns what the thread does now: its innermost, else its newest range,
 * else NULL. */
static inline profi_instance *profi_lane_owner(const profi_lane *lane)
{
    if (lane->innermost || !lane->ranges.count)
        return lane->innermost;
    return profi_vector_pointer(&lane->ranges, lane->ranges.count - 1);
}

static inline uint64_t profi_lane_take_argument(profi_lane *lane)
{
    uint64_t argument = lane->argument;
    lane->argument = 0;
    return argument;
}

static inline profi_lane *profi_collector_lane(const profi_collector *collector, size_t index)
{
    return profi_vector_pointer(&collector->lanes, index);
}

#endif
