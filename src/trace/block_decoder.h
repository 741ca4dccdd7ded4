/* Turns one unpacked block back into records. It trusts nothing in it. */
#ifndef PROFI_BLOCK_DECODER_H
#define PROFI_BLOCK_DECODER_H

#include "core/periods.h"
#include "core/sink.h"
#include "trace/format.h"

typedef struct {
    profi_paths *paths;
    profi_losses *losses;
    const profi_sink *sink;
    const profi_map *devices; /* from a recorded id to the id to give, plus 1 */
    uint64_t shift_ns;        /* is added to every time */
    profi_period window;      /* what starts, or is launched, outside it is left out */
    bool all_paths;           /* else only those that have a record in the window */

    profi_vector names, local_paths, specs, values; /* scratch */
} profi_block_decoder;

/* False if the block is malformed or past a limit. `records` gets how many were read till then. */
bool profi_decode_block(profi_block_decoder *decoder, const profi_block_header *header,
                        const uint8_t *data, uint64_t *records);
void profi_decoder_destroy(profi_block_decoder *decoder);

#endif
