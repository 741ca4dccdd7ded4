/* Calls the subscribers on a thread of their own, behind a bounded queue, so that a slow one never
 * costs the totals. */
#ifndef PROFI_SUBSCRIBERS_H
#define PROFI_SUBSCRIBERS_H

#include "core/sink.h"
#include "record/recorder.h"

typedef struct profi_subscribers profi_subscribers;

/* NULL without memory or a thread. */
profi_subscribers *profi_subscribers_create(profi_recorder *recorder);

/* No call starts after this. One in progress is awaited for at most `wait_ns`. */
void profi_subscribers_end(profi_subscribers *subscribers, uint64_t wait_ns);
void profi_subscribers_release(profi_subscribers *subscribers);

prof_status profi_subscribers_add(profi_subscribers *subscribers, prof_subscriber function,
                                  void *context);
prof_status profi_subscribers_remove(profi_subscribers *subscribers, prof_subscriber function,
                                     void *context);

/* For the collector: the sink queues records, and after a pass, this wakes the thread. */
profi_sink *profi_subscribers_sink(profi_subscribers *subscribers);
void profi_subscribers_wake(profi_subscribers *subscribers);

/* How many regions have been queued, and how many of them handed out. */
uint64_t profi_subscribers_posted(const profi_subscribers *subscribers);
uint64_t profi_subscribers_delivered(const profi_subscribers *subscribers);
uint64_t profi_subscribers_bytes(const profi_subscribers *subscribers);

bool profi_thread_is_subscriber(void);

#endif
