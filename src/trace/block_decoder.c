#include "trace/block_decoder.h"

typedef struct {
    prof_name *name;
    uint64_t valued_in; /* the last record that had a value of this name, from 1 */
} local_name;

typedef struct {
    const profi_path *path; /* once it has been needed */
    prof_name *name;
    uint32_t parent, depth;
    uint8_t unplaced; /* 1, or 2 if also recursive */
    bool has_no_room; /* so `path` is that of a region around it */
} local_path;

typedef struct {
    profi_operation like;
    uint64_t last_ns;
    size_t stream_slot;
} spec;

typedef struct {
    profi_block_decoder *decoder;
    profi_cursor columns[PROFI_COLUMNS];
    bool failed;
    uint64_t records, values;
    uint64_t most_records, most_entries;
} block;

static bool has_more(const block *in, profi_column column)
{
    return !in->failed && in->columns[column].at != in->columns[column].end;
}

static bool has_record(block *in, profi_column column)
{
    in->failed |= has_more(in, column) && in->records == in->most_records;
    return has_more(in, column);
}

static void *push(block *in, profi_vector *vector, size_t bytes, uint64_t most)
{
    void *item = vector->count < most ? profi_vector_push(vector, bytes) : NULL;
    in->failed |= !item;
    return item;
}

static void read_names(block *in)
{
    profi_names *names = in->decoder->paths->names;
    while (has_more(in, PROFI_COLUMN_NAMES)) {
        profi_cursor text = profi_get_part(&in->columns[PROFI_COLUMN_NAMES]);
        local_name *local = push(in, &in->decoder->names, sizeof *local, in->most_entries);
        if (!local)
            return;
        size_t length = strnlen((const char *)text.at, (size_t)(text.end - text.at));
        prof_name *name = profi_names_intern(names, (const char *)text.at, length);
        *local = (local_name){name ? name : profi_names_fold(names), 0};
    }
}

/* Numbers start at 1. A bad one fails the block, and gives a name all the same. */
static prof_name *name_at(block *in, uint64_t number)
{
    if (PROFI_LIKELY(number - 1 < in->decoder->names.count))
        return ((local_name *)in->decoder->names.items)[number - 1].name;
    in->failed = true;
    return in->decoder->paths->names->other;
}

/* Folds a path that has no room, as the collector does. NULL if there is none for that either. */
static const profi_path *fold_path(const profi_block_decoder *decoder, const local_path *local)
{
    const local_path *all = decoder->local_paths.items;
    bool recursive = false;
    for (uint32_t above = local->parent; above; above = all[above - 1].parent)
        recursive |= all[above - 1].name == local->name;
    profi_names_fold(decoder->paths->names);
    return profi_paths_unplaced(decoder->paths, local->name, recursive);
}

static bool has_no_room(const block *in, uint64_t path)
{
    return path && ((const local_path *)in->decoder->local_paths.items)[path - 1].has_no_room;
}

/* Without any room for a path, its parent stands for it. */
static const profi_path *find_path(block *in, uint64_t number)
{
    profi_block_decoder *decoder = in->decoder;
    if (!number || in->failed)
        return &decoder->paths->root;
    local_path *local = (local_path *)decoder->local_paths.items + number - 1;
    if (PROFI_UNLIKELY(!local->path)) {
        const profi_path *parent = find_path(in, local->parent);
        if (local->unplaced)
            local->path = profi_paths_unplaced(decoder->paths, local->name, local->unplaced == 2);
        else if (!has_no_room(in, local->parent))
            local->path = profi_paths_child(decoder->paths, parent, local->name);
        local->has_no_room = !local->path && !(local->path = fold_path(decoder, local));
        local->path = local->path ? local->path : parent;
    }
    return local->path;
}

PROFI_INLINE const profi_path *path_at(block *in, uint64_t number)
{
    const local_path *locals = in->decoder->local_paths.items;
    return PROFI_LIKELY(number && !in->failed && locals[number - 1].path) ? locals[number - 1].path
                                                                          : find_path(in, number);
}

static void read_paths(block *in)
{
    profi_vector *paths = &in->decoder->local_paths;
    while (has_more(in, PROFI_COLUMN_PATHS)) {
        uint64_t place = profi_get(&in->columns[PROFI_COLUMN_PATHS]), parent = place >> 2;
        prof_name *name = name_at(in, profi_get(&in->columns[PROFI_COLUMN_PATHS]));
        in->failed |= parent > paths->count;
        uint32_t depth =
            parent && !in->failed ? ((local_path *)paths->items)[parent - 1].depth + 1 : 1;
        local_path *local = push(in, paths, sizeof *local, in->most_entries);
        if ((in->failed |= depth > PROF_MAX_DEPTH))
            return;
        *local = (local_path){NULL, name, (uint32_t)parent, depth, place & 3, false};
        if (in->decoder->all_paths)
            path_at(in, paths->count);
    }
}

static uint32_t device_at(block *in, uint64_t recorded)
{
    uintptr_t id = (uintptr_t)profi_map_get(in->decoder->devices, recorded);
    in->failed |= !id;
    return (uint32_t)(id - 1);
}

static void read_specs(block *in)
{
    profi_cursor *specs = &in->columns[PROFI_COLUMN_SPECS];
    while (has_more(in, PROFI_COLUMN_SPECS)) {
        uint64_t kind = profi_get(specs);
        in->failed |= kind >= PROFI_OPERATION_KINDS;
        profi_operation like = {.kind = (profi_operation_kind)kind,
                                .symbol = name_at(in, profi_get(specs))};
        like.device = (uint32_t)profi_get(specs);
        like.stream = (uint32_t)profi_get(specs);
        uint32_t words[sizeof like.shape / sizeof(uint32_t)] = {0};
        for (size_t i = 0; kind == PROFI_KERNEL && i < PROFI_COUNT(words); i++)
            words[i] = (uint32_t)profi_get(specs);
        memcpy(&like.shape, words, sizeof words);
        size_t stream_slot = profi_stream_slot(&like);
        like.device = device_at(in, like.device);
        spec *added = push(in, &in->decoder->specs, sizeof *added, in->most_records);
        if (added)
            *added = (spec){like, 0, stream_slot};
    }
}

static bool is_in_window(const block *in, uint64_t ns)
{
    return ns >= in->decoder->window.start_ns && ns < in->decoder->window.end_ns;
}

static void read_operations(block *in)
{
    profi_block_decoder *decoder = in->decoder;
    profi_cursor *columns = in->columns;
    uint64_t stream_ends[PROFI_STREAM_SLOTS] = {0};
    uint64_t correlation = 0, path = 0, thread = 0, launch_ns = 0, call_ns = 0;
    while (has_record(in, PROFI_COLUMN_OPERATIONS)) {
        uint64_t head = profi_get(&columns[PROFI_COLUMN_OPERATIONS]);
        if ((in->failed |= (head >> PROFI_OP_FLAG_BITS) - 1 >= decoder->specs.count))
            return;
        if (!(head & PROFI_OP_SAME_LAUNCH)) {
            correlation = profi_get_change(&columns[PROFI_COLUMN_LAUNCHES], correlation);
            path = profi_get_change(&columns[PROFI_COLUMN_LAUNCHES], path);
            thread = profi_get_change(&columns[PROFI_COLUMN_LAUNCHES], thread);
            launch_ns += profi_get(&columns[PROFI_COLUMN_LAUNCH_TIMES]);
            call_ns = profi_get(&columns[PROFI_COLUMN_CALL_TIMES]);
        }
        spec *kind = (spec *)decoder->specs.items + (head >> PROFI_OP_FLAG_BITS) - 1;
        uint64_t *stream_end = &stream_ends[kind->stream_slot];
        uint64_t start_ns =
            profi_get_change(&columns[PROFI_COLUMN_STARTS], PROFI_MAX(*stream_end, launch_ns));
        kind->last_ns = profi_get_change(&columns[PROFI_COLUMN_DURATIONS], kind->last_ns);
        *stream_end = start_ns + kind->last_ns;

        profi_operation *operation = &kind->like;
        operation->start_ns = start_ns + decoder->shift_ns;
        operation->end_ns = *stream_end + decoder->shift_ns;
        operation->correlation = (uint32_t)correlation;
        operation->bytes =
            operation->kind == PROFI_KERNEL ? 0 : profi_get(&columns[PROFI_COLUMN_SIZES]);
        profi_origin origin = {NULL,
                               launch_ns + decoder->shift_ns,
                               call_ns,
                               (uint32_t)thread,
                               head & PROFI_OP_SINGLE,
                               head & PROFI_OP_FIRST};
        in->failed |=
            path > decoder->local_paths.count ||
            (operation->start_ns | kind->last_ns | origin.start_ns | call_ns) >= PROFI_LATEST_NS;
        if (is_in_window(in, origin.start_ns) && (origin.path = path_at(in, path)) && !in->failed)
            PROFI_EMIT(decoder->sink, operation, head & PROFI_OP_MATCHED ? &origin : NULL,
                       operation);
        in->records += !in->failed;
    }
}

static void read_values(block *in, profi_vector *values)
{
    profi_cursor *details = &in->columns[PROFI_COLUMN_EVENT_DETAILS];
    for (uint64_t number; !in->failed && (number = profi_get(details));) {
        prof_name *name = name_at(in, number);
        uint64_t type = profi_get(details);
        profi_value value = {.u = profi_get(details)};
        in->failed |= !type || type > PROF_COUNTER_UTILIZATION_LEVEL;
        if ((in->failed |= ++in->values > PROFI_MAX_BLOCK_VALUES))
            return;
        local_name *local = (local_name *)in->decoder->names.items + number - 1;
        bool repeated = local->valued_in == in->records + 1;
        local->valued_in = in->records + 1;
        if (!name->counter_type)
            name->counter_type = (uint32_t)type;
        profi_user_value *added;
        if (repeated || name->counter_type != type) /* another process may use a name otherwise */
            profi_lose(in->decoder->losses, PROFI_LOST_INVALID, 1);
        else if ((added = push(in, values, sizeof *added, in->most_entries)))
            *added = (profi_user_value){name, value, 1};
    }
}

/* Any kind of event is read as a region, of which it uses a part. */
static void read_details(block *in, uint64_t head, profi_region *event)
{
    profi_cursor *details = &in->columns[PROFI_COLUMN_EVENT_DETAILS];
    event->has_event = head & PROFI_HAS_EVENT_TIME;
    event->own_work_whole = head & PROFI_OWN_WORK_WHOLE;
    event->other_work_whole = head & PROFI_OTHER_WORK_WHOLE;
    event->detached = head & PROFI_IS_DETACHED;
    event->replayed = head & PROFI_IS_REPLAYED;
    event->event_ns = event->has_event ? profi_get(details) : 0;
    event->work = (profi_work){0};
    event->gpu_start_ns = event->gpu_span_ns = 0;
    if (head & PROFI_HAS_WORK)
        profi_work_get(details, &event->work);
    if ((head & PROFI_EVENT_KIND_MASK) == PROFI_EVENT_REGION &&
        profi_work_operations(&event->work)) {
        event->device = device_at(in, profi_get(details));
        event->gpu_start_ns = profi_get_change(details, event->start_ns);
        event->gpu_span_ns = profi_get_change(details, event->work.gpu_ns);
    }
    event->values.count = 0;
    if (head & PROFI_HAS_VALUES)
        read_values(in, &event->values);
    in->failed |= (event->start_ns | event->host_ns | event->event_ns | event->gpu_start_ns |
                   event->gpu_span_ns | event->work.gpu_ns | event->work.other_threads_gpu_ns) >=
                  PROFI_LATEST_NS;
}

static void emit_event(const profi_block_decoder *decoder, uint64_t kind, const profi_region *event,
                       const prof_name *kernel, bool has_place)
{
    const profi_sink *sink = decoder->sink;
    if (kind == PROFI_EVENT_SYNC)
        PROFI_EMIT(sink, sync,
                   &(profi_sync){event->path, event->start_ns, event->host_ns, event->thread});
    else if (kind == PROFI_EVENT_OTHER_WORK)
        PROFI_EMIT(sink, other_work, event->path, event->start_ns, &event->work);
    else if (kind == PROFI_EVENT_READING)
        PROFI_EMIT(sink, reading, &(profi_reading){event->start_ns, event->values, kernel});
    else if (has_place)
        PROFI_EMIT(sink, region, event,
                   PROFI_REGION_CLOSED | PROFI_REGION_RESOLVED |
                       (event->has_event ? PROFI_REGION_TIMED : 0U));
    else
        profi_lose(decoder->losses, PROFI_LOST_NO_ROOM, 1);
}

static void read_events(block *in)
{
    profi_block_decoder *decoder = in->decoder;
    profi_cursor *events = &in->columns[PROFI_COLUMN_EVENTS],
                 *times = &in->columns[PROFI_COLUMN_EVENT_TIMES];
    profi_region event = {.start_ns = decoder->shift_ns, .values = decoder->values};
    while (has_record(in, PROFI_COLUMN_EVENTS)) {
        uint64_t head = profi_get(events), path = profi_get(events);
        event.thread = (uint32_t)profi_get_change(events, event.thread);
        event.start_ns = profi_get_change(times, event.start_ns + event.host_ns);
        event.host_ns = profi_get(times);
        read_details(in, head, &event);
        uint64_t kind = head & PROFI_EVENT_KIND_MASK;
        uint64_t number =
            kind == PROFI_EVENT_READING ? profi_get(&in->columns[PROFI_COLUMN_EVENT_DETAILS]) : 0;
        const prof_name *kernel = number ? name_at(in, number) : NULL;
        in->failed |= path > decoder->local_paths.count;
        if (is_in_window(in, event.start_ns) && (event.path = path_at(in, path)) && !in->failed)
            emit_event(decoder, kind, &event, kernel, path && !has_no_room(in, path));
        in->records += !in->failed;
    }
    decoder->values = event.values;
}

bool profi_decode_block(profi_block_decoder *decoder, const profi_block_header *header,
                        const uint8_t *data, uint64_t *records)
{
    block in = {.decoder = decoder,
                .most_records = header->records,
                .most_entries = (uint64_t)header->packed_bytes * PROFI_MAX_ENTRIES_PER_BYTE};
    profi_cursor whole = {data, data + header->unpacked_bytes, &in.failed};
    for (int i = 0; i < PROFI_COLUMNS; i++)
        in.columns[i] = profi_get_part(&whole);
    decoder->names.count = decoder->local_paths.count = decoder->specs.count = 0;
    read_names(&in);
    read_paths(&in);
    read_specs(&in);
    read_operations(&in);
    read_events(&in);
    *records = in.records;
    return !in.failed && in.records == header->records;
}

void profi_decoder_destroy(profi_block_decoder *decoder)
{
    profi_vector_free(&decoder->names);
    profi_vector_free(&decoder->local_paths);
    profi_vector_free(&decoder->specs);
    profi_vector_free(&decoder->values);
}
