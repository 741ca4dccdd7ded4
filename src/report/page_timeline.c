#include "report/page_timeline.h"

#include "core/annotations.h"

#include <stdlib.h>

#define MOST_PROCESSES 16 /* apart from those that findings are about */
#define MOST_TRACKS_OF_KIND 128
#define MOST_DEVICES 64
#define MOST_TITLES 65536
#define FINDINGS_IN_DETAIL 12
#define GAPS_IN_DETAIL 3

/* Returns NULL if the track is left out. */
static profi_page_track *track_of(profi_page_timeline *line, profi_group_key group)
{
    uint32_t index = line->trace->current_process;
    profi_map *tracks = &line->processes[index].groups[group.kind];
    uint64_t key = profi_map_key(group.owner, group.number);
    profi_page_track *track = profi_map_get(tracks, key);
    if (PROFI_LIKELY(track) || !line->processes[index].shown || tracks->count >= line->most_of_kind)
        return track;
    track = profi_map_emplace(tracks, key, sizeof *track);
    if (!track || !profi_vector_push_pointer(&line->tracks, track)) {
        line->out_of_memory = true;
        return NULL;
    }
    track->id = (uint16_t)line->tracks.count;
    track->process = index;
    track->group = group;
    return track;
}

/* Returns the id of its track, or 0. */
static uint16_t add_slice(profi_page_timeline *line, profi_group_key group, profi_page_slice *slice)
{
    profi_page_track *track = track_of(line, group);
    line->without_track += !track;
    if (!track)
        return 0;
    const profi_path *parent = group.kind == PROFI_GROUP_THREAD ? slice->path->parent : NULL;
    if (!parent || !parent->parent || parent->helpers)
        profi_bins_add(track->taken_ns, &line->axis, slice->period);
    slice->track = track->id;
    profi_detail_offer(&line->detail, slice);
    return track->id;
}

static void add_host_slice(profi_page_timeline *line, profi_group_kind kind, uint32_t thread,
                           profi_page_slice slice)
{
    if (slice.period.end_ns >= line->window.start_ns && slice.period.start_ns < line->window.end_ns)
        add_slice(line, (profi_group_key){kind, thread, 0}, &slice);
}

static uint16_t add_launch(profi_page_timeline *line, const profi_origin *origin,
                           const profi_operation *operation)
{
    profi_group_key calls = {PROFI_GROUP_CALLS, origin->thread, 0};
    if (!origin->first) {
        const profi_page_track *track = track_of(line, calls);
        return track ? track->id : 0;
    }
    bool is_graph = operation->kind == PROFI_KERNEL && !origin->single;
    return add_slice(line, calls,
                     &(profi_page_slice){{origin->start_ns, origin->start_ns + origin->call_ns},
                                         is_graph ? NULL : operation->symbol,
                                         origin->path,
                                         is_graph ? NULL : origin->stack,
                                         .kind = PROFI_SLICE_LAUNCH});
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_page_timeline *line = context;
    uint64_t launch_ns = origin ? origin->start_ns : operation->start_ns;
    if (launch_ns < line->window.start_ns || launch_ns >= line->window.end_ns)
        return;
    profi_utilization_add(&line->utilization, operation);
    profi_page_slice slice = {{operation->start_ns, operation->end_ns},
                              operation->symbol,
                              .launch_ns = launch_ns,
                              .amount = operation->bytes,
                              .kind = operation->kind};
    if (origin) {
        slice.path = origin->path;
        slice.stack = origin->stack;
        slice.launch_track = add_launch(line, origin, operation);
    }
    for (int i = 0; i < 3 && operation->kind == PROFI_KERNEL; i++) {
        slice.grid[i] = operation->shape.grid[i];
        slice.block[i] = (uint16_t)operation->shape.block[i];
    }
    if (operation->kind == PROFI_KERNEL && profi_kernel_is_communication(operation->symbol))
        slice.kind = PROFI_SLICE_COMMUNICATION;
    add_slice(line, (profi_group_key){PROFI_GROUP_STREAM, operation->device, operation->stream},
              &slice);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    if (region->replayed) /* it took no time on the host */
        return;
    uint64_t others_ns = region->work.other_threads_gpu_ns + region->helpers_gpu_ns;
    add_host_slice(context, region->detached ? PROFI_GROUP_RANGES : PROFI_GROUP_THREAD,
                   region->thread,
                   (profi_page_slice){{region->start_ns, region->start_ns + region->host_ns},
                                      region->path->name,
                                      region->path,
                                      .others_gpu_ns = region->other_work_whole ? others_ns : 0,
                                      .amount = region->own_work_whole ? region->work.gpu_ns : 0,
                                      .kind = PROFI_SLICE_REGION});
}

static void on_sync(void *context, const profi_sync *sync)
{
    add_host_slice(context, PROFI_GROUP_CALLS, sync->thread,
                   (profi_page_slice){{sync->start_ns, sync->start_ns + sync->ns},
                                      sync->call,
                                      sync->path,
                                      sync->stack,
                                      .kind = PROFI_SLICE_WAIT});
}

static void on_note(void *context, const profi_note *note)
{
    profi_page_timeline *line = context;
    profi_page_process *process = &line->processes[line->trace->current_process];
    const profi_title *title = (const profi_title *)note;
    if (note->kind != PROFI_KIND_TITLE || !process->shown || !title->text)
        return;
    uint64_t key = profi_map_key(title->owner, title->id);
    if (profi_map_get(&process->titles, key) || line->title_count++ < MOST_TITLES)
        line->out_of_memory |= !profi_map_put(&process->titles, key, (void *)title->text);
}

static void add_open(profi_page_timeline *line, const profi_open_note *open)
{
    if (open->sort == PROFI_OPEN_UNLISTED || open->sort >= PROFI_OPEN_SORTS || !open->path)
        return;
    bool is_call = open->sort >= PROFI_OPEN_WAIT;
    profi_page_slice slice = {{open->note.time_ns - profi_open_age(open), open->note.time_ns},
                              is_call ? open->name : open->path->name,
                              open->path,
                              open->stack,
                              .kind = PROFI_SLICE_REGION,
                              .open = true};
    if (is_call)
        slice.kind = open->sort == PROFI_OPEN_WAIT ? PROFI_SLICE_WAIT : PROFI_SLICE_LAUNCH;
    profi_group_kind other = is_call ? PROFI_GROUP_CALLS : PROFI_GROUP_RANGES;
    add_host_slice(line, profi_open_nests(open) ? PROFI_GROUP_THREAD : other, open->thread, slice);
}

static void choose_times(profi_page_timeline *line, const profi_report_data *report)
{
    uint64_t zero_ns = line->trace->run.start_ns;
    const prof_sample *row;
    if (prof_sample_child_count(report->open))
        profi_detail_add_time(&line->detail, line->extent.end_ns);
    for (size_t i = 0; i < FINDINGS_IN_DETAIL && (row = prof_sample_child(report->findings, i));
         i++) {
        if (!prof_sample_find(row, "end_ns"))
            continue;
        profi_detail_add_time(&line->detail, zero_ns + profi_sample_uint(row, "start_ns"));
        profi_detail_add_time(&line->detail, zero_ns + profi_sample_uint(row, "end_ns"));
    }
    for (size_t i = 0; i < GAPS_IN_DETAIL && (row = prof_sample_child(report->gaps, i)); i++) {
        uint64_t start_ns = zero_ns + profi_sample_uint(row, "start_ns");
        profi_detail_add_time(&line->detail, start_ns);
        profi_detail_add_time(&line->detail, start_ns + profi_sample_uint(row, "idle_ns"));
    }
}

/* Whether a finding is about one of its devices, or it is the slowest process. */
static bool is_of_interest(const prof_trace *trace, const profi_report_data *report, size_t process)
{
    const prof_sample *row;
    const profi_trace_device *devices = trace->devices.items;
    for (size_t i = 0; i < FINDINGS_IN_DETAIL && (row = prof_sample_child(report->findings, i));
         i++) {
        const prof_counter *id = prof_sample_find(row, "device");
        for (size_t at = 0; id && at < trace->devices.count; at++)
            if (devices[at].process == process && devices[at].id == id->value.u)
                return true;
    }
    char rank[32];
    snprintf(rank, sizeof rank, "rank %d", (int)trace->processes[process].summary.process.rank);
    return report->processes && !strcmp(report->processes->name, rank);
}

static void choose_processes(profi_page_timeline *line, const profi_report_data *report)
{
    size_t shown = 0;
    for (size_t i = 0; i < line->trace->process_count; i++) {
        line->processes[i].shown = i < MOST_PROCESSES || (shown < (size_t)2 * MOST_PROCESSES &&
                                                          is_of_interest(line->trace, report, i));
        shown += line->processes[i].shown;
    }
    line->most_of_kind = MOST_TRACKS_OF_KIND / PROFI_MAX(shown, 1);
}

static void choose_devices(profi_page_timeline *line)
{
    const profi_trace_device *devices = line->trace->devices.items;
    const profi_device_totals *sums;
    for (uint32_t cursor = 0; (sums = profi_map_next(&line->trace->totals.devices, &cursor));) {
        bool shown = line->utilization.devices.count < MOST_DEVICES;
        for (size_t i = 0; shown && i < line->trace->devices.count; i++)
            shown = devices[i].id != sums->id || line->processes[devices[i].process].shown;
        line->out_of_memory |= shown && !profi_utilization_add_device(&line->utilization, sums);
    }
}

/* The window is lifted, since a region that began before it may reach into it. */
static prof_status walk(profi_page_timeline *line)
{
    prof_trace *trace = line->trace;
    trace->window = (profi_period){0, UINT64_MAX};
    trace->only = &line->window;
    trace->only_count = 1;
    prof_status status =
        profi_trace_walk(trace, trace->window,
                         &(profi_sink){line, .operation = on_operation, .region = on_region,
                                       .sync = on_sync, .note = on_note});
    trace->window = line->window;
    trace->only = NULL;
    trace->only_count = 0;
    return status == PROF_OK ? profi_trace_find_open(trace) : status;
}

prof_status profi_page_timeline_build(profi_page_timeline *line, prof_trace *trace,
                                      const profi_report_data *report)
{
    uint64_t start_ns = PROFI_MAX(trace->run.start_ns, trace->window.start_ns);
    profi_period extent = {start_ns,
                           PROFI_MAX(start_ns, PROFI_MIN(trace->run.end_ns, trace->window.end_ns))};
    *line = (profi_page_timeline){trace,
                                  trace->window,
                                  extent,
                                  profi_time_axis_of(extent),
                                  calloc(trace->process_count, sizeof *line->processes),
                                  .detail = PROFI_DETAIL_INIT};
    if (!line->processes)
        return PROFI_FAIL_NO_MEMORY();
    choose_times(line, report);
    choose_processes(line, report);
    choose_devices(line);
    prof_status status = walk(line);
    for (uint32_t process = 0; status == PROF_OK && process < trace->process_count; process++) {
        const profi_vector *notes = &trace->open[process].notes;
        trace->current_process = process;
        for (size_t i = 0; i < notes->count; i++)
            add_open(line, (const profi_open_note *)notes->items + i);
    }
    return status == PROF_OK && line->out_of_memory ? PROFI_FAIL_NO_MEMORY() : status;
}

void profi_page_timeline_free(profi_page_timeline *line)
{
    for (size_t i = 0; line->processes && i < line->trace->process_count; i++) {
        for (int kind = 0; kind < PROFI_GROUP_KINDS; kind++)
            profi_map_free(&line->processes[i].groups[kind], free);
        profi_map_free(&line->processes[i].titles, NULL);
    }
    free(line->processes);
    profi_vector_free(&line->tracks);
    profi_detail_free(&line->detail);
    profi_utilization_free(&line->utilization);
}
