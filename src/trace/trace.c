#include "trace/trace.h"

#include "analysis/idle/accounts.h"
#include "core/large_stack.h"
#include "core/text.h"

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
static const profi_trace_device *find_device(const prof_trace *trace,
                                             const profi_trace_process *process,
                                             const profi_listed_device *listed)
{
    for (size_t i = 0; i < trace->devices.count; i++) {
        const profi_trace_device *known = device_at(trace, i);
        const profi_trace_process *first = &trace->processes[known->process];
        if (first != process &&
            !strcmp(first->summary.process.host, process->summary.process.host) &&
            !strcmp(known->identity.uuid, listed->identity.uuid) &&
            (*listed->identity.uuid || known->local_id == listed->id))
            return known;
    }
    return NULL;
}

static bool merge_devices(prof_trace *trace, uint32_t number, profi_map *ids_taken)
{
    profi_trace_process *process = &trace->processes[number];
    const profi_listed_device *listed = process->summary.devices.items;
    for (size_t i = 0; i < process->summary.devices.count; i++) {
        const profi_trace_device *known = find_device(trace, process, &listed[i]);
        uint32_t id = known ? known->id : listed[i].id;
        if (!known) {
            while (profi_map_get(ids_taken, id))
                id++;
            profi_trace_device *added = profi_vector_push(&trace->devices, sizeof *added);
            if (!added || !profi_map_put(ids_taken, id, trace))
                return false;
            *added = (profi_trace_device){id, listed[i].id, number, listed[i].identity};
        }
        if (!profi_map_put(&process->device_ids, listed[i].id, (void *)((uintptr_t)id + 1)))
            return false;
    }
    return true;
}

/* The trace's clock is that of the machine that booted first, so that no time is negative. */
static void align_clocks(prof_trace *trace)
{
    profi_trace_process *processes = trace->processes, *end = processes + trace->process_count;
    int64_t earliest_boot = INT64_MAX;
    for (profi_trace_process *process = processes; process < end; process++) {
        const profi_trace_process *first = processes;
        while (first < process &&
               !profi_share_clock(&first->summary.process, &process->summary.process))
            first++;
        process->shift_ns = (uint64_t)first->summary.process.wall_offset_ns;
        if (!profi_summary_has_run(&process->summary))
            continue;
        trace->approximate |= first == process && earliest_boot != INT64_MAX;
        earliest_boot = PROFI_MIN(earliest_boot, (int64_t)process->shift_ns);
    }
    trace->run = (profi_period){UINT64_MAX, 0};
    for (profi_trace_process *process = processes; process < end; process++) {
        process->shift_ns -= (uint64_t)earliest_boot;
        if (!profi_summary_has_run(&process->summary))
            continue;
        trace->run.start_ns =
            PROFI_MIN(trace->run.start_ns, process->summary.state.start_ns + process->shift_ns);
        trace->run.end_ns =
            PROFI_MAX(trace->run.end_ns, process->summary.state.now_ns + process->shift_ns);
    }
    trace->run.start_ns = trace->covered_ns = PROFI_MIN(trace->run.start_ns, trace->run.end_ns);
}

/* One process's blocks keep their order; between processes, the earlier goes first. */
static int by_time(const void *left, const void *right)
{
    const profi_stored_block *a = left, *b = right;
    if (a->order_ns != b->order_ns)
        return PROFI_ORDER(a->order_ns, b->order_ns);
    return a->file != b->file ? PROFI_ORDER(a->file, b->file) : PROFI_ORDER(a->offset, b->offset);
}

static void order_blocks(prof_trace *trace)
{
    profi_stored_block *blocks = trace->blocks.items;
    for (size_t i = 0; i < trace->blocks.count; i++) {
        const profi_trace_file *file = &trace->files[blocks[i].file];
        uint64_t shift_ns = trace->processes[file->process].shift_ns;
        blocks[i].order_ns = blocks[i].header.last_ns + shift_ns;
        if (i && trace->files[blocks[i - 1].file].process == file->process)
            blocks[i].order_ns = PROFI_MAX(blocks[i].order_ns, blocks[i - 1].order_ns + 1);
        if (file->is_part && blocks[i].header.records && !blocks[i].damaged)
            trace->run.start_ns =
                PROFI_MIN(trace->run.start_ns, blocks[i].header.first_ns + shift_ns);
    }
    if (trace->blocks.count)
        qsort(blocks, trace->blocks.count, sizeof *blocks, by_time);
}

static prof_status index_files(prof_trace *trace, const char *const *paths, size_t count)
{
    prof_status status = profi_trace_index(trace, paths, count);
    profi_map ids_taken = {0};
    for (uint32_t i = 0; i < trace->process_count && status == PROF_OK; i++)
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
    for (size_t i = 0; i < trace->file_count; i++)
        bytes += PROFI_MIN(trace->files[i].bytes, MOST_TABLE_BYTES) * TABLE_BYTES_PER_BYTE;
    return PROFI_MIN(bytes, MOST_TABLE_BYTES);
}

static prof_status set_up(prof_trace *trace, const char *const *paths, size_t count,
                          const prof_window *window)
{
    trace->budget.limit = LEAST_TABLE_BYTES;
    trace->totals_sink = profi_totals_sink(&trace->totals);
    trace->paths = (profi_paths){
        .names = &trace->names, .accept = trace->totals_sink.path_added, .context = &trace->totals};
    if (!profi_names_init(&trace->names, &trace->budget, PROFI_PATH_COST) ||
        !profi_totals_init(&trace->totals, &trace->paths.root, &trace->names, &trace->losses))
        return PROFI_FAIL_NO_MEMORY();
    prof_status status = index_files(trace, paths, count);
    if (status != PROF_OK)
        return status;
    trace->budget.limit = table_bytes(trace);
    trace->totals.accounts->process = &trace->current_process;
    trace->totals.accounts->process_count = trace->process_count;
    for (size_t i = 0; i < trace->process_count; i++)
        if (*trace->processes[i].summary.state.communication)
            profi_names_set_patterns(&trace->names, trace->processes[i].summary.state.communication,
                                     NULL);
    trace->totals.collectives.process = &trace->current_process;
    trace->totals.collectives.process_count = trace->process_count;
    align_clocks(trace);
    order_blocks(trace);
    status = set_window(trace, window);
    trace->decoder = (profi_block_decoder){.paths = &trace->paths,
                                           .losses = &trace->losses,
                                           .all_paths = !trace->window.start_ns &&
                                                        trace->window.end_ns == UINT64_MAX};
    return status;
}

static prof_status open_trace(const char *const *paths, size_t count, const prof_window *window,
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

prof_status prof_trace_open(const char *const *paths, size_t count, const prof_window *window,
                            prof_trace **trace)
{
    PROFI_KEEP_ERRNO();
    return PROFI_WITH_STACK(open_trace)(paths, count, window, trace);
}

void prof_trace_close(prof_trace *trace)
{
    PROFI_KEEP_ERRNO();
    if (!trace)
        return;
    for (size_t i = 0; trace->open && i < trace->process_count; i++)
        profi_vector_free(&trace->open[i].notes);
    free(trace->open);
    for (size_t i = 0; i < trace->process_count; i++)
        profi_vector_free(&trace->processes[i].old_helpers.stretches);
    profi_trace_free_index(trace);
    profi_vector_free(&trace->devices);
    profi_decoder_destroy(&trace->decoder);
    profi_totals_destroy(&trace->totals);
    profi_paths_destroy(&trace->paths);
    profi_names_destroy(&trace->names);
    free(trace);
}

static prof_status read_block(prof_trace *trace, profi_stored_block *block)
{
    const profi_trace_process *process = profi_process_of(trace, block);
    const profi_block_header *header = &block->header;
    profi_block_decoder *decoder = &trace->decoder;
    if (header->records && (header->last_ns + process->shift_ns < decoder->window.start_ns ||
                            header->first_ns + process->shift_ns >= decoder->window.end_ns))
        return PROF_OK;
    if (decoder->only_note && block->damaged)
        return PROF_OK;
    prof_status status = profi_trace_unpack(trace, block);
    if (status != PROF_OK || !trace->unpacker.unpacked.count)
        return status;
    trace->current_process = (uint32_t)(process - trace->processes);
    decoder->devices = &process->device_ids;
    decoder->old_helpers = trace->found_old_helpers && process->old_helpers.stretches.count
                               ? &process->old_helpers
                               : NULL;
    decoder->shift_ns = process->shift_ns;
    uint64_t read;
    bool is_sound = profi_decode_block(decoder, header, trace->unpacker.unpacked.items, &read);
    if (decoder->out_of_memory)
        return PROFI_FAIL_NO_MEMORY();
    if (!is_sound)
        profi_trace_mark_damaged(trace, block, header->records - read);
    return PROF_OK;
}

static bool is_wanted(const prof_trace *trace, const profi_stored_block *block)
{
    uint64_t shift_ns = profi_process_of(trace, block)->shift_ns;
    bool wanted = !trace->only_count;
    for (const profi_period *period = trace->only;
         !wanted && period < trace->only + trace->only_count; period++)
        wanted = block->header.first_ns + shift_ns <= period->end_ns &&
                 block->header.last_ns + shift_ns >= period->start_ns;
    return wanted;
}

/* A host's record comes after the launches that it held, so this takes a walk of its own. */
static prof_status find_old_helpers(prof_trace *trace)
{
    prof_status status = PROF_OK;
    profi_sink sink;
    trace->decoder.sink = &sink;
    trace->decoder.window = trace->window;
    for (size_t i = 0; i < trace->blocks.count && status == PROF_OK; i++) {
        profi_stored_block *block = (profi_stored_block *)trace->blocks.items + i;
        profi_trace_process *process = profi_process_of(trace, block);
        sink = profi_old_helpers_sink(&process->old_helpers, &trace->budget);
        if (trace->files[block->file].lacks_helpers && process->summary.devices.count)
            status = read_block(trace, block);
    }
    for (size_t i = 0; i < trace->process_count; i++)
        profi_old_helpers_finish(&trace->processes[i].old_helpers);
    trace->decoder.sink = NULL;
    trace->found_old_helpers = true;
    return status;
}

static void keep_most_losses(prof_trace *trace)
{
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        trace->most_lost[cause] = PROFI_MAX(trace->most_lost[cause], trace->losses.by_cause[cause]);
    trace->most_folded = PROFI_MAX(trace->most_folded, trace->budget.folded);
}

prof_status profi_trace_walk(prof_trace *trace, profi_period window, const profi_sink *sink)
{
    prof_status status = trace->found_old_helpers ? PROF_OK : find_old_helpers(trace);
    trace->decoder.sink = sink;
    trace->decoder.window = (profi_period){PROFI_MAX(window.start_ns, trace->window.start_ns),
                                           PROFI_MIN(window.end_ns, trace->window.end_ns)};
    /* Every walk meets the same losses, so each counts afresh and the highest count is kept. */
    trace->losses = (profi_losses){0};
    trace->budget.folded = 0;
    for (size_t i = 0; i < trace->blocks.count && status == PROF_OK; i++) {
        profi_stored_block *block = (profi_stored_block *)trace->blocks.items + i;
        if (is_wanted(trace, block))
            status = read_block(trace, block);
        if (trace->progress)
            trace->progress((double)(i + 1) / (double)trace->blocks.count);
    }
    keep_most_losses(trace);
    return status;
}

prof_status profi_trace_walk_notes(prof_trace *trace, profi_kind kind, const profi_sink *sink)
{
    prof_status status = trace->found_old_helpers ? PROF_OK : find_old_helpers(trace);
    trace->decoder.only_note = kind;
    if (status == PROF_OK)
        status = profi_trace_walk(trace, trace->window, sink);
    trace->decoder.only_note = 0;
    return status;
}

/* A process's last snapshot has the time of its last summary, so few blocks need to be read. */
prof_status profi_trace_find_open(prof_trace *trace)
{
    if (trace->open)
        return PROF_OK;
    if (!(trace->open = calloc(trace->process_count, sizeof *trace->open)))
        return PROFI_FAIL_NO_MEMORY();
    for (size_t i = 0; i < trace->process_count; i++) {
        const profi_trace_process *process = &trace->processes[i];
        trace->open[i].process = &process->summary.process;
        trace->open[i].time_ns = process->summary.state.now_ns + process->shift_ns;
    }
    trace->decoder.window = trace->window;
    trace->decoder.only_note = PROFI_KIND_OPEN;
    prof_status status = PROF_OK;
    for (size_t i = 0; i < trace->blocks.count && status == PROF_OK; i++) {
        profi_stored_block *block = (profi_stored_block *)trace->blocks.items + i;
        profi_open_set *set = &trace->open[trace->files[block->file].process];
        profi_sink sink = profi_open_set_sink(set);
        trace->decoder.sink = &sink;
        if (block->header.last_ns >= profi_process_of(trace, block)->summary.state.now_ns)
            status = read_block(trace, block);
        set->out_of_memory |= status != PROF_OK;
    }
    trace->decoder.sink = NULL;
    trace->decoder.only_note = 0;
    return status;
}

static void describe_damage(const profi_trace_process *process, size_t others,
                            profi_source_state *source)
{
    const profi_run_state *state = &process->summary.state;
    uint64_t missing = process->records - PROFI_MIN(process->found_records, process->records);
    char cut[128] = "", damage[128] = "", rest[64] = "";
    if (!process->summary.ended)
        snprintf(cut, sizeof cut,
                 " was cut short, or is still being written: what came after %s is missing;",
                 profi_figure_ns(state->now_ns - state->start_ns).text);
    if (missing || (process->damaged && process->summary.ended))
        snprintf(damage, sizeof damage,
                 " is damaged or has gaps: %" PRIu64 " of %" PRIu64 " records are missing;",
                 missing, process->records);
    if (others)
        snprintf(rest, sizeof rest, " %zu more files are incomplete;", others);
    *source = (profi_source_state){.on = true, .warning = true};
    snprintf(source->reason, sizeof source->reason, "%.600s%s%s%s all that is intact is shown",
             profi_path_label_of(process->path).text, cut, damage, rest);
}

/* Ranks the states that processes give a source: a warning is shown first, then being on. */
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
    state->lead_ns = state->start_ns - PROFI_MIN(trace->run.start_ns, state->start_ns);
    memcpy(state->lost, trace->most_lost, sizeof state->lost);
    const profi_trace_process *incomplete = NULL;
    size_t incomplete_count = 0;
    bool has_unknown = trace->decoder.met_unknown;
    for (const profi_trace_process *process = trace->processes + trace->process_count;
         process-- > trace->processes;) {
        const profi_run_state *own = &process->summary.state;
        for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
            state->lost[cause] += cause == PROFI_LOST_TRACE ? 0 : own->lost[cause];
        state->lost[PROFI_LOST_TRACE] +=
            process->records - PROFI_MIN(process->found_records, process->records);
        state->folded += own->folded;
        state->pending |= own->pending;
        state->traced |= own->traced;
        has_unknown |= process->summary.has_unknown;
        if (own->skipped.end_ns)
            state->skipped = (profi_period){
                PROFI_MIN(own->skipped.start_ns + process->shift_ns,
                          state->skipped.end_ns ? state->skipped.start_ns : UINT64_MAX),
                PROFI_MAX(own->skipped.end_ns + process->shift_ns, state->skipped.end_ns)};
        for (int i = 0; i < PROFI_SOURCES; i++)
            if (weight_of(&own->sources[i]) >= weight_of(&state->sources[i]))
                state->sources[i] = own->sources[i];
        if (!process->summary.ended || process->damaged ||
            process->found_records < process->records) {
            incomplete = process;
            incomplete_count++;
        }
    }
    profi_symbols_warn(trace->decoder.symbols.trouble, state);
    profi_source_state trouble = {0};
    if (incomplete)
        describe_damage(incomplete, incomplete_count - 1, &trouble);
    else if (trace->approximate)
        profi_source_add_warning(
            &trouble, "times between hosts are approximate, since wall clocks aligned them");
    if (trouble.warning)
        state->sources[PROFI_SOURCE_TRACE] = trouble;
    if (has_unknown || state->lost[PROFI_LOST_UNKNOWN])
        profi_source_add_warning(
            &state->sources[PROFI_SOURCE_TRACE],
            "a later release recorded things that this one cannot read, which are left "
            "out; use a newer gpuprof");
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

static prof_status sum_with(prof_trace *trace, const profi_sink *sink)
{
    trace->sum_status = profi_trace_walk(trace, trace->window, sink);
    profi_totals_settle(&trace->totals);
    profi_accounts_close(trace->totals.accounts);
    keep_most_losses(trace);
    return trace->sum_status;
}

static prof_status refill_kernels(prof_trace *trace, profi_unpooled unpooled)
{
    PROFI_HOLD_FLOAT_TRAPS();
    profi_sink sink = profi_totals_refill_kernels(&trace->totals, unpooled);
    prof_status status = sum_with(trace, &sink);
    profi_trace_state(trace); /* to which views point */
    return status;
}

/* A reader that asks about a second region may ask about them all, so then nothing stays pooled. */
prof_status profi_trace_unpool(prof_trace *trace, profi_unpooled wanted)
{
    profi_unpooled had = trace->totals.unpooled;
    profi_unpooled both = {wanted.kernel ? wanted.kernel : had.kernel,
                           wanted.region ? wanted.region : had.region};
    if (!trace->totals.pooled || (both.kernel == had.kernel && both.region == had.region))
        return PROF_OK;
    return refill_kernels(trace,
                          had.region && had.region != both.region ? (profi_unpooled){0} : both);
}

static prof_status make_view(prof_trace *trace, bool may_pool, profi_sink *also, profi_view *view)
{
    PROFI_HOLD_FLOAT_TRAPS();
    prof_status status = PROF_OK;
    if (!trace->summed) {
        trace->summed = true;
        trace->totals_sink.next = also;
        trace->totals.may_pool = may_pool;
        status = sum_with(trace, &trace->totals_sink);
    } else if (trace->sum_status != PROF_OK) {
        status =
            PROFI_FAIL(trace->sum_status, "an earlier read of this trace failed; open it again");
    } else if (also) {
        status = profi_trace_walk(trace, trace->window, also);
    }
    if (status == PROF_OK && trace->totals.pooled && !may_pool)
        status = refill_kernels(trace, (profi_unpooled){0});
    if (status == PROF_OK)
        status = profi_trace_find_open(trace);
    /* A block can take many MiB, which the reader's tables may as well have. */
    profi_decoder_free_block(&trace->decoder);
    profi_vector_free(&trace->unpacker.packed);
    profi_vector_free(&trace->unpacker.unpacked);
    *view = (profi_view){&trace->totals,
                         NULL,
                         profi_trace_state(trace),
                         identify,
                         trace,
                         .open = trace->open,
                         .open_count = trace->open ? trace->process_count : 0};
    return status;
}

prof_status profi_trace_view(prof_trace *trace, profi_sink *also, profi_view *view)
{
    return make_view(trace, false, also, view);
}

prof_status profi_trace_pooled_view(prof_trace *trace, profi_sink *also, profi_view *view)
{
    return make_view(trace, true, also, view);
}
