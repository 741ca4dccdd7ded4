/* Turns a block of columns back into records. */
#pragma once

#include "analysis/debug_info/symbols.h"
#include "core/sink.h"
#include "trace/format.h"
#include "trace/old_helpers.h"

typedef struct {
    profi_paths *paths;
    profi_losses *losses;
    const profi_sink *sink;
    const profi_map *devices;             /* from a recorded id to the id to give, plus 1 */
    const profi_old_helpers *old_helpers; /* NULL unless the block's format needs them */
    uint64_t shift_ns;                    /* is added to every time */
    profi_period window;  /* records that start, or are launched, outside it are left out */
    profi_kind only_note; /* unless 0, no other record is read, and no block counts as malformed */
    bool all_paths;       /* also make the paths that have no record in the window */

    bool out_of_memory; /* so the last block was not read whole, though it may be sound */
    bool met_unknown;   /* some block had a kind or a field that only a later release can read */
    profi_map definitions[PROFI_MOST_KINDS]; /* of all blocks, by a hash of their fields */
    profi_symbols symbols;                   /* names each native site as it is first met */

    /* These hold the current block's tables, and keep their memory between blocks. */
    profi_vector names, local_paths, local_definitions, specs, values, fields;
} profi_block_decoder;

/* Trusts nothing in `data`. Returns false if the block is malformed or past a limit; `records` gets
 * how many were read before that. */
bool profi_decode_block(profi_block_decoder *decoder, const profi_block_header *header,
                        const uint8_t *data, uint64_t *records);

/* Frees the memory that is kept between blocks. The decoder stays usable. */
void profi_decoder_free_block(profi_block_decoder *decoder);
void profi_decoder_destroy(profi_block_decoder *decoder);
