/* Where records go, whether from the collector or from a trace file. */
#pragma once

#include "core/records.h"

/* A live region is reported in steps, since its GPU work ends after it does. */
enum {
    PROFI_REGION_CLOSED = 1 << 0,  /* its host time and user counters are final */
    PROFI_REGION_TIMED = 1 << 1,   /* it has an event time */
    PROFI_REGION_RESOLVED = 1 << 2 /* everything is final */
};
#define PROFI_LEAF_STEPS (PROFI_REGION_CLOSED | PROFI_REGION_RESOLVED)

#define PROFI_NAMES_IN_CACHE 1024 /* past so many, the rows of leaves are worth a prefetch */

/* An operation with its launch. The origin's path is NULL if the launch is unknown. */
typedef struct {
    profi_operation operation;
    profi_origin origin;
} profi_joined;

#define PROFI_MOST_JOINED 64

static inline const profi_origin *profi_joined_origin(const profi_joined *joined)
{
    return joined->origin.path ? &joined->origin : NULL;
}

/* A chain of consumers. Any function may be NULL. Names, paths and definitions stay valid after a
 * call; nothing else that it points to does. */
typedef struct profi_sink {
    void *context;
    /* Once for each path, before any record names it. Only the first sink may refuse one. */
    bool (*path_added)(void *context, const profi_path *path);
    /* `origin` is NULL if the launch is unknown. */
    void (*operation)(void *context, const profi_origin *origin, const profi_operation *operation);
    /* Work that no operation of this path accounts for: failed launches, the work of other threads,
     * and for a detached region, work that another region owns too. */
    void (*other_work)(void *context, const profi_path *path, uint64_t time_ns,
                       const profi_work *work);
    /* `steps` are the PROFI_REGION_* steps that the region has just taken. */
    void (*region)(void *context, const profi_region *region, unsigned steps);
    void (*sync)(void *context, const profi_sync *sync);
    void (*reading)(void *context, const profi_reading *reading);
    /* Takes many leaves at once, for speed. If it is NULL, each leaf goes to `region`. */
    void (*leaves)(void *context, const profi_leaves *leaves);
    /* Likewise for operations. If it is NULL, each goes to `operation`. */
    void (*operations)(void *context, const profi_joined *items, size_t count);
    /* A sink casts the kinds of note that it wants to their structs, and ignores the others. */
    void (*note)(void *context, const profi_note *note);
    /* A region that a trace's window cuts, with the host time that lies inside. If this is NULL,
     * `region` gets such a region whole, provided that it starts inside the window. */
    void (*cut_region)(void *context, const profi_path *path, uint64_t host_ns);
    struct profi_sink *next;
} profi_sink;

#define PROFI_EMIT(sinks, function, ...)                                                           \
    do {                                                                                           \
        for (const profi_sink *each = (sinks); each; each = each->next)                            \
            if (each->function)                                                                    \
                each->function(each->context, __VA_ARGS__);                                        \
    } while (0)

static inline void profi_sink_give_leaves(const profi_sink *sinks, const profi_leaves *leaves)
{
    for (const profi_sink *each = sinks; each; each = each->next) {
        if (each->leaves)
            each->leaves(each->context, leaves);
        for (size_t i = 0; !each->leaves && each->region && i < leaves->count; i++) {
            profi_region region = profi_leaf_region(leaves, &leaves->items[i]);
            each->region(each->context, &region, PROFI_LEAF_STEPS);
        }
    }
}

/* Takes at most PROFI_MOST_JOINED. */
static inline void profi_sink_give_operations(const profi_sink *sinks, const profi_joined *items,
                                              size_t count)
{
    for (const profi_sink *each = sinks; each; each = each->next) {
        if (each->operations)
            each->operations(each->context, items, count);
        else if (each->operation)
            for (const profi_joined *item = items; item < items + count; item++)
                each->operation(each->context, profi_joined_origin(item), &item->operation);
    }
}

/* For profi_paths.accept: offers a new path to the first sink, then announces it to the rest. */
static inline bool profi_sink_accept_path(void *sinks, const profi_path *path)
{
    const profi_sink *first = sinks;
    if (!first->path_added(first->context, path))
        return false;
    PROFI_EMIT(first->next, path_added, path);
    return true;
}

/* Puts `sink` second in the chain. */
static inline void profi_sink_attach(profi_sink *first, profi_sink *sink)
{
    sink->next = first->next;
    first->next = sink;
}

static inline void profi_sink_detach(profi_sink *first, const profi_sink *sink)
{
    while (first->next != sink)
        first = first->next;
    first->next = sink->next;
}
