/* A block's names, paths and definitions, and the fields that kinds.c describes. Each of these can
 * refer to the others. */
#include "core/stacks.h"
#include "trace/encoding.h"

#include <stdlib.h>

/* The fields of one kind in the open block. A row is one record, and a field is one column. */
typedef struct profi_section_writer {
    profi_numbering numbering; /* `given` counts the rows of notes too */
    struct field_writer {
        profi_bytes bytes;
        uint64_t rows; /* up to its last value that is not 0 */
        uint64_t last;
    } time, fields[PROFI_MOST_FIELDS];
} profi_section_writer;

PROFI_INLINE uint32_t give_number(profi_block_encoder *encoder, profi_numbering *numbering,
                                  uint32_t id)
{
    if (id < numbering->by_id.count ||
        profi_vector_extend(&numbering->by_id, sizeof(profi_numbered), id + (size_t)1))
        ((profi_numbered *)numbering->by_id.items)[id] =
            (profi_numbered){encoder->serial + 1, ++numbering->given};
    else
        encoder->failed = true;
    return numbering->given;
}

uint32_t profi_name_number(profi_block_encoder *encoder, const prof_name *name)
{
    uint32_t number = profi_number_in(encoder, &encoder->names, name->id);
    if (PROFI_LIKELY(number))
        return number;
    profi_put(profi_encoder_column(encoder, PROFI_COLUMN_NAMES), name->length);
    profi_put_raw(profi_encoder_column(encoder, PROFI_COLUMN_NAMES), name->text, name->length);
    return give_number(encoder, &encoder->names, name->id);
}

uint32_t profi_any_path_number(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = profi_number_in(encoder, &encoder->paths, path->id);
    if (number || !path->parent)
        return number;
    uint32_t parent = profi_any_path_number(encoder, path->parent);
    profi_put(profi_encoder_column(encoder, PROFI_COLUMN_PATHS),
              (uint64_t)parent << 2 | (path->catch_all ? 1U + path->recursive : 0));
    profi_put(profi_encoder_column(encoder, PROFI_COLUMN_PATHS),
              profi_name_number(encoder, path->name));
    if (profi_sets_a_field(PROFI_KIND_PATH, path))
        profi_encode_fields(encoder, PROFI_KIND_PATH, encoder->paths.given, path);
    return give_number(encoder, &encoder->paths, path->id);
}

void profi_encode_path(profi_block_encoder *encoder, const profi_path *path)
{
    profi_path_number(encoder, path);
}

/* NULL without memory. */
PROFI_INLINE profi_section_writer *section_of(profi_block_encoder *encoder, profi_kind kind)
{
    if (PROFI_UNLIKELY(!encoder->sections[kind]))
        encoder->failed |= !(encoder->sections[kind] = calloc(1, sizeof(profi_section_writer)));
    return encoder->sections[kind];
}

static uint32_t add_definition(profi_block_encoder *encoder, profi_kind kind,
                               const profi_definition *definition);

PROFI_INLINE uint32_t definition_number(profi_block_encoder *encoder, profi_kind kind,
                                        const profi_definition *definition)
{
    const profi_section_writer *section = section_of(encoder, kind);
    uint32_t number = section ? profi_number_in(encoder, &section->numbering, definition->id) : 0;
    return number || !section ? number : add_definition(encoder, kind, definition);
}

size_t profi_fields_gather(profi_block_encoder *encoder, profi_kind kind, const void *record,
                           uint64_t *values)
{
    size_t count = 0;
    for (const profi_field *field = profi_layouts[kind].fields; field->number; field++) {
        uint64_t value = record ? profi_field_number(field, record) : 0;
        const void *pointer = (const void *)(uintptr_t)value;
        if (value && field->type == PROFI_FIELD_DEFINITION)
            value = definition_number(encoder, field->target, pointer);
        else if (field->type == PROFI_FIELD_DEVICE)
            value++;
        else if (value && field->type == PROFI_FIELD_PATH)
            value = profi_path_number(encoder, pointer);
        else if (value &&
                 (field->type == PROFI_FIELD_NAME || field->type == PROFI_FIELD_NAME_OR_NULL))
            value = profi_name_number(encoder, pointer);
        values[count++] = value;
    }
    return count;
}

/* A run of zeros is stored as its length, so a field costs nothing in the rows that lack it. */
PROFI_INLINE void put_field(profi_block_encoder *encoder, struct field_writer *field,
                            bool as_change, uint64_t row, uint64_t value)
{
    uint8_t *start =
        value ? profi_bytes_room(&field->bytes, (size_t)3 * PROFI_MAX_VARINT_BYTES) : NULL;
    if (!start)
        return;
    uint8_t *at = start;
    if (row > field->rows)
        at = profi_varint_write(profi_varint_write(at, 0), row - field->rows);
    at = profi_write_varied(at, as_change ? profi_change_code(field->last, value) + 1 : value);
    profi_bytes_end_at(&field->bytes, at);
    field->last = value;
    field->rows = row + 1;
    encoder->section_bytes += (size_t)(at - start);
}

void profi_fields_put(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                      const uint64_t *values, size_t count)
{
    profi_section_writer *section = section_of(encoder, kind);
    const profi_field *fields = profi_layouts[kind].fields;
    for (size_t i = 0; section && i < count; i++)
        put_field(encoder, &section->fields[i],
                  fields[i].type == PROFI_FIELD_TIME || fields[i].type == PROFI_FIELD_DEFINITION,
                  row, values[i]);
}

void profi_encode_fields(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                         const void *record)
{
    uint64_t values[PROFI_MOST_FIELDS];
    profi_fields_put(encoder, kind, row, values,
                     profi_fields_gather(encoder, kind, record, values));
}

static uint32_t add_definition(profi_block_encoder *encoder, profi_kind kind,
                               const profi_definition *definition)
{
    /* What it points to must get its row first. */
    uint64_t values[PROFI_MOST_FIELDS];
    size_t count = profi_fields_gather(encoder, kind, definition, values);
    profi_numbering *numbering = &encoder->sections[kind]->numbering;
    profi_fields_put(encoder, kind, numbering->given, values, count);
    return give_number(encoder, numbering, definition->id);
}

/* Each step outwards along a stack misses the cache twice: for the stack, and for its number.
 * Taking a step on all the stacks at once lets the misses overlap. */
void profi_encoder_prefetch_stacks(const profi_block_encoder *encoder, const profi_joined *items,
                                   size_t count)
{
    const profi_section_writer *section = encoder->sections[PROFI_KIND_STACK];
    const profi_stack *stacks[PROFI_MOST_JOINED];
    size_t left = 0;
    for (size_t i = 0; section && i < count; i++)
        if (items[i].origin.path && items[i].origin.stack)
            stacks[left++] = items[i].origin.stack;
    for (size_t kept; left; left = kept) {
        uintptr_t numbers = (uintptr_t)section->numbering.by_id.items;
        for (size_t i = 0; i < left; i++)
            __builtin_prefetch(
                (const void *)(numbers + stacks[i]->definition.id * sizeof(profi_numbered)));
        kept = 0;
        for (size_t i = 0; i < left; i++) {
            const profi_stack *stack = stacks[i];
            if (stack->caller &&
                !profi_number_in(encoder, &section->numbering, stack->definition.id))
                __builtin_prefetch(stacks[kept++] = stack->caller);
        }
    }
}

void profi_encode_note(profi_block_encoder *encoder, const profi_note *note)
{
    profi_encoder_count(encoder, note->time_ns, note->time_ns);
    profi_section_writer *section = section_of(encoder, note->kind);
    if (!section)
        return;
    put_field(encoder, &section->time, true, section->numbering.given, note->time_ns);
    profi_encode_fields(encoder, note->kind, section->numbering.given++, note);
}

/* Moves a field's column into the block, and leaves it empty. */
static void move_field(profi_bytes *to, uint64_t number, struct field_writer *field)
{
    profi_vector *data = &field->bytes.data;
    if (data->count) {
        profi_put(to, number);
        profi_put(to, data->count);
        profi_put_raw(to, data->items, data->count);
    }
    to->failed |= field->bytes.failed;
    *field = (struct field_writer){.bytes.data = {data->items, 0, data->capacity}};
}

static void move_section(profi_bytes *to, profi_kind kind, profi_section_writer *section)
{
    const profi_layout *layout = &profi_layouts[kind];
    uint64_t rows = section->numbering.given, columns = section->time.bytes.data.count != 0;
    for (size_t i = 0; layout->fields[i].number; i++)
        columns += section->fields[i].bytes.data.count != 0;
    if (rows || columns) {
        profi_put(to, kind);
        profi_put(to, rows << 1 | profi_is_note(layout));
        profi_put(to, columns);
    }
    move_field(to, 0, &section->time);
    for (size_t i = 0; layout->fields[i].number; i++)
        move_field(to, layout->fields[i].number, &section->fields[i]);
    section->numbering.given = 0;
}

void profi_tables_finish(profi_block_encoder *encoder)
{
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        if (encoder->sections[kind])
            move_section(profi_encoder_column(encoder, PROFI_COLUMN_SECTIONS), kind,
                         encoder->sections[kind]);
    encoder->serial++;
    encoder->section_bytes = encoder->names.given = encoder->paths.given = 0;
}

static void free_section(profi_section_writer *section)
{
    if (!section)
        return;
    profi_vector_free(&section->numbering.by_id);
    profi_vector_free(&section->time.bytes.data);
    for (size_t i = 0; i < PROFI_MOST_FIELDS; i++)
        profi_vector_free(&section->fields[i].bytes.data);
    free(section);
}

void profi_tables_free(profi_block_encoder *encoder)
{
    profi_vector_free(&encoder->names.by_id);
    profi_vector_free(&encoder->paths.by_id);
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        free_section(encoder->sections[kind]);
}
