#include "trace/block.h"

#include <stdlib.h>

/* After a longer name, profi_encode_leaves() returns, so that its caller can cut a full block. */
#define LONG_NAME_BYTES 256

/* A spec is what many operations have in common: all but their times, bytes and launch. */
typedef struct {
    profi_operation like;
    uint64_t last_ns;
    size_t stream_slot;
    uint32_t next; /* the number of the spec that last followed it, or 0 */
} written_spec;

/* Operations wait for the block's end, since they are stored in the order of their launches. */
typedef struct {
    uint64_t start_ns, end_ns, bytes, launch_ns, call_ns;
    uint32_t spec, flags, correlation, path, thread;
} waiting_operation;

static profi_bytes *column(profi_block_encoder *encoder, profi_column which)
{
    return &encoder->block.columns[which];
}

typedef struct {
    uint32_t block; /* the block in which the number holds, counted from 1 */
    uint32_t number;
} numbered;

/* Returns 0 if the id has no number in the open block yet. */
static uint32_t number_in(const profi_block_encoder *encoder, const profi_numbering *numbering,
                          uint32_t id)
{
    const numbered *known = numbering->by_id.items;
    return id < numbering->by_id.count && known[id].block == encoder->serial + 1 ? known[id].number
                                                                                 : 0;
}

static uint32_t give_number(profi_block_encoder *encoder, profi_numbering *numbering, uint32_t id)
{
    if (profi_vector_extend(&numbering->by_id, sizeof(numbered), id + (size_t)1))
        ((numbered *)numbering->by_id.items)[id] =
            (numbered){encoder->serial + 1, ++numbering->given};
    else
        encoder->failed = true;
    return numbering->given;
}

static uint32_t name_number(profi_block_encoder *encoder, const prof_name *name)
{
    uint32_t number = number_in(encoder, &encoder->names, name->id);
    if (PROFI_LIKELY(number))
        return number;
    profi_put(column(encoder, PROFI_COLUMN_NAMES), name->length);
    profi_put_raw(column(encoder, PROFI_COLUMN_NAMES), name->text, name->length);
    return give_number(encoder, &encoder->names, name->id);
}

PROFI_INLINE bool sets_a_field(profi_kind kind, const void *record)
{
    for (const profi_field *field = profi_layouts[kind].fields; record && field->number; field++)
        if (profi_field_number(field, record))
            return true;
    return false;
}

static void put_fields(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                       const void *record);

static PROFI_NOINLINE uint32_t add_path(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = number_in(encoder, &encoder->paths, path->id);
    if (number || !path->parent)
        return number;
    uint32_t parent = add_path(encoder, path->parent);
    profi_put(column(encoder, PROFI_COLUMN_PATHS),
              (uint64_t)parent << 2 | (path->catch_all ? 1U + path->recursive : 0));
    profi_put(column(encoder, PROFI_COLUMN_PATHS), name_number(encoder, path->name));
    if (sets_a_field(PROFI_KIND_PATH, path))
        put_fields(encoder, PROFI_KIND_PATH, encoder->paths.given, path);
    return give_number(encoder, &encoder->paths, path->id);
}

/* The root is 0. */
PROFI_INLINE uint32_t path_number(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = number_in(encoder, &encoder->paths, path->id);
    return PROFI_LIKELY(number) || !path->id ? number : add_path(encoder, path);
}

/* The fields of one kind in the open block. A row is one record, and a field is one column. */
typedef struct profi_section_writer {
    profi_numbering numbering; /* `given` counts the rows of notes too */
    struct field_writer {
        profi_bytes bytes;
        uint64_t rows; /* up to its last value that is not 0 */
        uint64_t last;
    } time, fields[PROFI_MOST_FIELDS];
} profi_section_writer;

static profi_section_writer *section_of(profi_block_encoder *encoder, profi_kind kind)
{
    if (!encoder->sections[kind])
        encoder->sections[kind] = calloc(1, sizeof(profi_section_writer));
    encoder->failed |= !encoder->sections[kind];
    return encoder->sections[kind];
}

static size_t count_fields(profi_kind kind)
{
    size_t count = 0;
    while (profi_layouts[kind].fields[count].number)
        count++;
    return count;
}

static uint32_t definition_number(profi_block_encoder *encoder, profi_kind kind,
                                  const profi_definition *definition);

/* Gives each field as a number, having added to the block whatever the fields point to. */
static void gather_fields(profi_block_encoder *encoder, profi_kind kind, const void *record,
                          uint64_t *values)
{
    for (const profi_field *field = profi_layouts[kind].fields; field->number; field++) {
        uint64_t value = record ? profi_field_number(field, record) : 0;
        const void *pointer = (const void *)(uintptr_t)value;
        if (field->type == PROFI_FIELD_DEVICE)
            value++;
        else if (value && field->type == PROFI_FIELD_PATH)
            value = path_number(encoder, pointer);
        else if (value && field->type == PROFI_FIELD_DEFINITION)
            value = definition_number(encoder, field->target, pointer);
        else if (value &&
                 (field->type == PROFI_FIELD_NAME || field->type == PROFI_FIELD_NAME_OR_NULL))
            value = name_number(encoder, pointer);
        *values++ = value;
    }
}

/* A run of zeros is stored as its length, so a field costs nothing in the rows that lack it. */
static void put_field(profi_block_encoder *encoder, struct field_writer *field, bool as_change,
                      uint64_t row, uint64_t value)
{
    if (!value)
        return;
    size_t before = field->bytes.data.count;
    if (row > field->rows) {
        profi_put(&field->bytes, 0);
        profi_put(&field->bytes, row - field->rows);
    }
    profi_put(&field->bytes, as_change ? profi_change_code(field->last, value) + 1 : value);
    field->last = value;
    field->rows = row + 1;
    encoder->section_bytes += field->bytes.data.count - before;
}

static void put_row(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                    const uint64_t *values)
{
    profi_section_writer *section = section_of(encoder, kind);
    const profi_field *fields = profi_layouts[kind].fields;
    for (size_t i = 0; section && fields[i].number; i++)
        put_field(encoder, &section->fields[i],
                  fields[i].type == PROFI_FIELD_TIME || fields[i].type == PROFI_FIELD_DEFINITION,
                  row, values[i]);
}

static void put_fields(profi_block_encoder *encoder, profi_kind kind, uint64_t row,
                       const void *record)
{
    uint64_t values[PROFI_MOST_FIELDS] = {0};
    gather_fields(encoder, kind, record, values);
    put_row(encoder, kind, row, values);
}

static uint32_t definition_number(profi_block_encoder *encoder, profi_kind kind,
                                  const profi_definition *definition)
{
    profi_section_writer *section = section_of(encoder, kind);
    uint32_t number = section ? number_in(encoder, &section->numbering, definition->id) : 0;
    if (number || !section)
        return number;
    /* What it points to must get its row first. */
    uint64_t values[PROFI_MOST_FIELDS] = {0};
    gather_fields(encoder, kind, definition, values);
    put_row(encoder, kind, section->numbering.given, values);
    return give_number(encoder, &section->numbering, definition->id);
}

/* Returns room for so many numbers at the end of a column, or NULL. Hot loops write through such a
 * pointer, since the compiler would reload the encoder's fields after each byte otherwise. */
static uint8_t *room_in(profi_block_encoder *encoder, profi_column which, size_t numbers)
{
    return profi_bytes_room(column(encoder, which), numbers * PROFI_MAX_VARINT_BYTES);
}

static void end_at(profi_block_encoder *encoder, profi_column which, const uint8_t *end)
{
    profi_vector *data = &column(encoder, which)->data;
    data->count = (size_t)(end - (const uint8_t *)data->items);
}

static bool is_like(const profi_operation *a, const profi_operation *b)
{
    return a->symbol == b->symbol && a->kind == b->kind && a->device == b->device &&
           a->stream == b->stream && !memcmp(&a->shape, &b->shape, sizeof a->shape);
}

static PROFI_NOINLINE uint32_t add_spec(profi_block_encoder *encoder, uint64_t key,
                                        const profi_operation *operation)
{
    written_spec *added = profi_vector_push(&encoder->specs, sizeof *added);
    if (!added ||
        !profi_map_put(&encoder->spec_numbers, key, (void *)(uintptr_t)encoder->specs.count)) {
        encoder->failed = true;
        return 0;
    }
    *added = (written_spec){.like = *operation, .stream_slot = profi_stream_slot(operation)};
    uint32_t words[sizeof operation->shape / sizeof(uint32_t)];
    memcpy(words, &operation->shape, sizeof words);
    profi_bytes *specs = column(encoder, PROFI_COLUMN_SPECS);
    profi_put(specs, operation->kind);
    profi_put(specs, name_number(encoder, operation->symbol));
    profi_put(specs, operation->device);
    profi_put(specs, operation->stream);
    for (size_t i = 0; operation->kind == PROFI_KERNEL && i < PROFI_COUNT(words); i++)
        profi_put(specs, words[i]);
    return (uint32_t)encoder->specs.count;
}

static uint32_t look_up_spec(profi_block_encoder *encoder, const profi_operation *operation)
{
    uint64_t words[sizeof operation->shape / sizeof(uint64_t)];
    memcpy(words, &operation->shape, sizeof words);
    uint64_t key =
        profi_map_key(operation->symbol->id, operation->device << 16 ^ operation->stream);
    for (size_t i = 0; i < PROFI_COUNT(words); i++)
        key = (key ^ key >> 29) * PROFI_GOLDEN_RATIO + words[i];
    uint32_t number = (uint32_t)(uintptr_t)profi_map_get(&encoder->spec_numbers, key);
    const written_spec *known = encoder->specs.items;
    return PROFI_LIKELY(number && is_like(&known[number - 1].like, operation))
               ? number
               : add_spec(encoder, key, operation);
}

/* Programs repeat their sequences of kernels, so most need no search. */
static uint32_t spec_number(profi_block_encoder *encoder, const profi_operation *operation)
{
    const written_spec *known = encoder->specs.items;
    uint32_t last = encoder->last_spec, number = last ? known[last - 1].next : 0;
    if (!number || !is_like(&known[number - 1].like, operation)) {
        number = look_up_spec(encoder, operation);
        if (last)
            ((written_spec *)encoder->specs.items)[last - 1].next = number;
    }
    return encoder->last_spec = number;
}

static void count_record(profi_block_encoder *encoder, uint64_t from_ns, uint64_t to_ns)
{
    profi_block_header *header = &encoder->block.header;
    header->first_ns = header->records++ ? PROFI_MIN(header->first_ns, from_ns) : from_ns;
    header->last_ns = PROFI_MAX(header->last_ns, to_ns);
}

void profi_encode_path(profi_block_encoder *encoder, const profi_path *path)
{
    path_number(encoder, path);
}

void profi_encode_note(profi_block_encoder *encoder, const profi_note *note)
{
    count_record(encoder, note->time_ns, note->time_ns);
    profi_section_writer *section = section_of(encoder, note->kind);
    if (!section)
        return;
    put_field(encoder, &section->time, true, section->numbering.given, note->time_ns);
    put_fields(encoder, note->kind, section->numbering.given++, note);
}

/* An operation's fields wait with it, since its row is known only once the block is sorted. */
static PROFI_NOINLINE void keep_fields(profi_block_encoder *encoder, const profi_origin *origin,
                                       const profi_operation *operation)
{
    size_t own = count_fields(PROFI_KIND_OPERATION);
    size_t bytes = (own + count_fields(PROFI_KIND_ORIGIN)) * sizeof(uint64_t);
    /* The block's earlier operations may have had no field to keep. */
    profi_vector *waiting = &encoder->waiting_fields;
    size_t earlier = encoder->operations.count - 1;
    uint64_t *values = waiting->count == earlier || profi_vector_extend(waiting, bytes, earlier)
                           ? profi_vector_push(waiting, bytes)
                           : NULL;
    encoder->failed |= !values;
    if (values) {
        gather_fields(encoder, PROFI_KIND_OPERATION, operation, values);
        gather_fields(encoder, PROFI_KIND_ORIGIN, origin, values + own);
    }
}

static void put_kept_fields(profi_block_encoder *encoder, const profi_period *order)
{
    size_t own = count_fields(PROFI_KIND_OPERATION), all = own + count_fields(PROFI_KIND_ORIGIN);
    for (size_t row = 0; row < encoder->waiting_fields.count; row++) {
        const uint64_t *values = (const uint64_t *)encoder->waiting_fields.items +
                                 all * (order ? order[row].end_ns : row);
        put_row(encoder, PROFI_KIND_OPERATION, row, values);
        put_row(encoder, PROFI_KIND_ORIGIN, row, values + own);
    }
}

void profi_encode_operation(profi_block_encoder *encoder, const profi_origin *origin,
                            const profi_operation *operation)
{
    uint64_t launch_ns = origin ? origin->start_ns : operation->start_ns;
    count_record(encoder, PROFI_MIN(launch_ns, operation->start_ns),
                 PROFI_MAX(launch_ns, operation->end_ns));
    waiting_operation *waiting = profi_vector_push(&encoder->operations, sizeof *waiting);
    if (!waiting) {
        encoder->failed = true;
        return;
    }
    encoder->is_unsorted |=
        encoder->operations.count > 1 && launch_ns <= waiting[-1].launch_ns &&
        (launch_ns < waiting[-1].launch_ns || operation->start_ns < waiting[-1].start_ns);
    waiting->start_ns = operation->start_ns;
    waiting->end_ns = operation->end_ns;
    waiting->bytes = operation->bytes;
    waiting->launch_ns = launch_ns;
    waiting->correlation = operation->correlation;
    waiting->spec = spec_number(encoder, operation);
    waiting->call_ns = origin ? origin->call_ns : 0;
    waiting->path = origin ? path_number(encoder, origin->path) : 0;
    waiting->thread = origin ? origin->thread : 0;
    waiting->flags = origin ? PROFI_OP_MATCHED | (origin->first ? PROFI_OP_FIRST : 0U) |
                                  (origin->single ? PROFI_OP_SINGLE : 0U)
                            : 0;
    if (encoder->waiting_fields.count || sets_a_field(PROFI_KIND_OPERATION, operation) ||
        sets_a_field(PROFI_KIND_ORIGIN, origin))
        keep_fields(encoder, origin, operation);
}

/* Where the next host record goes, and the end and the thread of the previous one. */
typedef struct {
    uint8_t *heads, *times;
    uint64_t end_ns;
    uint32_t thread;
} host_pen;

PROFI_INLINE bool take_pen(profi_block_encoder *encoder, size_t records, host_pen *pen)
{
    *pen = (host_pen){room_in(encoder, PROFI_COLUMN_HOST_HEADS, 3 * records),
                      room_in(encoder, PROFI_COLUMN_HOST_TIMES, 2 * records), encoder->host_end_ns,
                      encoder->host_thread};
    return pen->heads && pen->times;
}

PROFI_INLINE void write_host_record(host_pen *pen, unsigned head, uint32_t path, uint32_t thread,
                                    uint64_t start_ns, uint64_t ns)
{
    pen->heads = profi_varint_write(profi_varint_write(pen->heads, head), path);
    pen->heads = profi_change_write(pen->heads, pen->thread, thread);
    pen->times = profi_varint_write(profi_change_write(pen->times, pen->end_ns, start_ns), ns);
    pen->thread = thread;
    pen->end_ns = start_ns + ns;
}

PROFI_INLINE void return_pen(profi_block_encoder *encoder, const host_pen *pen)
{
    end_at(encoder, PROFI_COLUMN_HOST_HEADS, pen->heads);
    end_at(encoder, PROFI_COLUMN_HOST_TIMES, pen->times);
    encoder->host_end_ns = pen->end_ns;
    encoder->host_thread = pen->thread;
}

static void put_host_record(profi_block_encoder *encoder, unsigned head, const profi_path *path,
                            uint32_t thread, uint64_t start_ns, uint64_t ns)
{
    host_pen pen;
    count_record(encoder, start_ns, start_ns + ns);
    encoder->host_records++;
    if (!take_pen(encoder, 1, &pen))
        return;
    write_host_record(&pen, head, path ? path_number(encoder, path) : 0, thread, start_ns, ns);
    return_pen(encoder, &pen);
}

size_t profi_encode_leaves(profi_block_encoder *encoder, const profi_leaves *leaves)
{
    const profi_leaf *items = leaves->items;
    size_t count =
        PROFI_MIN(leaves->count, (size_t)PROFI_MAX_BLOCK_RECORDS - encoder->block.header.records);
    unsigned head =
        PROFI_HOST_REGION | (leaves->traced ? PROFI_OWN_WORK_WHOLE | PROFI_OTHER_WORK_WHOLE : 0U);
    uint32_t thread = leaves->thread;
    host_pen pen;
    if (take_pen(encoder, count, &pen)) {
        for (size_t i = 0; i < count; i++) {
            uint32_t path = number_in(encoder, &encoder->paths, items[i].path->id);
            if (PROFI_UNLIKELY(!path)) {
                path = add_path(encoder, items[i].path);
                count = items[i].path->name->length > LONG_NAME_BYTES ? i + 1 : count;
            }
            write_host_record(&pen, head, path, thread, items[i].start_ns, items[i].host_ns);
        }
        return_pen(encoder, &pen);
    }
    count_record(encoder, items->start_ns, items[count - 1].start_ns + items[count - 1].host_ns);
    encoder->block.header.records += (uint32_t)count - 1;
    encoder->host_records += (uint32_t)count;
    return count;
}

static void put_value(profi_block_encoder *encoder, const profi_user_value *item)
{
    profi_bytes *details = column(encoder, PROFI_COLUMN_HOST_DETAILS);
    if (!item->recordings)
        return;
    profi_put(details, name_number(encoder, item->name));
    profi_put(details, atomic_load(&item->name->counter_type));
    profi_put(details, item->value.u);
}

static void put_values(profi_block_encoder *encoder, const profi_vector *values)
{
    for (size_t i = 0; i < values->count; i++)
        put_value(encoder, (const profi_user_value *)values->items + i);
    profi_put(column(encoder, PROFI_COLUMN_HOST_DETAILS), 0);
}

void profi_encode_region(profi_block_encoder *encoder, const profi_region *region)
{
    const profi_work *work = &region->work;
    bool has_work = profi_work_operations(work) | work->failed_launches |
                    work->other_threads_gpu_ns | work->sync_ns | work->disturbed;
    bool has_values = region->values.count || region->energy.recordings;
    unsigned head = PROFI_HOST_REGION | (has_work ? PROFI_HAS_WORK : 0U) |
                    (has_values ? PROFI_HAS_VALUES : 0U) |
                    (region->own_work_whole ? PROFI_OWN_WORK_WHOLE : 0U) |
                    (region->other_work_whole ? PROFI_OTHER_WORK_WHOLE : 0U) |
                    (region->has_event ? PROFI_HAS_EVENT_TIME : 0U) |
                    (region->detached ? PROFI_IS_DETACHED : 0U) |
                    (region->replayed ? PROFI_IS_REPLAYED : 0U);
    if (sets_a_field(PROFI_KIND_REGION, region))
        put_fields(encoder, PROFI_KIND_REGION, encoder->host_records, region);
    put_host_record(encoder, head, region->path, region->thread, region->start_ns, region->host_ns);
    profi_bytes *details = column(encoder, PROFI_COLUMN_HOST_DETAILS);
    if (region->has_event)
        profi_put(details, region->event_ns);
    if (has_work)
        profi_work_put(details, work);
    if (profi_work_operations(work)) {
        profi_put(details, region->device);
        profi_put_change(details, region->start_ns, region->gpu_start_ns);
        profi_put_change(details, work->gpu_ns, region->gpu_span_ns);
    }
    put_value(encoder, &region->energy);
    if (has_values)
        put_values(encoder, &region->values);
}

void profi_encode_other_work(profi_block_encoder *encoder, const profi_path *path, uint64_t time_ns,
                             const profi_work *work)
{
    put_host_record(encoder, PROFI_HOST_OTHER_WORK | PROFI_HAS_WORK, path, encoder->host_thread,
                    time_ns, 0);
    profi_work_put(column(encoder, PROFI_COLUMN_HOST_DETAILS), work);
}

void profi_encode_sync(profi_block_encoder *encoder, const profi_sync *sync)
{
    put_fields(encoder, PROFI_KIND_SYNC, encoder->host_records, sync);
    put_host_record(encoder, PROFI_HOST_SYNC, sync->path, sync->thread, sync->start_ns, sync->ns);
}

void profi_encode_reading(profi_block_encoder *encoder, const profi_reading *reading)
{
    put_host_record(encoder, PROFI_HOST_READING | PROFI_HAS_VALUES, NULL, encoder->host_thread,
                    reading->time_ns, 0);
    put_values(encoder, &reading->values);
    profi_put(column(encoder, PROFI_COLUMN_HOST_DETAILS),
              reading->kernel ? name_number(encoder, reading->kernel) : 0);
}

/* Sorts by launch, then by start, with each period holding a key and an index. NULL without
 * memory. */
static const profi_period *sort_operations(profi_block_encoder *encoder)
{
    const waiting_operation *operations = encoder->operations.items;
    size_t count = encoder->operations.count;
    if (!profi_vector_reserve(&encoder->order, sizeof(profi_period), 2 * count))
        return NULL;
    profi_period *order = encoder->order.items;
    for (size_t i = 0; i < count; i++)
        order[i] = (profi_period){operations[i].launch_ns, i};
    profi_periods_sort(order, count, order + count);
    for (size_t from = 0, to; from < count; from = to) {
        uint64_t launch_ns = order[from].start_ns;
        for (to = from; to < count && order[to].start_ns == launch_ns; to++)
            order[to].start_ns = operations[order[to].end_ns].start_ns;
        if (to - from > 1)
            profi_periods_sort(order + from, to - from, order + count);
    }
    return order;
}

static bool is_same_launch(const waiting_operation *a, const waiting_operation *b)
{
    return a->correlation == b->correlation && a->launch_ns == b->launch_ns && a->path == b->path &&
           a->thread == b->thread && a->call_ns == b->call_ns;
}

/* `order` is NULL if the operations are in order already. */
static void put_operations(profi_block_encoder *encoder, const profi_period *order)
{
    const waiting_operation none = {0}, *previous = &none, *all = encoder->operations.items;
    written_spec *specs = encoder->specs.items;
    size_t count = encoder->operations.count;
    uint64_t stream_ends[PROFI_STREAM_SLOTS] = {0};
    uint8_t *heads = room_in(encoder, PROFI_COLUMN_OPERATIONS, count);
    uint8_t *launches = room_in(encoder, PROFI_COLUMN_LAUNCHES, 3 * count);
    uint8_t *launch_times = room_in(encoder, PROFI_COLUMN_LAUNCH_TIMES, count);
    uint8_t *call_times = room_in(encoder, PROFI_COLUMN_CALL_TIMES, count);
    uint8_t *starts = room_in(encoder, PROFI_COLUMN_STARTS, count);
    uint8_t *durations = room_in(encoder, PROFI_COLUMN_DURATIONS, count);
    if (!heads || !launches || !launch_times || !call_times || !starts || !durations)
        return;
    for (size_t i = 0; i < count; i++) {
        const waiting_operation *op = &all[order ? order[i].end_ns : i];
        bool same_launch = is_same_launch(previous, op);
        heads = profi_varint_write(heads, op->spec << PROFI_OP_FLAG_BITS | op->flags |
                                              (same_launch ? PROFI_OP_SAME_LAUNCH : 0U));
        if (!same_launch) {
            launches = profi_change_write(launches, previous->correlation, op->correlation);
            launches = profi_change_write(launches, previous->path, op->path);
            launches = profi_change_write(launches, previous->thread, op->thread);
            launch_times = profi_varint_write(launch_times, op->launch_ns - previous->launch_ns);
            call_times = profi_varint_write(call_times, op->call_ns);
        }
        written_spec *kind = &specs[op->spec - 1];
        uint64_t *stream_end = &stream_ends[kind->stream_slot], ns = op->end_ns - op->start_ns;
        starts = profi_change_write(starts, PROFI_MAX(*stream_end, op->launch_ns), op->start_ns);
        durations = profi_change_write(durations, kind->last_ns, ns);
        if (kind->like.kind != PROFI_KERNEL)
            profi_put(column(encoder, PROFI_COLUMN_SIZES), op->bytes);
        kind->last_ns = ns;
        *stream_end = op->end_ns;
        previous = op;
    }
    end_at(encoder, PROFI_COLUMN_OPERATIONS, heads);
    end_at(encoder, PROFI_COLUMN_LAUNCHES, launches);
    end_at(encoder, PROFI_COLUMN_LAUNCH_TIMES, launch_times);
    end_at(encoder, PROFI_COLUMN_CALL_TIMES, call_times);
    end_at(encoder, PROFI_COLUMN_STARTS, starts);
    end_at(encoder, PROFI_COLUMN_DURATIONS, durations);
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

static void free_columns(profi_raw_block *block)
{
    for (int i = 0; i < PROFI_COLUMNS; i++)
        profi_vector_free(&block->columns[i].data);
}

/* The columns keep their memory, since fresh pages cost more than copying the block out. */
static void reset(profi_block_encoder *encoder)
{
    profi_map_free(&encoder->spec_numbers, NULL);
    encoder->serial++;
    encoder->names.given = encoder->paths.given = 0;
    encoder->specs.count = encoder->operations.count = 0;
    encoder->waiting_fields.count = encoder->section_bytes = encoder->host_records = 0;
    encoder->failed = encoder->is_unsorted = false;
    encoder->host_end_ns = encoder->host_thread = encoder->last_spec = 0;
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        encoder->block.columns[i].data.count = 0;
        encoder->block.columns[i].failed = false;
    }
    profi_block_header *header = &encoder->block.header;
    *header = (profi_block_header){.records_before = header->records_before + header->records};
}

static profi_raw_block *copy_block(const profi_raw_block *block)
{
    profi_raw_block *copy = calloc(1, sizeof *copy);
    if (!copy)
        return NULL;
    copy->header = block->header;
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        if (block->columns[i].failed ||
            !profi_vector_assign(&copy->columns[i].data, &block->columns[i].data, 1)) {
            profi_raw_block_free(copy);
            return NULL;
        }
    }
    return copy;
}

profi_raw_block *profi_encoder_finish(profi_block_encoder *encoder,
                                      const profi_trace_summary *summary)
{
    const profi_period *order = encoder->is_unsorted ? sort_operations(encoder) : NULL;
    encoder->failed |= encoder->is_unsorted && !order;
    if (encoder->operations.count && !encoder->failed) {
        put_operations(encoder, order);
        put_kept_fields(encoder, order);
    }
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        if (encoder->sections[kind])
            move_section(column(encoder, PROFI_COLUMN_SECTIONS), kind, encoder->sections[kind]);
    profi_summary_put(column(encoder, PROFI_COLUMN_SUMMARY), summary);
    profi_raw_block *block = encoder->failed ? NULL : copy_block(&encoder->block);
    reset(encoder);
    return block;
}

void profi_encoder_destroy(profi_block_encoder *encoder)
{
    free_columns(&encoder->block);
    profi_map_free(&encoder->spec_numbers, NULL);
    profi_vector_free(&encoder->names.by_id);
    profi_vector_free(&encoder->paths.by_id);
    profi_vector_free(&encoder->specs);
    profi_vector_free(&encoder->operations);
    profi_vector_free(&encoder->order);
    profi_vector_free(&encoder->waiting_fields);
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        free_section(encoder->sections[kind]);
}

size_t profi_raw_block_bytes(const profi_raw_block *block)
{
    size_t bytes = 0;
    for (int i = 0; i < PROFI_COLUMNS; i++)
        bytes += PROFI_MAX_VARINT_BYTES + block->columns[i].data.count;
    return bytes;
}

void profi_raw_block_free(profi_raw_block *block)
{
    if (block)
        free_columns(block);
    free(block);
}
