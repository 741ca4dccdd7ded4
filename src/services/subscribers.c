/* Calls the subscribers on a worker of their own, behind a bounded queue, so that a slow one never
 * costs the totals. */
#include "analysis/totals/totals.h"
#include "export/operations.h"
#include "services/calls.h"

#include <stdlib.h>

#define QUEUE_BYTES (16 * PROFI_MIB)
/* Even a run that never waits gives a subscriber this long to return from its call. */
#define LAST_CALL_NS (100 * PROFI_MS)

typedef struct {
    profi_subscriber who;
    uint64_t id;    /* rises along the list */
    uint64_t since; /* regions posted before it came are not for it */
} subscription;

/* Its values follow it in the queue. A tick has no name, and only a time and values. */
typedef struct {
    profi_operations *operations; /* an item that has these, which it owns, has nothing else */
    const prof_name *name;
    profi_region region;
} queued_region;

typedef struct {
    profi_sink sink;
    profi_recorder *recorder; /* a reference, since the worker can outlive the run */
    profi_worker worker;
    profi_vector item; /* bytes: under the run's lock, where the next item is put together */
    profi_operations *operations;  /* under the run's lock: those that are not posted yet */
    profi_operation_packer packer; /* the worker's own */
    _Atomic uint64_t queued_records;

    pthread_mutex_t lock; /* for the rest; never held during a call */
    pthread_cond_t call_ended;
    profi_vector list; /* subscription */
    uint64_t last_id, calling_id;
    atomic_bool wants_samples, wants_operations; /* someone in the list does */
} profi_subscribers;

static PROFI_THREAD_LOCAL bool is_subscriber_thread;

bool profi_thread_is_subscriber(void)
{
    return is_subscriber_thread;
}

static size_t records_in(const queued_region *item)
{
    return item && item->operations ? item->operations->count : 1;
}

/* `item` is NULL if there was no memory for it. */
static bool post_item(profi_subscribers *self, const queued_region *item, size_t bytes,
                      size_t held_bytes, unsigned flags)
{
    size_t records = records_in(item);
    self->queued_records += records;
    if (item && profi_worker_post(&self->worker, item, bytes, held_bytes, flags))
        return true;
    self->queued_records -= records;
    profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, records);
    return false;
}

static void post_operations(profi_subscribers *self)
{
    profi_operations *list = self->operations;
    if (!list)
        return;
    self->operations = NULL;
    size_t bytes = profi_operations_bytes(list->count);
    profi_operations *shrunk = realloc(list, bytes);
    list = shrunk ? shrunk : list;
    if (!post_item(self, &(queued_region){.operations = list}, sizeof(queued_region), bytes, 0))
        free(list);
}

static void on_operation(void *subscribers, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_subscribers *self = subscribers;
    if (!self->wants_operations)
        return;
    if (!self->operations && !(self->operations = profi_operations_create()))
        profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, 1);
    else if (profi_operations_add(self->operations, origin, operation))
        post_operations(self);
}

static void post(profi_subscribers *self, const prof_name *name, const profi_region *region)
{
    if (!self->wants_samples)
        return;
    size_t value_bytes = region->values.count * sizeof(profi_user_value);
    size_t bytes = sizeof(queued_region) + value_bytes;
    queued_region *item = profi_vector_reserve(&self->item, 1, bytes) ? self->item.items : NULL;
    if (item)
        *item = (queued_region){NULL, name, *region};
    if (item && value_bytes)
        memcpy(item + 1, region->values.items, value_bytes);
    post_item(self, item, bytes, 0, PROFI_POST_QUIETLY);
}

static void on_region(void *subscribers, const profi_region *region, unsigned steps)
{
    if (steps & PROFI_REGION_RESOLVED)
        post(subscribers, region->path->name, region);
}

static void on_reading(void *subscribers, const profi_reading *reading)
{
    if (!reading->kernel)
        post(subscribers, NULL,
             &(profi_region){.start_ns = reading->time_ns, .values = reading->values});
}

/* By id rather than position, since a subscriber may change the list. */
static const subscription *next_after(const profi_subscribers *self, uint64_t id)
{
    const subscription *list = self->list.items;
    for (size_t i = 0; i < self->list.count; i++)
        if (list[i].id > id && list[i].since <= self->worker.done)
            return &list[i];
    return NULL;
}

/* One of `sample` and `list` is NULL. */
static void call(profi_subscribers *self, profi_subscriber who, const prof_sample *sample,
                 const profi_operations *list)
{
    profi_losses *losses = &self->recorder->losses;
    if (sample && who.of_samples)
        who.of_samples(sample, who.context);
    else if (list && who.of_operations &&
             !profi_operations_give(&self->packer, list->items, list->count,
                                    profi_losses_total(losses), who.of_operations, who.context))
        profi_lose(losses, PROFI_LOST_SUBSCRIBER, list->count);
}

static void call_all(profi_subscribers *self, const prof_sample *sample,
                     const profi_operations *list)
{
    pthread_mutex_lock(&self->lock);
    const subscription *found;
    for (uint64_t id = 0; (found = next_after(self, id));) {
        subscription called = *found;
        self->calling_id = id = called.id;
        pthread_mutex_unlock(&self->lock);
        call(self, called.who, sample, list);
        pthread_mutex_lock(&self->lock);
        self->calling_id = 0;
        pthread_cond_broadcast(&self->call_ended);
    }
    pthread_mutex_unlock(&self->lock);
}

static void deliver_sample(profi_subscribers *self, queued_region *item)
{
    item->region.values.items = item + 1;
    uint64_t lost = profi_losses_total(&self->recorder->losses);
    profi_reading tick = {.time_ns = item->region.start_ns, .values = item->region.values};
    prof_sample *sample = item->name ? profi_region_sample(&item->region, item->name, true, lost)
                                     : profi_tick_sample(&tick, lost);
    if (profi_sample_finish(sample, &sample) == PROF_OK)
        call_all(self, sample, NULL);
    else
        profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, 1);
    prof_sample_free(sample);
}

static void deliver(void *subscribers, void *queued)
{
    profi_subscribers *self = subscribers;
    queued_region *item = queued;
    is_subscriber_thread = true;
    if (item->operations)
        call_all(self, NULL, item->operations);
    else if (self->wants_samples)
        deliver_sample(self, item);
    self->queued_records -= records_in(item);
    free(item->operations);
}

static void free_subscribers(void *subscribers)
{
    profi_subscribers *self = subscribers;
    profi_vector_free(&self->item);
    profi_vector_free(&self->list);
    free(self->operations);
    profi_operation_packer_free(&self->packer);
    profi_recorder_release(self->recorder);
    free(self);
}

/* NULL without memory or a thread. */
static profi_subscribers *switch_on(profi_run *run)
{
    profi_subscribers *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->sink =
        (profi_sink){self, .operation = on_operation, .region = on_region, .reading = on_reading};
    self->recorder = profi_recorder_retain(run->recorder);
    self->worker = (profi_worker){.context = self,
                                  .handle = deliver,
                                  .destroy = free_subscribers,
                                  .queue_bytes = QUEUE_BYTES};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->call_ended, NULL);
    if (!profi_worker_start(&self->worker, "gpuprof-notify")) {
        free_subscribers(self);
        return NULL;
    }
    profi_sink_attach(&run->collector.sink, &self->sink);
    return run->services[PROFI_SUBSCRIBERS_SERVICE] = self;
}

static size_t position_of(const profi_subscribers *self, profi_subscriber who)
{
    const subscription *list = self->list.items;
    size_t at = 0;
    while (at < self->list.count && memcmp(&list[at].who, &who, sizeof who) != 0)
        at++;
    return at;
}

static void note_wants(profi_subscribers *self)
{
    const subscription *list = self->list.items;
    bool samples = false, operations = false;
    for (size_t i = 0; i < self->list.count; i++) {
        samples |= list[i].who.of_samples != NULL;
        operations |= list[i].who.of_operations != NULL;
    }
    self->wants_samples = samples;
    self->wants_operations = operations;
}

prof_status profi_subscribers_add(profi_run *run, profi_subscriber who)
{
    if (atomic_load(&run->ended))
        return PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    profi_subscribers *self = run->services[PROFI_SUBSCRIBERS_SERVICE];
    if (!self && !(self = switch_on(run)))
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    prof_status status = PROF_OK;
    pthread_mutex_lock(&self->lock);
    subscription *added;
    if (position_of(self, who) < self->list.count)
        status = PROFI_FAIL(PROF_ERR_STATE, "this subscriber and context are already subscribed");
    else if ((added = profi_vector_push(&self->list, sizeof *added)))
        *added = (subscription){who, ++self->last_id, self->worker.posted};
    else
        status = PROFI_FAIL_NO_MEMORY();
    note_wants(self);
    pthread_mutex_unlock(&self->lock);
    return status;
}

prof_status profi_subscribers_remove(profi_run *run, profi_subscriber who)
{
    profi_subscribers *self = NULL;
    if (run) {
        profi_run_lock(run);
        self = run->services[PROFI_SUBSCRIBERS_SERVICE];
        profi_run_unlock(run);
    }
    bool found = false;
    if (self) {
        pthread_mutex_lock(&self->lock);
        size_t at = position_of(self, who);
        found = at < self->list.count;
        if (found) {
            uint64_t id = ((const subscription *)self->list.items)[at].id;
            profi_vector_remove(&self->list, sizeof(subscription), at);
            note_wants(self);
            while (self->calling_id == id && !is_subscriber_thread)
                pthread_cond_wait(&self->call_ended, &self->lock);
        }
        pthread_mutex_unlock(&self->lock);
    }
    return found ? PROF_OK
                 : PROFI_FAIL(PROF_ERR_NOT_FOUND,
                              "this subscriber and context are not subscribed in this run");
}

static void step(void *subscribers, profi_run *run)
{
    (void)run;
    post_operations(subscribers);
    profi_worker *worker = &((profi_subscribers *)subscribers)->worker;
    if (worker->posted != worker->done)
        profi_worker_wake(worker);
}

static void add_usage(void *subscribers, profi_usage *usage)
{
    usage->working_bytes += ((profi_subscribers *)subscribers)->worker.bytes;
}

/* Once the run has ended, what is left counts as lost, and nobody waits for it. */
static profi_backlog backlog(void *subscribers, const profi_run *run)
{
    const profi_worker *worker = &((profi_subscribers *)subscribers)->worker;
    uint64_t done = worker->done;
    return (profi_backlog){run->ended ? done : worker->posted, done,
                           "a subscriber has not caught up"};
}

/* No call starts after this. */
static void stop(void *subscribers, profi_run *run)
{
    (void)run;
    profi_subscribers *self = subscribers;
    profi_worker *worker = &self->worker;
    pthread_mutex_lock(&self->lock);
    profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER,
               self->queued_records + (self->operations ? self->operations->count : 0));
    self->list.count = 0;
    note_wants(self);
    worker->patience_ns = self->calling_id ? profi_worker_stalled_ns(worker) + LAST_CALL_NS : 0;
    pthread_mutex_unlock(&self->lock);
    profi_worker_stop(worker);
}

static void destroy(void *subscribers)
{
    profi_worker_release(&((profi_subscribers *)subscribers)->worker);
}

const profi_service profi_subscribers_service = {
    .step = step,
    .usage = add_usage,
    .backlog = backlog,
    .stop = stop,
    .destroy = destroy,
};
