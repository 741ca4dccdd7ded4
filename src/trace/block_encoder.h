/* Turns records into a block of columns. */
#pragma once

#include "core/sink.h"
#include "trace/format.h"

/* A block before compression. */
typedef struct profi_raw_block {
    profi_block_header header;
    profi_bytes columns[PROFI_COLUMNS];
} profi_raw_block;

/* The numbers that names, paths or definitions have in the open block, from 1. */
typedef struct {
    profi_vector by_id;
    uint32_t given;
} profi_numbering;

/* Operations wait for the block's end, since they are stored in the order of their launches. */
typedef struct {
    profi_vector list, order, specs;
    profi_vector fields;    /* uint64_t; those of each operation and its origin */
    profi_map spec_numbers; /* from 1, as pointers */
    uint32_t last_spec;
    bool is_unsorted;
} profi_waiting_operations;

/* A zeroed encoder is ready for use. */
typedef struct {
    profi_raw_block block;
    bool failed;
    uint32_t serial; /* how many blocks it has finished */
    profi_numbering names, paths;
    profi_waiting_operations waiting;
    uint64_t host_end_ns; /* the end of the last host record */
    uint32_t host_thread, host_records;
    struct profi_section_writer *sections[PROFI_MOST_KINDS];
    size_t section_bytes;
} profi_block_encoder;

void profi_encode_path(profi_block_encoder *encoder, const profi_path *path);

/* Takes at most PROFI_MOST_JOINED. It stops early once profi_encoder_text_bytes() has reached the
 * limit, and returns how many it took: at least one. */
size_t profi_encode_operations(profi_block_encoder *encoder, const profi_joined *items,
                               size_t count, uint64_t most_text_bytes);
void profi_encode_other_work(profi_block_encoder *encoder, const profi_path *path, uint64_t time_ns,
                             const profi_work *work);
void profi_encode_region(profi_block_encoder *encoder, const profi_region *region);

/* Returns how many it took before the block was full: at least one. */
size_t profi_encode_leaves(profi_block_encoder *encoder, const profi_leaves *leaves);
void profi_encode_sync(profi_block_encoder *encoder, const profi_sync *sync);
void profi_encode_reading(profi_block_encoder *encoder, const profi_reading *reading);
void profi_encode_note(profi_block_encoder *encoder, const profi_note *note);

/* The bytes of the open block that its count of records does not bound. */
static inline size_t profi_encoder_text_bytes(const profi_block_encoder *encoder)
{
    const profi_bytes *columns = encoder->block.columns;
    return columns[PROFI_COLUMN_NAMES].data.count + columns[PROFI_COLUMN_HOST_DETAILS].data.count +
           encoder->section_bytes;
}

/* Takes the block out, and leaves the encoder ready for the next. NULL without memory. */
profi_raw_block *profi_encoder_finish(profi_block_encoder *encoder,
                                      const profi_trace_summary *summary);
void profi_encoder_destroy(profi_block_encoder *encoder);

size_t profi_raw_block_bytes(const profi_raw_block *block);
void profi_raw_block_free(profi_raw_block *block);
