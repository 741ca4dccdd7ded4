/* The vendor-neutral records that the collector gives out. Times are CLOCK_MONOTONIC ns. */
#pragma once

#include "core/names.h"
#include "core/sample.h"

/* Later than any real time, and early enough that sums of two stay in range. */
#define PROFI_LATEST_NS (UINT64_C(1) << 62)

/* The kinds of record that trace/kinds.c describes. Traces store these numbers, so a new kind takes
 * the next one. */
typedef enum {
    PROFI_KIND_PATH,
    PROFI_KIND_OPERATION,
    PROFI_KIND_ORIGIN,
    PROFI_KIND_REGION,
    PROFI_KIND_SYNC,
    PROFI_KIND_SITE,
    PROFI_KIND_STACK,
    PROFI_KIND_OPEN,
    PROFI_KIND_OUTLIVING,
    PROFI_KIND_TITLE,
    PROFI_KIND_COLLECTIVE,
    PROFI_MOST_KINDS = 32
} profi_kind;

/* A note is a record that sinks get through their `note` function. Its struct begins with this. */
typedef struct {
    profi_kind kind;
    uint64_t time_ns;
} profi_note;

/* A definition is an interned object that records point to, as they do to names and paths. Its
 * struct begins with this, and lasts as long as the run or the trace. */
typedef struct {
    uint32_t id; /* dense within its kind */
} profi_definition;

typedef struct profi_stack profi_stack; /* see core/stacks.h */

typedef enum {
    PROFI_KERNEL,
    PROFI_MEMCPY,
    PROFI_MEMSET,
    PROFI_OPERATION_KINDS
} profi_operation_kind;

typedef struct {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t registers;
    uint32_t shared_bytes;
} profi_shape;

typedef enum {
    PROFI_CAPABILITY_MAJOR,
    PROFI_CAPABILITY_MINOR,
    PROFI_MULTIPROCESSORS,
    PROFI_THREADS_PER_SM,
    PROFI_BLOCKS_PER_SM,
    PROFI_REGISTERS_PER_SM,
    PROFI_SHARED_BYTES_PER_SM,
    PROFI_RESERVED_SHARED_BYTES,
    PROFI_L2_BYTES,
    PROFI_MEMORY_KHZ,
    PROFI_MEMORY_BUS_BITS,
    PROFI_DEVICE_PROPERTIES
} profi_device_property;

typedef struct {
    char name[128];
    char uuid[48];
    uint64_t properties[PROFI_DEVICE_PROPERTIES]; /* 0 where unknown */
} profi_device_identity;

/* One kernel, copy or set that ran on a device. */
typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t bytes; /* copies and sets */
    uint64_t node;  /* graph id << 32 | place in the graph, or 0; valid only until it is joined */
    const prof_name *symbol; /* a kernel's symbol, or a label such as "Memset (Device)" */
    profi_shape shape;       /* kernels */
    uint32_t correlation;
    uint32_t device;
    uint32_t stream;
    uint8_t kind;  /* profi_operation_kind */
    bool pageable; /* a copy to or from pageable memory; valid only until it is joined */
} profi_operation;

/* The call that launched an operation. */
typedef struct {
    const profi_path *path; /* the root if it was in no region */
    uint64_t start_ns;
    uint64_t call_ns; /* 0 if it had not returned when the operation was joined */
    uint32_t thread;
    bool single;              /* a call that launches one kernel, not a graph or a copy */
    bool first;               /* of the call's operations, this one is reported first */
    const profi_stack *stack; /* or NULL; for a graph's node, the stack of its capture */
} profi_origin;

/* Traces store these numbers. */
typedef enum {
    PROFI_WAIT_UNKNOWN, /* in traces of formats 1 and 2 */
    PROFI_WAIT_SYNCHRONISING_CALL,
    PROFI_WAIT_SYNCHRONOUS_COPY,
    PROFI_WAIT_PAGEABLE_COPY /* an asynchronous copy, on which CUDA may block all the same */
} profi_wait_cause;

/* A call in which a thread waited for the GPU. That of a pageable copy is known only from the
 * copy's record, so it comes after the thread's later waits. */
typedef struct {
    const profi_path *path;
    uint64_t start_ns;
    uint64_t ns;
    uint32_t thread;
    uint8_t cause;            /* profi_wait_cause; a file can give it any value */
    const prof_name *call;    /* of the driver, such as "cuStreamSynchronize"; NULL if unknown */
    const profi_stack *stack; /* or NULL */
} profi_sync;

/* The sums that pass from a region to the regions around it. */
typedef struct {
    uint64_t operations[PROFI_OPERATION_KINDS];
    uint64_t gpu_ns;
    uint64_t memcpy_bytes;
    uint64_t failed_launches;
    uint64_t other_threads_gpu_ns;
    uint64_t sync_ns;
    uint64_t disturbed; /* passes of counter collection, which slow everything */
} profi_work;

static inline uint64_t profi_work_operations(const profi_work *work)
{
    return work->operations[PROFI_KERNEL] + work->operations[PROFI_MEMCPY] +
           work->operations[PROFI_MEMSET];
}

static inline void profi_work_add_operation(profi_work *work, const profi_operation *operation)
{
    work->operations[operation->kind]++;
    work->gpu_ns += operation->end_ns - operation->start_ns;
    work->memcpy_bytes += operation->kind == PROFI_MEMCPY ? operation->bytes : 0;
}

static inline void profi_work_add(profi_work *work, const profi_work *more)
{
    for (int kind = 0; kind < PROFI_OPERATION_KINDS; kind++)
        work->operations[kind] += more->operations[kind];
    work->gpu_ns += more->gpu_ns;
    work->memcpy_bytes += more->memcpy_bytes;
    work->failed_launches += more->failed_launches;
    work->other_threads_gpu_ns += more->other_threads_gpu_ns;
    work->sync_ns += more->sync_ns;
    work->disturbed += more->disturbed;
}

/* One user counter of one instance. Its type is that of its name. */
typedef struct {
    const prof_name *name;
    profi_value value;
    uint64_t recordings; /* 0 if their sum overflowed */
} profi_user_value;

/* One finished instance of a region. */
typedef struct {
    const profi_path *path;
    uint64_t start_ns;
    uint64_t host_ns;
    uint64_t event_ns;
    uint64_t gpu_start_ns, gpu_span_ns; /* if it has operations */
    uint32_t device;                    /* of its first operation */
    profi_work work;
    uint64_t helpers_gpu_ns; /* launched in the regions of its helper threads */
    profi_vector values;     /* profi_user_value, in order of name id */
    profi_user_value energy; /* set once resolved; a trace gives it among the values instead */
    uint32_t thread;
    bool detached; /* it need not nest with its thread's other regions */
    bool replayed; /* by a graph launch, at `start_ns`; it has no host time */
    bool has_event;
    bool own_work_whole;   /* all that it launched was measured */
    bool other_work_whole; /* the same for other_threads_gpu_ns */
} profi_region;

/* A helper's outermost region outlived the one that it began in, and only `host` held all of it. If
 * that is the root, regions with the name of `path` do not help others. */
typedef struct {
    profi_note note;
    const profi_path *path;
    const profi_path *host;
} profi_outliving;

/* An instance with nothing in it: no launch, value, event or other region. */
typedef struct {
    const profi_path *path;
    uint64_t start_ns;
    uint64_t host_ns;
} profi_leaf;

#define PROFI_MOST_LEAVES 128

typedef struct {
    const profi_leaf *items;
    size_t count;
    uint32_t thread;
    bool traced; /* kernels were traced, so these are known to have launched nothing */
} profi_leaves;

PROFI_INLINE profi_region profi_leaf_region(const profi_leaves *leaves, const profi_leaf *leaf)
{
    return (profi_region){leaf->path,
                          leaf->start_ns,
                          leaf->host_ns,
                          .thread = leaves->thread,
                          .own_work_whole = leaves->traced,
                          .other_work_whole = leaves->traced};
}

/* The gauges at one time, or the hardware counters of one launch of a kernel. */
typedef struct {
    uint64_t time_ns;
    profi_vector values;     /* profi_user_value */
    const prof_name *kernel; /* NULL for gauges */
} profi_reading;

/* Traces store these by position, so a new one goes last. */
typedef enum {
    PROFI_LOST_LOG_FULL,
    PROFI_LOST_REFUSED,
    PROFI_LOST_UNFINISHED,
    PROFI_LOST_EVENTS,
    PROFI_LOST_DROPPED,
    PROFI_LOST_INVALID,
    PROFI_LOST_UNMATCHED,
    PROFI_LOST_MISSING,
    PROFI_LOST_SUBSCRIBER,
    PROFI_LOST_NO_ROOM,
    PROFI_LOST_TRACE,
    PROFI_LOST_SAMPLES,
    PROFI_LOST_UNKNOWN,
    PROFI_LOSS_CAUSES
} profi_loss_cause;

/* The counter of the health sample that shows a cause. */
static inline const char *profi_loss_name(int cause)
{
    static const char *const names[] = {
        "lost.log_full", "lost.refused",   "lost.unfinished", "lost.events",     "lost.dropped",
        "lost.invalid",  "lost.unmatched", "lost.missing",    "lost.subscriber", "lost.no_room",
        "lost.trace",    "lost.samples",   "lost.unknown"};
    _Static_assert(PROFI_COUNT(names) == PROFI_LOSS_CAUSES, "each cause needs a name");
    return names[cause];
}

typedef struct {
    _Atomic uint64_t by_cause[PROFI_LOSS_CAUSES];
} profi_losses;

static inline void profi_lose(profi_losses *losses, profi_loss_cause cause, uint64_t count)
{
    atomic_fetch_add_explicit(&losses->by_cause[cause], count, memory_order_relaxed);
}

static inline uint64_t profi_losses_total(const profi_losses *losses)
{
    uint64_t total = 0;
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        total += atomic_load(&losses->by_cause[cause]);
    return total;
}
