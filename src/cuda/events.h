/* Timing with CUDA events. No call here initialises CUDA or disturbs a graph capture. */
#ifndef PROFI_EVENTS_H
#define PROFI_EVENTS_H

#include "core/status.h"
#include "cuda/pairs.h"

typedef enum {
    PROFI_EVENT_RECORDED,
    PROFI_EVENT_NO_CONTEXT,
    PROFI_EVENT_CAPTURING,
    PROFI_EVENT_NO_PAIR, /* all are in use */
    PROFI_EVENT_FAILED
} profi_event_outcome;

/* Loads the driver, with no lock held. Either way, `reason` says how things stand. The rest needs
 * this to succeed. */
bool profi_events_load(char reason[PROFI_MESSAGE_BYTES]);

/* Records the first event, and gives a pair only if it did. */
profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair);
profi_event_outcome profi_event_end(profi_pair *pair);

/* Blocks until an ended pair has its time. */
bool profi_event_wait(profi_pair *pair);

/* For the poller. Returns whether any submitted pair is still pending. */
bool profi_events_poll(void);

#endif
