/* Gathers records into one block of columns. All zero is an empty one. */
#ifndef PROFI_BLOCK_ENCODER_H
#define PROFI_BLOCK_ENCODER_H

#include "core/sink.h"
#include "trace/format.h"

/* A block before compression. */
typedef struct profi_raw_block {
    profi_block_header header;
    profi_bytes columns[PROFI_COLUMNS];
} profi_raw_block;

/* The numbers that names or paths have in the open block, from 1. */
typedef struct {
    profi_vector by_id;
    uint32_t given;
} profi_numbering;

typedef struct {
    profi_raw_block block;
    bool failed;
    bool is_unsorted; /* its operations */
    uint32_t serial;  /* of the block, less 1 */
    profi_numbering names, paths;
    profi_map spec_numbers; /* from 1, as pointers */
    profi_vector specs, operations, order;
    uint64_t event_ns;
    uint32_t event_thread, last_spec;
} profi_block_encoder;

void profi_encode_path(profi_block_encoder *encoder, const profi_path *path);
void profi_encode_operation(profi_block_encoder *encoder, const profi_origin *origin,
                            const profi_operation *operation);
void profi_encode_other_work(profi_block_encoder *encoder, const profi_path *path, uint64_t time_ns,
                             const profi_work *work);
void profi_encode_region(profi_block_encoder *encoder, const profi_region *region);

/* Returns how many it took before the block was full: at least one. */
size_t profi_encode_leaves(profi_block_encoder *encoder, const profi_leaves *leaves);
void profi_encode_sync(profi_block_encoder *encoder, const profi_sync *sync);
void profi_encode_reading(profi_block_encoder *encoder, const profi_reading *reading);

/* What a block holds of names and details, whose length its count of records does not bound. */
static inline size_t profi_encoder_text_bytes(const profi_block_encoder *encoder)
{
    const profi_bytes *columns = encoder->block.columns;
    return columns[PROFI_COLUMN_NAMES].data.count + columns[PROFI_COLUMN_EVENT_DETAILS].data.count;
}

/* Takes the block out, and leaves the encoder ready for the next. NULL without memory. */
profi_raw_block *profi_encoder_finish(profi_block_encoder *encoder,
                                      const profi_trace_summary *summary);
void profi_encoder_destroy(profi_block_encoder *encoder);

size_t profi_raw_block_bytes(const profi_raw_block *block);
void profi_raw_block_free(profi_raw_block *block);

#endif
