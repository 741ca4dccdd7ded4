/* Compressed blocks, which a trace file and the flight record share, and the ring that keeps the
 * newest of them. */
#pragma once

#include "trace/block_encoder.h"

#include <pthread.h>

/* What it takes to begin a file with a block from the middle of a run. */
typedef struct {
    uint64_t sequence;           /* from 1 */
    uint64_t from_ns, to_ns;     /* when the previous block was cut, and when this one was */
    uint64_t first_operation_ns; /* UINT64_MAX if it has none */
    uint64_t lost_before[PROFI_LOSS_CAUSES], folded_before;
    bool ends_run;
    bool is_draft;                /* the next block that is not a draft will hold its records too */
    uint64_t records_kept_before; /* the run's records up to the last block not dropped */
} profi_block_context;

typedef struct profi_packed_block {
    _Atomic uint32_t references;
    struct profi_packed_block *next_kept;
    profi_block_context context;
    profi_block_header header;
    size_t size, summary_size;
    uint8_t data[]; /* `size` bytes as they go into a file, then the summary uncompressed */
} profi_packed_block;

/* For one thread at a time. A zeroed packer is ready for use. */
typedef struct {
    struct ZSTD_CCtx_s *context;
    profi_vector frame;
} profi_packer;

/* Every profi_pack function returns NULL without memory. */
profi_packed_block *profi_pack(profi_packer *packer, const profi_raw_block *raw, bool is_draft);
void profi_packer_destroy(profi_packer *packer);

/* Blocks without records, around a part of a run. These two go before `next`: one opens a part at
 * `start_ns`, and the other closes the part before. */
profi_packed_block *profi_pack_opening(const profi_packed_block *next, uint64_t start_ns);
profi_packed_block *profi_pack_closing_before(const profi_packed_block *next);

/* Closes a flight record that should reach at least the run's first `records`. */
profi_packed_block *profi_pack_closing_after(const profi_packed_block *last, uint64_t records,
                                             const profi_source_state *flight, bool pending);

/* The most that a part takes with only this block between its opening and its closing. */
size_t profi_packed_file_bytes(const profi_packed_block *block);

static inline size_t profi_packed_memory(const profi_packed_block *block)
{
    return sizeof *block + block->size + block->summary_size;
}

profi_packed_block *profi_packed_retain(profi_packed_block *block);
void profi_packed_release(profi_packed_block *block);

/* The newest blocks of a run, within a budget. For any thread. */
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
