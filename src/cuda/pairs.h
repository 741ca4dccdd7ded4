/* The pool of CUDA event pairs, and how a pair passes from the recording thread through the poller
 * to the collector. The pool lives as long as the process. */
#ifndef PROFI_PAIRS_H
#define PROFI_PAIRS_H

#include "core/base.h"

#define PROFI_MAX_PAIRS 65536

typedef enum {
    PROFI_PAIR_IDLE,
    PROFI_PAIR_PENDING,
    PROFI_PAIR_RESOLVED,
    PROFI_PAIR_FAILED
} profi_pair_state;

typedef struct {
    _Alignas(16) struct CUevent_st *events[2]; /* NULL until created */
    struct CUctx_st *context;
    prof_stream stream;
    uint64_t context_id; /* unlike the handle, never reused */
    float milliseconds;  /* once resolved */
    _Atomic profi_pair_state state;
} profi_pair;

/* A pair whose events, if it has any, belong to that context. NULL if all are in use. */
profi_pair *profi_pair_take(uint64_t context_id);

/* Gives a pair up, in any state. One that is pending returns to the pool when it is settled. */
void profi_pair_release(void *pair);

/* Both events have been recorded: hands the pair to the poller. */
void profi_pair_submit(profi_pair *pair);

/* For the poller: calls `resolve` on each pending pair, oldest first, and settles those for which
 * it returns another state. Returns whether any are left. */
bool profi_pairs_poll(profi_pair_state (*resolve)(profi_pair *, void *), void *argument);

#endif
