#include "analysis/totals/totals.h"

#include "analysis/idle/accounts.h"
#include "analysis/totals/summing.h"

#include <stdlib.h>

_Static_assert(sizeof(profi_path) + sizeof(profi_path_totals) + sizeof(profi_name_totals) +
                       (size_t)(PROFI_TIMES - 1) * PROFI_ROW_OVERHEAD <=
                   PROFI_PATH_COST,
               "a path must pay for its totals");

static profi_name_totals *name_totals(profi_totals *totals, const prof_name *name)
{
    if (!profi_vector_extend(&totals->by_name, sizeof(profi_name_totals *), name->id + (size_t)1))
        return NULL;
    profi_name_totals **sums = (profi_name_totals **)totals->by_name.items + name->id;
    if (!*sums && (*sums = PROFI_ARENA_NEW(&totals->name_rows, profi_name_totals)))
        (*sums)->name = name;
    return *sums;
}

static bool on_path_added(void *context, const profi_path *path)
{
    profi_totals *totals = context;
    profi_name_totals *name = path->name ? name_totals(totals, path->name) : NULL;
    profi_path_totals *sums = profi_arena_take(&totals->path_rows, sizeof *sums, PROFI_CACHE_LINE);
    if (!sums || (path->name && !name) || !profi_accounts_add_path(totals->accounts, path) ||
        !profi_vector_push_pointer(&totals->paths, sums))
        return false;
    sums->path = path;
    sums->name = name;
    if (name) {
        sums->next_of_name = name->paths;
        name->paths = sums;
    }
    return true;
}

static void spread(profi_totals *totals, const profi_path *path, const profi_work *work)
{
    do {
        profi_path_totals *sums = profi_totals_of_path(totals, path->id);
        profi_work_add(&sums->totals.work, work);
        if (sums->name && !path->recursive)
            for (profi_watch *watch = sums->name->watches; watch; watch = watch->next)
                profi_work_add(&watch->totals.work, work);
    } while ((path = profi_path_outer(path)));
}

/* ---- The host's records ---- */

static void on_other_work(void *context, const profi_path *path, uint64_t time_ns,
                          const profi_work *work)
{
    (void)time_ns;
    ((profi_totals *)context)->disturbed += work->disturbed;
    profi_work_add(profi_work_to_spread(context, profi_totals_of_path(context, path->id)), work);
}

static void on_sync(void *context, const profi_sync *sync)
{
    profi_totals *totals = context;
    totals->sync_ns += sync->ns;
    profi_stack_totals *line = profi_totals_of_stack(totals, sync->path, sync->stack);
    if (line) {
        line->waits++;
        line->sync_ns += sync->ns;
    }
    profi_accounts_add_wait(totals->accounts, sync);
    profi_work_to_spread(totals, profi_totals_of_path(totals, sync->path->id))->sync_ns += sync->ns;
}

static PROFI_NOINLINE void add_queued_times(profi_totals *totals)
{
    const struct profi_queued_time *all = totals->queues.times;
    size_t count = totals->queues.time_count;
    for (size_t i = 0; i < count; i++)
        profi_histogram_prefetch(&all[i].times->histogram, profi_histogram_key_of_ns(all[i].ns));
    for (size_t i = 0; i < count; i++)
        profi_distribution_add_ns(all[i].times, all[i].ns, totals->names->budget);
    totals->queues.time_count = 0;
}

PROFI_INLINE void add_time(profi_totals *totals, profi_distribution *times, uint64_t ns)
{
    if (!profi_totals_has_many_paths(totals)) {
        profi_distribution_add_ns(times, ns, totals->names->budget);
        return;
    }
    __builtin_prefetch(times, 1);
    totals->queues.times[totals->queues.time_count++] = (struct profi_queued_time){times, ns};
    if (PROFI_UNLIKELY(totals->queues.time_count == PROFI_TIMES_QUEUED))
        add_queued_times(totals);
}

PROFI_INLINE void add_times(profi_totals *totals, profi_distribution *times,
                            const profi_region *region, unsigned steps)
{
    if (steps & PROFI_REGION_CLOSED && !region->replayed)
        add_time(totals, &times[PROFI_HOST_TIME], region->host_ns);
    if (steps & PROFI_REGION_TIMED)
        add_time(totals, &times[PROFI_EVENT_TIME], region->event_ns);
    if (steps & PROFI_REGION_RESOLVED && region->own_work_whole) {
        add_time(totals, &times[PROFI_GPU_TIME], region->work.gpu_ns);
        if (profi_work_operations(&region->work))
            add_time(totals, &times[PROFI_SPAN_TIME], region->gpu_span_ns);
    }
    if (steps & PROFI_REGION_RESOLVED && region->other_work_whole)
        add_time(totals, &times[PROFI_OTHER_THREADS_TIME], region->work.other_threads_gpu_ns);
}

static void add_counters(profi_totals *totals, profi_map *counters, const profi_user_value *values,
                         size_t count, bool is_new)
{
    uint64_t refused = profi_counters_add(counters, values, count, is_new, totals->names->budget);
    if (PROFI_UNLIKELY(refused))
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, refused);
}

static PROFI_NOINLINE void add_values(profi_totals *totals, profi_region_totals *sums,
                                      const profi_region *region, unsigned steps, bool with_times)
{
    bool is_new = sums->calls <= 1;
    if (steps & PROFI_REGION_CLOSED)
        add_counters(totals, &sums->user_counters, region->values.items, region->values.count,
                     is_new);
    if (steps & PROFI_REGION_RESOLVED && with_times) {
        add_counters(totals, &sums->user_counters, &region->energy, 1, is_new);
        profi_region_totals_add_rates(sums, region);
    }
}

PROFI_INLINE void add_region(profi_totals *totals, profi_region_totals *sums,
                             const profi_region *region, unsigned steps, bool with_times)
{
    if (with_times)
        add_times(totals, sums->times, region, steps);
    sums->calls += steps & PROFI_REGION_CLOSED;
    if (region->values.count | region->energy.recordings)
        add_values(totals, sums, region, steps, with_times);
}

static void on_reading(void *context, const profi_reading *reading)
{
    profi_totals *totals = context;
    if (!reading->kernel)
        return;
    profi_measured_kernel *kernel =
        profi_map_ensure(&totals->kernel_counters, reading->kernel->id, sizeof *kernel);
    if (!kernel) {
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, 1);
        return;
    }
    kernel->symbol = reading->kernel;
    kernel->launches++;
    add_counters(totals, &kernel->counters, reading->values.items, reading->values.count, false);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    profi_totals *totals = context;
    profi_path_totals *sums = profi_totals_of_path(totals, region->path->id);
    add_region(totals, &sums->totals, region, steps, true);
    if (steps & PROFI_REGION_RESOLVED)
        profi_accounts_add_instance(totals->accounts, region);
    /* By name, the time of a region inside its own name is counted with the outer one. */
    if (PROFI_UNLIKELY(totals->watches))
        for (profi_watch *watch = sums->name->watches; watch; watch = watch->next)
            add_region(totals, &watch->totals, region, steps, !region->path->recursive);
}

/* Its work inside the window is in the row's total, so the row's calls must count it too. */
static void on_cut_region(void *context, const profi_path *path, uint64_t host_ns)
{
    profi_region_totals *sums = &profi_totals_of_path(context, path->id)->totals;
    sums->calls++;
    sums->cut_host_ns += host_ns;
}

/* Two passes, so that the misses of each overlap. */
static void prefetch_rows(const profi_totals *totals, const profi_leaves *leaves)
{
    const profi_distribution *times[PROFI_MOST_LEAVES];
    for (size_t i = 0; i < leaves->count; i++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, leaves->items[i].path->id);
        times[i] = &sums->totals.times[PROFI_HOST_TIME];
        __builtin_prefetch(&sums->idle_leaves, 1);
        __builtin_prefetch(times[i], 1);
    }
    for (size_t i = 0; i < leaves->count; i++)
        profi_histogram_prefetch(&times[i]->histogram,
                                 profi_histogram_key_of_ns(leaves->items[i].host_ns));
}

static void on_leaves(void *context, const profi_leaves *leaves)
{
    profi_totals *totals = context;
    profi_budget *budget = totals->names->budget;
    if (profi_totals_has_many_paths(totals))
        prefetch_rows(totals, leaves);
    for (const profi_leaf *leaf = leaves->items, *end = leaf + leaves->count; leaf < end; leaf++) {
        profi_path_totals *sums = profi_totals_of_path(totals, leaf->path->id);
        if (PROFI_UNLIKELY(totals->watches) && sums->name->watches) {
            profi_region region = profi_leaf_region(leaves, leaf);
            on_region(totals, &region, PROFI_LEAF_STEPS);
            continue;
        }
        if (PROFI_UNLIKELY(leaf->host_ns >= PROFI_SHORTEST_INSTANCE_NS))
            profi_accounts_add_leaf(totals->accounts, leaves, leaf);
        sums->totals.calls++;
        profi_distribution_add_ns(&sums->totals.times[PROFI_HOST_TIME], leaf->host_ns, budget);
        if (leaves->traced && PROFI_UNLIKELY(!sums->idle_leaves++))
            profi_work_to_spread(totals, sums);
    }
}

static void on_note(void *context, const profi_note *note)
{
    profi_totals *totals = context;
    if (note->kind == PROFI_KIND_COLLECTIVE
            ? !profi_collectives_add(&totals->collectives, (const profi_collective_record *)note)
            : !profi_hosts_add(&totals->hosts, note))
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, 1);
}

/* ---- The whole ---- */

void profi_totals_settle(profi_totals *totals)
{
    profi_totals_add_queued_operations(totals);
    add_queued_times(totals);
    for (profi_path_totals *sums; (sums = totals->unspread);) {
        totals->unspread = sums->next_unspread;
        profi_distribution_add_zeros(&sums->totals.times[PROFI_GPU_TIME], sums->idle_leaves);
        profi_distribution_add_zeros(&sums->totals.times[PROFI_OTHER_THREADS_TIME],
                                     sums->idle_leaves);
        sums->idle_leaves = 0;
        spread(totals, sums->path, &sums->unspread_work);
        sums->unspread_work = (profi_work){0};
        sums->has_unspread_work = false;
    }
    profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&totals->devices, &cursor));) {
        profi_busy_settle(&device->busy);
        /* This histogram is outside the budget, so that no flood of names can starve it. */
        profi_histogram *delays = &device->launch_delays.histogram;
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, delays->loss_is_uncounted);
        delays->loss_is_uncounted = false;
    }
}

profi_sink profi_totals_sink(profi_totals *totals)
{
    return (profi_sink){totals,
                        .path_added = on_path_added,
                        .operation = profi_totals_add_operation,
                        .other_work = on_other_work,
                        .region = on_region,
                        .sync = on_sync,
                        .reading = on_reading,
                        .leaves = on_leaves,
                        .operations = profi_totals_add_operations,
                        .cut_region = on_cut_region,
                        .note = on_note};
}

bool profi_totals_watch(profi_totals *totals, const prof_name *name, profi_watch *watch)
{
    profi_name_totals *sums = name_totals(totals, name);
    if (!sums)
        return false;
    profi_totals_settle(totals);
    *watch = (profi_watch){.next = sums->watches};
    sums->watches = watch;
    totals->watches++;
    return true;
}

void profi_totals_unwatch(profi_totals *totals, const prof_name *name, profi_watch *watch)
{
    add_queued_times(totals); /* which may point into the watch */
    profi_watch **link = &name_totals(totals, name)->watches;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    totals->watches--;
    profi_region_totals_free(&watch->totals, totals->names->budget);
}

bool profi_totals_init(profi_totals *totals, const profi_path *root, profi_names *names,
                       profi_losses *losses)
{
    *totals = (profi_totals){.names = names, .losses = losses};
    names->budget->losses = &losses->by_cause[PROFI_LOST_NO_ROOM];
    totals->accounts = calloc(1, sizeof *totals->accounts);
    if (!totals->accounts)
        return false;
    totals->accounts->losses = losses;
    return on_path_added(totals, root);
}

uint64_t profi_totals_working_bytes(const profi_totals *totals)
{
    uint64_t bytes = profi_accounts_bytes(totals->accounts);
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&totals->devices, &cursor));)
        bytes += sizeof *device + device->busy.packed.capacity;
    return bytes;
}

static void free_device(void *device)
{
    profi_busy_free(&((profi_device_totals *)device)->busy);
    profi_histogram_free(&((profi_device_totals *)device)->launch_delays.histogram, NULL);
    free(device);
}

static void free_measured_kernel(void *kernel)
{
    profi_counters_free(&((profi_measured_kernel *)kernel)->counters, NULL);
    free(kernel);
}

void profi_totals_destroy(profi_totals *totals)
{
    for (size_t id = 0; id < totals->paths.count; id++) {
        profi_path_totals *sums = profi_totals_of_path(totals, id);
        profi_region_totals_free(&sums->totals, NULL);
        profi_kernels_free(&sums->kernels);
    }
    profi_vector_free(&totals->paths);
    profi_vector_free(&totals->by_name);
    profi_arena_free(&totals->path_rows);
    profi_arena_free(&totals->name_rows);
    profi_kernels_free(&totals->other_kernels);
    profi_kernels_free(&totals->transfers);
    profi_map_free(&totals->kernel_counters, free_measured_kernel);
    profi_map_free(&totals->stacks, free);
    profi_map_free(&totals->devices, free_device);
    profi_collectives_free(&totals->collectives);
    if (totals->accounts)
        profi_accounts_free(totals->accounts);
    free(totals->accounts);
    profi_hosts_free(&totals->hosts);
}
