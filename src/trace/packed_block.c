#include "trace/packed_block.h"

#include <stdlib.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1
/* A draft is small and soon replaced, so entropy tables for it are not worth their time. */
#define DRAFT_COMPRESSION_LEVEL (-20)

static size_t most_frame_bytes(size_t raw_bytes)
{
    return ZSTD_compressBound(raw_bytes) + (size_t)PROFI_COLUMNS * 64;
}

static bool prepare(profi_packer *packer, size_t raw_bytes)
{
    if (!packer->context && (packer->context = ZSTD_createCCtx()))
        ZSTD_CCtx_setParameter(packer->context, ZSTD_c_checksumFlag, 1);
    return packer->context && raw_bytes <= PROFI_MAX_BLOCK_BYTES &&
           profi_vector_reserve(&packer->frame, 1, most_frame_bytes(raw_bytes));
}

/* Each column ends a zstd block, and so gets entropy tables of its own. */
static bool compress(profi_packer *packer, const profi_raw_block *raw, int level,
                     profi_block_header *header)
{
    ZSTD_outBuffer packed = {packer->frame.items, packer->frame.capacity, 0};
    ZSTD_CCtx_reset(packer->context, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(packer->context, ZSTD_c_compressionLevel, level);
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        const profi_vector *data = &raw->columns[i].data;
        uint8_t length[PROFI_MAX_VARINT_BYTES];
        ZSTD_inBuffer prefix = {length, (size_t)(profi_varint_write(length, data->count) - length),
                                0};
        ZSTD_inBuffer content = {data->items, data->count, 0};
        ZSTD_EndDirective after = data->count < 256 ? ZSTD_e_continue : ZSTD_e_flush;
        if (ZSTD_isError(
                ZSTD_compressStream2(packer->context, &packed, &prefix, ZSTD_e_continue)) ||
            ZSTD_isError(ZSTD_compressStream2(packer->context, &packed, &content,
                                              i == PROFI_COLUMNS - 1 ? ZSTD_e_end : after)))
            return false;
        header->unpacked_bytes += (uint32_t)(prefix.size + content.size);
    }
    memcpy(header->magic, PROFI_BLOCK_MAGIC, sizeof header->magic);
    header->packed_bytes = (uint32_t)packed.pos;
    header->checksum = profi_block_checksum(header);
    return true;
}

profi_packed_block *profi_pack(profi_packer *packer, const profi_raw_block *raw, bool is_draft)
{
    profi_block_header header = raw->header;
    int level = is_draft ? DRAFT_COMPRESSION_LEVEL : COMPRESSION_LEVEL;
    if (!prepare(packer, profi_raw_block_bytes(raw)) || !compress(packer, raw, level, &header))
        return NULL;
    const profi_vector *summary = &raw->columns[PROFI_COLUMN_SUMMARY].data;
    size_t size = sizeof header + header.packed_bytes;
    profi_packed_block *block = malloc(sizeof *block + size + summary->count);
    if (!block)
        return NULL;
    *block = (profi_packed_block){
        .references = 1, .header = header, .size = size, .summary_size = summary->count};
    memcpy(block->data, &header, sizeof header);
    memcpy(block->data + sizeof header, packer->frame.items, header.packed_bytes);
    memcpy(block->data + size, summary->items, summary->count);
    return block;
}

void profi_packer_destroy(profi_packer *packer)
{
    ZSTD_freeCCtx(packer->context);
    profi_vector_free(&packer->frame);
}

typedef struct {
    profi_trace_summary summary;
    profi_block_encoder encoder;
} boundary;

static void begin_after(boundary *edge, const profi_packed_block *block)
{
    *edge = (boundary){.encoder.block.header.records_before =
                           block->header.records_before + block->header.records};
    const uint8_t *summary = block->data + block->size;
    profi_summary_get(
        &(profi_cursor){summary, summary + block->summary_size, &edge->encoder.failed},
        &edge->summary);
}

static void begin_before(boundary *edge, const profi_packed_block *block, uint64_t now_ns)
{
    begin_after(edge, block);
    edge->encoder.block.header.records_before = block->header.records_before;
    profi_run_state *state = &edge->summary.state;
    state->now_ns = now_ns;
    state->folded = block->context.folded_before;
    state->pending = false;
    memcpy(state->lost, block->context.lost_before, sizeof state->lost);
}

static profi_packed_block *finish(boundary *edge, bool closes)
{
    edge->summary.ended = closes;
    profi_packer packer = {0};
    profi_raw_block *raw = profi_encoder_finish(&edge->encoder, &edge->summary);
    profi_packed_block *block = raw ? profi_pack(&packer, raw, false) : NULL;
    profi_raw_block_free(raw);
    profi_packer_destroy(&packer);
    profi_encoder_destroy(&edge->encoder);
    profi_vector_free(&edge->summary.devices);
    return block;
}

profi_packed_block *profi_pack_opening(const profi_packed_block *next, uint64_t start_ns)
{
    /* Operations are reported late, and a device must not seem busy for longer than the part. */
    start_ns = PROFI_MIN(start_ns, next->context.first_operation_ns);
    boundary edge;
    begin_before(&edge, next, start_ns);
    edge.encoder.block.header.records_before = next->context.records_kept_before;
    edge.encoder.block.header.first_ns = edge.encoder.block.header.last_ns = start_ns;
    return finish(&edge, false);
}

profi_packed_block *profi_pack_closing_before(const profi_packed_block *next)
{
    boundary edge;
    begin_before(&edge, next, next->context.from_ns);
    return finish(&edge, true);
}

profi_packed_block *profi_pack_closing_after(const profi_packed_block *last, uint64_t records,
                                             const profi_source_state *flight, bool pending)
{
    boundary edge;
    begin_after(&edge, last);
    profi_block_header *header = &edge.encoder.block.header;
    header->records_before = PROFI_MAX(header->records_before, records);
    edge.summary.state.pending |= pending;
    edge.summary.state.sources[PROFI_SOURCE_FLIGHT] = *flight;
    return finish(&edge, true);
}

size_t profi_packed_file_bytes(const profi_packed_block *block)
{
    size_t boundary_bytes =
        sizeof block->header + most_frame_bytes(block->summary_size + PROFI_MESSAGE_BYTES);
    return sizeof(profi_file_header) + block->size + 2 * boundary_bytes;
}

profi_packed_block *profi_packed_retain(profi_packed_block *block)
{
    atomic_fetch_add(&block->references, 1);
    return block;
}

void profi_packed_release(profi_packed_block *block)
{
    if (block && atomic_fetch_sub(&block->references, 1) == 1)
        free(block);
}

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
