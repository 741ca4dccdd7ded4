/* Turns records into a block of columns, and a block back into records. */
#pragma once

#include "analysis/symbols.h"
#include "core/sink.h"
#include "trace/format.h"
#include "trace/old_helpers.h"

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

/* A zeroed encoder is ready for use. */
typedef struct {
    profi_raw_block block;
    bool failed;
    bool is_unsorted; /* the operations did not come in order of launch */
    uint32_t serial;  /* how many blocks it has finished */
    profi_numbering names, paths;
    profi_map spec_numbers; /* from 1, as pointers */
    profi_vector specs, operations, order;
    uint64_t host_end_ns; /* the end of the last host record */
    uint32_t host_thread, host_records, last_spec;
    struct profi_section_writer *sections[PROFI_MOST_KINDS];
    profi_vector waiting_fields; /* uint64_t; the fields of each operation and its origin */
    size_t section_bytes;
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

typedef struct {
    profi_paths *paths;
    profi_losses *losses;
    const profi_sink *sink;
    const profi_map *devices;             /* from a recorded id to the id to give, plus 1 */
    const profi_old_helpers *old_helpers; /* NULL unless the block's format needs them */
    uint64_t shift_ns;                    /* is added to every time */
    profi_period window; /* records that start, or are launched, outside it are left out */
    bool all_paths;      /* also make the paths that have no record in the window */

    bool met_unknown; /* some block had a kind or a field that only a later release can read */
    profi_map definitions[PROFI_MOST_KINDS]; /* of all blocks, by a hash of their fields */
    profi_symbols symbols;                   /* names each native site as it is first met */

    /* These hold the current block's tables, and keep their memory between blocks. */
    profi_vector names, local_paths, local_definitions, specs, values, fields;
} profi_block_decoder;

/* Trusts nothing in `data`. Returns false if the block is malformed or past a limit; `records` gets
 * how many were read before that. */
bool profi_decode_block(profi_block_decoder *decoder, const profi_block_header *header,
                        const uint8_t *data, uint64_t *records);
void profi_decoder_destroy(profi_block_decoder *decoder);
