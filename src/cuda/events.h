/* Timing with CUDA events. No call here initialises CUDA or disturbs a graph capture. */
#pragma once

#include "core/base.h"

/* ---- Pairs of events ----
 *
 * A pair passes from the thread that records it, through the poller, to the collector. The pool of
 * pairs lives as long as the process. */

#define PROFI_MAX_PAIRS 65536

typedef enum {
    PROFI_PAIR_IDLE,
    PROFI_PAIR_PENDING,
    PROFI_PAIR_RESOLVED,
    PROFI_PAIR_FAILED
} profi_pair_state;

/* Where events are recorded, as the driver last described it. */
typedef struct {
    prof_stream stream;
    struct CUctx_st *context;
    uint64_t context_id;  /* unlike the handle, never reused */
    uint64_t stream_mark; /* of profi_stream_watch, from before the driver was asked */
    bool was_current;     /* the context was the thread's current one */
} profi_event_target;

typedef struct profi_pair {
    _Alignas(16) struct CUevent_st *own[2]; /* NULL until created */
    struct CUevent_st *events[2];           /* once recorded: its own, or borrowed ones */
    struct profi_pair *lenders[2];          /* NULL where it borrowed nothing */
    /* The low half counts the pairs that use its events, itself included. The high half is its
     * generation, which rises each time that it returns to the pool. */
    _Atomic uint64_t users;
    profi_event_target target;
    uint32_t thread;
    bool is_plain;      /* it shares no event, and the driver is asked about each step */
    float milliseconds; /* once resolved */
    _Atomic profi_pair_state state;
    /* Once it is submitted, only the poller uses these. */
    profi_pair_state verdict;   /* of the queries; RESOLVED means that the time can be read */
    struct profi_pair *earlier; /* the pending pair before it, of the same thread and stream */
} profi_pair;

/* A recorded event that other pairs may use. The loan goes stale when its lender returns to the
 * pool. */
typedef struct {
    profi_pair *lender;
    struct CUevent_st *event;
    uint32_t generation;
} profi_loan;

/* Returns a pair whose events, if it has any, belong to that context, or NULL if all are in use. */
profi_pair *profi_pair_take(uint64_t context_id);

profi_loan profi_pair_offer(profi_pair *pair, int which);

/* Keeps the lender out of the pool until this pair returns to it. False if the loan is stale. */
bool profi_pair_borrow(profi_pair *pair, int which, profi_loan loan);

/* Gives a pair up, in any state. If it is pending, it stays out of the pool until it is settled. */
void profi_pair_release(void *pair);

/* Hands a pair to the poller, once both its events have been recorded. */
void profi_pair_submit(profi_pair *pair);

/* For the poller: calls `resolve` on each pending pair, oldest first, and settles those for which
 * it returns another state. Returns whether any are left. */
bool profi_pairs_poll(profi_pair_state (*resolve)(profi_pair *, void *), void *argument);

/* ---- Recording and querying events ---- */

typedef enum {
    PROFI_EVENT_RECORDED,
    PROFI_EVENT_NO_CONTEXT,
    PROFI_EVENT_CAPTURING,
    PROFI_EVENT_NO_PAIR, /* all are in use */
    PROFI_EVENT_FAILED
} profi_event_outcome;

/* Loads the driver, which the functions below need. The caller must hold no lock. Whether it
 * succeeds or fails, `reason` gets a text for the health sample. */
bool profi_events_load(char reason[PROFI_MESSAGE_BYTES]);

/* Records the first event, and gives a pair only if that succeeded. The same thread must end the
 * pair, unless it is a plain one. */
profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair);
profi_event_outcome profi_event_begin_plain(prof_stream stream, profi_pair **pair);
profi_event_outcome profi_event_end(profi_pair *pair);

/* Blocks until an ended pair has its time. */
bool profi_event_wait(profi_pair *pair);

/* For the poller. Returns whether any submitted pair is still pending. */
bool profi_events_poll(void);
