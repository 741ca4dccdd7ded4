#include "analysis/totals.h"

#include "analysis/shapes.h"

#include "analysis/accounts.h"
#include "analysis/lines.h"

#include <stdlib.h>

_Static_assert(sizeof(profi_path) + sizeof(profi_path_totals) + sizeof(profi_name_totals) +
                       (size_t)(PROFI_TIMES - 1) * PROFI_ROW_OVERHEAD <=
                   PROFI_PATH_COST,
               "a path must pay for its totals");

#define ROWS_BEFORE_POOLING 2048

static profi_name_totals *name_totals(profi_totals *totals, const prof_name *name)
{
    profi_name_totals *sums = profi_map_ensure(&totals->by_name, name->id, sizeof *sums);
    if (sums)
        sums->name = name;
    return sums;
}

static bool on_path_added(void *context, const profi_path *path)
{
    profi_totals *totals = context;
    profi_name_totals *name = path->name ? name_totals(totals, path->name) : NULL;
    profi_path_totals *sums = calloc(1, sizeof *sums);
    if (!sums || (path->name && !name) || !profi_accounts_add_path(totals->accounts, path) ||
        !profi_vector_push_pointer(&totals->paths, sums)) {
        free(sums);
        return false;
    }
    sums->path = path;
    sums->name = name;
    if (name) {
        sums->next_of_name = name->paths;
        name->paths = sums;
    }
    return true;
}

/* Work is added to the enclosing paths only when it is read, so that a deep tree costs an operation
 * no more than a flat one. */
static profi_work *work_to_spread(profi_totals *totals, profi_path_totals *sums)
{
    if (PROFI_UNLIKELY(!sums->has_unspread_work)) {
        sums->has_unspread_work = true;
        sums->next_unspread = totals->unspread;
        totals->unspread = sums;
    }
    return &sums->unspread_work;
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

static void settle_queue(profi_kernel_queue *queue, profi_budget *budget)
{
    for (size_t i = 0; i < queue->count; i++) {
        int64_t ns = (int64_t)(queue->operations[i].end_ns - queue->operations[i].start_ns);
        profi_histogram_prefetch(&queue->rows[i]->durations.histogram, (double)ns);
    }
    for (size_t i = 0; i < queue->count; i++) {
        profi_shapes_add(queue->rows[i], &queue->operations[i], budget);
        profi_kernel_totals_add(queue->rows[i], &queue->operations[i], budget);
    }
    queue->count = 0;
}

static void enqueue(profi_kernel_queue *queue, profi_kernel_totals *row,
                    const profi_operation *operation, profi_budget *budget)
{
    __builtin_prefetch(row, 1);
    __builtin_prefetch((char *)row + sizeof *row / 3, 1);
    __builtin_prefetch((char *)row + 2 * sizeof *row / 3, 1);
    __builtin_prefetch((char *)row + sizeof *row - 1, 1);
    queue->rows[queue->count] = row;
    queue->operations[queue->count] = *operation;
    if (PROFI_UNLIKELY(++queue->count == PROFI_KERNELS_QUEUED))
        settle_queue(queue, budget);
}

void profi_totals_settle(profi_totals *totals)
{
    settle_queue(&totals->region_kernels, totals->names->budget);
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

/* Adds to a table of the whole run. The row was paid for when its symbol was interned. */
static void add_for_run(profi_totals *totals, profi_map *table, const profi_operation *operation)
{
    profi_kernel_totals *row = profi_map_get(table, operation->symbol->id);
    if (PROFI_LIKELY(row) || (row = profi_kernels_add(table, operation->symbol)))
        profi_kernel_totals_add(row, operation, totals->names->budget);
    else
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, 1);
}

/* A kernel that the region has no room for still counts for the run under its own name. */
static PROFI_NOINLINE profi_kernel_totals *new_row(profi_totals *totals, profi_map *table,
                                                   const profi_operation *kernel)
{
    profi_names *names = totals->names;
    if (kernel->symbol != names->other &&
        profi_budget_charge(names->budget, PROFI_FOR_DETAILS, PROFI_KERNEL_COST)) {
        totals->pooled |= ++totals->kernel_rows >= ROWS_BEFORE_POOLING && totals->may_pool;
        profi_kernel_totals *row = profi_kernels_add(table, kernel->symbol);
        if (row)
            return row;
    }
    add_for_run(totals, &totals->other_kernels, kernel);
    if (kernel->symbol != names->other)
        profi_names_fold(names);
    profi_kernel_totals *other = profi_map_get(table, names->other->id);
    if (other || !profi_budget_charge(names->budget, PROFI_FOR_GROWTH, PROFI_KERNEL_COST))
        return other;
    return profi_kernels_add(table, names->other);
}

static void add_region_kernel(profi_totals *totals, profi_map *table, const profi_operation *kernel)
{
    profi_kernel_totals *row = profi_map_get(table, kernel->symbol->id);
    if (PROFI_UNLIKELY(!row || kernel->symbol == totals->names->other))
        row = new_row(totals, table, kernel);
    if (PROFI_LIKELY(row))
        enqueue(&totals->region_kernels, row, kernel, totals->names->budget);
}

PROFI_INLINE void add_kernel(profi_totals *totals, const profi_origin *origin,
                             const profi_operation *kernel)
{
    bool pooled = totals->pooled && kernel->symbol != totals->unpooled &&
                  !profi_kernel_is_communication(kernel->symbol);
    if (origin && !pooled && origin->path->name)
        add_region_kernel(totals, &profi_totals_of_path(totals, origin->path->id)->kernels, kernel);
    else
        add_for_run(totals, &totals->other_kernels, kernel);
}

static void on_operation_again(void *totals, const profi_origin *origin,
                               const profi_operation *operation)
{
    if (operation->kind == PROFI_KERNEL)
        add_kernel(totals, origin, operation);
}

profi_sink profi_totals_refill_kernels(profi_totals *totals, const prof_name *unpooled)
{
    profi_kernels_free(&totals->other_kernels);
    for (size_t id = 0; id < totals->paths.count; id++)
        profi_kernels_free(&profi_totals_of_path(totals, id)->kernels);
    totals->may_pool = totals->pooled = unpooled != NULL;
    totals->unpooled = unpooled;
    return (profi_sink){totals, .operation = on_operation_again};
}

static void add_to_device(profi_totals *totals, const profi_origin *origin,
                          const profi_operation *operation)
{
    profi_device_totals *device = profi_map_get(&totals->devices, operation->device);
    if (PROFI_UNLIKELY(!device)) {
        device = profi_map_emplace(&totals->devices, operation->device, sizeof *device);
        if (!device) {
            profi_lose(totals->losses, PROFI_LOST_NO_ROOM, 1);
            return;
        }
        device->id = operation->device;
    }
    profi_kind_totals *kind = &device->kinds[operation->kind];
    kind->count++;
    kind->ns += operation->end_ns - operation->start_ns;
    kind->bytes += operation->bytes;
    profi_busy_add(&device->busy, operation->start_ns, operation->end_ns);
    /* The two clocks differ by microseconds, so a kernel can seem to start before its launch. */
    if (origin && origin->single)
        profi_distribution_add_ns(
            &device->launch_delays,
            operation->start_ns - PROFI_MIN(origin->start_ns, operation->start_ns), NULL);
}

static profi_stack_totals *stack_totals(profi_totals *totals, const profi_path *path,
                                        const profi_stack *stack)
{
    return stack ? profi_stack_totals_of(&totals->stacks, path, stack, totals->names->budget)
                 : NULL;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_totals *totals = context;
    add_to_device(totals, origin, operation);
    profi_stack_totals *line = origin ? stack_totals(totals, origin->path, origin->stack) : NULL;
    if (line) {
        line->operations++;
        line->gpu_ns += operation->end_ns - operation->start_ns;
    }
    profi_accounts_add_operation(totals->accounts, origin, operation);
    profi_path_totals *sums = origin ? profi_totals_of_path(totals, origin->path->id) : NULL;
    if (sums)
        profi_work_add_operation(work_to_spread(totals, sums), operation);
    if (operation->kind != PROFI_KERNEL)
        add_for_run(totals, &totals->transfers, operation);
    else
        add_kernel(totals, origin, operation);
}

static void on_other_work(void *context, const profi_path *path, uint64_t time_ns,
                          const profi_work *work)
{
    (void)time_ns;
    ((profi_totals *)context)->disturbed += work->disturbed;
    profi_work_add(work_to_spread(context, profi_totals_of_path(context, path->id)), work);
}

static void on_sync(void *context, const profi_sync *sync)
{
    profi_totals *totals = context;
    totals->sync_ns += sync->ns;
    profi_stack_totals *line = stack_totals(totals, sync->path, sync->stack);
    if (line) {
        line->waits++;
        line->sync_ns += sync->ns;
    }
    profi_accounts_add_wait(totals->accounts, sync);
    work_to_spread(totals, profi_totals_of_path(totals, sync->path->id))->sync_ns += sync->ns;
}

PROFI_INLINE void add_times(profi_distribution *times, const profi_region *region, unsigned steps,
                            profi_budget *budget)
{
    if (steps & PROFI_REGION_CLOSED && !region->replayed)
        profi_distribution_add_ns(&times[PROFI_HOST_TIME], region->host_ns, budget);
    if (steps & PROFI_REGION_TIMED)
        profi_distribution_add_ns(&times[PROFI_EVENT_TIME], region->event_ns, budget);
    if (steps & PROFI_REGION_RESOLVED && region->own_work_whole) {
        profi_distribution_add_ns(&times[PROFI_GPU_TIME], region->work.gpu_ns, budget);
        if (profi_work_operations(&region->work))
            profi_distribution_add_ns(&times[PROFI_SPAN_TIME], region->gpu_span_ns, budget);
    }
    if (steps & PROFI_REGION_RESOLVED && region->other_work_whole)
        profi_distribution_add_ns(&times[PROFI_OTHER_THREADS_TIME],
                                  region->work.other_threads_gpu_ns, budget);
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
        add_times(sums->times, region, steps, totals->names->budget);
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
        __builtin_prefetch(&times[i]->count, 1);
        __builtin_prefetch(&times[i]->histogram.offset, 1);
    }
    for (size_t i = 0; i < leaves->count; i++)
        profi_histogram_prefetch(&times[i]->histogram, (double)(int64_t)leaves->items[i].host_ns);
}

static void on_leaves(void *context, const profi_leaves *leaves)
{
    profi_totals *totals = context;
    profi_budget *budget = totals->names->budget;
    if (totals->paths.count > PROFI_NAMES_IN_CACHE)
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
            work_to_spread(totals, sums);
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

profi_sink profi_totals_sink(profi_totals *totals)
{
    return (profi_sink){totals,
                        .path_added = on_path_added,
                        .operation = on_operation,
                        .other_work = on_other_work,
                        .region = on_region,
                        .sync = on_sync,
                        .reading = on_reading,
                        .leaves = on_leaves,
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
        free(sums);
    }
    profi_vector_free(&totals->paths);
    profi_map_free(&totals->by_name, free);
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
