/* The devices' longest idle gaps, and what the host did in each. The gaps are known only when the
 * trace has been summed, so this takes a second walk. */
#include "cli/report_parts.h"

#include <stdlib.h>

/* How much of a gap one thread spent in one place of the tree. */
typedef struct {
    const profi_path *path;
    uint32_t thread;
    uint64_t ns;
} stay;

typedef struct {
    profi_period span;
    uint32_t device;
    uint32_t file;       /* of the operation that ended it */
    profi_origin launch; /* of the same; its path is NULL if it is unknown */
    profi_map *stays;    /* one for each file, by path id and thread */
} gap;

typedef struct {
    const prof_trace *trace;
    gap *gaps;
    size_t count;
    uint64_t end_bits; /* a filter that turns most operations away at once */
} search;

static uint64_t length_of(const gap *idle)
{
    return idle->span.end_ns - idle->span.start_ns;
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
                                  : PROFI_ORDER(a->span.start_ns, b->span.start_ns);
}

static search longest_gaps(const prof_trace *trace)
{
    const profi_map *devices = &trace->totals.devices;
    search found = {trace, .gaps = cli_allocated(
                               calloc((size_t)devices->count * PROFI_BUSY_GAPS + 1, sizeof(gap)))};
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor));) {
        profi_gaps own = profi_busy_gaps(&device->busy);
        for (size_t i = 0; i < PROFI_BUSY_GAPS && own.longest[i].end_ns; i++)
            if (!profi_run_state_skips(&trace->state, own.longest[i].start_ns,
                                       own.longest[i].end_ns))
                found.gaps[found.count++] = (gap){own.longest[i], .device = device->id};
    }
    qsort(found.gaps, found.count, sizeof(gap), longest_first);
    found.count = PROFI_MIN(found.count, PROFI_BUSY_GAPS);
    for (size_t i = 0; i < found.count; i++) {
        found.gaps[i].stays = cli_allocated(calloc(trace->file_count, sizeof(profi_map)));
        found.end_bits |= bit_of(found.gaps[i].span.end_ns);
    }
    return found;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    search *found = context;
    if (!(found->end_bits & bit_of(operation->start_ns)))
        return;
    for (gap *idle = found->gaps; idle < found->gaps + found->count; idle++) {
        if (idle->span.end_ns != operation->start_ns || idle->device != operation->device)
            continue;
        idle->file = found->trace->current_file;
        idle->launch = origin ? *origin : (profi_origin){0};
    }
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    search *found = context;
    for (gap *idle = found->gaps; idle < found->gaps + found->count; idle++) {
        uint64_t from_ns = PROFI_MAX(region->start_ns, idle->span.start_ns);
        uint64_t to_ns = PROFI_MIN(region->start_ns + region->host_ns, idle->span.end_ns);
        if (from_ns >= to_ns)
            continue;
        stay *in = cli_map_entry(&idle->stays[found->trace->current_file],
                                 profi_map_key(region->path->id, region->thread), sizeof *in);
        /* Detached instances can overlap each other. */
        *in = (stay){region->path, region->thread,
                     PROFI_MIN(in->ns + to_ns - from_ns, length_of(idle))};
    }
}

/* Above all, a stay must fill half the gap; then be on the thread that launched next; then
 * be deep. */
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

static void describe(const prof_trace *trace, const gap *idle, prof_sample *table)
{
    const stay *best = NULL, *in;
    for (uint32_t cursor = 0; (in = profi_map_next(&idle->stays[idle->file], &cursor));)
        if (!best || explains_better(idle, in, best))
            best = in;
    prof_sample *row = profi_sample_add_child(
        table, PROF_SOURCE_DEVICE, best ? best->path->name->text : PROFI_NO_REGION_NAME, "");
    profi_sample_add_uint(row, "device", idle->device);
    profi_sample_add_uint(
        row, "start_ns", idle->span.start_ns - PROFI_MIN(trace->run.start_ns, idle->span.start_ns));
    profi_sample_add_uint(row, "idle_ns", length_of(idle));
    if (best)
        profi_sample_add_uint(row, "in_region_ns", best->ns);
    if (idle->launch.path)
        profi_sample_add_uint(row, "already_launched",
                              idle->launch.call_ns &&
                                  idle->launch.start_ns + idle->launch.call_ns <=
                                      idle->span.start_ns);
}

prof_sample *cli_idle_gaps(prof_trace *trace)
{
    search found = longest_gaps(trace);
    /* The host may be in a region that began outside the window. */
    profi_period window = trace->window;
    trace->window = (profi_period){0, UINT64_MAX};
    profi_period spans[PROFI_BUSY_GAPS];
    for (size_t i = 0; i < found.count; i++)
        spans[i] = found.gaps[i].span;
    trace->only = spans;
    trace->only_count = found.count;
    if (found.count)
        cli_check(profi_trace_walk(
            trace, trace->window,
            &(profi_sink){&found, .operation = on_operation, .region = on_region}));
    trace->window = window;
    trace->only = NULL;
    trace->only_count = 0;

    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, trace->state.now_ns, "", "");
    for (size_t i = 0; i < found.count; i++) {
        describe(trace, &found.gaps[i], table);
        for (size_t file = 0; file < trace->file_count; file++)
            profi_map_free(&found.gaps[i].stays[file], free);
        free(found.gaps[i].stays);
    }
    free(found.gaps);
    return cli_finished(table);
}
