/* A compressed block, which a trace file and the flight record can share. */
#ifndef PROFI_PACKED_BLOCK_H
#define PROFI_PACKED_BLOCK_H

#include "trace/block_encoder.h"

/* What it takes to begin a file with a block from the middle of a run. */
typedef struct {
    uint64_t sequence;           /* from 1 */
    uint64_t from_ns, to_ns;     /* when the block before it was cut, and when it was */
    uint64_t first_operation_ns; /* UINT64_MAX if it has none */
    uint64_t lost_before[PROFI_LOSS_CAUSES], folded_before;
    bool ends_run;
    uint64_t records_kept_before; /* where the block before it that was not dropped ends */
} profi_block_context;

typedef struct profi_packed_block {
    _Atomic uint32_t references;
    struct profi_packed_block *next_kept, *next_to_write;
    profi_block_context context;
    profi_block_header header;
    size_t size, summary_size;
    uint8_t data[]; /* `size` bytes as they go into a file, then the summary uncompressed */
} profi_packed_block;

/* For one thread at a time. All zero is a new one. */
typedef struct {
    struct ZSTD_CCtx_s *context;
    profi_vector frame;
} profi_packer;

/* NULL without memory, as are the blocks below. */
profi_packed_block *profi_pack(profi_packer *packer, const profi_raw_block *raw);
void profi_packer_destroy(profi_packer *packer);

/* Blocks without records, around a part of a run. These two go before `next`: one opens a part at
 * `start_ns`, and the other closes the part before. */
profi_packed_block *profi_pack_opening(const profi_packed_block *next, uint64_t start_ns);
profi_packed_block *profi_pack_closing_before(const profi_packed_block *next);

/* Closes a flight record that should reach at least the run's first `records`. */
profi_packed_block *profi_pack_closing_after(const profi_packed_block *last, uint64_t records,
                                             const profi_source_state *flight, bool pending);

/* The most that a file takes with only this block, between two of those. */
size_t profi_packed_file_bytes(const profi_packed_block *block);

static inline size_t profi_packed_memory(const profi_packed_block *block)
{
    return sizeof *block + block->size + block->summary_size;
}

profi_packed_block *profi_packed_retain(profi_packed_block *block);
void profi_packed_release(profi_packed_block *block);

#endif
