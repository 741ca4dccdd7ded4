/* What the encoder's three files share. block_encoder.c writes host records and finishes a block,
 * encode_operations.c writes operations, and encode_tables.c writes what both refer to. */
#pragma once

#include "trace/block_encoder.h"

static inline profi_bytes *profi_encoder_column(profi_block_encoder *encoder, profi_column which)
{
    return &encoder->block.columns[which];
}

/* Returns room for so many numbers at the end of a column, or NULL. */
PROFI_INLINE uint8_t *profi_encoder_room(profi_block_encoder *encoder, profi_column which,
                                         size_t numbers)
{
    return profi_bytes_room(profi_encoder_column(encoder, which), numbers * PROFI_MAX_VARINT_BYTES);
}

PROFI_INLINE void profi_encoder_end_at(profi_block_encoder *encoder, profi_column which,
                                       const uint8_t *end)
{
    profi_bytes_end_at(profi_encoder_column(encoder, which), end);
}

PROFI_INLINE void profi_encoder_count(profi_block_encoder *encoder, uint64_t from_ns,
                                      uint64_t to_ns)
{
    profi_block_header *header = &encoder->block.header;
    header->first_ns = header->records++ ? PROFI_MIN(header->first_ns, from_ns) : from_ns;
    header->last_ns = PROFI_MAX(header->last_ns, to_ns);
}

/* ---- encode_tables.c ---- */

typedef struct {
    uint32_t block; /* the block in which the number holds, counted from 1 */
    uint32_t number;
} profi_numbered;

/* Returns 0 if the id has no number in the open block yet. */
PROFI_INLINE uint32_t profi_number_in(const profi_block_encoder *encoder,
                                      const profi_numbering *numbering, uint32_t id)
{
    const profi_numbered *known = numbering->by_id.items;
    return id < numbering->by_id.count && known[id].block == encoder->serial + 1 ? known[id].number
                                                                                 : 0;
}

/* These give a number in the open block, and add the name or path if it has none yet. */
uint32_t profi_name_number(profi_block_encoder *encoder, const prof_name *name);
uint32_t profi_any_path_number(profi_block_encoder *encoder, const profi_path *path);

/* The same, with the usual cases inline. The root is 0. */
PROFI_INLINE uint32_t profi_path_number(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = profi_number_in(encoder, &encoder->paths, path->id);
    return PROFI_LIKELY(number) || !path->id ? number : profi_any_path_number(encoder, path);
}

PROFI_INLINE bool profi_sets_a_field(profi_kind kind, const void *record)
{
    for (const profi_field *field = profi_layouts[kind].fields; record && field->number; field++)
        if (profi_field_number(field, record))
            return true;
    return false;
}

/* Gives each field as a number, having added to the block whatever the fields point to. A NULL
 * record gives zeros. Returns how many fields the kind has. */
size_t profi_fields_gather(profi_block_encoder *encoder, profi_kind kind, const void *record,
                           uint64_t *values);
void profi_fields_put(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                      const uint64_t *values, size_t count);

/* Does both. */
void profi_encode_fields(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                         const void *record);

/* Brings the stacks that the block lacks into the cache, for operations that are about to come. */
void profi_encoder_prefetch_stacks(const profi_block_encoder *encoder, const profi_joined *items,
                                   size_t count);

/* Moves the fields into the block's last column, and empties the tables. */
void profi_tables_finish(profi_block_encoder *encoder);
void profi_tables_free(profi_block_encoder *encoder);

/* ---- encode_operations.c ---- */

/* Writes the waiting operations to their columns, and forgets them. */
void profi_waiting_finish(profi_block_encoder *encoder);
void profi_waiting_free(profi_waiting_operations *waiting);
