#include "formats/block_encoder.h"

#include "core/spans.h"

#include <stdlib.h>

/* What many operations have in common. */
typedef struct {
    profi_operation like;
    uint64_t last_ns;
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

static uint32_t number_in(const profi_map *numbers, uint64_t key)
{
    return (uint32_t)(uintptr_t)profi_map_get(numbers, key);
}

static uint32_t give_number(profi_block_encoder *encoder, profi_map *numbers, uint64_t key,
                            size_t number)
{
    encoder->failed |= !profi_map_put(numbers, key, (void *)(uintptr_t)number);
    return (uint32_t)number;
}

static uint32_t name_number(profi_block_encoder *encoder, const prof_name *name)
{
    uint32_t number = number_in(&encoder->name_numbers, name->id);
    if (PROFI_LIKELY(number))
        return number;
    profi_put_text(column(encoder, PROFI_COLUMN_NAMES), name->text);
    return give_number(encoder, &encoder->name_numbers, name->id, encoder->name_numbers.count + 1);
}

static PROFI_NOINLINE uint32_t add_path(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = number_in(&encoder->path_numbers, path->id);
    if (number || !path->parent)
        return number;
    uint32_t parent = add_path(encoder, path->parent);
    profi_put(column(encoder, PROFI_COLUMN_PATHS),
              (uint64_t)parent << 2 | (path->unplaced ? 1U + path->recursive : 0));
    profi_put(column(encoder, PROFI_COLUMN_PATHS), name_number(encoder, path->name));
    return give_number(encoder, &encoder->path_numbers, path->id, encoder->path_numbers.count + 1);
}

/* The root is 0. */
static uint32_t path_number(profi_block_encoder *encoder, const profi_path *path)
{
    uint32_t number = number_in(&encoder->path_numbers, path->id);
    return number || !path->parent ? number : add_path(encoder, path);
}

static bool is_like(const profi_operation *a, const profi_operation *b)
{
    return a->symbol == b->symbol && a->kind == b->kind && a->device == b->device &&
           a->stream == b->stream && !memcmp(&a->shape, &b->shape, sizeof a->shape);
}

static uint32_t spec_number(profi_block_encoder *encoder, const profi_operation *operation)
{
    uint32_t words[sizeof operation->shape / sizeof(uint32_t)];
    memcpy(words, &operation->shape, sizeof words);
    uint64_t key =
        profi_map_key(operation->symbol->id, operation->device << 16 ^ operation->stream);
    for (size_t i = 0; i < PROFI_COUNT(words); i += 2)
        key = (key ^ key >> 29) * PROFI_GOLDEN_RATIO + profi_map_key(words[i], words[i + 1]);
    uint32_t number = number_in(&encoder->spec_numbers, key);
    if (PROFI_LIKELY(number &&
                     is_like(&((const spec *)encoder->specs.items)[number - 1].like, operation)))
        return number;

    spec *added = profi_vector_push(&encoder->specs, sizeof *added);
    if (!added) {
        encoder->failed = true;
        return 0;
    }
    *added = (spec){.like = *operation};
    profi_bytes *specs = column(encoder, PROFI_COLUMN_SPECS);
    profi_put(specs, operation->kind);
    profi_put(specs, name_number(encoder, operation->symbol));
    profi_put(specs, operation->device);
    profi_put(specs, operation->stream);
    for (size_t i = 0; operation->kind == PROFI_KERNEL && i < PROFI_COUNT(words); i++)
        profi_put(specs, words[i]);
    return give_number(encoder, &encoder->spec_numbers, key, encoder->specs.count);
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
    waiting_operation waiting = {operation->start_ns,
                                 operation->end_ns,
                                 operation->bytes,
                                 .launch_ns = operation->start_ns,
                                 .spec = spec_number(encoder, operation),
                                 .correlation = operation->correlation};
    if (origin) {
        waiting.launch_ns = origin->start_ns;
        waiting.call_ns = origin->call_ns;
        waiting.path = path_number(encoder, origin->path);
        waiting.thread = origin->thread;
        waiting.flags = PROFI_OP_MATCHED | (origin->first ? PROFI_OP_FIRST : 0U) |
                        (origin->single ? PROFI_OP_SINGLE : 0U);
    }
    count_record(encoder, PROFI_MIN(waiting.launch_ns, waiting.start_ns),
                 PROFI_MAX(waiting.launch_ns, waiting.end_ns));
    waiting_operation *slot = profi_vector_push(&encoder->operations, sizeof *slot);
    if (slot)
        *slot = waiting;
    encoder->failed |= !slot;
}

static void put_event(profi_block_encoder *encoder, unsigned head, const profi_path *path,
                      uint32_t thread, uint64_t start_ns, uint64_t ns)
{
    profi_bytes *events = column(encoder, PROFI_COLUMN_EVENTS);
    profi_put(events, head);
    profi_put(events, path ? path_number(encoder, path) : 0);
    profi_put_change(events, encoder->event_thread, thread);
    profi_put_change(column(encoder, PROFI_COLUMN_EVENT_TIMES), encoder->event_ns, start_ns);
    profi_put(column(encoder, PROFI_COLUMN_EVENT_TIMES), ns);
    encoder->event_thread = thread;
    encoder->event_ns = start_ns + ns;
    count_record(encoder, start_ns, start_ns + ns);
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
static const profi_span *sort_operations(profi_block_encoder *encoder)
{
    const waiting_operation *operations = encoder->operations.items;
    size_t count = encoder->operations.count;
    if (!profi_vector_reserve(&encoder->order, sizeof(profi_span), 2 * count))
        return NULL;
    profi_span *order = encoder->order.items;
    for (size_t i = 0; i < count; i++)
        order[i] = (profi_span){operations[i].launch_ns, i};
    profi_spans_sort(order, count, order + count);
    for (size_t from = 0, to; from < count; from = to) {
        uint64_t launch_ns = order[from].start_ns;
        for (to = from; to < count && order[to].start_ns == launch_ns; to++)
            order[to].start_ns = operations[order[to].end_ns].start_ns;
        if (to - from > 1)
            profi_spans_sort(order + from, to - from, order + count);
    }
    return order;
}

static bool is_same_launch(const waiting_operation *a, const waiting_operation *b)
{
    return a->correlation == b->correlation && a->launch_ns == b->launch_ns && a->path == b->path &&
           a->thread == b->thread && a->call_ns == b->call_ns;
}

static void put_operations(profi_block_encoder *encoder, const profi_span *order)
{
    const waiting_operation none = {0}, *previous = &none;
    uint64_t stream_ends[PROFI_STREAM_SLOTS] = {0};
    for (size_t i = 0; i < encoder->operations.count; i++) {
        const waiting_operation *op =
            (waiting_operation *)encoder->operations.items + order[i].end_ns;
        bool same_launch = is_same_launch(previous, op);
        profi_put(column(encoder, PROFI_COLUMN_OPERATIONS),
                  op->spec << PROFI_OP_FLAG_BITS | op->flags |
                      (same_launch ? PROFI_OP_SAME_LAUNCH : 0U));
        if (!same_launch) {
            profi_bytes *launches = column(encoder, PROFI_COLUMN_LAUNCHES);
            profi_put_change(launches, previous->correlation, op->correlation);
            profi_put_change(launches, previous->path, op->path);
            profi_put_change(launches, previous->thread, op->thread);
            profi_put(column(encoder, PROFI_COLUMN_LAUNCH_TIMES),
                      op->launch_ns - previous->launch_ns);
            profi_put(column(encoder, PROFI_COLUMN_CALL_TIMES), op->call_ns);
        }
        spec *kind = (spec *)encoder->specs.items + op->spec - 1;
        uint64_t *stream_end = &stream_ends[profi_stream_slot(&kind->like)];
        profi_put_change(column(encoder, PROFI_COLUMN_STARTS),
                         PROFI_MAX(*stream_end, op->launch_ns), op->start_ns);
        profi_put_change(column(encoder, PROFI_COLUMN_DURATIONS), kind->last_ns,
                         op->end_ns - op->start_ns);
        if (kind->like.kind != PROFI_KERNEL)
            profi_put(column(encoder, PROFI_COLUMN_SIZES), op->bytes);
        kind->last_ns = op->end_ns - op->start_ns;
        *stream_end = op->end_ns;
        previous = op;
    }
}

static void free_columns(profi_raw_block *block)
{
    for (int i = 0; i < PROFI_COLUMNS; i++)
        profi_vector_free(&block->columns[i].data);
}

static void reset(profi_block_encoder *encoder)
{
    profi_map_free(&encoder->name_numbers, NULL);
    profi_map_free(&encoder->path_numbers, NULL);
    profi_map_free(&encoder->spec_numbers, NULL);
    encoder->specs.count = encoder->operations.count = 0;
    encoder->failed = false;
    encoder->event_ns = encoder->event_thread = 0;
    const profi_block_header *header = &encoder->block.header;
    encoder->block =
        (profi_raw_block){.header.records_before = header->records_before + header->records};
}

profi_raw_block *profi_encoder_finish(profi_block_encoder *encoder,
                                      const profi_trace_summary *summary)
{
    if (encoder->operations.count && !encoder->failed) {
        const profi_span *order = sort_operations(encoder);
        if (order)
            put_operations(encoder, order);
        encoder->failed = !order;
    }
    profi_summary_put(column(encoder, PROFI_COLUMN_SUMMARY), summary);
    for (int i = 0; i < PROFI_COLUMNS; i++)
        encoder->failed |= encoder->block.columns[i].failed;

    profi_raw_block *block = encoder->failed ? NULL : malloc(sizeof *block);
    if (block)
        *block = encoder->block;
    else
        free_columns(&encoder->block);
    reset(encoder);
    return block;
}

void profi_encoder_destroy(profi_block_encoder *encoder)
{
    free_columns(&encoder->block);
    reset(encoder);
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
