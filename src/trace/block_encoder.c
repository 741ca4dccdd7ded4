#include "trace/block_encoder.h"

#include "core/periods.h"

#include <stdlib.h>

#define LONG_NAME_BYTES 256 /* after one, the caller gets to see whether the block is full */

/* What many operations have in common. */
typedef struct {
    profi_operation like;
    uint64_t last_ns;
    size_t stream_slot;
    uint32_t next; /* the number of the one that followed it last, or 0 */
} spec;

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
    uint32_t block; /* in which it has the number, from 1 */
    uint32_t number;
} numbered;

/* 0 if it has none yet. */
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

static PROFI_NOINLINE uint32_t add_path(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = number_in(encoder, &encoder->paths, path->id);
    if (number || !path->parent)
        return number;
    uint32_t parent = add_path(encoder, path->parent);
    profi_put(column(encoder, PROFI_COLUMN_PATHS),
              (uint64_t)parent << 2 | (path->unplaced ? 1U + path->recursive : 0));
    profi_put(column(encoder, PROFI_COLUMN_PATHS), name_number(encoder, path->name));
    return give_number(encoder, &encoder->paths, path->id);
}

/* The root is 0. */
PROFI_INLINE uint32_t path_number(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = number_in(encoder, &encoder->paths, path->id);
    return PROFI_LIKELY(number) || !path->id ? number : add_path(encoder, path);
}

/* Room for so many numbers at the end of a column, or NULL. Numbers are written through a local
 * pointer, since any byte written could be a field of the encoder, for all that the
 * compiler knows. */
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
    spec *added = profi_vector_push(&encoder->specs, sizeof *added);
    if (!added ||
        !profi_map_put(&encoder->spec_numbers, key, (void *)(uintptr_t)encoder->specs.count)) {
        encoder->failed = true;
        return 0;
    }
    *added = (spec){.like = *operation, .stream_slot = profi_stream_slot(operation)};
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
    const spec *known = encoder->specs.items;
    return PROFI_LIKELY(number && is_like(&known[number - 1].like, operation))
               ? number
               : add_spec(encoder, key, operation);
}

/* Programs repeat their sequences of kernels, so most need no search. */
static uint32_t spec_number(profi_block_encoder *encoder, const profi_operation *operation)
{
    const spec *known = encoder->specs.items;
    uint32_t last = encoder->last_spec, number = last ? known[last - 1].next : 0;
    if (!number || !is_like(&known[number - 1].like, operation)) {
        number = look_up_spec(encoder, operation);
        if (last)
            ((spec *)encoder->specs.items)[last - 1].next = number;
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
    profi_prefetch_ahead(waiting);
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
}

/* Where the next event goes, and the one that it is stored against. */
typedef struct {
    uint8_t *heads, *times;
    uint64_t end_ns;
    uint32_t thread;
} event_pen;

PROFI_INLINE bool take_pen(profi_block_encoder *encoder, size_t events, event_pen *pen)
{
    *pen = (event_pen){room_in(encoder, PROFI_COLUMN_EVENTS, 3 * events),
                       room_in(encoder, PROFI_COLUMN_EVENT_TIMES, 2 * events), encoder->event_ns,
                       encoder->event_thread};
    return pen->heads && pen->times;
}

PROFI_INLINE void write_event(event_pen *pen, unsigned head, uint32_t path, uint32_t thread,
                              uint64_t start_ns, uint64_t ns)
{
    pen->heads = profi_varint_write(profi_varint_write(pen->heads, head), path);
    pen->heads = profi_change_write(pen->heads, pen->thread, thread);
    pen->times = profi_varint_write(profi_change_write(pen->times, pen->end_ns, start_ns), ns);
    pen->thread = thread;
    pen->end_ns = start_ns + ns;
}

PROFI_INLINE void return_pen(profi_block_encoder *encoder, const event_pen *pen)
{
    end_at(encoder, PROFI_COLUMN_EVENTS, pen->heads);
    end_at(encoder, PROFI_COLUMN_EVENT_TIMES, pen->times);
    encoder->event_ns = pen->end_ns;
    encoder->event_thread = pen->thread;
}

static void put_event(profi_block_encoder *encoder, unsigned head, const profi_path *path,
                      uint32_t thread, uint64_t start_ns, uint64_t ns)
{
    event_pen pen;
    count_record(encoder, start_ns, start_ns + ns);
    if (!take_pen(encoder, 1, &pen))
        return;
    write_event(&pen, head, path ? path_number(encoder, path) : 0, thread, start_ns, ns);
    return_pen(encoder, &pen);
}

size_t profi_encode_leaves(profi_block_encoder *encoder, const profi_leaves *leaves)
{
    const profi_leaf *items = leaves->items;
    size_t count =
        PROFI_MIN(leaves->count, (size_t)PROFI_MAX_BLOCK_RECORDS - encoder->block.header.records);
    unsigned head =
        PROFI_EVENT_REGION | (leaves->traced ? PROFI_OWN_WORK_WHOLE | PROFI_OTHER_WORK_WHOLE : 0U);
    uint32_t thread = leaves->thread;
    event_pen pen;
    if (take_pen(encoder, count, &pen)) {
        for (size_t i = 0; i < count; i++) {
            uint32_t path = number_in(encoder, &encoder->paths, items[i].path->id);
            if (PROFI_UNLIKELY(!path)) {
                path = add_path(encoder, items[i].path);
                count = items[i].path->name->length > LONG_NAME_BYTES ? i + 1 : count;
            }
            write_event(&pen, head, path, thread, items[i].start_ns, items[i].host_ns);
        }
        return_pen(encoder, &pen);
    }
    count_record(encoder, items->start_ns, items[count - 1].start_ns + items[count - 1].host_ns);
    encoder->block.header.records += (uint32_t)count - 1;
    return count;
}

static void put_value(profi_block_encoder *encoder, const profi_user_value *item)
{
    profi_bytes *details = column(encoder, PROFI_COLUMN_EVENT_DETAILS);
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
    profi_put(column(encoder, PROFI_COLUMN_EVENT_DETAILS), 0);
}

void profi_encode_region(profi_block_encoder *encoder, const profi_region *region)
{
    const profi_work *work = &region->work;
    bool has_work = profi_work_operations(work) | work->failed_launches |
                    work->other_threads_gpu_ns | work->sync_ns | work->disturbed;
    bool has_values = region->values.count || region->energy.recordings;
    unsigned head = PROFI_EVENT_REGION | (has_work ? PROFI_HAS_WORK : 0U) |
                    (has_values ? PROFI_HAS_VALUES : 0U) |
                    (region->own_work_whole ? PROFI_OWN_WORK_WHOLE : 0U) |
                    (region->other_work_whole ? PROFI_OTHER_WORK_WHOLE : 0U) |
                    (region->has_event ? PROFI_HAS_EVENT_TIME : 0U) |
                    (region->detached ? PROFI_IS_DETACHED : 0U) |
                    (region->replayed ? PROFI_IS_REPLAYED : 0U);
    put_event(encoder, head, region->path, region->thread, region->start_ns, region->host_ns);
    profi_bytes *details = column(encoder, PROFI_COLUMN_EVENT_DETAILS);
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
    put_event(encoder, PROFI_EVENT_OTHER_WORK | PROFI_HAS_WORK, path, encoder->event_thread,
              time_ns, 0);
    profi_work_put(column(encoder, PROFI_COLUMN_EVENT_DETAILS), work);
}

void profi_encode_sync(profi_block_encoder *encoder, const profi_sync *sync)
{
    put_event(encoder, PROFI_EVENT_SYNC, sync->path, sync->thread, sync->start_ns, sync->ns);
}

void profi_encode_reading(profi_block_encoder *encoder, const profi_reading *reading)
{
    put_event(encoder, PROFI_EVENT_READING | PROFI_HAS_VALUES, NULL, encoder->event_thread,
              reading->time_ns, 0);
    put_values(encoder, &reading->values);
    profi_put(column(encoder, PROFI_COLUMN_EVENT_DETAILS),
              reading->kernel ? name_number(encoder, reading->kernel) : 0);
}

/* By launch, then by start. Each span is a key and an index. NULL without memory. */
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

/* `order` is NULL if they are in order already. */
static void put_operations(profi_block_encoder *encoder, const profi_period *order)
{
    const waiting_operation none = {0}, *previous = &none, *all = encoder->operations.items;
    spec *specs = encoder->specs.items;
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
        profi_prefetch_ahead(op);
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
        spec *kind = &specs[op->spec - 1];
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

static void free_columns(profi_raw_block *block)
{
    for (int i = 0; i < PROFI_COLUMNS; i++)
        profi_vector_free(&block->columns[i].data);
}

/* The columns keep their memory: fresh pages cost more than a copy. */
static void reset(profi_block_encoder *encoder)
{
    profi_map_free(&encoder->spec_numbers, NULL);
    encoder->serial++;
    encoder->names.given = encoder->paths.given = 0;
    encoder->specs.count = encoder->operations.count = 0;
    encoder->failed = encoder->is_unsorted = false;
    encoder->event_ns = encoder->event_thread = encoder->last_spec = 0;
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
    if (encoder->operations.count && !encoder->failed)
        put_operations(encoder, order);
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
