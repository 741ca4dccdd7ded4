/* Regions from their start until all their GPU work is known. */
#ifndef PROFI_INSTANCES_H
#define PROFI_INSTANCES_H

#include "core/sink.h"
#include "cuda/pairs.h"

typedef struct profi_instance profi_instance;

enum {
    PROFI_PEAK_BYTES,
    PROFI_ALLOCATED_BYTES,
    PROFI_FREED_BYTES,
    PROFI_MANAGED_BYTES,
    PROFI_MEMORY_FIGURES
};

/* Without a path, it is a share instead: launches whose work goes to several regions. Those are the
 * open ranges of the launching thread, or for launches in no region, other threads' regions. */
struct profi_instance {
    uint32_t leaf_sort; /* 0 unless it only keeps a leaf for prof_read_last; see lane_leaves.c */
    profi_region region;
    profi_instance *parent;
    uint64_t first_ns, last_ns; /* of its operations */
    uint64_t sequence;          /* rises in the order of closing; 0 while open */
    uint64_t awaited;           /* its stop, event, launches, shares and children */
    uint64_t holders;
    bool gave_nothing; /* some launch went into a graph, or had no record */
    bool tracks_memory;
    bool asked_for_energy;
    bool lacks_values;    /* some may have been dropped */
    bool unlisted;        /* not reported, though its work passes to its parent */
    bool reenters;        /* a visit inside another to the same span, which passes the work on */
    profi_instance *span; /* if it is a thread's visit to one */
    profi_vector graphs;  /* in which it has a node; see graphs.c */
    uint64_t changes;     /* the count of those when it was opened */

    profi_pair *pair;
    profi_vector sharers;          /* of a share: profi_instance * */
    profi_instance *older, *newer; /* while pending; `newer` also links the free ones */
    profi_instance **share_of;     /* of a share: where it is kept while it takes launches */
    uint64_t visits, end_ns;       /* of a span; the second once it has been ended */
    profi_instance *next_timed;
    profi_instance *next_allocated;
    uint64_t memory[PROFI_MEMORY_FIGURES];
};

typedef struct {
    const profi_sink *sink;
    profi_losses *losses;
    profi_instance *oldest, *newest; /* pending: closed, and still awaiting something */
    profi_names *names;
    profi_instance *metered; /* awaiting an energy reading from after their work */
    profi_instance *timed;   /* awaiting their events */
    uint64_t changes;        /* counts starts and stops, each of which outdates the open shares */
    profi_instance *open_share; /* takes the launches made in no region */
    profi_instance *free;
    profi_instance *allocated;
    uint64_t allocated_count;
    uint64_t closed_count;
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

/* Undoes `holders++`, which keeps a resolved instance from being reused. */
void profi_instance_release(profi_instances *instances, profi_instance *instance);

/* With `give_up`, the pairs that are still pending count as lost. */
void profi_instances_take_event_times(profi_instances *instances, bool give_up);
void profi_instances_take_energy(profi_instances *instances);

/* Whether any instance closed up to `sequence`, with this name or with NULL any, is pending. */
bool profi_instances_pending(const profi_instances *instances, const prof_name *name,
                             uint64_t sequence);

/* With a region for each launch, those that await records outgrow the cache. It may be NULL. */
static inline void profi_instance_prefetch(const profi_instance *instance)
{
    for (size_t at = 0; at < offsetof(profi_instance, next_allocated); at += PROFI_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)instance + at), 1);
}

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

#endif
