#include "export/timeline.h"

#include "export/encoding.h"

#include <inttypes.h>
#include <stdlib.h>

#define CORRELATION_BITS 40
#define STEP_NAME "ProfilerStep"

/* The fixed texts are spelt as Kineto spells them, since tools look for those. */
typedef enum {
    /* Categories and names begin with those of each kind of operation. */
    CATEGORY_CALL = PROFI_OPERATION_KINDS,
    CATEGORY_REGION,
    CATEGORY_PROJECTED,
    CATEGORY_NOTE,
    FIRST_NAME,
    NAME_GRAPH = FIRST_NAME + PROFI_OPERATION_KINDS,
    NAME_CONTINUED,
    NAME_SYNC,
    FIRST_KEY,
    KEY_DEVICE = FIRST_KEY,
    KEY_STREAM,
    KEY_CORRELATION,
    KEY_GRID,
    KEY_BLOCK,
    KEY_REGISTERS,
    KEY_SHARED,
    KEY_BYTES,
    KEY_BANDWIDTH,
    KEY_EVENT_TIME,
    KEY_GPU_TIME,
    KEY_OPERATIONS,
    KEY_OPEN,
    KEY_AGE,
    KEY_STACK,
    WORDS
} word;

static const char *const spellings[WORDS] = {
    [PROFI_KERNEL] = "kernel",
    [PROFI_MEMCPY] = "gpu_memcpy",
    [PROFI_MEMSET] = "gpu_memset",
    [CATEGORY_CALL] = "cuda_runtime",
    [CATEGORY_REGION] = "user_annotation",
    [CATEGORY_PROJECTED] = "gpu_user_annotation",
    [CATEGORY_NOTE] = "gpuprof",
    [FIRST_NAME + PROFI_KERNEL] = "cudaLaunchKernel",
    [FIRST_NAME + PROFI_MEMCPY] = "cudaMemcpyAsync",
    [FIRST_NAME + PROFI_MEMSET] = "cudaMemsetAsync",
    [NAME_GRAPH] = "cudaGraphLaunch",
    [NAME_CONTINUED] = "Launch, continued",
    [NAME_SYNC] = "Synchronize",
    [KEY_DEVICE] = "device",
    [KEY_STREAM] = "stream",
    [KEY_CORRELATION] = "correlation",
    [KEY_GRID] = "grid",
    [KEY_BLOCK] = "block",
    [KEY_REGISTERS] = "registers per thread",
    [KEY_SHARED] = "shared memory",
    [KEY_BYTES] = "bytes",
    [KEY_BANDWIDTH] = "memory bandwidth (GB/s)",
    [KEY_EVENT_TIME] = "event_ns",
    [KEY_GPU_TIME] = "gpu_ns",
    [KEY_OPERATIONS] = "operations",
    [KEY_OPEN] = "open",
    [KEY_AGE] = "age_ns",
    [KEY_STACK] = "stack",
};

typedef struct {
    uint64_t correlation; /* the latest, with the times that it has wrapped */
    uint64_t steps;
    profi_map loads; /* by device */
} drawn_process;

/* A launch's slice lists its arrows, so it waits here until its operations have all come. */
typedef struct {
    profi_origin origin;
    uint32_t process;
    profi_vector operations;
    profi_vector stacks; /* const profi_stack *, one for each operation */
} held_launch;

#define SHAPE_SLOT_BITS 10

/* Most of a kernel's slice is its shape, so the format writes each recent shape only once. */
typedef struct {
    profi_shape shape;
    profi_text *details; /* NULL until the slot is used */
} written_shape;

typedef struct {
    profi_export *job;
    const profi_timeline_format *format;
    profi_tracks *tracks;
    profi_texts names, categories, keys;
    profi_texts stacks; /* its map is by the id of a stack */
    profi_text *words[WORDS];
    drawn_process *processes; /* by process */
    held_launch held;
    uint64_t arrows;
    profi_vector details; /* scratch */
    written_shape shapes[1 << SHAPE_SLOT_BITS];
} timeline;

/* Adds a detail, and returns the new end of the details. */
PROFI_INLINE profi_slice_detail *add_number(const timeline *line, profi_slice_detail *end, word key,
                                            uint64_t number)
{
    *end = (profi_slice_detail){line->words[key], PROF_COUNTER_UNSIGNED_INT, .value.u = number};
    return end + 1;
}

/* The same for a stack, unless it is NULL. */
PROFI_INLINE profi_slice_detail *add_stack(timeline *line, profi_slice_detail *end,
                                           const profi_stack *stack)
{
    const profi_text *text = stack ? profi_texts_stack(&line->stacks, stack) : NULL;
    if (text)
        *end++ = (profi_slice_detail){line->words[KEY_STACK], .text = text};
    return end;
}

static PROFI_NOINLINE void write_shape(timeline *line, written_shape *slot,
                                       const profi_shape *shape)
{
    if (!slot->details)
        slot->details = calloc(1, sizeof *slot->details + PROFI_SHAPE_TEXT_BYTES);
    if (!profi_export_need(line->job, slot->details) || line->job->pending.failed)
        return;
    profi_slice_detail details[4] = {{line->words[KEY_GRID], .triple = shape->grid},
                                     {line->words[KEY_BLOCK], .triple = shape->block}};
    add_number(line, add_number(line, details + 2, KEY_REGISTERS, shape->registers), KEY_SHARED,
               shape->shared_bytes);
    uint8_t *bytes = (uint8_t *)slot->details->bytes;
    slot->details->length =
        (size_t)(line->format->details(bytes, details, PROFI_COUNT(details)) - bytes);
    slot->shape = *shape;
}

static const profi_text *shape_details(timeline *line, const profi_operation *kernel)
{
    uint64_t hash = (profi_shape_hash(kernel) + kernel->shape.registers) * PROFI_GOLDEN_RATIO;
    written_shape *slot = &line->shapes[hash >> (64 - SHAPE_SLOT_BITS)];
    if (!slot->details || memcmp(&slot->shape, &kernel->shape, sizeof slot->shape) != 0)
        write_shape(line, slot, &kernel->shape);
    return slot->details;
}

PROFI_INLINE void draw(timeline *line, profi_slice *slice, profi_group_key group, uint32_t depth)
{
    slice->track = profi_tracks_find(line->tracks, &group, &slice->period, depth);
    if (PROFI_LIKELY(!line->job->pending.failed))
        line->format->slice(line->job, slice);
}

static void plot(timeline *line, const profi_track *track, uint64_t time_ns, double value)
{
    if (track)
        line->format->counter(line->job, track, time_ns, value);
}

/* Readers join on this number, so it must not repeat between processes or when the id wraps. */
static uint64_t unique_correlation(timeline *line, uint32_t process, uint32_t recorded)
{
    uint64_t *latest = &line->processes[process].correlation;
    *latest = *latest ? *latest + (uint64_t)(int32_t)(recorded - (uint32_t)*latest) : recorded;
    return (uint64_t)process << CORRELATION_BITS | *latest % (UINT64_C(1) << CORRELATION_BITS);
}

#define LOAD_BINS 2048

typedef struct {
    double operation_ns;
    double copied_bytes;
} load_bin;

/* How much a device did in each of a fixed number of equal bins of time. The bins double in length
 * as the run requires. */
typedef struct {
    uint64_t start_ns;
    unsigned bin_bits; /* a bin is two to this power, in ns */
    load_bin bins[LOAD_BINS];
} device_load;

static void double_bins(device_load *load)
{
    for (size_t i = 0; i < LOAD_BINS; i++) {
        load_bin old = load->bins[i];
        load->bins[i] = (load_bin){0};
        load->bins[i / 2].operation_ns += old.operation_ns;
        load->bins[i / 2].copied_bytes += old.copied_bytes;
    }
    load->bin_bits++;
}

static void spread_over_bins(device_load *load, const profi_operation *operation)
{
    if (operation->end_ns <= PROFI_MAX(operation->start_ns, load->start_ns))
        return;
    uint64_t from = PROFI_MAX(operation->start_ns, load->start_ns) - load->start_ns;
    uint64_t to = operation->end_ns - load->start_ns;
    while (PROFI_UNLIKELY(to >> load->bin_bits >= LOAD_BINS))
        double_bins(load);
    double bytes_per_ns = 0;
    if (operation->kind == PROFI_MEMCPY)
        bytes_per_ns = (double)operation->bytes / (double)(operation->end_ns - operation->start_ns);
    for (uint64_t bin = from >> load->bin_bits; from < to; bin++) {
        uint64_t until = PROFI_MIN(to, (bin + 1) << load->bin_bits);
        load->bins[bin].operation_ns += (double)(until - from);
        load->bins[bin].copied_bytes += (double)(until - from) * bytes_per_ns;
        from = until;
    }
}

static void add_load(timeline *line, uint32_t process, const profi_operation *operation)
{
    profi_map *loads = &line->processes[process].loads;
    device_load *load = profi_map_get(loads, operation->device);
    if (PROFI_UNLIKELY(!load)) {
        load = profi_map_emplace(loads, operation->device, sizeof *load);
        if (!profi_export_need(line->job, load))
            return;
        load->start_ns =
            PROFI_MAX(line->job->trace->run.start_ns, line->job->trace->window.start_ns);
    }
    spread_over_bins(load, operation);
}

PROFI_INLINE void draw_operation(timeline *line, const profi_operation *operation,
                                 uint64_t correlation, profi_arrows arrows,
                                 const profi_stack *stack)
{
    profi_slice_detail details[6], *end = add_stack(line, details, stack);
    end = add_number(line, end, KEY_DEVICE, operation->device);
    end = add_number(line, end, KEY_STREAM, operation->stream);
    end = add_number(line, end, KEY_CORRELATION, correlation);
    uint64_t ns = operation->end_ns - operation->start_ns;
    if (operation->kind == PROFI_KERNEL) {
        *end++ = (profi_slice_detail){.text = shape_details(line, operation)};
    } else {
        end = add_number(line, end, KEY_BYTES, operation->bytes);
        if (ns) /* six decimals are plenty, and are quick to print */
            *end++ = (profi_slice_detail){
                line->words[KEY_BANDWIDTH], PROF_COUNTER_DOUBLE,
                .value.d = rint((double)operation->bytes / (double)ns * 1e6) / 1e6};
    }
    profi_slice slice = {NULL,
                         line->words[operation->kind],
                         profi_texts_get(&line->names, operation->symbol, true),
                         {operation->start_ns, operation->end_ns},
                         details,
                         (size_t)(end - details),
                         arrows};
    draw(line, &slice, (profi_group_key){PROFI_GROUP_STREAM, operation->device, operation->stream},
         0);
}

static bool is_graph(const held_launch *held)
{
    const profi_operation *first = held->operations.items;
    return held->operations.count > 1 || (first->kind == PROFI_KERNEL && !held->origin.single);
}

/* Operations that come in a later block than their launch's first get a mark to point from. */
static void draw_call(timeline *line, uint64_t correlation, profi_arrows arrows)
{
    const profi_origin *origin = &line->held.origin;
    profi_operation_kind kind = ((const profi_operation *)line->held.operations.items)->kind;
    profi_slice_detail details[2];
    const profi_slice_detail *end =
        add_stack(line, add_number(line, details, KEY_CORRELATION, correlation),
                  is_graph(&line->held) ? NULL : origin->stack);
    profi_slice slice = {NULL,
                         line->words[CATEGORY_CALL],
                         line->words[is_graph(&line->held) ? NAME_GRAPH : FIRST_NAME + kind],
                         {origin->start_ns, origin->start_ns + origin->call_ns},
                         details,
                         (size_t)(end - details),
                         arrows};
    if (!origin->first) {
        slice.category = line->words[CATEGORY_NOTE];
        slice.name = line->words[NAME_CONTINUED];
        slice.period.end_ns = origin->start_ns;
        slice.detail_count = 0;
    }
    draw(line, &slice, (profi_group_key){PROFI_GROUP_CALLS, origin->thread, 0}, 0);
}

/* Draws the held launch and its operations. It must be called before anything else is drawn. The
 * stacks of a graph are those of its capture, so they go on its operations. */
static void release_launch(timeline *line)
{
    held_launch *held = &line->held;
    const profi_operation *operations = held->operations.items;
    if (held->operations.count) {
        profi_tracks_select(line->tracks, held->process);
        uint64_t correlation = unique_correlation(line, held->process, operations->correlation);
        uint64_t first = line->arrows + 1;
        draw_call(line, correlation,
                  (profi_arrows){PROFI_ARROW_STARTS, first, first, held->operations.count, 0});
        for (size_t i = 0; i < held->operations.count; i++)
            draw_operation(
                line, &operations[i], correlation,
                (profi_arrows){PROFI_ARROW_ENDS, first, ++line->arrows, 1,
                               (int64_t)(operations[i].start_ns - held->origin.start_ns)},
                is_graph(held) ? profi_vector_pointer(&held->stacks, i) : NULL);
        held->operations.count = held->stacks.count = 0;
    }
    profi_tracks_select(line->tracks, line->job->trace->current_process);
}

static bool is_held(const held_launch *held, uint32_t process, const profi_origin *origin,
                    uint32_t correlation)
{
    enum {
        MOST_HELD = 1 << 16
    };
    return held->operations.count && held->operations.count < MOST_HELD &&
           held->origin.start_ns == origin->start_ns && held->process == process &&
           ((const profi_operation *)held->operations.items)->correlation == correlation;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    timeline *line = context;
    held_launch *held = &line->held;
    uint32_t process = line->job->trace->current_process;
    add_load(line, process, operation);
    if (!origin) {
        release_launch(line);
        draw_operation(line, operation, unique_correlation(line, process, operation->correlation),
                       (profi_arrows){.role = PROFI_ARROW_NONE}, NULL);
        return;
    }
    if (!is_held(held, process, origin, operation->correlation)) {
        release_launch(line);
        held->origin = *origin;
        held->process = process;
    }
    held->origin.first |= origin->first;
    held->origin.call_ns = PROFI_MAX(held->origin.call_ns, origin->call_ns);
    profi_operation *copy = profi_vector_push_pointer(&held->stacks, (void *)origin->stack)
                                ? profi_vector_push(&held->operations, sizeof *copy)
                                : NULL;
    if (profi_export_need(line->job, copy))
        *copy = *operation;
}

static void plot_values(timeline *line, const profi_vector *values, uint64_t time_ns)
{
    for (size_t i = 0; i < values->count; i++) {
        const profi_user_value *each = (const profi_user_value *)values->items + i;
        double value = profi_value_as_double(each->name->counter_type, each->value);
        if (isfinite(value))
            plot(line, profi_tracks_counter(line->tracks, each->name), time_ns, value);
    }
}

static void describe_region(timeline *line, const profi_region *region, profi_slice *slice)
{
    bool has_room =
        profi_vector_reserve(&line->details, sizeof *slice->details, 3 + region->values.count);
    profi_slice_detail *end = profi_export_need(line->job, has_room ? line->details.items : NULL);
    if (!(slice->details = end))
        return;
    if (region->has_event)
        end = add_number(line, end, KEY_EVENT_TIME, region->event_ns);
    if (region->own_work_whole) {
        end = add_number(line, end, KEY_GPU_TIME, region->work.gpu_ns);
        end = add_number(line, end, KEY_OPERATIONS, profi_work_operations(&region->work));
    }
    for (size_t i = 0; i < region->values.count; i++) {
        const profi_user_value *each = (const profi_user_value *)region->values.items + i;
        if (profi_value_is_finite(each->name->counter_type, each->value))
            *end++ = (profi_slice_detail){profi_texts_get(&line->keys, each->name, false),
                                          each->name->counter_type, .value = each->value};
    }
    slice->detail_count = (size_t)(end - slice->details);
}

/* NULL unless the name is PyTorch's for a step, less the number that recording took off. */
static profi_text *numbered_step(timeline *line, const prof_name *name)
{
    if (!line->format->numbers_steps ||
        (strcmp(name->text, STEP_NAME) != 0 && strcmp(name->text, STEP_NAME "#") != 0))
        return NULL;
    char text[sizeof STEP_NAME + PROFI_NUMBER_BYTES];
    snprintf(text, sizeof text, STEP_NAME "#%" PRIu64,
             line->processes[line->job->trace->current_process].steps++);
    return profi_texts_make(&line->names, text);
}

static uint32_t depth_of(const profi_path *path)
{
    uint32_t depth = 0;
    for (; path->parent; path = path->parent)
        depth++;
    return depth;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    timeline *line = context;
    release_launch(line);
    uint32_t depth = depth_of(region->path);
    profi_text *step = numbered_step(line, region->path->name);
    profi_slice slice = {.category = line->words[CATEGORY_REGION],
                         .name =
                             step ? step : profi_texts_get(&line->names, region->path->name, false),
                         .period = {region->start_ns, region->start_ns + region->host_ns}};
    describe_region(line, region, &slice);
    if (region->detached)
        draw(line, &slice, (profi_group_key){PROFI_GROUP_RANGES, region->thread, 0}, 0);
    else if (!region->replayed)
        draw(line, &slice, (profi_group_key){PROFI_GROUP_THREAD, region->thread, 0}, depth);
    plot_values(line, &region->values, slice.period.end_ns);

    /* On a device, a region and its first child begin together, so each depth has its own group. */
    if (region->own_work_whole && profi_work_operations(&region->work)) {
        slice.category = line->words[CATEGORY_PROJECTED];
        slice.period =
            (profi_period){region->gpu_start_ns, region->gpu_start_ns + region->gpu_span_ns};
        slice.detail_count = region->replayed ? slice.detail_count : 0;
        draw(line, &slice, (profi_group_key){PROFI_GROUP_PROJECTED, region->device, depth}, 0);
    }
    free(step);
}

static void on_sync(void *context, const profi_sync *sync)
{
    timeline *line = context;
    /* A copy's call is already drawn, as its launch. */
    if (sync->cause == PROFI_WAIT_SYNCHRONOUS_COPY || sync->cause == PROFI_WAIT_PAGEABLE_COPY)
        return;
    release_launch(line);
    profi_slice_detail stack;
    profi_slice slice = {.category = line->words[CATEGORY_CALL],
                         .name = line->words[NAME_SYNC],
                         .details = &stack,
                         .detail_count = (size_t)(add_stack(line, &stack, sync->stack) - &stack),
                         .period = {sync->start_ns, sync->start_ns + sync->ns}};
    draw(line, &slice, (profi_group_key){PROFI_GROUP_CALLS, sync->thread, 0}, 0);
}

static void on_reading(void *context, const profi_reading *reading)
{
    release_launch(context);
    if (!reading->kernel) /* one track cannot hold the counters of different kernels */
        plot_values(context, &reading->values, reading->time_ns);
}

/* Draws what was still open, up to the end of its process's files. If it began before the files or
 * the window, the slice starts where they do. */
static void draw_open(timeline *line, const profi_open_note *open)
{
    bool is_call = open->sort >= PROFI_OPEN_WAIT;
    char text[sizeof(profi_label) + sizeof " (open)"];
    snprintf(text, sizeof text, "%s (open)", profi_open_label(open).text);
    profi_text *name = profi_texts_make(&line->names, text);
    profi_slice_detail details[2];
    add_number(line, add_number(line, details, KEY_OPEN, open->count), KEY_AGE,
               profi_open_age(open));
    uint64_t start_ns = PROFI_MAX(open->start_ns, PROFI_MAX(line->job->trace->run.start_ns,
                                                            line->job->trace->window.start_ns));
    profi_slice slice = {.category = line->words[is_call ? CATEGORY_NOTE : CATEGORY_REGION],
                         .name = name,
                         .period = {PROFI_MIN(start_ns, open->note.time_ns), open->note.time_ns},
                         .details = details,
                         .detail_count = PROFI_COUNT(details)};
    if (profi_open_nests(open))
        draw(line, &slice, (profi_group_key){PROFI_GROUP_THREAD, open->thread, 0},
             depth_of(open->path));
    else
        draw(line, &slice,
             (profi_group_key){open->sort == PROFI_OPEN_WAIT ? PROFI_GROUP_CALLS
                                                             : PROFI_GROUP_RANGES,
                               open->thread, 0},
             0);
    free(name);
}

/* Inner regions are drawn first, as finished ones are. */
static void draw_all_open(timeline *line, uint32_t process)
{
    const profi_open_set *set = &line->job->trace->open[process];
    profi_tracks_select(line->tracks, process);
    if (set->out_of_memory)
        profi_export_need(line->job, NULL);
    for (size_t i = set->notes.count; i--;)
        if (((const profi_open_note *)set->notes.items)[i].sort != PROFI_OPEN_UNLISTED)
            draw_open(line, (const profi_open_note *)set->notes.items + i);
}

/* Only changes are plotted, so a device that copied nothing has no track for that. */
static void plot_load(timeline *line, uint32_t device, const device_load *load, bool copies)
{
    const profi_track *track = NULL;
    double shown = 0, bin_ns = ldexp(1, (int)load->bin_bits);
    for (uint64_t i = 0; i <= LOAD_BINS; i++) {
        load_bin bin = i < LOAD_BINS ? load->bins[i] : (load_bin){0};
        double value = (copies ? bin.copied_bytes : bin.operation_ns) / bin_ns;
        if (value == shown)
            continue;
        if (!track)
            track = profi_tracks_add_device_counter(
                line->tracks, device, copies ? "Copy bandwidth (GB/s)" : "Operations running");
        plot(line, track, load->start_ns + (i << load->bin_bits), shown = value);
    }
}

static void plot_loads(timeline *line, uint32_t process)
{
    profi_tracks_select(line->tracks, process);
    const profi_vector *devices = &line->job->trace->devices;
    for (size_t i = 0; i < devices->count; i++) {
        uint32_t id = ((const profi_trace_device *)devices->items)[i].id;
        const device_load *load = profi_map_get(&line->processes[process].loads, id);
        if (load) {
            plot_load(line, id, load, false);
            plot_load(line, id, load, true);
        }
    }
}

/* As long as the whole timeline, so that it cannot be overlooked. */
static void draw_warning(void *context, const char *sentence)
{
    timeline *line = context;
    const profi_run_state *state = line->job->state;
    profi_text *name = profi_texts_make(&line->names, sentence);
    profi_slice slice = {.category = line->words[CATEGORY_NOTE],
                         .name = name,
                         .period = {state->start_ns, PROFI_MAX(state->start_ns, state->now_ns)}};
    profi_tracks_select(line->tracks, 0);
    draw(line, &slice, (profi_group_key){.kind = PROFI_GROUP_WARNINGS}, 0);
    free(name);
}

static prof_status draw_all(timeline *line)
{
    profi_export *job = line->job;
    for (int i = 0; i < WORDS; i++)
        line->words[i] = profi_texts_make(i >= FIRST_KEY    ? &line->keys
                                          : i >= FIRST_NAME ? &line->names
                                                            : &line->categories,
                                          spellings[i]);
    profi_sink sink = {line, .operation = on_operation, .region = on_region, .sync = on_sync,
                       .reading = on_reading};
    prof_status status = profi_tracks_find_titles(line->tracks);
    if (status != PROF_OK)
        return status;
    status = profi_export_walk(job, &sink);
    release_launch(line);
    if (status == PROF_OK)
        status = profi_trace_find_open(job->trace);
    for (uint32_t process = 0; status == PROF_OK && process < job->trace->process_count; process++)
        draw_all_open(line, process);
    for (uint32_t process = 0; process < job->trace->process_count; process++)
        plot_loads(line, process);
    profi_export_warnings(job, draw_warning, line);
    return status;
}

prof_status profi_export_timeline(profi_export *job, const profi_timeline_format *format)
{
    timeline line = {job,
                     format,
                     profi_tracks_create(job, format),
                     .names = {job, format->escape, .added = format->name_added},
                     .categories = {job, format->escape, .added = format->category_added},
                     .keys = {job, format->escape, .added = format->key_added},
                     .stacks = {job, format->escape_lines, .added = format->lines_added},
                     .processes = calloc(job->trace->process_count, sizeof(drawn_process))};
    prof_status status = line.tracks && line.processes ? draw_all(&line) : PROFI_FAIL_NO_MEMORY();
    for (size_t process = 0; line.processes && process < job->trace->process_count; process++)
        profi_map_free(&line.processes[process].loads, free);
    free(line.processes);
    for (int i = 0; i < WORDS; i++)
        free(line.words[i]);
    for (size_t i = 0; i < PROFI_COUNT(line.shapes); i++)
        free(line.shapes[i].details);
    profi_texts_free(&line.names);
    profi_texts_free(&line.keys);
    profi_texts_free(&line.stacks);
    profi_vector_free(&line.held.operations);
    profi_vector_free(&line.held.stacks);
    profi_vector_free(&line.details);
    profi_tracks_destroy(line.tracks);
    return status;
}
