#include "analysis/idle/gaps.h"

#include <stdlib.h>

#define MOSTLY_OUTSIDE_NAME "(mostly outside regions)"
#define SEVERAL_REGIONS_NAME "(several regions)"

/* How much of a gap one thread spent in one path. */
typedef struct {
    const profi_path *path;
    uint32_t thread;
    uint64_t ns;
} stay;

typedef struct profi_gap {
    profi_period period;
    uint32_t device;
    uint32_t process;    /* of the operation that ended it */
    profi_origin launch; /* of that operation; its path is NULL if the launch is unknown */
    profi_map *stays;    /* one for each process, by path id and thread */
} gap;

static uint64_t length_of(const gap *idle)
{
    return idle->period.end_ns - idle->period.start_ns;
}

static uint64_t bit_of(uint64_t ns)
{
    return UINT64_C(1) << (ns * PROFI_GOLDEN_RATIO >> 58);
}

static int longest_first(const void *left, const void *right)
{
    const gap *a = left, *b = right;
    if (length_of(a) != length_of(b))
        return PROFI_ORDER(length_of(b), length_of(a));
    return a->device != b->device ? PROFI_ORDER(a->device, b->device)
                                  : PROFI_ORDER(a->period.start_ns, b->period.start_ns);
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_gap_search *search = context;
    if (!(search->end_bits & bit_of(operation->start_ns)))
        return;
    for (gap *idle = search->gaps; idle < search->gaps + search->count; idle++) {
        if (idle->period.end_ns != operation->start_ns || idle->device != operation->device)
            continue;
        idle->process = *search->processes.current;
        idle->launch = origin ? *origin : (profi_origin){0};
    }
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    profi_gap_search *search = context;
    for (gap *idle = search->gaps; idle < search->gaps + search->count; idle++) {
        uint64_t from_ns = PROFI_MAX(region->start_ns, idle->period.start_ns);
        uint64_t to_ns = PROFI_MIN(region->start_ns + region->host_ns, idle->period.end_ns);
        if (from_ns >= to_ns)
            continue;
        stay *in = profi_map_ensure(&idle->stays[*search->processes.current],
                                    profi_map_key(region->path->id, region->thread), sizeof *in);
        if (!in) {
            search->out_of_memory = true;
            return;
        }
        /* Detached instances can overlap each other. */
        *in = (stay){region->path, region->thread,
                     PROFI_MIN(in->ns + to_ns - from_ns, length_of(idle))};
    }
}

/* A stay has no merit unless it fills half the gap. Being on the thread that launched next counts
 * most, and then depth in the tree. */
static unsigned merit_of(const gap *idle, const stay *in)
{
    if (2 * in->ns < length_of(idle))
        return 0;
    unsigned merit =
        idle->launch.path && in->thread == idle->launch.thread ? PROF_MAX_DEPTH + 1 : 0;
    for (const profi_path *path = in->path; path->parent; path = path->parent)
        merit++;
    return merit;
}

static bool explains_better(const gap *idle, const stay *a, const stay *b)
{
    if (merit_of(idle, a) != merit_of(idle, b))
        return merit_of(idle, a) > merit_of(idle, b);
    /* A parent's id is lower than its children's. */
    return a->ns != b->ns ? a->ns > b->ns : a->path->id > b->path->id;
}

/* Whether the thread spent at least half of the gap in regions. */
static bool was_in_regions(const gap *idle, uint32_t thread)
{
    uint64_t ns = 0;
    const stay *in;
    for (uint32_t cursor = 0; (in = profi_map_next(&idle->stays[idle->process], &cursor));)
        ns += in->thread == thread && !profi_path_outer(in->path) ? in->ns : 0;
    return 2 * ns >= length_of(idle);
}

/* The longest stay may be on a thread that has no part in the gap, so the launch's counts too. */
static bool is_mostly_outside(const gap *idle, const stay *best)
{
    return !merit_of(idle, best) && !was_in_regions(idle, best->thread) &&
           !(idle->launch.path && was_in_regions(idle, idle->launch.thread));
}

/* Returns the stay to name the gap after. If none fills enough of it, gives another name. */
static const stay *find_cause(const gap *idle, const char **name)
{
    const stay *best = NULL, *in;
    for (uint32_t cursor = 0; (in = profi_map_next(&idle->stays[idle->process], &cursor));)
        if (!best || explains_better(idle, in, best))
            best = in;
    *name = best ? MOSTLY_OUTSIDE_NAME : PROFI_NO_REGION_NAME;
    if (!best || is_mostly_outside(idle, best))
        return NULL;
    bool fills_enough = 4 * best->ns >= length_of(idle);
    *name = fills_enough ? best->path->name->text : SEVERAL_REGIONS_NAME;
    return fills_enough ? best : NULL;
}

static void describe(const gap *idle, uint64_t zero_ns, prof_sample *table)
{
    const char *name;
    const stay *best = find_cause(idle, &name);
    prof_sample *row = profi_sample_add_child(table, PROF_SOURCE_DEVICE, name, "");
    profi_sample_add_uint(row, "device", idle->device);
    profi_sample_add_uint(row, "start_ns",
                          idle->period.start_ns - PROFI_MIN(zero_ns, idle->period.start_ns));
    profi_sample_add_uint(row, "idle_ns", length_of(idle));
    if (best)
        profi_sample_add_uint(row, "in_region_ns", best->ns);
    if (idle->launch.path)
        profi_sample_add_uint(row, "already_launched",
                              idle->launch.call_ns &&
                                  idle->launch.start_ns + idle->launch.call_ns <=
                                      idle->period.start_ns);
}

profi_sink profi_gap_search_begin(profi_gap_search *search, const profi_view *view,
                                  profi_processes processes)
{
    const profi_map *devices = &view->totals->devices;
    gap *gaps = calloc((size_t)devices->count * PROFI_BUSY_GAPS + 1, sizeof *gaps);
    *search = (profi_gap_search){.gaps = gaps, .processes = processes, .out_of_memory = !gaps};
    size_t found = 0;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; gaps && (device = profi_map_next(devices, &cursor));) {
        profi_gaps own = profi_busy_gaps(&device->busy);
        for (size_t i = 0; i < PROFI_BUSY_GAPS && own.longest[i].end_ns; i++)
            if (!profi_run_state_skips(view->state, own.longest[i].start_ns, own.longest[i].end_ns))
                gaps[found++] = (gap){own.longest[i], .device = device->id};
    }
    if (found)
        qsort(gaps, found, sizeof *gaps, longest_first);
    for (size_t i = 0; i < PROFI_MIN(found, PROFI_BUSY_GAPS); i++) {
        if (!(gaps[i].stays = calloc(processes.count, sizeof(profi_map)))) {
            search->out_of_memory = true;
            break;
        }
        search->periods[search->count++] = gaps[i].period;
        search->end_bits |= bit_of(gaps[i].period.end_ns);
    }
    return (profi_sink){search, .operation = on_operation, .region = on_region};
}

prof_sample *profi_gap_search_end(profi_gap_search *search, const profi_view *view,
                                  uint64_t zero_ns)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    if (search->out_of_memory)
        profi_sample_spoil(table);
    for (size_t i = 0; i < search->count; i++) {
        describe(&search->gaps[i], zero_ns, table);
        for (size_t process = 0; process < search->processes.count; process++)
            profi_map_free(&search->gaps[i].stays[process], free);
        free(search->gaps[i].stays);
    }
    free(search->gaps);
    return table;
}
