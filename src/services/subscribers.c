/* Calls the subscribers on a worker of their own, behind a bounded queue, so that a slow one never
 * costs the totals. */
#include "analysis/totals.h"
#include "services/calls.h"

#include <stdlib.h>

#define QUEUE_BYTES (16 * PROFI_MIB)
/* Even a run that never waits gives a subscriber this long to return from its call. */
#define LAST_CALL_NS (100 * PROFI_MS)

typedef struct {
    prof_subscriber function;
    void *context;
    uint64_t id;    /* rises along the list */
    uint64_t since; /* regions posted before it came are not for it */
} subscription;

/* Its values follow it in the queue. A tick has no name, and only a time and values. */
typedef struct {
    const prof_name *name;
    profi_region region;
} queued_region;

typedef struct {
    profi_sink sink;
    profi_recorder *recorder; /* a reference, since the worker can outlive the run */
    profi_worker worker;
    profi_vector item; /* bytes: under the run's lock, where the next item is put together */

    pthread_mutex_t lock; /* for the rest; never held during a call */
    pthread_cond_t call_ended;
    profi_vector list; /* subscription */
    uint64_t last_id, calling_id;
    atomic_bool has_any; /* the list is not empty */
} profi_subscribers;

static PROFI_THREAD_LOCAL bool is_subscriber_thread;

bool profi_thread_is_subscriber(void)
{
    return is_subscriber_thread;
}

static void post(profi_subscribers *self, const prof_name *name, const profi_region *region)
{
    if (!self->has_any)
        return;
    size_t value_bytes = region->values.count * sizeof(profi_user_value);
    size_t bytes = sizeof(queued_region) + value_bytes;
    queued_region *item = profi_vector_reserve(&self->item, 1, bytes) ? self->item.items : NULL;
    if (item)
        *item = (queued_region){name, *region};
    if (item && value_bytes)
        memcpy(item + 1, region->values.items, value_bytes);
    if (!item || !profi_worker_post(&self->worker, item, bytes, 0, PROFI_POST_QUIETLY))
        profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, 1);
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

static void call_all(profi_subscribers *self, const prof_sample *sample)
{
    pthread_mutex_lock(&self->lock);
    const subscription *found;
    for (uint64_t id = 0; (found = next_after(self, id));) {
        subscription called = *found;
        self->calling_id = id = called.id;
        pthread_mutex_unlock(&self->lock);
        called.function(sample, called.context);
        pthread_mutex_lock(&self->lock);
        self->calling_id = 0;
        pthread_cond_broadcast(&self->call_ended);
    }
    pthread_mutex_unlock(&self->lock);
}

static void deliver(void *subscribers, void *queued)
{
    profi_subscribers *self = subscribers;
    queued_region *item = queued;
    if (!self->has_any)
        return;
    is_subscriber_thread = true;
    item->region.values.items = item + 1;
    uint64_t lost = profi_losses_total(&self->recorder->losses);
    profi_reading tick = {.time_ns = item->region.start_ns, .values = item->region.values};
    prof_sample *sample = item->name ? profi_region_sample(&item->region, item->name, true, lost)
                                     : profi_tick_sample(&tick, lost);
    if (profi_sample_finish(sample, &sample) == PROF_OK)
        call_all(self, sample);
    else
        profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, 1);
    prof_sample_free(sample);
}

static void free_subscribers(void *subscribers)
{
    profi_subscribers *self = subscribers;
    profi_vector_free(&self->item);
    profi_vector_free(&self->list);
    profi_recorder_release(self->recorder);
    free(self);
}

/* NULL without memory or a thread. */
static profi_subscribers *switch_on(profi_run *run)
{
    profi_subscribers *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (profi_subscribers){
        .sink = {self, .region = on_region, .reading = on_reading},
        .recorder = profi_recorder_retain(run->recorder),
        .worker = {.context = self,
                   .handle = deliver,
                   .destroy = free_subscribers,
                   .queue_bytes = QUEUE_BYTES},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .call_ended = PTHREAD_COND_INITIALIZER,
    };
    if (!profi_worker_start(&self->worker, "gpuprof-notify")) {
        free_subscribers(self);
        return NULL;
    }
    profi_sink_attach(&run->collector.sink, &self->sink);
    return run->services[PROFI_SUBSCRIBERS_SERVICE] = self;
}

static size_t position_of(const profi_subscribers *self, prof_subscriber function, void *context)
{
    const subscription *list = self->list.items;
    size_t at = 0;
    while (at < self->list.count && (list[at].function != function || list[at].context != context))
        at++;
    return at;
}

prof_status profi_subscribers_add(profi_run *run, prof_subscriber function, void *context)
{
    if (atomic_load(&run->ended))
        return PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    profi_subscribers *self = run->services[PROFI_SUBSCRIBERS_SERVICE];
    if (!self && !(self = switch_on(run)))
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    prof_status status = PROF_OK;
    pthread_mutex_lock(&self->lock);
    subscription *added;
    if (position_of(self, function, context) < self->list.count)
        status = PROFI_FAIL(PROF_ERR_STATE, "this subscriber and context are already subscribed");
    else if ((added = profi_vector_push(&self->list, sizeof *added)))
        *added = (subscription){function, context, ++self->last_id, self->worker.posted};
    else
        status = PROFI_FAIL_NO_MEMORY();
    self->has_any = self->list.count != 0;
    pthread_mutex_unlock(&self->lock);
    return status;
}

prof_status profi_subscribers_remove(profi_run *run, prof_subscriber function, void *context)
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
        size_t at = position_of(self, function, context);
        found = at < self->list.count;
        if (found) {
            uint64_t id = ((const subscription *)self->list.items)[at].id;
            profi_vector_remove(&self->list, sizeof(subscription), at);
            self->has_any = self->list.count != 0;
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
    uint64_t done = worker->done;
    profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, worker->posted - done);
    self->list.count = 0;
    self->has_any = false;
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
