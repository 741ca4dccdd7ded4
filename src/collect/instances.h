/* Regions from their start until all their GPU work is known. */
#pragma once

#include "core/sink.h"
#include "cuda/events.h"

typedef struct profi_instance profi_instance;

enum {
    PROFI_PEAK_BYTES,
    PROFI_ALLOCATED_BYTES,
    PROFI_FREED_BYTES,
    PROFI_MANAGED_BYTES,
    PROFI_MEMORY_FIGURES
};

typedef enum {
    PROFI_ROLE_REGION, /* one execution of a region, range or span */
    PROFI_ROLE_VISIT,  /* a thread's stay in a span, to which it passes its work */
    PROFI_ROLE_LEAF,   /* a leaf that has been reported, and is kept only for prof_read_last */
    /* A share has no path. It owns launches whose work goes to several regions, its sharers. */
    PROFI_ROLE_RANGES_SHARE, /* the sharers are open ranges of the launching thread */
    PROFI_ROLE_OTHERS_SHARE  /* the launch is in no region, and the sharers are other threads' */
} profi_instance_role;

/* The members that every instance uses come first. */
struct profi_instance {
    _Alignas(PROFI_CACHE_LINE) profi_instance_role role;
    bool leaf_was_traced; /* repeats `own_work_whole`, so a leaf touches only one cache line */
    profi_region region;
    profi_instance *parent;
    profi_instance *host;       /* the region of another thread that it helped, or NULL */
    uint64_t first_ns, last_ns; /* of its operations */
    uint64_t sequence;          /* rises in the order of closing; 0 while open */
    uint64_t opened_at;         /* the count of boundaries when it was opened */
    uint64_t awaited;  /* how many of its stop, event, launches, shares and children are due */
    uint64_t holders;  /* while it has any, it is not reused */
    bool gave_nothing; /* some launch went into a graph, or had no record */
    bool ran_work_in_capture; /* some launch went to the GPU while a capture was open */
    bool work_went_outside;   /* a region around it was given work that may be its own */
    bool tracks_memory;
    bool asked_for_energy;
    bool lacks_values; /* some may have been dropped */
    bool unlisted;     /* it is not reported, though its work passes to its parent */
    profi_instance *older, *newer, *next_free; /* its links in the lists of profi_instances */
    profi_instance *span;                      /* the span of a visit */
    profi_vector graphs;                       /* the graphs in which it has a node; see graphs.c */
    profi_pair *pair;
    profi_instance *next_timed, *next_metered, *next_allocated; /* more links */

    /* For a visit: it lies inside another visit to the same span, which passes the work on. */
    bool reenters;

    /* For a span or range. */
    uint64_t id;
    struct profi_queue *queue; /* while it is open */

    /* For a span. */
    bool has_ended;
    bool was_counted; /* as unfinished */
    bool was_nested;  /* it began as a region of one thread */
    uint64_t end_ns;
    uint64_t visits; /* that are open */

    /* For a share. */
    profi_vector sharers;     /* profi_instance * */
    profi_instance **kept_in; /* the variable that points to it while it takes launches */

    uint64_t memory[PROFI_MEMORY_FIGURES];
};

typedef struct {
    const profi_sink *sink;
    profi_losses *losses;
    profi_names *names;
    profi_instance *oldest, *newest; /* pending: closed, and still awaiting something */
    profi_instance *timed;           /* awaiting their events */
    profi_instance *metered;         /* awaiting an energy reading from after their work */
    profi_instance *free;
    profi_instance *allocated;
    profi_arena memory;
    uint64_t allocated_count;
    uint64_t closed_count;
    uint64_t sharer_count; /* of all the shares that are not resolved yet */
    uint64_t boundaries;   /* counts starts and stops; each makes the existing shares outdated */
} profi_instances;

void profi_instances_destroy(profi_instances *instances);

/* A new instance, awaiting its stop. NULL without memory. */
profi_instance *profi_instance_open(profi_instances *instances, profi_instance *parent,
                                    const profi_path *path, bool traced);

/* Its host time must be set. Takes the pair, if there is one. */
void profi_instance_close(profi_instances *instances, profi_instance *instance, profi_pair *pair);

/* Ends an instance whose stop will never come. */
void profi_instance_abandon(profi_instances *instances, profi_instance *instance);

void profi_instance_add_value(profi_instances *instances, profi_instance *instance,
                              const prof_name *name, profi_value value);

/* Some of its launches and values may have been dropped. */
void profi_instance_note_gap(profi_instance *instance);

/* One thing that it awaited has come. After the last, it is reported and passed to its parent. */
void profi_instance_count_down(profi_instances *instances, profi_instance *instance);

/* Undoes `holders++`. */
void profi_instance_release(profi_instances *instances, profi_instance *instance);

/* With `give_up`, the pairs that are still pending count as lost. */
void profi_instances_take_event_times(profi_instances *instances, bool give_up);
void profi_instances_take_energy(profi_instances *instances);

/* Whether an instance that closed up to `sequence` is pending. A NULL name matches every name. */
bool profi_instances_pending(const profi_instances *instances, const prof_name *name,
                             uint64_t sequence);

PROFI_INLINE void profi_instance_prefetch(const profi_instance *instance)
{
    for (size_t at = 0; at < offsetof(profi_instance, pair); at += PROFI_CACHE_LINE)
        __builtin_prefetch((const char *)instance + at, 1);
}

/* Widens the stretch of time in which its operations ran. */
static inline void profi_instance_cover(profi_instance *instance, uint64_t from_ns, uint64_t to_ns,
                                        uint32_t device)
{
    instance->region.device = from_ns < instance->first_ns ? device : instance->region.device;
    instance->first_ns = PROFI_MIN(instance->first_ns, from_ns);
    instance->last_ns = PROFI_MAX(instance->last_ns, to_ns);
}

static inline void profi_instance_add_operation(profi_instance *instance,
                                                const profi_operation *operation)
{
    profi_work_add_operation(&instance->region.work, operation);
    profi_instance_cover(instance, operation->start_ns, operation->end_ns, operation->device);
}
