#include "trace/old_helpers.h"

#include <stdlib.h>

/* An instance, or the time from a record of other threads' work to the end of its instance. */
typedef struct {
    profi_period period;
    const profi_path *path;
    bool is_instance;
} stretch;

static void add_stretch(profi_old_helpers *helpers, stretch wanted)
{
    stretch *added = profi_budget_charge(helpers->budget, PROFI_FOR_DETAILS, 2 * sizeof wanted)
                         ? profi_vector_push(&helpers->stretches, sizeof wanted)
                         : NULL;
    if (added)
        *added = wanted;
    helpers->incomplete |= !added;
}

static void on_other_work(void *context, const profi_path *path, uint64_t time_ns,
                          const profi_work *work)
{
    if (work->other_threads_gpu_ns && !profi_work_operations(work))
        add_stretch(context, (stretch){{time_ns, 0}, path, false});
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    profi_period period = {region->start_ns, region->start_ns + region->host_ns};
    if (region->work.other_threads_gpu_ns)
        add_stretch(context, (stretch){period, region->path, true});
}

profi_sink profi_old_helpers_sink(profi_old_helpers *helpers, profi_budget *budget)
{
    helpers->budget = budget;
    return (profi_sink){helpers, .other_work = on_other_work, .region = on_region};
}

static int by_start(const void *left, const void *right)
{
    const stretch *a = left, *b = right;
    int order = PROFI_ORDER(a->period.start_ns, b->period.start_ns);
    return order ? order : PROFI_ORDER(b->is_instance, a->is_instance);
}

void profi_old_helpers_finish(profi_old_helpers *helpers)
{
    stretch *all = helpers->stretches.items;
    if (helpers->stretches.count)
        qsort(all, helpers->stretches.count, sizeof *all, by_start);
    profi_map ends = {0}; /* of the latest instance, as a pointer, by path id */
    size_t kept = 0;
    for (size_t i = 0; i < helpers->stretches.count; i++) {
        stretch next = all[i];
        uint64_t end_ns = (uintptr_t)profi_map_get(&ends, next.path->id);
        if (next.is_instance) {
            end_ns = PROFI_MAX(PROFI_MAX(end_ns, next.period.end_ns), 1);
            helpers->incomplete |= !profi_map_put(&ends, next.path->id, (void *)(uintptr_t)end_ns);
        } else if (kept && all[kept - 1].period.start_ns == next.period.start_ns) {
            all[kept - 1].period.end_ns = 0; /* several regions were open */
        } else {
            next.period.end_ns = end_ns;
            all[kept++] = next;
        }
    }
    profi_map_free(&ends, NULL);
    /* With a stretch missing, a launch could meet the wrong host. */
    helpers->stretches.count = helpers->incomplete ? 0 : kept;
}

const profi_path *profi_old_helpers_path(const profi_old_helpers *helpers, profi_paths *paths,
                                         uint64_t ns)
{
    const stretch *all = helpers->stretches.items;
    size_t begun = 0;
    for (size_t high = helpers->stretches.count; begun < high;) {
        size_t middle = (begun + high) / 2;
        if (all[middle].period.start_ns <= ns)
            begun = middle + 1;
        else
            high = middle;
    }
    const profi_path *path = begun && ns < all[begun - 1].period.end_ns
                                 ? profi_paths_helpers(paths, all[begun - 1].path)
                                 : NULL;
    return path ? path : &paths->root;
}
