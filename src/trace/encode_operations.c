/* A block's operations, with their specs. */
#include "core/periods.h"
#include "trace/encoding.h"

/* A spec is what many operations have in common: all but their times, bytes and launch. */
typedef struct {
    const prof_name *symbol;
    profi_shape shape;
    uint32_t device, stream;
    uint32_t next; /* the number of the spec that last followed it, or 0 */
    uint8_t kind, stream_slot;
    uint64_t last_ns;
} written_spec;

typedef struct {
    uint64_t start_ns, end_ns, bytes, launch_ns, call_ns;
    uint32_t spec, flags, correlation, path, thread;
} waiting_operation;

PROFI_INLINE bool is_like(const written_spec *spec, const profi_operation *operation)
{
    return spec->symbol == operation->symbol && spec->kind == operation->kind &&
           spec->device == operation->device && spec->stream == operation->stream &&
           !memcmp(&spec->shape, &operation->shape, sizeof spec->shape);
}

static PROFI_NOINLINE uint32_t add_spec(profi_block_encoder *encoder, uint64_t key,
                                        const profi_operation *operation)
{
    written_spec *added = profi_vector_push(&encoder->waiting.specs, sizeof *added);
    if (!added || !profi_map_put(&encoder->waiting.spec_numbers, key,
                                 (void *)(uintptr_t)encoder->waiting.specs.count)) {
        encoder->failed = true;
        return 0;
    }
    *added = (written_spec){
        operation->symbol,       operation->shape,
        operation->device,       operation->stream,
        .kind = operation->kind, .stream_slot = (uint8_t)profi_stream_slot(operation)};
    uint32_t words[sizeof operation->shape / sizeof(uint32_t)];
    memcpy(words, &operation->shape, sizeof words);
    profi_bytes *specs = profi_encoder_column(encoder, PROFI_COLUMN_SPECS);
    profi_put(specs, operation->kind);
    profi_put(specs, profi_name_number(encoder, operation->symbol));
    profi_put(specs, operation->device);
    profi_put(specs, operation->stream);
    for (size_t i = 0; operation->kind == PROFI_KERNEL && i < PROFI_COUNT(words); i++)
        profi_put(specs, words[i]);
    return (uint32_t)encoder->waiting.specs.count;
}

static PROFI_NOINLINE uint32_t look_up_spec(profi_block_encoder *encoder,
                                            const profi_operation *operation)
{
    uint64_t words[sizeof operation->shape / sizeof(uint64_t)];
    memcpy(words, &operation->shape, sizeof words);
    uint64_t key =
        profi_map_key(operation->symbol->id, operation->device << 16 ^ operation->stream);
    for (size_t i = 0; i < PROFI_COUNT(words); i++)
        key = (key ^ key >> 29) * PROFI_GOLDEN_RATIO + words[i];
    uint32_t number = (uint32_t)(uintptr_t)profi_map_get(&encoder->waiting.spec_numbers, key);
    const written_spec *known = encoder->waiting.specs.items;
    return PROFI_LIKELY(number && is_like(&known[number - 1], operation))
               ? number
               : add_spec(encoder, key, operation);
}

/* Programs repeat their sequences of kernels, so most need no search. */
static uint32_t spec_number(profi_block_encoder *encoder, const profi_operation *operation)
{
    const written_spec *known = encoder->waiting.specs.items;
    uint32_t last = encoder->waiting.last_spec, number = last ? known[last - 1].next : 0;
    if (!number || !is_like(&known[number - 1], operation)) {
        number = look_up_spec(encoder, operation);
        if (last)
            ((written_spec *)encoder->waiting.specs.items)[last - 1].next = number;
    }
    return encoder->waiting.last_spec = number;
}

static size_t count_fields(profi_kind kind)
{
    size_t count = 0;
    while (profi_layouts[kind].fields[count].number)
        count++;
    return count;
}

/* An operation's fields wait with it, since its row is known only once the block is sorted. */
static PROFI_NOINLINE void keep_fields(profi_block_encoder *encoder, const profi_origin *origin,
                                       const profi_operation *operation)
{
    size_t own = count_fields(PROFI_KIND_OPERATION);
    size_t bytes = (own + count_fields(PROFI_KIND_ORIGIN)) * sizeof(uint64_t);
    /* The block's earlier operations may have had no field to keep. */
    profi_vector *waiting = &encoder->waiting.fields;
    size_t earlier = encoder->waiting.list.count - 1;
    uint64_t *values = waiting->count == earlier || profi_vector_extend(waiting, bytes, earlier)
                           ? profi_vector_push(waiting, bytes)
                           : NULL;
    encoder->failed |= !values;
    if (values) {
        profi_fields_gather(encoder, PROFI_KIND_OPERATION, operation, values);
        profi_fields_gather(encoder, PROFI_KIND_ORIGIN, origin, values + own);
    }
}

static void put_kept_fields(profi_block_encoder *encoder, const profi_period *order)
{
    size_t own = count_fields(PROFI_KIND_OPERATION), all = own + count_fields(PROFI_KIND_ORIGIN);
    for (size_t row = 0; row < encoder->waiting.fields.count; row++) {
        const uint64_t *values = (const uint64_t *)encoder->waiting.fields.items +
                                 all * (order ? order[row].end_ns : row);
        if (own)
            profi_fields_put(encoder, PROFI_KIND_OPERATION, row, values, own);
        profi_fields_put(encoder, PROFI_KIND_ORIGIN, row, values + own, all - own);
    }
}

PROFI_INLINE void add_operation(profi_block_encoder *encoder, const profi_joined *joined)
{
    static const profi_origin unknown;
    const profi_operation *operation = &joined->operation;
    const profi_origin *known = profi_joined_origin(joined), *origin = known ? known : &unknown;
    uint64_t launch_ns = known ? origin->start_ns : operation->start_ns;
    profi_vector *list = &encoder->waiting.list;
    waiting_operation *added = (waiting_operation *)list->items + list->count++;
    profi_prefetch_ahead(added, sizeof *added);
    if (list->count > 1 && launch_ns <= added[-1].launch_ns)
        encoder->waiting.is_unsorted |=
            launch_ns < added[-1].launch_ns || operation->start_ns < added[-1].start_ns;
    added->start_ns = operation->start_ns;
    added->end_ns = operation->end_ns;
    added->bytes = operation->bytes;
    added->launch_ns = launch_ns;
    added->correlation = operation->correlation;
    added->spec = spec_number(encoder, operation);
    added->call_ns = origin->call_ns;
    added->path = known ? profi_path_number(encoder, origin->path) : 0;
    added->thread = origin->thread;
    added->flags = (known ? PROFI_OP_MATCHED : 0U) | (unsigned)origin->first * PROFI_OP_FIRST |
                   (unsigned)origin->single * PROFI_OP_SINGLE;
    if (encoder->waiting.fields.count || profi_sets_a_field(PROFI_KIND_OPERATION, operation) ||
        profi_sets_a_field(PROFI_KIND_ORIGIN, origin))
        keep_fields(encoder, known, operation);
    profi_encoder_count(encoder, PROFI_MIN(launch_ns, operation->start_ns),
                        PROFI_MAX(launch_ns, operation->end_ns));
}

size_t profi_encode_operations(profi_block_encoder *encoder, const profi_joined *items,
                               size_t count, uint64_t most_text_bytes)
{
    profi_vector *list = &encoder->waiting.list;
    if (!profi_vector_reserve(list, sizeof(waiting_operation), list->count + count)) {
        encoder->failed = true;
        encoder->block.header.records += (uint32_t)count;
        return count;
    }
    profi_encoder_prefetch_stacks(encoder, items, count);
    size_t taken = 0;
    do
        add_operation(encoder, &items[taken++]);
    while (taken < count && profi_encoder_text_bytes(encoder) < most_text_bytes);
    return taken;
}

/* Sorts by launch, then by start, with each period holding a key and an index. NULL without
 * memory. */
static const profi_period *sort_operations(profi_block_encoder *encoder)
{
    const waiting_operation *operations = encoder->waiting.list.items;
    size_t count = encoder->waiting.list.count;
    if (!profi_vector_reserve(&encoder->waiting.order, sizeof(profi_period), 2 * count))
        return NULL;
    profi_period *order = encoder->waiting.order.items;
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
    const waiting_operation none = {0}, *previous = &none, *all = encoder->waiting.list.items;
    written_spec *specs = encoder->waiting.specs.items;
    size_t count = encoder->waiting.list.count;
    uint64_t stream_ends[PROFI_STREAM_SLOTS] = {0};
    uint8_t *heads = profi_encoder_room(encoder, PROFI_COLUMN_OPERATIONS, count);
    uint8_t *launches = profi_encoder_room(encoder, PROFI_COLUMN_LAUNCHES, 3 * count);
    uint8_t *launch_times = profi_encoder_room(encoder, PROFI_COLUMN_LAUNCH_TIMES, count);
    uint8_t *call_times = profi_encoder_room(encoder, PROFI_COLUMN_CALL_TIMES, count);
    uint8_t *starts = profi_encoder_room(encoder, PROFI_COLUMN_STARTS, count);
    uint8_t *durations = profi_encoder_room(encoder, PROFI_COLUMN_DURATIONS, count);
    if (!heads || !launches || !launch_times || !call_times || !starts || !durations)
        return;
    for (size_t i = 0; i < count; i++) {
        const waiting_operation *op = &all[order ? order[i].end_ns : i];
        profi_prefetch_ahead(op, sizeof *op);
        bool same_launch = is_same_launch(previous, op);
        heads = profi_write_varied(heads, op->spec << PROFI_OP_FLAG_BITS | op->flags |
                                              (same_launch ? PROFI_OP_SAME_LAUNCH : 0U));
        if (!same_launch) {
            launches = profi_write_three(launches,
                                         profi_change_code(previous->correlation, op->correlation),
                                         profi_change_code(previous->path, op->path),
                                         profi_change_code(previous->thread, op->thread));
            launch_times = profi_write_varied(launch_times, op->launch_ns - previous->launch_ns);
            call_times = profi_write_varied(call_times, op->call_ns);
        }
        written_spec *spec = &specs[op->spec - 1];
        uint64_t *stream_end = &stream_ends[spec->stream_slot], ns = op->end_ns - op->start_ns;
        starts = profi_write_varied(
            starts, profi_change_code(PROFI_MAX(*stream_end, op->launch_ns), op->start_ns));
        durations = profi_write_varied(durations, profi_change_code(spec->last_ns, ns));
        if (spec->kind != PROFI_KERNEL)
            profi_put(profi_encoder_column(encoder, PROFI_COLUMN_SIZES), op->bytes);
        spec->last_ns = ns;
        *stream_end = op->end_ns;
        previous = op;
    }
    profi_encoder_end_at(encoder, PROFI_COLUMN_OPERATIONS, heads);
    profi_encoder_end_at(encoder, PROFI_COLUMN_LAUNCHES, launches);
    profi_encoder_end_at(encoder, PROFI_COLUMN_LAUNCH_TIMES, launch_times);
    profi_encoder_end_at(encoder, PROFI_COLUMN_CALL_TIMES, call_times);
    profi_encoder_end_at(encoder, PROFI_COLUMN_STARTS, starts);
    profi_encoder_end_at(encoder, PROFI_COLUMN_DURATIONS, durations);
}

void profi_waiting_finish(profi_block_encoder *encoder)
{
    profi_waiting_operations *waiting = &encoder->waiting;
    const profi_period *order = waiting->is_unsorted ? sort_operations(encoder) : NULL;
    encoder->failed |= waiting->is_unsorted && !order;
    if (waiting->list.count && !encoder->failed) {
        put_operations(encoder, order);
        put_kept_fields(encoder, order);
    }
    profi_map_free(&waiting->spec_numbers, NULL);
    waiting->list.count = waiting->specs.count = waiting->fields.count = waiting->last_spec = 0;
    waiting->is_unsorted = false;
}

void profi_waiting_free(profi_waiting_operations *waiting)
{
    profi_vector_free(&waiting->list);
    profi_vector_free(&waiting->order);
    profi_vector_free(&waiting->specs);
    profi_vector_free(&waiting->fields);
    profi_map_free(&waiting->spec_numbers, NULL);
}
