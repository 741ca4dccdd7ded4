#include "export/tracks.h"

#include "export/lane.h"

#include <inttypes.h>
#include <stdlib.h>

/* Linux gives no process or thread an id as high as this. */
#define MADE_UP_IDS (UINT32_C(1) << 22)
#define LANES_TRIED ((size_t)8)
/* With its name, its row and its lane. */
#define TRACK_COST 512

typedef struct {
    const profi_track *track;
    profi_lane lane;
} row_lane;

typedef struct {
    profi_vector lanes; /* row_lane */
    size_t turn;
} row;

typedef struct {
    const profi_track *track;
    profi_map threads, devices, counters; /* profi_track */
    profi_map rows[PROFI_ROW_KINDS];
} process;

struct profi_tracks {
    profi_export *job;
    const profi_timeline_format *format;
    profi_vector all; /* profi_track * */
    profi_map pids_taken;
    uint32_t file;
    process processes[]; /* by file */
};

void profi_tracks_select(profi_tracks *tracks, uint32_t file)
{
    tracks->file = file;
}

static process *current(profi_tracks *tracks)
{
    return &tracks->processes[tracks->file];
}

static const profi_process_info *current_info(const profi_tracks *tracks)
{
    return &tracks->job->trace->files[tracks->file].summary.process;
}

/* `system_id` is that of a process or thread; with 0, one is made up. */
static profi_track *add_track(profi_tracks *tracks, profi_track_kind kind,
                              const profi_track *parent, uint32_t system_id, const char *name)
{
    if (!profi_export_charge(tracks->job, TRACK_COST + strlen(name)))
        return NULL;
    profi_track *track = malloc(sizeof *track);
    profi_text *text = profi_text_escaped(tracks->job, tracks->format->escape, name);
    if (!track || !text || (!parent && kind != PROFI_TRACK_PROCESS) ||
        !profi_vector_push_pointer(&tracks->all, track)) {
        free(track);
        free(text);
        return profi_export_need(tracks->job, NULL);
    }
    uint32_t id = (uint32_t)tracks->all.count;
    system_id = system_id ? system_id : MADE_UP_IDS + id;
    *track = (profi_track){kind, id, parent ? parent->pid : system_id, system_id, parent, text};
    tracks->format->track(tracks->job, track);
    return track;
}

static const profi_track *remember(profi_tracks *tracks, profi_map *map, uint32_t key,
                                   profi_track *track)
{
    return profi_export_need(tracks->job, track && profi_map_put(map, key, track) ? track : NULL);
}

static const profi_track *process_track(profi_tracks *tracks)
{
    if (current(tracks)->track)
        return current(tracks)->track;
    const profi_process_info *info = current_info(tracks);
    uint32_t pid = profi_map_get(&tracks->pids_taken, info->pid) ? 0 : info->pid;
    return current(tracks)->track = remember(tracks, &tracks->pids_taken, info->pid,
                                             add_track(tracks, PROFI_TRACK_PROCESS, NULL, pid,
                                                       profi_process_title_of(info).text));
}

static const profi_track *thread_track(profi_tracks *tracks, uint32_t thread)
{
    const profi_track *track = profi_map_get(&current(tracks)->threads, thread);
    if (track)
        return track;
    char name[32];
    snprintf(name, sizeof name, "Thread %" PRIu32, thread);
    return remember(tracks, &current(tracks)->threads, thread,
                    add_track(tracks, PROFI_TRACK_THREAD, process_track(tracks), thread, name));
}

static const profi_track *device_track(profi_tracks *tracks, uint32_t id)
{
    const profi_track *track = profi_map_get(&current(tracks)->devices, id);
    if (track)
        return track;
    const profi_vector *devices = &tracks->job->trace->devices;
    const char *model = "";
    for (size_t i = 0; i < devices->count; i++)
        if (((const profi_trace_device *)devices->items)[i].id == id)
            model = ((const profi_trace_device *)devices->items)[i].identity.name;
    char name[sizeof(profi_device_identity) + sizeof(profi_process_title)];
    snprintf(name, sizeof name, "GPU %" PRIu32 "%s%s for %s", id, *model ? " " : "", model,
             profi_process_title_of(current_info(tracks)).text);
    return remember(tracks, &current(tracks)->devices, id,
                    add_track(tracks, PROFI_TRACK_PROCESS, NULL, 0, name));
}

static const profi_track *add_row_track(profi_tracks *tracks, profi_row_key key, bool is_first)
{
    static const char *const titles[PROFI_ROW_KINDS] = {
        [PROFI_ROW_THREAD] = "Regions of thread",   [PROFI_ROW_CALLS] = "CUDA calls of thread",
        [PROFI_ROW_RANGES] = "Ranges of thread",    [PROFI_ROW_STREAM] = "Stream",
        [PROFI_ROW_PROJECTED] = "Regions at depth",
    };
    if (key.kind == PROFI_ROW_WARNINGS)
        return add_track(tracks, PROFI_TRACK_SLICES, process_track(tracks), 0, "Warnings");
    if (key.kind == PROFI_ROW_THREAD && is_first)
        return thread_track(tracks, key.owner);
    bool on_device = key.kind == PROFI_ROW_STREAM || key.kind == PROFI_ROW_PROJECTED;
    char name[64];
    snprintf(name, sizeof name, "%s %" PRIu32, titles[key.kind], on_device ? key.part : key.owner);
    return add_track(tracks, PROFI_TRACK_SLICES,
                     (on_device ? device_track : thread_track)(tracks, key.owner), 0, name);
}

static const profi_track *add_lane(profi_tracks *tracks, row *to, profi_row_key key,
                                   profi_period span, uint32_t depth)
{
    row_lane added = {.track = add_row_track(tracks, key, !to->lanes.count)};
    row_lane *place = added.track && profi_lane_take(&added.lane, span, depth)
                          ? profi_vector_push(&to->lanes, sizeof added)
                          : NULL;
    if (!profi_export_need(tracks->job, place)) {
        profi_vector_free(&added.lane.taken);
        return NULL;
    }
    *place = added;
    return added.track;
}

const profi_track *profi_tracks_place(profi_tracks *tracks, profi_row_key key, profi_period span,
                                      uint32_t depth)
{
    if (PROFI_UNLIKELY(tracks->job->pending.failed))
        return NULL;
    if (tracks->format->nests_by_time &&
        (key.kind == PROFI_ROW_THREAD || key.kind == PROFI_ROW_CALLS))
        return thread_track(tracks, key.owner);
    profi_map *rows = &current(tracks)->rows[key.kind];
    uint64_t number = profi_map_key(key.owner, key.part);
    row *in = profi_map_get(rows, number);
    if (!in && !(in = profi_export_need(tracks->job, profi_map_emplace(rows, number, sizeof *in))))
        return NULL;
    /* Past the first few, lanes take turns, so that a crowded row costs no more than another. */
    for (size_t i = 0; i < PROFI_MIN(in->lanes.count, 2 * LANES_TRIED); i++) {
        size_t index =
            i < LANES_TRIED ? i : LANES_TRIED + in->turn++ % (in->lanes.count - LANES_TRIED);
        row_lane *lane = (row_lane *)in->lanes.items + index;
        if (span.start_ns == span.end_ns || profi_lane_take(&lane->lane, span, depth))
            return lane->track;
    }
    return add_lane(tracks, in, key, span, depth);
}

const profi_track *profi_tracks_counter(profi_tracks *tracks, const prof_name *name)
{
    const profi_track *track = profi_map_get(&current(tracks)->counters, name->id);
    if (track)
        return track;
    return remember(tracks, &current(tracks)->counters, name->id,
                    add_track(tracks, PROFI_TRACK_COUNTER, process_track(tracks), 0, name->text));
}

const profi_track *profi_tracks_add_device_counter(profi_tracks *tracks, uint32_t device,
                                                   const char *name)
{
    return add_track(tracks, PROFI_TRACK_COUNTER, device_track(tracks, device), 0, name);
}

profi_tracks *profi_tracks_create(profi_export *job, const profi_timeline_format *format)
{
    profi_tracks *tracks = calloc(1, sizeof *tracks + job->trace->file_count * sizeof(process));
    if (profi_export_need(job, tracks)) {
        tracks->job = job;
        tracks->format = format;
    }
    return tracks;
}

static void free_row(void *pointer)
{
    profi_vector *lanes = &((row *)pointer)->lanes;
    for (size_t i = 0; i < lanes->count; i++)
        profi_vector_free(&((row_lane *)lanes->items)[i].lane.taken);
    profi_vector_free(lanes);
    free(pointer);
}

void profi_tracks_destroy(profi_tracks *tracks)
{
    if (!tracks)
        return;
    for (size_t i = 0; i < tracks->job->trace->file_count; i++) {
        process *each = &tracks->processes[i];
        profi_map_free(&each->threads, NULL);
        profi_map_free(&each->devices, NULL);
        profi_map_free(&each->counters, NULL);
        for (int kind = 0; kind < PROFI_ROW_KINDS; kind++)
            profi_map_free(&each->rows[kind], free_row);
    }
    for (size_t i = 0; i < tracks->all.count; i++) {
        profi_track *track = profi_vector_pointer(&tracks->all, i);
        free(track->name);
        free(track);
    }
    profi_vector_free(&tracks->all);
    profi_map_free(&tracks->pids_taken, NULL);
    free(tracks);
}
