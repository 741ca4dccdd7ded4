/* The newest blocks of a run, within a budget. For any thread. */
#ifndef PROFI_BLOCK_RING_H
#define PROFI_BLOCK_RING_H

#include "trace/packed_block.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    profi_packed_block *oldest, *newest;
    _Atomic uint64_t bytes;
} profi_block_ring;

void profi_ring_init(profi_block_ring *ring);
void profi_ring_destroy(profi_block_ring *ring);

/* The newest block stays, whatever its size. */
void profi_ring_add(profi_block_ring *ring, profi_packed_block *block, uint64_t budget);

/* Fills an empty vector with references to the blocks that were cut at `from_ns` or later, oldest
 * first. Without memory it stays empty. */
void profi_ring_recall(profi_block_ring *ring, uint64_t from_ns, profi_vector *blocks);
void profi_ring_forget(profi_vector *blocks);

#endif
