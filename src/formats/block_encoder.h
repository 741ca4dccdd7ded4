/* Gathers records into one block of columns. All zero is an empty one. */
#ifndef PROFI_BLOCK_ENCODER_H
#define PROFI_BLOCK_ENCODER_H

#include "core/sink.h"
#include "formats/trace_format.h"

/* A block before compression. */
typedef struct profi_raw_block {
    profi_block_header header;
    profi_bytes columns[PROFI_COLUMNS];
    struct profi_raw_block *next;
} profi_raw_block;

typedef struct {
    profi_raw_block block;
    bool failed;
    profi_map name_numbers, path_numbers, spec_numbers; /* from 1, as pointers */
    profi_vector specs, operations, order;
    uint64_t event_ns;
    uint32_t event_thread;
} profi_block_encoder;

void profi_encode_path(profi_block_encoder *encoder, const profi_path *path);
void profi_encode_operation(profi_block_encoder *encoder, const profi_origin *origin,
                            const profi_operation *operation);
void profi_encode_other_work(profi_block_encoder *encoder, const profi_path *path, uint64_t time_ns,
                             const profi_work *work);
void profi_encode_region(profi_block_encoder *encoder, const profi_region *region);
void profi_encode_sync(profi_block_encoder *encoder, const profi_sync *sync);
void profi_encode_reading(profi_block_encoder *encoder, const profi_reading *reading);

static inline bool profi_encoder_is_full(const profi_block_encoder *encoder)
{
    const profi_bytes *columns = encoder->block.columns;
    return encoder->block.header.records >= 1 << 16 ||
           columns[PROFI_COLUMN_NAMES].data.count +
                   columns[PROFI_COLUMN_EVENT_DETAILS].data.count >=
               4 * PROFI_MIB;
}

/* Takes the block out, and leaves the encoder ready for the next. NULL without memory. */
profi_raw_block *profi_encoder_finish(profi_block_encoder *encoder,
                                      const profi_trace_summary *summary);
void profi_encoder_destroy(profi_block_encoder *encoder);

size_t profi_raw_block_bytes(const profi_raw_block *block);
void profi_raw_block_free(profi_raw_block *block);

#endif
