#include "trace/block.h"

#include <stdlib.h>

typedef struct {
    prof_name *name;
    uint64_t valued_in; /* the last record that had a value of this name, from 1 */
} local_name;

typedef struct {
    const profi_path *path; /* NULL until it is needed */
    prof_name *name;
    uint32_t parent, depth;
    bool has_no_room;  /* so `path` is that of a region around it */
    profi_path stored; /* its flags and fields, as the block gives them */
} local_path;

typedef struct {
    profi_operation like;
    uint64_t last_ns;
    size_t stream_slot;
} local_spec;

typedef struct {
    const profi_definition *definition; /* NULL if there was no room for it */
    uint32_t depth;
} local_definition;

typedef struct {
    profi_field field;
    profi_cursor column;
    uint64_t row;  /* the one that the column's next number belongs to */
    uint64_t last; /* of a time or a definition's number, which are stored as changes */
} field_reader;

/* Where a kind's items are in the decoder's `fields` and `local_definitions`. */
typedef struct {
    size_t first_field, fields, first_definition, definitions;
    uint64_t rows;
} section_reader;

typedef struct {
    profi_block_decoder *decoder;
    section_reader sections[PROFI_MOST_KINDS];
    uint32_t deepest; /* the greatest depth among those that the current definition points to */
    bool lacks_definition; /* it points to a definition that had no room */
    uint64_t unknown_records;
    profi_cursor columns[PROFI_COLUMNS];
    bool failed;
    uint64_t records, values;
    uint64_t most_records, most_items;
} block_reader;

static bool has_more(const block_reader *in, profi_column column)
{
    return !in->failed && in->columns[column].at != in->columns[column].end;
}

/* Fails the block if something `is_wrong`, and returns that. */
PROFI_INLINE bool fails(block_reader *in, bool is_wrong)
{
    if (PROFI_UNLIKELY(is_wrong))
        in->failed = true;
    return is_wrong;
}

static bool has_record(block_reader *in, profi_column column)
{
    return has_more(in, column) && !fails(in, in->records == in->most_records);
}

static void *push(block_reader *in, profi_vector *vector, size_t bytes, uint64_t most)
{
    if (fails(in, vector->count >= most))
        return NULL;
    void *item = profi_vector_push(vector, bytes);
    in->decoder->out_of_memory |= fails(in, !item);
    return item;
}

static void read_names(block_reader *in)
{
    profi_names *names = in->decoder->paths->names;
    while (has_more(in, PROFI_COLUMN_NAMES)) {
        profi_cursor text = profi_get_bytes(&in->columns[PROFI_COLUMN_NAMES]);
        local_name *local = push(in, &in->decoder->names, sizeof *local, in->most_items);
        if (!local)
            return;
        size_t length = strnlen((const char *)text.at, (size_t)(text.end - text.at));
        prof_name *name = profi_names_intern(names, (const char *)text.at, length);
        *local = (local_name){name ? name : profi_names_fold(names), 0};
    }
}

/* Numbers start at 1. A bad number fails the block, but still gives a name that is safe to use. */
static prof_name *name_at(block_reader *in, uint64_t number)
{
    if (PROFI_LIKELY(number - 1 < in->decoder->names.count))
        return ((local_name *)in->decoder->names.items)[number - 1].name;
    in->failed = true;
    return in->decoder->paths->names->other;
}

static prof_name *region_name_at(block_reader *in, uint64_t number)
{
    profi_names *names = in->decoder->paths->names;
    prof_name *name = name_at(in, number);
    prof_name *folded = *names->fold ? profi_names_region(names, name->text, name->length) : NULL;
    return folded ? folded : name;
}

/* Folds a path that has no room, as the collector does. NULL if even that needs room. */
static const profi_path *fold_path(const profi_block_decoder *decoder, const local_path *local)
{
    const local_path *all = decoder->local_paths.items;
    bool recursive = false;
    for (uint32_t above = local->parent; above; above = all[above - 1].parent)
        recursive |= all[above - 1].name == local->name;
    profi_names_fold(decoder->paths->names);
    return profi_paths_catch_all(decoder->paths, local->name, recursive);
}

static bool has_no_room(const block_reader *in, uint64_t path)
{
    return path && ((const local_path *)in->decoder->local_paths.items)[path - 1].has_no_room;
}

/* Without any room for a path, its parent stands for it. */
static const profi_path *find_path(block_reader *in, uint64_t number)
{
    profi_block_decoder *decoder = in->decoder;
    if (!number || in->failed)
        return &decoder->paths->root;
    local_path *local = (local_path *)decoder->local_paths.items + number - 1;
    if (PROFI_UNLIKELY(!local->path)) {
        const profi_path *parent = find_path(in, local->parent);
        if (local->stored.catch_all)
            local->path =
                profi_paths_catch_all(decoder->paths, local->name, local->stored.recursive);
        else if (!has_no_room(in, local->parent))
            local->path = profi_paths_child(decoder->paths, parent, local->name);
        local->has_no_room = !local->path && !(local->path = fold_path(decoder, local));
        local->path = local->path ? local->path : parent;
    }
    return local->path;
}

PROFI_INLINE const profi_path *path_at(block_reader *in, uint64_t number)
{
    const local_path *locals = in->decoder->local_paths.items;
    return PROFI_LIKELY(number && !in->failed && locals[number - 1].path) ? locals[number - 1].path
                                                                          : find_path(in, number);
}

static uint32_t device_at(block_reader *in, uint64_t recorded)
{
    uintptr_t id = (uintptr_t)profi_map_get(in->decoder->devices, recorded);
    in->failed |= !id;
    return (uint32_t)(id - 1);
}

static void add_field_reader(block_reader *in, section_reader *section, profi_field field)
{
    field_reader *reader = push(in, &in->decoder->fields, sizeof *reader, UINT64_MAX);
    if (reader)
        *reader = (field_reader){.field = field, .column.failed = &in->failed};
    section->fields += reader != NULL;
}

/* Every field of the kind gets a reader, which gives zeros if the block has no column for it. */
static void open_section(block_reader *in, section_reader *section, const profi_layout *layout)
{
    section->first_field = in->decoder->fields.count;
    if (profi_is_note(layout))
        add_field_reader(in, section,
                         (profi_field)PROFI_FIELD(0, profi_note, time_ns, PROFI_FIELD_TIME));
    for (const profi_field *field = layout->fields; field->number; field++)
        add_field_reader(in, section, *field);
}

static field_reader *reader_at(const block_reader *in, const section_reader *section, size_t index)
{
    return (field_reader *)in->decoder->fields.items + section->first_field + index;
}

static void find_field_columns(block_reader *in, const section_reader *section)
{
    profi_cursor *sections = &in->columns[PROFI_COLUMN_SECTIONS];
    for (uint64_t left = profi_get(sections); left && !in->failed; left--) {
        uint64_t number = profi_get(sections);
        profi_cursor column = profi_get_bytes(sections);
        size_t i = 0;
        while (i < section->fields && reader_at(in, section, i)->field.number != number)
            i++;
        if (i < section->fields)
            reader_at(in, section, i)->column = column;
        else
            in->decoder->met_unknown |= !in->failed;
    }
}

static void find_sections(block_reader *in)
{
    profi_cursor *sections = &in->columns[PROFI_COLUMN_SECTIONS];
    for (uint64_t least = 0; has_more(in, PROFI_COLUMN_SECTIONS);) {
        uint64_t kind = profi_get(sections), head = profi_get(sections), rows = head >> 1;
        bool are_notes = head & 1, known = kind < PROFI_MOST_KINDS && profi_layouts[kind].role;
        in->failed |= kind < least || kind > UINT32_MAX ||
                      rows > (are_notes ? in->most_records : in->most_items) ||
                      (known && are_notes != profi_is_note(&profi_layouts[kind]));
        if (in->failed)
            return;
        least = kind + 1;
        section_reader skipped = {0}, *section = known ? &in->sections[kind] : &skipped;
        section->rows = rows;
        if (known)
            open_section(in, section, &profi_layouts[kind]);
        else if (are_notes)
            in->unknown_records += rows;
        find_field_columns(in, section);
    }
}

/* Rows must be asked for in rising order. */
static uint64_t number_in_row(field_reader *reader, uint64_t row)
{
    while (reader->row <= row && reader->column.at != reader->column.end) {
        uint64_t number = profi_get(&reader->column);
        if (!number)
            reader->row += profi_get(&reader->column);
        else if (reader->row++ == row)
            return number;
    }
    return 0;
}

static const profi_definition *definition_at(block_reader *in, profi_kind kind, uint64_t number)
{
    const section_reader *section = &in->sections[kind];
    if ((in->failed |= number > section->definitions) || !number)
        return NULL;
    const local_definition *local = (local_definition *)in->decoder->local_definitions.items +
                                    section->first_definition + number - 1;
    in->deepest = PROFI_MAX(in->deepest, local->depth);
    in->lacks_definition |= !local->definition;
    return local->definition;
}

/* Checks a stored number, and gives the value or the address that it stands for. */
static uint64_t field_value(block_reader *in, field_reader *reader, uint64_t number)
{
    switch ((profi_field_type)reader->field.type) {
    case PROFI_FIELD_NUMBER:
        break;
    case PROFI_FIELD_FLAG:
        return number != 0;
    case PROFI_FIELD_TIME:
        if (!number)
            return 0;
        reader->last = profi_changed(reader->last, number - 1);
        number = reader->last + in->decoder->shift_ns;
        __attribute__((fallthrough));
    case PROFI_FIELD_DURATION:
        in->failed |= number >= PROFI_LATEST_NS;
        break;
    case PROFI_FIELD_NAME_OR_NULL:
        return number ? (uintptr_t)name_at(in, number) : 0;
    case PROFI_FIELD_NAME:
        return (uintptr_t)name_at(in, number);
    case PROFI_FIELD_DEFINITION:
        if (!number)
            return 0;
        reader->last = profi_changed(reader->last, number - 1);
        return (uintptr_t)definition_at(in, reader->field.target, reader->last);
    case PROFI_FIELD_PATH:
        in->failed |= number > in->decoder->local_paths.count;
        return (uintptr_t)path_at(in, number);
    case PROFI_FIELD_DEVICE:
        return device_at(in, number - 1);
    }
    return number;
}

static PROFI_NOINLINE void read_row(block_reader *in, const section_reader *section, uint64_t row,
                                    void *record)
{
    for (size_t i = 0; i < section->fields; i++) {
        field_reader *reader = reader_at(in, section, i);
        uint64_t value = field_value(in, reader, number_in_row(reader, row));
        char *member = (char *)record + reader->field.offset;
        if (PROFI_LIKELY(reader->field.size == sizeof value)) /* which needs no call */
            memcpy(member, &value, sizeof value);
        else
            memcpy(member, &value, reader->field.size);
    }
}

PROFI_INLINE void read_fields(block_reader *in, profi_kind kind, uint64_t row, void *record)
{
    if (in->sections[kind].fields)
        read_row(in, &in->sections[kind], row, record);
}

/* Has room for the struct of any note or definition. */
typedef union {
    uint64_t words[(UINT8_MAX + 1) / sizeof(uint64_t)];
    profi_note note;
} any_record;

static bool have_equal_fields(profi_kind kind, const void *a, const void *b)
{
    const profi_field *field = profi_layouts[kind].fields;
    while (field->number && profi_field_number(field, a) == profi_field_number(field, b))
        field++;
    return !field->number;
}

/* Equal definitions of different blocks become one. NULL if it is new and there is no room. */
static const profi_definition *intern(profi_block_decoder *decoder, profi_kind kind,
                                      const any_record *wanted)
{
    profi_map *known = &decoder->definitions[kind];
    size_t size = profi_layouts[kind].size;
    uint64_t key = 0;
    for (size_t i = 0; i * sizeof(uint64_t) < size; i++)
        key = (key ^ key >> 29 ^ wanted->words[i]) * PROFI_GOLDEN_RATIO;
    profi_definition *found;
    for (; (found = profi_map_get(known, key)); key++)
        if (have_equal_fields(kind, found, wanted))
            return found;
    if (!profi_budget_charge(decoder->paths->names->budget, PROFI_FOR_DETAILS,
                             size + PROFI_ROW_OVERHEAD) ||
        !(found = profi_map_emplace(known, key, size)))
        return NULL;
    memcpy(found, wanted, size);
    found->id = known->count - 1;
    if (kind == PROFI_KIND_SITE && !((profi_site *)found)->function)
        profi_symbols_name(&decoder->symbols, (profi_site *)found);
    return found;
}

static void read_definitions(block_reader *in, profi_kind kind)
{
    profi_block_decoder *decoder = in->decoder;
    section_reader *section = &in->sections[kind];
    section->first_definition = decoder->local_definitions.count;
    for (; section->definitions < section->rows && !in->failed; section->definitions++) {
        any_record wanted = {0};
        in->deepest = 0;
        in->lacks_definition = false;
        read_fields(in, kind, section->definitions, &wanted);
        local_definition *local = push(in, &decoder->local_definitions, sizeof *local, UINT64_MAX);
        if ((in->failed |= in->deepest >= PROFI_MAX_DEFINITION_DEPTH))
            return;
        *local = (local_definition){in->lacks_definition ? NULL : intern(decoder, kind, &wanted),
                                    in->deepest + 1};
        decoder->paths->names->budget->folded += !local->definition;
    }
}

static void read_paths(block_reader *in)
{
    profi_vector *paths = &in->decoder->local_paths;
    while (has_more(in, PROFI_COLUMN_PATHS)) {
        uint64_t head = profi_get(&in->columns[PROFI_COLUMN_PATHS]), parent = head >> 2;
        prof_name *name = region_name_at(in, profi_get(&in->columns[PROFI_COLUMN_PATHS]));
        in->failed |= parent > paths->count;
        uint32_t depth =
            parent && !in->failed ? ((local_path *)paths->items)[parent - 1].depth + 1 : 1;
        local_path *local = push(in, paths, sizeof *local, in->most_items);
        if ((in->failed |= depth > PROF_MAX_DEPTH))
            return;
        *local = (local_path){NULL, name, (uint32_t)parent, depth,
                              .stored = {.catch_all = head & 3, .recursive = (head & 3) == 2}};
        read_fields(in, PROFI_KIND_PATH, paths->count - 1, &local->stored);
        if (in->decoder->all_paths)
            path_at(in, paths->count);
    }
}

static void read_specs(block_reader *in)
{
    profi_cursor *specs = &in->columns[PROFI_COLUMN_SPECS];
    while (has_more(in, PROFI_COLUMN_SPECS)) {
        uint64_t kind = profi_get(specs);
        in->failed |= kind >= PROFI_OPERATION_KINDS;
        profi_operation like = {.kind = (uint8_t)kind, .symbol = name_at(in, profi_get(specs))};
        like.device = (uint32_t)profi_get(specs);
        like.stream = (uint32_t)profi_get(specs);
        uint32_t words[sizeof like.shape / sizeof(uint32_t)] = {0};
        for (size_t i = 0; kind == PROFI_KERNEL && i < PROFI_COUNT(words); i++)
            words[i] = (uint32_t)profi_get(specs);
        memcpy(&like.shape, words, sizeof words);
        size_t stream_slot = profi_stream_slot(&like);
        like.device = device_at(in, like.device);
        local_spec *added = push(in, &in->decoder->specs, sizeof *added, in->most_records);
        if (added)
            *added = (local_spec){like, 0, stream_slot};
    }
}

static bool is_in_window(const block_reader *in, uint64_t ns)
{
    return ns >= in->decoder->window.start_ns && ns < in->decoder->window.end_ns;
}

PROFI_INLINE const profi_path *launch_path(block_reader *in, uint64_t number, uint64_t ns)
{
    const profi_block_decoder *decoder = in->decoder;
    return number || !decoder->old_helpers
               ? path_at(in, number)
               : profi_old_helpers_path(decoder->old_helpers, decoder->paths, ns);
}

/* What each operation's numbers are changes from. */
typedef struct {
    uint64_t correlation, path, thread, launch_ns, call_ns;
    uint64_t stream_ends[PROFI_STREAM_SLOTS];
} operation_history;

PROFI_INLINE void read_launch(profi_cursor *columns, operation_history *last)
{
    uint64_t changes[3];
    profi_get_small(&columns[PROFI_COLUMN_LAUNCHES], changes, PROFI_COUNT(changes));
    last->correlation = profi_changed(last->correlation, changes[0]);
    last->path = profi_changed(last->path, changes[1]);
    last->thread = profi_changed(last->thread, changes[2]);
    last->launch_ns += profi_get_varied(&columns[PROFI_COLUMN_LAUNCH_TIMES]);
    last->call_ns = profi_get_varied(&columns[PROFI_COLUMN_CALL_TIMES]);
}

/* Returns whether the operation is sound and in the window. */
PROFI_INLINE bool read_operation(block_reader *in, operation_history *last, profi_joined *item)
{
    const profi_block_decoder *decoder = in->decoder;
    profi_cursor *columns = in->columns;
    uint64_t head = profi_get_varied(&columns[PROFI_COLUMN_OPERATIONS]);
    if (fails(in, (head >> PROFI_OP_FLAG_BITS) - 1 >= decoder->specs.count))
        return false;
    if (!(head & PROFI_OP_SAME_LAUNCH))
        read_launch(columns, last);
    local_spec *spec = (local_spec *)decoder->specs.items + (head >> PROFI_OP_FLAG_BITS) - 1;
    uint64_t *stream_end = &last->stream_ends[spec->stream_slot];
    uint64_t start_ns = profi_changed(PROFI_MAX(*stream_end, last->launch_ns),
                                      profi_get_varied(&columns[PROFI_COLUMN_STARTS]));
    uint64_t ns = profi_changed(spec->last_ns, profi_get_varied(&columns[PROFI_COLUMN_DURATIONS]));
    spec->last_ns = ns;
    *stream_end = start_ns + ns;

    start_ns += decoder->shift_ns;
    uint64_t launch_ns = last->launch_ns + decoder->shift_ns;
    item->operation = spec->like;
    item->operation.start_ns = start_ns;
    item->operation.end_ns = start_ns + ns;
    item->operation.correlation = (uint32_t)last->correlation;
    if (spec->like.kind != PROFI_KERNEL)
        item->operation.bytes = profi_get_varied(&columns[PROFI_COLUMN_SIZES]);
    item->origin = (profi_origin){.start_ns = launch_ns,
                                  .call_ns = last->call_ns,
                                  .thread = (uint32_t)last->thread,
                                  .single = head & PROFI_OP_SINGLE,
                                  .first = head & PROFI_OP_FIRST};
    read_fields(in, PROFI_KIND_OPERATION, in->records, &item->operation);
    read_fields(in, PROFI_KIND_ORIGIN, in->records, &item->origin);
    if (fails(in, last->path > decoder->local_paths.count) ||
        fails(in, (start_ns | ns | launch_ns | last->call_ns) >= PROFI_LATEST_NS) || in->failed)
        return false;
    in->records++;
    const profi_path *path =
        is_in_window(in, launch_ns) ? launch_path(in, last->path, launch_ns) : NULL;
    item->origin.path = head & PROFI_OP_MATCHED ? path : NULL;
    return path != NULL;
}

/* The two hot loops run fewer instructions as functions of their own than inlined. */
static PROFI_NOINLINE void read_operations(block_reader *in)
{
    operation_history last = {0};
    profi_joined items[PROFI_MOST_JOINED];
    while (has_record(in, PROFI_COLUMN_OPERATIONS)) {
        profi_joined *end = items;
        do
            end += read_operation(in, &last, end);
        while (end < items + PROFI_MOST_JOINED && has_record(in, PROFI_COLUMN_OPERATIONS));
        profi_sink_give_operations(in->decoder->sink, items, (size_t)(end - items));
    }
}

static void read_values(block_reader *in, profi_vector *values)
{
    profi_cursor *details = &in->columns[PROFI_COLUMN_HOST_DETAILS];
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
        else if ((added = push(in, values, sizeof *added, in->most_items)))
            *added = (profi_user_value){name, value, 1};
    }
}

/* Every host record is read into a region, of which the others use only some members. */
static void read_details(block_reader *in, uint64_t head, profi_region *record)
{
    profi_cursor *details = &in->columns[PROFI_COLUMN_HOST_DETAILS];
    record->has_event = head & PROFI_HAS_EVENT_TIME;
    record->own_work_whole = head & PROFI_OWN_WORK_WHOLE;
    record->other_work_whole = head & PROFI_OTHER_WORK_WHOLE;
    record->detached = head & PROFI_IS_DETACHED;
    record->replayed = head & PROFI_IS_REPLAYED;
    record->event_ns = record->has_event ? profi_get(details) : 0;
    record->work = (profi_work){0};
    record->gpu_start_ns = record->gpu_span_ns = 0;
    if (head & PROFI_HAS_WORK)
        profi_work_get(details, &record->work);
    if ((head & PROFI_HOST_TAG_MASK) == PROFI_HOST_REGION && profi_work_operations(&record->work)) {
        record->device = device_at(in, profi_get(details));
        record->gpu_start_ns = profi_get_change(details, record->start_ns);
        record->gpu_span_ns = profi_get_change(details, record->work.gpu_ns);
    }
    record->values.count = 0;
    if (head & PROFI_HAS_VALUES)
        read_values(in, &record->values);
    in->failed |= (record->start_ns | record->host_ns | record->event_ns | record->gpu_start_ns |
                   record->gpu_span_ns | record->work.gpu_ns | record->work.other_threads_gpu_ns) >=
                  PROFI_LATEST_NS;
}

#define ALL_STEPS(region) (PROFI_LEAF_STEPS | ((region)->has_event ? PROFI_REGION_TIMED : 0U))

static bool is_cut_by_window(const block_reader *in, const profi_region *region)
{
    profi_period window = in->decoder->window;
    uint64_t end_ns = region->start_ns + region->host_ns;
    return (region->start_ns < window.start_ns || end_ns > window.end_ns) &&
           end_ns > window.start_ns && region->start_ns < window.end_ns;
}

static PROFI_NOINLINE void emit_cut_region(block_reader *in, profi_region *region, uint64_t path)
{
    profi_period window = in->decoder->window;
    uint64_t inside_ns = PROFI_MIN(region->start_ns + region->host_ns, window.end_ns) -
                         PROFI_MAX(region->start_ns, window.start_ns);
    region->path = path_at(in, path);
    if (in->failed)
        return;
    if (!path || has_no_room(in, path)) {
        profi_lose(in->decoder->losses, PROFI_LOST_NO_ROOM, 1);
        return;
    }
    for (const profi_sink *sink = in->decoder->sink; sink; sink = sink->next) {
        if (sink->cut_region)
            sink->cut_region(sink->context, region->path, inside_ns);
        else if (sink->region && region->start_ns >= window.start_ns)
            sink->region(sink->context, region, ALL_STEPS(region));
    }
}

static void emit_host_record(const profi_block_decoder *decoder, uint64_t tag,
                             const profi_region *record, profi_sync *sync, const prof_name *kernel,
                             bool has_path)
{
    const profi_sink *sink = decoder->sink;
    if (tag == PROFI_HOST_SYNC) {
        sync->path = record->path;
        sync->start_ns = record->start_ns;
        sync->ns = record->host_ns;
        sync->thread = record->thread;
        PROFI_EMIT(sink, sync, sync);
    } else if (tag == PROFI_HOST_OTHER_WORK)
        PROFI_EMIT(sink, other_work, record->path, record->start_ns, &record->work);
    else if (tag == PROFI_HOST_READING)
        PROFI_EMIT(sink, reading, &(profi_reading){record->start_ns, record->values, kernel});
    else if (has_path)
        PROFI_EMIT(sink, region, record, ALL_STEPS(record));
    else
        profi_lose(decoder->losses, PROFI_LOST_NO_ROOM, 1);
}

static PROFI_NOINLINE void read_host_records(block_reader *in)
{
    profi_block_decoder *decoder = in->decoder;
    profi_cursor *heads = &in->columns[PROFI_COLUMN_HOST_HEADS],
                 *times = &in->columns[PROFI_COLUMN_HOST_TIMES];
    profi_region record = {.start_ns = decoder->shift_ns, .values = decoder->values};
    profi_sync sync = {0};
    for (uint64_t row = 0; has_record(in, PROFI_COLUMN_HOST_HEADS); row++) {
        uint64_t head = profi_get(heads), path = profi_get(heads);
        record.thread = (uint32_t)profi_get_change(heads, record.thread);
        record.start_ns = profi_changed(record.start_ns + record.host_ns, profi_get_varied(times));
        record.host_ns = profi_get_varied(times);
        read_details(in, head, &record);
        uint64_t tag = head & PROFI_HOST_TAG_MASK;
        uint64_t number =
            tag == PROFI_HOST_READING ? profi_get(&in->columns[PROFI_COLUMN_HOST_DETAILS]) : 0;
        if (tag == PROFI_HOST_REGION)
            read_fields(in, PROFI_KIND_REGION, row, &record);
        else if (tag == PROFI_HOST_SYNC)
            read_fields(in, PROFI_KIND_SYNC, row, &sync);
        const prof_name *kernel = number ? name_at(in, number) : NULL;
        in->failed |= path > decoder->local_paths.count;
        if (PROFI_UNLIKELY(is_cut_by_window(in, &record)) && tag == PROFI_HOST_REGION)
            emit_cut_region(in, &record, path);
        else if (is_in_window(in, record.start_ns) && (record.path = path_at(in, path)) &&
                 !in->failed)
            emit_host_record(decoder, tag, &record, &sync, kernel, path && !has_no_room(in, path));
        in->records += !in->failed;
    }
    decoder->values = record.values;
}

static void read_notes(block_reader *in, profi_kind kind)
{
    for (uint64_t row = 0; row < in->sections[kind].rows; row++) {
        any_record record = {0};
        record.note.kind = kind;
        read_fields(in, kind, row, &record);
        if ((in->failed |= in->records == in->most_records))
            return;
        if (profi_layouts[kind].role == PROFI_ROLE_STANDING_NOTE ||
            is_in_window(in, record.note.time_ns))
            PROFI_EMIT(in->decoder->sink, note, &record.note);
        in->records++;
    }
}

bool profi_decode_block(profi_block_decoder *decoder, const profi_block_header *header,
                        const uint8_t *data, uint64_t *records)
{
    block_reader in = {.decoder = decoder,
                       .most_records = header->records,
                       .most_items = (uint64_t)header->packed_bytes * PROFI_MAX_ITEMS_PER_BYTE};
    profi_cursor whole = {data, data + header->unpacked_bytes, &in.failed};
    for (int i = 0; i < PROFI_COLUMNS && (i < PROFI_COLUMN_SECTIONS || whole.at != whole.end); i++)
        in.columns[i] = profi_get_bytes(&whole);
    decoder->out_of_memory = false;
    decoder->names.count = decoder->local_paths.count = decoder->specs.count = 0;
    decoder->local_definitions.count = decoder->fields.count = 0;
    find_sections(&in);
    /* The tables are always read, since the tree shows paths in the order that they were met. */
    read_names(&in);
    read_paths(&in);
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        if (profi_layouts[kind].role == PROFI_ROLE_DEFINITION)
            read_definitions(&in, kind);
    if (decoder->only_note) {
        read_notes(&in, decoder->only_note);
        *records = in.records;
        return true;
    }
    read_specs(&in);
    read_operations(&in);
    read_host_records(&in);
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        if (profi_is_note(&profi_layouts[kind]))
            read_notes(&in, kind);
    if (!(in.failed |= in.records + in.unknown_records > header->records)) {
        profi_lose(decoder->losses, PROFI_LOST_UNKNOWN, in.unknown_records);
        decoder->met_unknown |= in.unknown_records != 0;
        in.records += in.unknown_records;
    }
    *records = in.records;
    return !in.failed && in.records == header->records;
}

void profi_decoder_free_block(profi_block_decoder *decoder)
{
    profi_vector_free(&decoder->names);
    profi_vector_free(&decoder->local_paths);
    profi_vector_free(&decoder->specs);
    profi_vector_free(&decoder->values);
    profi_vector_free(&decoder->fields);
    profi_vector_free(&decoder->local_definitions);
}

void profi_decoder_destroy(profi_block_decoder *decoder)
{
    profi_decoder_free_block(decoder);
    for (profi_kind kind = 0; kind < PROFI_MOST_KINDS; kind++)
        profi_map_free(&decoder->definitions[kind],
                       kind == PROFI_KIND_SITE ? profi_site_free : free);
    profi_symbols_close(&decoder->symbols);
}
