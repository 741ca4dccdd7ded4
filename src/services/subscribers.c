#include "services/subscribers.h"

#include "analysis/region_totals.h"

#include <stdlib.h>

#define QUEUE_BYTES (16 * PROFI_MIB)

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

struct profi_subscribers {
    profi_sink sink;
    profi_recorder *recorder;
    pthread_t thread;
    _Atomic uint32_t references;
    _Atomic uint64_t posted, delivered, queued_bytes;

    pthread_mutex_t lock; /* never held during a call */
    pthread_cond_t work_ready, call_ended;
    profi_vector queue; /* bytes */
    profi_vector list;  /* subscription */
    uint64_t last_id;
    _Atomic uint64_t calling_id;
    bool ended;
};

static PROFI_THREAD_LOCAL bool is_subscriber_thread;

bool profi_thread_is_subscriber(void)
{
    return is_subscriber_thread;
}

static size_t bytes_for(const profi_region *region)
{
    return sizeof(queued_region) + region->values.count * sizeof(profi_user_value);
}

static void post(void *subscribers, const prof_name *name, const profi_region *region)
{
    profi_subscribers *self = subscribers;
    size_t bytes = bytes_for(region);
    pthread_mutex_lock(&self->lock);
    if (!self->list.count) {
        /* nobody to tell */
    } else if (self->queued_bytes + bytes > QUEUE_BYTES ||
               !profi_vector_reserve(&self->queue, 1, self->queue.count + bytes)) {
        profi_lose(&self->recorder->losses, PROFI_LOST_SUBSCRIBER, 1);
    } else {
        queued_region *item = (void *)((char *)self->queue.items + self->queue.count);
        *item = (queued_region){name, *region};
        if (region->values.count)
            memcpy(item + 1, region->values.items, bytes - sizeof *item);
        self->queue.count += bytes;
        self->queued_bytes += bytes;
        self->posted++;
    }
    pthread_mutex_unlock(&self->lock);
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

profi_sink *profi_subscribers_sink(profi_subscribers *self)
{
    return &self->sink;
}

void profi_subscribers_wake(profi_subscribers *self)
{
    if (self->posted != self->delivered)
        pthread_cond_signal(&self->work_ready);
}

/* By id rather than position, since a subscriber may change the list. */
static const subscription *next_after(const profi_subscribers *self, uint64_t id)
{
    const subscription *list = self->list.items;
    for (size_t i = 0; i < self->list.count; i++)
        if (list[i].id > id && list[i].since <= self->delivered)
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

static void deliver(profi_subscribers *self, const profi_vector *batch)
{
    profi_losses *losses = &self->recorder->losses;
    for (size_t at = 0; at < batch->count;) {
        queued_region *item = (void *)((char *)batch->items + at);
        item->region.values.items = item + 1;
        uint64_t lost = profi_losses_total(losses);
        prof_sample *sample =
            item->name
                ? profi_region_sample(&item->region, item->name, true, lost)
                : profi_tick_sample(
                      &(profi_reading){item->region.start_ns, item->region.values, NULL}, lost);
        if (profi_sample_finish(sample, &sample) == PROF_OK)
            call_all(self, sample);
        else
            profi_lose(losses, PROFI_LOST_SUBSCRIBER, 1);
        prof_sample_free(sample);
        at += bytes_for(&item->region);
        self->queued_bytes -= bytes_for(&item->region);
        self->delivered++;
    }
}

static void *run(void *subscribers)
{
    profi_subscribers *self = subscribers;
    is_subscriber_thread = true;
    pthread_mutex_lock(&self->lock);
    while (!self->ended) {
        profi_vector batch = self->queue;
        if (!batch.count) {
            pthread_cond_wait(&self->work_ready, &self->lock);
            continue;
        }
        self->queue = (profi_vector){0};
        pthread_mutex_unlock(&self->lock);
        deliver(self, &batch);
        profi_vector_free(&batch);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    profi_subscribers_release(self);
    return NULL;
}

profi_subscribers *profi_subscribers_create(profi_recorder *recorder)
{
    profi_subscribers *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (profi_subscribers){
        .sink = {self, .region = on_region, .reading = on_reading},
        .recorder = profi_recorder_retain(recorder),
        .references = 2, /* one is the thread's, which can outlive the run */
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_ready = PTHREAD_COND_INITIALIZER,
        .call_ended = PTHREAD_COND_INITIALIZER,
    };
    if (profi_thread_start(&self->thread, "gpuprof-notify", run, self))
        return self;
    profi_recorder_release(recorder);
    free(self);
    return NULL;
}

void profi_subscribers_end(profi_subscribers *self, uint64_t wait_ns)
{
    pthread_mutex_lock(&self->lock);
    self->ended = true;
    self->list.count = 0;
    pthread_cond_signal(&self->work_ready);
    pthread_mutex_unlock(&self->lock);

    for (uint64_t since = profi_real_ns(); self->calling_id && profi_poll_pause(since, wait_ns);)
        ;
    if (self->calling_id)
        pthread_detach(self->thread);
    else
        pthread_join(self->thread, NULL);
}

void profi_subscribers_release(profi_subscribers *self)
{
    if (!self || atomic_fetch_sub(&self->references, 1) != 1)
        return;
    profi_vector_free(&self->queue);
    profi_vector_free(&self->list);
    profi_recorder_release(self->recorder);
    free(self);
}

static size_t position_of(const profi_subscribers *self, prof_subscriber function, void *context)
{
    const subscription *list = self->list.items;
    size_t at = 0;
    while (at < self->list.count && (list[at].function != function || list[at].context != context))
        at++;
    return at;
}

prof_status profi_subscribers_add(profi_subscribers *self, prof_subscriber function, void *context)
{
    prof_status status = PROF_OK;
    pthread_mutex_lock(&self->lock);
    subscription *added;
    if (position_of(self, function, context) < self->list.count)
        status = PROFI_FAIL(PROF_ERR_STATE, "this subscriber and context are already subscribed");
    else if ((added = profi_vector_push(&self->list, sizeof *added)))
        *added = (subscription){function, context, ++self->last_id, self->posted};
    else
        status = PROFI_FAIL_NO_MEMORY();
    pthread_mutex_unlock(&self->lock);
    return status;
}

prof_status profi_subscribers_remove(profi_subscribers *self, prof_subscriber function,
                                     void *context)
{
    bool found = false;
    if (self) {
        pthread_mutex_lock(&self->lock);
        size_t at = position_of(self, function, context);
        found = at < self->list.count;
        if (found) {
            uint64_t id = ((const subscription *)self->list.items)[at].id;
            profi_vector_remove(&self->list, sizeof(subscription), at);
            while (self->calling_id == id && !is_subscriber_thread)
                pthread_cond_wait(&self->call_ended, &self->lock);
        }
        pthread_mutex_unlock(&self->lock);
    }
    return found ? PROF_OK
                 : PROFI_FAIL(PROF_ERR_NOT_FOUND,
                              "this subscriber and context are not subscribed in this run");
}

uint64_t profi_subscribers_posted(const profi_subscribers *self)
{
    return self ? self->posted : 0;
}

uint64_t profi_subscribers_delivered(const profi_subscribers *self)
{
    return self ? self->delivered : 0;
}

uint64_t profi_subscribers_bytes(const profi_subscribers *self)
{
    return self ? self->queued_bytes : 0;
}
