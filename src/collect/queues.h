/* The open spans, or the open ranges, in one queue for each name. */
#pragma once

#include "collect/instances.h"

/* Its instances are linked through `older` and `newer`, which nothing else uses while they are
 * open. */
typedef struct profi_queue {
    profi_instance *oldest, *newest;
    uint32_t count;
    struct profi_queue *earlier, *later; /* among the queues that are not empty */
} profi_queue;

/* A zeroed one is empty. */
typedef struct {
    profi_map by_name;         /* by name id */
    profi_queue *first, *last; /* in the order in which they stopped being empty */
    profi_queue *crowded;      /* the longest, as of when each last grew; or NULL */
    uint32_t count;
} profi_queues;

/* The queue for instances of this name. NULL without memory. */
static inline profi_queue *profi_queues_find(profi_queues *queues, const prof_name *name)
{
    return profi_map_ensure(&queues->by_name, name->id, sizeof(profi_queue));
}

void profi_queues_add(profi_queues *queues, profi_queue *queue, profi_instance *instance);
void profi_queues_remove(profi_queues *queues, const profi_instance *instance);

/* The instance that is likeliest to have been abandoned. There must be one. */
profi_instance *profi_queues_stalest(const profi_queues *queues);

void profi_queues_free(profi_queues *queues);
