/* CUPTI's activity buffers, from request to reuse. The pool lives as long as the process, because
 * CUPTI may still hold a buffer after a run has ended.
 *
 * CUPTI reserves a launch's records during the launching call. So a launch has given all its
 * records once CUPTI has returned every buffer that it requested before the call ended. Each
 * request takes a ticket with a rising number, from which the collector can tell when that is. */
#pragma once

#include "core/records.h"

#define PROFI_BATCH_BYTES (256 * PROFI_KIB)
#define PROFI_MAX_BATCHES 65536
#define PROFI_NO_TICKET UINT64_MAX

typedef struct {
    _Atomic uint64_t ticket; /* 0 while in the pool */
    _Atomic uint32_t thread; /* the thread on which CUPTI asked for it */
    _Atomic(void *) lent;    /* its data, while CUPTI has it */
    /* The rest is set when CUPTI returns the batch. Decoding overwrites the records. */
    uint8_t *records;
    profi_operation *operations;
    size_t count;
    size_t used_bytes;
} profi_batch;

typedef struct {
    uint64_t ticket;
    uint32_t thread;
} profi_held_batch;

extern PROFI_HIDDEN _Atomic uint64_t profi_newest_ticket;

/* Sets the budget, and drops what an earlier run left. Returns false without memory. If some
 * records are smaller than an operation, CUPTI gets only the second half of each buffer, which
 * leaves room to decode them in place. */
bool profi_batches_open(uint64_t budget_bytes, bool has_small_records);

/* Whether each thread's records go only to buffers that it asked for. */
void profi_batches_set_per_thread(bool per_thread);

/* CUPTI's callbacks call these four, and none of them waits. The pool allows the budget plus one
 * buffer for each of `threads`; beyond that, lending gives NULL. Reclaiming gives NULL for a buffer
 * that is not ours. */
void *profi_batch_lend(uint32_t threads, size_t *size);
profi_batch *profi_batch_reclaim(void *data, size_t used_bytes);
void profi_batch_deliver(profi_batch *batch);

/* Records that we had to drop, and those that CUPTI says it dropped. */
void profi_batches_note_dropped(uint64_t records);
void profi_batches_note_cupti_dropped(uint64_t records);

/* The collector takes the delivered batches as a list, oldest first. Recycling a batch returns the
 * next one. */
profi_batch *profi_batches_take_delivered(void);
profi_batch *profi_batch_recycle(profi_batch *batch);

/* Whether records were dropped since the last call, and how many CUPTI counted. */
bool profi_batches_take_drops(uint64_t *records);

/* Lists the batches not yet recycled, as profi_held_batch. Returns false without memory. */
bool profi_batches_list_held(profi_vector *held);

/* Returns the oldest ticket in that list whose batch could hold a record of this thread. */
uint64_t profi_batches_oldest_for(const profi_vector *held, uint32_t thread);

typedef struct {
    uint64_t oldest_ticket;
    double share; /* of the pool, from 0 to 1 */
} profi_lent_batches;

/* Sums up the batches that CUPTI still has, among those with tickets up to this one. */
profi_lent_batches profi_batches_lent(uint64_t up_to_ticket);

/* The share of the pool that CUPTI or the collector holds. */
double profi_batches_fullness(void);

/* Stops waiting for buffers up to this ticket that CUPTI has not given back. */
void profi_batches_write_off(uint64_t ticket);

uint64_t profi_batches_bytes(void);
