#include "trace/trace.h"

#include "core/text.h"
#include "trace/parts.h"

#include <inttypes.h>
#include <stdlib.h>

/* The tables get what a live run has by default, and more for larger files. */
#define LEAST_TABLE_BYTES (256 * PROFI_MIB)
#define MOST_TABLE_BYTES (4096 * PROFI_MIB)
#define TABLE_BYTES_PER_BYTE 4096

static profi_trace_device *device_at(const prof_trace *trace, size_t index)
{
    return (profi_trace_device *)trace->devices.items + index;
}

/* A UUID tells devices apart even where each process sees only its own, as device 0. */
static const profi_trace_device *find_device(const prof_trace *trace, const profi_trace_file *file,
                                             const profi_listed_device *listed)
{
    for (size_t i = 0; i < trace->devices.count; i++) {
        const profi_trace_device *known = device_at(trace, i);
        const profi_trace_file *first = &trace->files[known->file];
        if (first != file && !strcmp(first->summary.process.host, file->summary.process.host) &&
            !strcmp(known->identity.uuid, listed->identity.uuid) &&
            (*listed->identity.uuid || known->local_id == listed->id))
            return known;
    }
    return NULL;
}

static bool merge_devices(prof_trace *trace, uint32_t number, profi_map *ids_taken)
{
    profi_trace_file *file = &trace->files[number];
    const profi_listed_device *listed = file->summary.devices.items;
    for (size_t i = 0; i < file->summary.devices.count; i++) {
        const profi_trace_device *known = find_device(trace, file, &listed[i]);
        uint32_t id = known ? known->id : listed[i].id;
        if (!known) {
            while (profi_map_get(ids_taken, id))
                id++;
            profi_trace_device *added = profi_vector_push(&trace->devices, sizeof *added);
            if (!added || !profi_map_put(ids_taken, id, trace))
                return false;
            *added = (profi_trace_device){id, listed[i].id, number, listed[i].identity};
        }
        if (!profi_map_put(&file->device_ids, listed[i].id, (void *)((uintptr_t)id + 1)))
            return false;
    }
    return true;
}

/* The trace's clock is that of the machine that booted first, so that no time is negative. */
static void align_clocks(prof_trace *trace)
{
    profi_trace_file *files = trace->files, *end = files + trace->file_count;
    int64_t earliest_boot = INT64_MAX;
    for (profi_trace_file *file = files; file < end; file++) {
        const profi_trace_file *first = files;
        while (first < file && !profi_share_clock(&first->summary.process, &file->summary.process))
            first++;
        file->shift_ns = (uint64_t)first->summary.process.wall_offset_ns;
        if (!profi_trace_file_has_run(file))
            continue;
        trace->approximate |= first == file && earliest_boot != INT64_MAX;
        earliest_boot = PROFI_MIN(earliest_boot, (int64_t)file->shift_ns);
    }
    trace->run = (profi_period){UINT64_MAX, 0};
    for (profi_trace_file *file = files; file < end; file++) {
        file->shift_ns -= (uint64_t)earliest_boot;
        if (!profi_trace_file_has_run(file))
            continue;
        trace->run.start_ns =
            PROFI_MIN(trace->run.start_ns, file->summary.state.start_ns + file->shift_ns);
        trace->run.end_ns =
            PROFI_MAX(trace->run.end_ns, file->summary.state.now_ns + file->shift_ns);
    }
    trace->run.start_ns = trace->covered_ns = PROFI_MIN(trace->run.start_ns, trace->run.end_ns);
}

/* One process's blocks keep their order; between processes, the earlier goes first. */
static int by_time(const void *left, const void *right)
{
    const profi_block_place *a = left, *b = right;
    if (a->order_ns != b->order_ns)
        return PROFI_ORDER(a->order_ns, b->order_ns);
    return a->file != b->file ? PROFI_ORDER(a->file, b->file) : PROFI_ORDER(a->offset, b->offset);
}

static void order_blocks(prof_trace *trace)
{
    profi_block_place *places = trace->places.items;
    for (size_t i = 0; i < trace->places.count; i++) {
        const profi_trace_part *part = &trace->parts[places[i].file];
        uint64_t shift_ns = trace->files[part->process].shift_ns;
        places[i].order_ns = places[i].header.last_ns + shift_ns;
        if (i && trace->parts[places[i - 1].file].process == part->process)
            places[i].order_ns = PROFI_MAX(places[i].order_ns, places[i - 1].order_ns + 1);
        if (part->is_partial && places[i].header.records && !places[i].damaged)
            trace->run.start_ns =
                PROFI_MIN(trace->run.start_ns, places[i].header.first_ns + shift_ns);
    }
    if (trace->places.count)
        qsort(places, trace->places.count, sizeof *places, by_time);
}

static prof_status index_files(prof_trace *trace, const char *const *paths, size_t count)
{
    prof_status status = profi_trace_index_parts(trace, paths, count);
    profi_map ids_taken = {0};
    for (uint32_t i = 0; i < trace->file_count && status == PROF_OK; i++)
        if (!merge_devices(trace, i, &ids_taken))
            status = PROFI_FAIL_NO_MEMORY();
    profi_map_free(&ids_taken, NULL);
    return status;
}

static prof_status set_window(prof_trace *trace, const prof_window *window)
{
    trace->window = (profi_period){0, UINT64_MAX};
    if (!window)
        return PROF_OK;
    uint64_t length = trace->run.end_ns - trace->run.start_ns;
    if (window->to_ns && window->to_ns <= window->from_ns)
        return PROFI_FAIL(PROF_ERR_INVALID, "the time window ends before it begins");
    if (window->from_ns > length)
        return PROFI_FAIL(PROF_ERR_INVALID,
                          "the time window begins at %s, but the trace is only %s long",
                          profi_figure_ns(window->from_ns).text, profi_figure_ns(length).text);
    if (window->from_ns)
        trace->window.start_ns = trace->run.start_ns + window->from_ns;
    if (window->to_ns && window->to_ns <= length)
        trace->window.end_ns = trace->run.start_ns + window->to_ns;
    return PROF_OK;
}

static uint64_t table_bytes(const prof_trace *trace)
{
    uint64_t bytes = LEAST_TABLE_BYTES;
    for (size_t i = 0; i < trace->part_count; i++)
        bytes += PROFI_MIN(trace->parts[i].file.bytes, MOST_TABLE_BYTES) * TABLE_BYTES_PER_BYTE;
    return PROFI_MIN(bytes, MOST_TABLE_BYTES);
}

static prof_status set_up(prof_trace *trace, const char *const *paths, size_t count,
                          const prof_window *window)
{
    trace->budget.limit = LEAST_TABLE_BYTES;
    trace->totals_sink = profi_totals_sink(&trace->totals);
    trace->paths = (profi_paths){
        .names = &trace->names, .accept = trace->totals_sink.path_added, .context = &trace->totals};
    trace->files = calloc(count, sizeof *trace->files);
    if (!trace->files || !profi_names_init(&trace->names, &trace->budget, PROFI_PATH_COST) ||
        !profi_totals_init(&trace->totals, &trace->paths.root, &trace->names, &trace->losses))
        return PROFI_FAIL_NO_MEMORY();
    prof_status status = index_files(trace, paths, count);
    if (status != PROF_OK)
        return status;
    trace->budget.limit = table_bytes(trace);
    align_clocks(trace);
    order_blocks(trace);
    status = set_window(trace, window);
    trace->decoder = (profi_block_decoder){.paths = &trace->paths,
                                           .losses = &trace->losses,
                                           .all_paths = !trace->window.start_ns &&
                                                        trace->window.end_ns == UINT64_MAX};
    return status;
}

prof_status prof_trace_open(const char *const *paths, size_t count, const prof_window *window,
                            prof_trace **trace)
{
    if (!trace)
        return PROFI_FAIL_NULL("result pointer");
    *trace = NULL;
    if (!paths || !count || count > UINT32_MAX)
        return PROFI_FAIL(PROF_ERR_INVALID, "no trace file was given");
    prof_trace *opened = calloc(1, sizeof *opened);
    prof_status status = opened ? set_up(opened, paths, count, window) : PROFI_FAIL_NO_MEMORY();
    if (status == PROF_OK)
        *trace = opened;
    else
        prof_trace_close(opened);
    return status;
}

void prof_trace_close(prof_trace *trace)
{
    if (!trace)
        return;
    profi_unpacker_destroy(&trace->unpacker);
    for (size_t i = 0; i < trace->file_count; i++)
        profi_map_free(&trace->files[i].device_ids, NULL);
    profi_trace_free_parts(trace);
    free(trace->files);
    profi_vector_free(&trace->devices);
    profi_vector_free(&trace->places);
    profi_decoder_destroy(&trace->decoder);
    profi_totals_destroy(&trace->totals);
    profi_paths_destroy(&trace->paths);
    profi_names_destroy(&trace->names);
    free(trace);
}

static prof_status read_block(prof_trace *trace, profi_block_place *place)
{
    const profi_trace_part *part = &trace->parts[place->file];
    profi_trace_file *file = &trace->files[part->process];
    const profi_block_header *header = &place->header;
    profi_block_decoder *decoder = &trace->decoder;
    if (header->records && (header->last_ns + file->shift_ns < decoder->window.start_ns ||
                            header->first_ns + file->shift_ns >= decoder->window.end_ns))
        return PROF_OK;
    prof_status status = profi_trace_unpack(trace, place);
    if (status != PROF_OK || !trace->unpacker.unpacked.count)
        return status;
    trace->current_file = part->process;
    decoder->devices = &file->device_ids;
    decoder->shift_ns = file->shift_ns;
    uint64_t read;
    if (!profi_decode_block(decoder, header, trace->unpacker.unpacked.items, &read))
        profi_block_mark_damaged(file, place, header->records - read);
    return PROF_OK;
}

static bool is_wanted(const prof_trace *trace, const profi_block_place *place)
{
    uint64_t shift_ns = trace->files[trace->parts[place->file].process].shift_ns;
    bool wanted = !trace->only_count;
    for (const profi_period *span = trace->only; !wanted && span < trace->only + trace->only_count;
         span++)
        wanted = place->header.first_ns + shift_ns <= span->end_ns &&
                 place->header.last_ns + shift_ns >= span->start_ns;
    return wanted;
}

prof_status profi_trace_walk(prof_trace *trace, profi_period window, const profi_sink *sink)
{
    trace->decoder.sink = sink;
    trace->decoder.window = (profi_period){PROFI_MAX(window.start_ns, trace->window.start_ns),
                                           PROFI_MIN(window.end_ns, trace->window.end_ns)};
    /* Each walk meets the same things that it cannot place, which must count once. */
    trace->losses = (profi_losses){0};
    trace->budget.folded = 0;
    prof_status status = PROF_OK;
    for (size_t i = 0; i < trace->places.count && status == PROF_OK; i++) {
        profi_block_place *place = (profi_block_place *)trace->places.items + i;
        if (is_wanted(trace, place))
            status = read_block(trace, place);
        if (trace->progress)
            trace->progress((double)(i + 1) / (double)trace->places.count);
    }
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        trace->most_lost[cause] = PROFI_MAX(trace->most_lost[cause], trace->losses.by_cause[cause]);
    trace->most_folded = PROFI_MAX(trace->most_folded, trace->budget.folded);
    return status;
}

static void describe_damage(const profi_trace_file *file, size_t others, profi_source_state *source)
{
    const profi_run_state *state = &file->summary.state;
    uint64_t missing = file->records - PROFI_MIN(file->found_records, file->records);
    char cut[128] = "", damage[128] = "", rest[64] = "";
    if (!file->summary.ended)
        snprintf(cut, sizeof cut,
                 " was cut short, or is still being written: what came after %s is missing;",
                 profi_figure_ns(state->now_ns - state->start_ns).text);
    if (missing || (file->damaged && file->summary.ended))
        snprintf(damage, sizeof damage,
                 " is damaged or has gaps: %" PRIu64 " of %" PRIu64 " records are missing;",
                 missing, file->records);
    if (others)
        snprintf(rest, sizeof rest, " %zu more files are incomplete;", others);
    *source = (profi_source_state){.on = true, .warning = true};
    snprintf(source->reason, sizeof source->reason, "%.600s%s%s%s all that is intact is shown",
             profi_path_label_of(file->path).text, cut, damage, rest);
}

/* Of several processes' states of a source, trouble comes first, then being on. */
static int weight_of(const profi_source_state *source)
{
    return 4 * source->warning + 2 * source->on + (*source->reason != '\0');
}

const profi_run_state *profi_trace_state(prof_trace *trace)
{
    profi_run_state *state = &trace->state;
    *state = (profi_run_state){.start_ns = PROFI_MAX(trace->covered_ns, trace->window.start_ns),
                               .now_ns = PROFI_MIN(trace->run.end_ns, trace->window.end_ns),
                               .folded = trace->most_folded};
    state->start_ns = PROFI_MIN(state->start_ns, state->now_ns);
    memcpy(state->lost, trace->most_lost, sizeof state->lost);
    const profi_trace_file *incomplete = NULL;
    size_t incomplete_count = 0;
    for (const profi_trace_file *file = trace->files + trace->file_count; file-- > trace->files;) {
        const profi_run_state *own = &file->summary.state;
        for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
            state->lost[cause] += cause == PROFI_LOST_TRACE ? 0 : own->lost[cause];
        state->lost[PROFI_LOST_TRACE] +=
            file->records - PROFI_MIN(file->found_records, file->records);
        state->folded += own->folded;
        state->pending |= own->pending;
        state->traced |= own->traced;
        if (own->skipped.end_ns)
            state->skipped = (profi_period){
                PROFI_MIN(own->skipped.start_ns + file->shift_ns,
                          state->skipped.end_ns ? state->skipped.start_ns : UINT64_MAX),
                PROFI_MAX(own->skipped.end_ns + file->shift_ns, state->skipped.end_ns)};
        for (int i = 0; i < PROFI_SOURCES; i++)
            if (weight_of(&own->sources[i]) >= weight_of(&state->sources[i]))
                state->sources[i] = own->sources[i];
        if (!file->summary.ended || file->damaged || file->found_records < file->records) {
            incomplete = file;
            incomplete_count++;
        }
    }
    if (incomplete)
        describe_damage(incomplete, incomplete_count - 1, &state->sources[PROFI_SOURCE_TRACE]);
    else if (trace->approximate)
        state->sources[PROFI_SOURCE_TRACE] = (profi_source_state){
            true, true, "times between hosts are approximate, since wall clocks aligned them"};
    return state;
}

static profi_device_identity identify(const void *context, uint32_t id)
{
    const prof_trace *trace = context;
    for (size_t i = 0; i < trace->devices.count; i++)
        if (device_at(trace, i)->id == id)
            return device_at(trace, i)->identity;
    return (profi_device_identity){0};
}

prof_status profi_trace_view(prof_trace *trace, profi_sink *also, profi_view *view)
{
    PROFI_HOLD_FLOAT_TRAPS();
    prof_status status = PROF_OK;
    if (!trace->summed) {
        trace->summed = true;
        trace->totals_sink.next = also;
        trace->sum_status = profi_trace_walk(trace, trace->window, &trace->totals_sink);
        profi_totals_settle(&trace->totals);
        status = trace->sum_status;
    } else if (trace->sum_status != PROF_OK) {
        status =
            PROFI_FAIL(trace->sum_status, "an earlier read of this trace failed; open it again");
    } else if (also) {
        status = profi_trace_walk(trace, trace->window, also);
    }
    *view = (profi_view){&trace->totals, NULL, profi_trace_state(trace), identify, trace};
    return status;
}
