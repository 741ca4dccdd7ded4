#include "trace/block_ring.h"

void profi_ring_init(profi_block_ring *ring)
{
    *ring = (profi_block_ring){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void drop_oldest(profi_block_ring *ring)
{
    profi_packed_block *block = ring->oldest;
    ring->oldest = block->next_kept;
    ring->bytes -= profi_packed_memory(block);
    profi_packed_release(block);
}

void profi_ring_destroy(profi_block_ring *ring)
{
    while (ring->oldest)
        drop_oldest(ring);
}

void profi_ring_add(profi_block_ring *ring, profi_packed_block *block, uint64_t budget)
{
    pthread_mutex_lock(&ring->lock);
    while (ring->oldest && ring->bytes + profi_packed_memory(block) > budget)
        drop_oldest(ring);
    *(ring->oldest ? &ring->newest->next_kept : &ring->oldest) = profi_packed_retain(block);
    ring->newest = block;
    ring->bytes += profi_packed_memory(block);
    pthread_mutex_unlock(&ring->lock);
}

void profi_ring_recall(profi_block_ring *ring, uint64_t from_ns, profi_vector *blocks)
{
    bool fits = true;
    pthread_mutex_lock(&ring->lock);
    for (profi_packed_block *block = ring->oldest; block && fits; block = block->next_kept)
        if (block->context.to_ns >= from_ns && (fits = profi_vector_push_pointer(blocks, block)))
            profi_packed_retain(block);
    pthread_mutex_unlock(&ring->lock);
    if (!fits)
        profi_ring_forget(blocks);
}

void profi_ring_forget(profi_vector *blocks)
{
    for (size_t i = 0; i < blocks->count; i++)
        profi_packed_release(profi_vector_pointer(blocks, i));
    profi_vector_free(blocks);
}
