/* Where one device's time went: its operations are entered in order of their starts, and each gap
 * between them is put down to a cause. */
#pragma once

#include "analysis/idle/history.h"

/* The host's part of a longer gap is more than the cost of launching. */
#define PROFI_LONG_GAP_NS PROFI_MS
/* Likewise for a stay in one region without a launch. */
#define PROFI_LONG_STAY_NS (300 * PROFI_US)

/* An operation, with what the ledger needs of its launch. */
typedef struct {
    uint64_t end_ns;
    uint64_t launch_ns; /* 0 if the launch is unknown */
    const prof_name *symbol;
    const profi_stack *stack; /* or NULL */
    uint32_t call_ns;
    uint32_t path_id;
    uint32_t thread;
    uint32_t process : 20;
    uint32_t blocks : 9; /* of a kernel's grid; 0 if there are more than this can hold */
    uint32_t kernel : 1, communication : 1, in_graph : 1;
} profi_timed_operation;

#define PROFI_MOST_PROCESSES_KEPT 0xfffff
#define PROFI_MOST_BLOCKS_KEPT 511

/* The waiting operations outgrow the cache, so each is fetched this many before it is needed. */
#define PROFI_PREFETCH_DISTANCE 16

/* It may lie across two cache lines. */
static inline void profi_timed_operation_prefetch(const profi_timed_operation *operation)
{
    __builtin_prefetch(operation, 1);
    __builtin_prefetch((const char *)(operation + 1) - 1, 1);
}

typedef enum {
    PROFI_STAKE_LONG_GAPS,  /* the host was busy in `path` */
    PROFI_STAKE_SHORT_GAPS, /* the host was launching from `path` */
    PROFI_STAKE_WAIT,       /* the gaps in and after a wait, named `name`, in `path` */
    PROFI_STAKE_AFTER_WAIT, /* only `host_ns`: where the host was in the gaps of waits */
    PROFI_STAKE_LATE_START, /* the operation `name` had been launched, but did not start */
    PROFI_STAKE_LONE_KERNEL /* the kernel `name` ran alone, with `detail` blocks */
} profi_stake_kind;

/* The time at stake in one cause, such as one region's long gaps: what removing it could gain. */
typedef struct {
    profi_stake_kind kind;
    uint32_t detail;        /* for a wait, its profi_wait_cause */
    const profi_path *path; /* NULL if it is unknown, or does not apply */
    const prof_name *name;
    uint64_t ns, count;
    uint64_t host_ns;         /* the part that counts in the device's `host_ns` */
    uint64_t call_ns;         /* the part that the host spent in the call */
    profi_period longest;     /* of the periods that it sums */
    const profi_stack *stack; /* of the wait or launch in the longest period, or NULL */
} profi_stake;

/* Short gaps that follow each other closely. */
typedef struct {
    profi_period period;
    uint64_t idle_ns;
} profi_burst;

/* All zero is a device that has run nothing. */
typedef struct {
    uint64_t host_ns, launch_ns, queued_ns, unknown_ns; /* together, all the idle time */
    uint64_t spacing_ns; /* the part of `queued_ns` that is in short gaps */
    uint64_t gaps;
    uint64_t short_ns, short_gaps;
    uint64_t short_graph_gaps, short_gaps_after_waits; /* two kinds among `short_gaps` */
    uint64_t kernels_ns, compute_ns; /* the unions of all kernels, and of those that compute */
    uint64_t busy_until_ns, kernels_until_ns, compute_until_ns;
    profi_period longest_host_gap;
    profi_stake exposed; /* only the longest period of exposed communication, and its kernel */
    profi_burst burst, worst_burst;
    profi_map stakes;
    profi_stake *latest; /* consecutive gaps mostly have one cause */
    bool incomplete;     /* a stake found no room */
} profi_ledger;

/* What is known of a path, besides its totals. */
typedef struct {
    uint64_t start_ns, host_ns, gpu_ns, sync_ns, operations;
} profi_instance_facts;

typedef struct {
    const profi_path *path;
    uint32_t thread;         /* the last that was seen in it, or 0 */
    bool detached, replayed; /* it has had such instances */
    profi_instance_facts longest_on_host, longest_on_gpu;
} profi_path_facts;

/* The host's side of the gaps. */
typedef struct {
    const profi_path_facts *paths;   /* by path id */
    profi_history *const *histories; /* by process; sorted */
} profi_host_side;

/* Enters the first `count` of the operations that `order` lists. An item of `order` is a start, and
 * in `end_ns` the index in `operations`. It has `listed` items, sorted by start. */
void profi_ledger_enter(profi_ledger *ledger, const profi_host_side *hosts,
                        const profi_timed_operation *operations, const profi_period *order,
                        size_t count, size_t listed);

static inline uint64_t profi_ledger_idle_ns(const profi_ledger *ledger)
{
    return ledger->host_ns + ledger->launch_ns + ledger->queued_ns + ledger->unknown_ns;
}

static inline uint64_t profi_ledger_exposed_ns(const profi_ledger *ledger)
{
    return ledger->kernels_ns - PROFI_MIN(ledger->compute_ns, ledger->kernels_ns);
}

/* Adds the times and counts, and keeps the longer of the longest periods. */
void profi_stake_merge(profi_stake *sum, const profi_stake *more);

/* Replaces `copy`. False without memory. */
bool profi_ledger_copy(profi_ledger *copy, const profi_ledger *ledger);
void profi_ledger_free(profi_ledger *ledger);
