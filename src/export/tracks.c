/* Chooses a track for each slice of a timeline, so that a viewer nests the slices rightly. */
#include "export/timeline.h"

#include "core/annotations.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* Linux gives no process or thread an id as high as this. */
#define MADE_UP_IDS (UINT32_C(1) << 22)
#define TRACKS_TRIED ((size_t)8)
/* What a track is charged, with its name, its group and the times in which it is taken. */
#define TRACK_COST 512

typedef struct {
    const profi_track *track;
    profi_vector taken; /* taken_time */
} group_member;

typedef struct {
    profi_vector members; /* group_member */
    size_t turn;
} track_group;

typedef struct {
    const profi_track *track;
    profi_map threads, devices, counters; /* profi_track */
    profi_map groups[PROFI_GROUP_KINDS];
    profi_map titles; /* const prof_name *, by owner and id */
} process_tracks;

struct profi_tracks {
    profi_export *job;
    const profi_timeline_format *format;
    profi_vector all; /* profi_track * */
    profi_map pids_taken;
    uint32_t process;
    process_tracks processes[]; /* by process */
};

void profi_tracks_select(profi_tracks *tracks, uint32_t process)
{
    tracks->process = process;
}

static process_tracks *current(profi_tracks *tracks)
{
    return &tracks->processes[tracks->process];
}

static const profi_process_info *current_info(const profi_tracks *tracks)
{
    return &tracks->job->trace->processes[tracks->process].summary.process;
}

static void on_title(void *context, const profi_note *note)
{
    profi_tracks *tracks = context;
    const profi_title *title = (const profi_title *)note;
    profi_map *titles = &tracks->processes[tracks->job->trace->current_process].titles;
    uint64_t key = profi_map_key(title->owner, title->id);
    if ((profi_map_get(titles, key) || profi_export_charge(tracks->job, PROFI_ROW_OVERHEAD)) &&
        !profi_map_put(titles, key, (void *)title->text))
        profi_export_need(tracks->job, NULL);
}

prof_status profi_tracks_find_titles(profi_tracks *tracks)
{
    prof_trace *trace = tracks->job->trace;
    return profi_trace_walk_notes(trace, PROFI_KIND_TITLE, &(profi_sink){tracks, .note = on_title});
}

typedef struct {
    char text[sizeof(profi_label) + 64];
} track_name;

/* Such as "Stream 7", or with a title "copies (Stream 7)". */
static track_name name_of(profi_tracks *tracks, const char *noun, uint32_t id,
                          const profi_title_owner *owner)
{
    const prof_name *title =
        owner ? profi_map_get(&current(tracks)->titles, profi_map_key(*owner, id)) : NULL;
    track_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s %" PRIu32 "%s",
             title ? profi_label_of(title->text).text : "", title ? " (" : "", noun, id,
             title ? ")" : "");
    return name;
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
    *track =
        (profi_track){kind, id, parent ? parent->pid : system_id, system_id, parent, .name = text};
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

static PROFI_NOINLINE const profi_track *add_thread_track(profi_tracks *tracks, uint32_t thread)
{
    track_name name =
        name_of(tracks, "Thread", thread, &(profi_title_owner){PROFI_TITLE_OF_THREAD});
    return remember(
        tracks, &current(tracks)->threads, thread,
        add_track(tracks, PROFI_TRACK_THREAD, process_track(tracks), thread, name.text));
}

static const profi_track *thread_track(profi_tracks *tracks, uint32_t thread)
{
    const profi_track *track = profi_map_get(&current(tracks)->threads, thread);
    return track ? track : add_thread_track(tracks, thread);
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

static const profi_track *add_group_track(profi_tracks *tracks, profi_group_key key, bool is_first)
{
    static const char *const titles[PROFI_GROUP_KINDS] = {
        [PROFI_GROUP_THREAD] = "Regions of thread",   [PROFI_GROUP_CALLS] = "CUDA calls of thread",
        [PROFI_GROUP_RANGES] = "Ranges of thread",    [PROFI_GROUP_STREAM] = "Stream",
        [PROFI_GROUP_PROJECTED] = "Regions at depth",
    };
    if (key.kind == PROFI_GROUP_WARNINGS)
        return add_track(tracks, PROFI_TRACK_SLICES, process_track(tracks), 0, "Warnings");
    if (key.kind == PROFI_GROUP_THREAD && is_first)
        return thread_track(tracks, key.owner);
    bool on_device = key.kind == PROFI_GROUP_STREAM || key.kind == PROFI_GROUP_PROJECTED;
    track_name name = name_of(
        tracks, titles[key.kind], on_device ? key.number : key.owner,
        key.kind == PROFI_GROUP_STREAM ? &(profi_title_owner){PROFI_TITLE_OF_STREAM} : NULL);
    return add_track(tracks, PROFI_TRACK_SLICES,
                     (on_device ? device_track : thread_track)(tracks, key.owner), 0, name.text);
}

#define KEPT_APART ((size_t)2 * PROF_MAX_DEPTH)

/* A time in which a track is taken. A track keeps these in order, and none overlaps another. */
typedef struct {
    profi_period period;
    uint32_t depth;
} taken_time;

/* Bounds a track's memory, at the price of refusing very late slices. A region that is still to
 * come begins where the depth rises, so only those gaps stay open. */
static void join_oldest(profi_vector *taken)
{
    taken_time *all = taken->items, *last = all;
    for (const taken_time *next = all + 1; next < all + taken->count; next++) {
        *++last = *next;
        for (; next < all + KEPT_APART && last > all && last->depth <= last[-1].depth; last--)
            last[-1] = (taken_time){{last[-1].period.start_ns, last->period.end_ns}, last->depth};
    }
    taken->count = (size_t)(last + 1 - all);
}

/* Takes the period if a viewer would read a slice there rightly. A viewer sorts the begins and ends
 * of slices by time, keeps the file's order in a tie, and lets each end close the newest open
 * slice. So a slice is misread if it partly overlaps an earlier one, begins together with it, or
 * ends where that one begins. */
static bool take_if_free(profi_vector *taken, profi_period period, uint32_t depth)
{
    if (PROFI_UNLIKELY(taken->count == 2 * KEPT_APART))
        join_oldest(taken);
    taken_time *all = taken->items;
    size_t after = taken->count;
    while (after && all[after - 1].period.start_ns > period.end_ns)
        after--;
    size_t at = after;
    while (depth && at && all[at - 1].period.start_ns > period.start_ns &&
           all[at - 1].period.end_ns <= period.end_ns)
        at--;
    if (at && all[at - 1].period.end_ns > period.start_ns)
        return false;

    size_t later = taken->count - after;
    if (!profi_vector_push(taken, sizeof *all))
        return false;
    all = taken->items;
    if (later)
        memmove(all + at + 1, all + after, later * sizeof *all);
    all[at] = (taken_time){period, depth};
    taken->count = at + 1 + later;
    return true;
}

static const profi_track *add_member(profi_tracks *tracks, track_group *to, profi_group_key key,
                                     profi_period period, uint32_t depth)
{
    group_member added = {.track = add_group_track(tracks, key, !to->members.count)};
    group_member *slot = added.track && take_if_free(&added.taken, period, depth)
                             ? profi_vector_push(&to->members, sizeof added)
                             : NULL;
    if (!profi_export_need(tracks->job, slot)) {
        profi_vector_free(&added.taken);
        return NULL;
    }
    *slot = added;
    return added.track;
}

/* Does what take_if_free() does, for the usual slice: one that comes after all the others. */
PROFI_INLINE bool take_if_latest(profi_vector *taken, uint64_t start_ns, uint64_t end_ns)
{
    taken_time *next = (taken_time *)taken->items + taken->count;
    if (!taken->count || taken->count >= PROFI_MIN(taken->capacity, 2 * KEPT_APART) ||
        next[-1].period.end_ns > start_ns || start_ns >= end_ns)
        return false;
    *next = (taken_time){{start_ns, end_ns}, 0};
    taken->count++;
    return true;
}

static PROFI_NOINLINE const profi_track *search_group(profi_tracks *tracks, track_group *in,
                                                      const profi_group_key *key,
                                                      const profi_period *period, uint32_t depth)
{
    if (!in &&
        !(in = profi_export_need(
              tracks->job, profi_map_emplace(&current(tracks)->groups[key->kind],
                                             profi_map_key(key->owner, key->number), sizeof *in))))
        return NULL;
    /* Past the first few, tracks take turns, so that a crowded group costs no more than another. */
    for (size_t i = 0; i < PROFI_MIN(in->members.count, 2 * TRACKS_TRIED); i++) {
        size_t index =
            i < TRACKS_TRIED ? i : TRACKS_TRIED + in->turn++ % (in->members.count - TRACKS_TRIED);
        group_member *member = (group_member *)in->members.items + index;
        if (period->start_ns == period->end_ns || take_if_free(&member->taken, *period, depth))
            return member->track;
    }
    return add_member(tracks, in, *key, *period, depth);
}

const profi_track *profi_tracks_find(profi_tracks *tracks, const profi_group_key *key,
                                     const profi_period *period, uint32_t depth)
{
    if (PROFI_UNLIKELY(tracks->job->pending.failed))
        return NULL;
    if (tracks->format->nests_by_time &&
        (key->kind == PROFI_GROUP_THREAD || key->kind == PROFI_GROUP_CALLS))
        return thread_track(tracks, key->owner);
    track_group *in =
        profi_map_get(&current(tracks)->groups[key->kind], profi_map_key(key->owner, key->number));
    if (in && in->members.count && !depth) {
        group_member *first = in->members.items;
        if (take_if_latest(&first->taken, period->start_ns, period->end_ns))
            return first->track;
    }
    return search_group(tracks, in, key, period, depth);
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
    profi_tracks *tracks =
        calloc(1, sizeof *tracks + job->trace->process_count * sizeof(process_tracks));
    if (profi_export_need(job, tracks)) {
        tracks->job = job;
        tracks->format = format;
    }
    return tracks;
}

static void free_group(void *pointer)
{
    profi_vector *members = &((track_group *)pointer)->members;
    for (size_t i = 0; i < members->count; i++)
        profi_vector_free(&((group_member *)members->items)[i].taken);
    profi_vector_free(members);
    free(pointer);
}

void profi_tracks_destroy(profi_tracks *tracks)
{
    if (!tracks)
        return;
    for (size_t i = 0; i < tracks->job->trace->process_count; i++) {
        process_tracks *each = &tracks->processes[i];
        profi_map_free(&each->threads, NULL);
        profi_map_free(&each->devices, NULL);
        profi_map_free(&each->counters, NULL);
        profi_map_free(&each->titles, NULL);
        for (int kind = 0; kind < PROFI_GROUP_KINDS; kind++)
            profi_map_free(&each->groups[kind], free_group);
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
