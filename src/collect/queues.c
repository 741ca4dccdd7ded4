#include "collect/queues.h"

#include <stdlib.h>

/* A name is crowded when it has at least one in so many of all the open instances. */
#define CROWDED_SHARE 64

void profi_queues_add(profi_queues *queues, profi_queue *queue, profi_instance *instance)
{
    instance->queue = queue;
    if (!queue->count++) {
        queue->earlier = queues->last;
        queue->later = NULL;
        *(queues->last ? &queues->last->later : &queues->first) = queue;
        queues->last = queue;
    }
    instance->older = queue->newest;
    instance->newer = NULL;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = instance;
    queue->newest = instance;
    queues->count++;
    if (!queues->crowded || queue->count > queues->crowded->count)
        queues->crowded = queue;
}

void profi_queues_remove(profi_queues *queues, const profi_instance *instance)
{
    profi_queue *queue = instance->queue;
    *(instance->older ? &instance->older->newer : &queue->oldest) = instance->newer;
    *(instance->newer ? &instance->newer->older : &queue->newest) = instance->older;
    queues->count--;
    if (--queue->count)
        return;
    *(queue->earlier ? &queue->earlier->later : &queues->first) = queue->later;
    *(queue->later ? &queue->later->earlier : &queues->last) = queue->earlier;
}

/* Age alone would pick a span that is meant to last the whole run, before the many that a server
 * has leaked under another name. */
profi_instance *profi_queues_stalest(const profi_queues *queues)
{
    bool is_crowded = queues->crowded->count > queues->count / CROWDED_SHARE;
    return (is_crowded ? queues->crowded : queues->first)->oldest;
}

void profi_queues_free(profi_queues *queues)
{
    profi_map_free(&queues->by_name, free);
}
