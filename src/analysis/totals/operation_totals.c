/* Adds operations to the totals of their devices, paths, stacks and kernels. */
#include "analysis/idle/accounts.h"
#include "analysis/totals/shapes.h"
#include "analysis/totals/summing.h"

#define ROWS_BEFORE_POOLING 2048
#define ROWS_IN_CACHE 512 /* past so many, the rows of kernels are worth a prefetch */

/* A row of a table of the whole run was paid for when its symbol was interned. */
PROFI_INLINE profi_kernel_totals *row_for_run(profi_totals *totals, profi_map *table,
                                              const prof_name *symbol)
{
    profi_kernel_totals *row = profi_map_get(table, symbol->id);
    if (PROFI_UNLIKELY(!row) && !(row = profi_kernels_add(table, symbol)))
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, 1);
    return row;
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
    profi_kernel_totals *of_run = row_for_run(totals, &totals->other_kernels, kernel->symbol);
    if (of_run)
        profi_kernel_totals_add(of_run, kernel, names->budget);
    if (kernel->symbol != names->other)
        profi_names_fold(names);
    profi_kernel_totals *other = profi_map_get(table, names->other->id);
    if (other || !profi_budget_charge(names->budget, PROFI_FOR_GROWTH, PROFI_KERNEL_COST))
        return other;
    return profi_kernels_add(table, names->other);
}

typedef struct {
    profi_kernel_totals *row; /* NULL without room */
    bool of_region;
} found_row;

PROFI_INLINE found_row find_row(profi_totals *totals, const profi_joined *item)
{
    const profi_operation *operation = &item->operation;
    const profi_path *path = item->origin.path;
    const prof_name *symbol = operation->symbol;
    bool is_kernel = operation->kind == PROFI_KERNEL;
    if (totals->pooled && symbol != totals->unpooled.kernel &&
        !profi_kernel_is_communication(symbol))
        path = totals->unpooled.region ? profi_path_named(path, totals->unpooled.region) : NULL;
    if (!is_kernel || !path || !path->name)
        return (found_row){
            .row = row_for_run(totals, is_kernel ? &totals->other_kernels : &totals->transfers,
                               symbol)};
    profi_map *table = &profi_totals_of_path(totals, path->id)->kernels;
    profi_kernel_totals *row = profi_map_get(table, symbol->id);
    if (PROFI_UNLIKELY(!row || symbol == totals->names->other))
        row = new_row(totals, table, operation);
    return (found_row){row, true};
}

PROFI_INLINE void add_to_row(found_row found, const profi_operation *operation,
                             profi_budget *budget)
{
    if (PROFI_UNLIKELY(!found.row))
        return;
    if (found.of_region)
        profi_shapes_add(found.row, operation, budget);
    profi_kernel_totals_add(found.row, operation, budget);
}

static uint64_t duration_of(const profi_joined *item)
{
    return item->operation.end_ns - item->operation.start_ns;
}

PROFI_INLINE void prefetch_row(const void *row, size_t bytes)
{
    for (size_t at = 0; at < bytes - 1; at += PROFI_CACHE_LINE)
        __builtin_prefetch((const char *)row + at, 1);
    __builtin_prefetch((const char *)row + bytes - 1, 1);
}

/* In three passes, so that the misses of each overlap. */
static void add_to_distant_rows(profi_totals *totals, const profi_joined *items, size_t count)
{
    found_row found[PROFI_MOST_JOINED];
    for (size_t i = 0; i < count; i++) {
        found[i] = find_row(totals, &items[i]);
        if (found[i].row)
            prefetch_row(found[i].row, sizeof *found[i].row);
    }
    for (size_t i = 0; i < count; i++)
        if (found[i].row)
            profi_histogram_prefetch(&found[i].row->durations.histogram,
                                     profi_histogram_key_of_ns(duration_of(&items[i])));
    for (size_t i = 0; i < count; i++)
        add_to_row(found[i], &items[i].operation, totals->names->budget);
}

static void add_to_kernel_tables(void *context, const profi_joined *items, size_t count)
{
    profi_totals *totals = context;
    if (totals->other_kernels.count + (totals->pooled ? 0 : totals->kernel_rows) > ROWS_IN_CACHE) {
        add_to_distant_rows(totals, items, count);
        return;
    }
    for (const profi_joined *item = items; item < items + count; item++)
        add_to_row(find_row(totals, item), &item->operation, totals->names->budget);
}

profi_sink profi_totals_refill_kernels(profi_totals *totals, profi_unpooled unpooled)
{
    profi_kernels_free(&totals->transfers);
    profi_kernels_free(&totals->other_kernels);
    for (size_t id = 0; id < totals->paths.count; id++)
        profi_kernels_free(&profi_totals_of_path(totals, id)->kernels);
    totals->may_pool = totals->pooled = unpooled.kernel || unpooled.region;
    totals->unpooled = unpooled;
    return (profi_sink){totals, .operations = add_to_kernel_tables};
}

static PROFI_NOINLINE profi_device_totals *find_device(profi_totals *totals, uint32_t id)
{
    profi_device_totals *device = profi_map_ensure(&totals->devices, id, sizeof *device);
    if (device)
        device->id = id;
    else
        profi_lose(totals->losses, PROFI_LOST_NO_ROOM, 1);
    return totals->recent[id % PROFI_COUNT(totals->recent)] = device;
}

PROFI_INLINE void add_to_device(profi_totals *totals, const profi_joined *item)
{
    const profi_operation *operation = &item->operation;
    profi_device_totals *device = totals->recent[operation->device % PROFI_COUNT(totals->recent)];
    if (PROFI_UNLIKELY(!device || device->id != operation->device) &&
        !(device = find_device(totals, operation->device)))
        return;
    profi_kind_totals *kind = &device->kinds[operation->kind];
    kind->count++;
    kind->ns += duration_of(item);
    kind->bytes += operation->bytes;
    profi_busy_add(&device->busy, operation->start_ns, operation->end_ns);
    /* The two clocks differ by microseconds, so a kernel can seem to start before its launch. */
    if (item->origin.path && item->origin.single)
        profi_distribution_add_ns(
            &device->launch_delays,
            operation->start_ns - PROFI_MIN(item->origin.start_ns, operation->start_ns), NULL);
}

static void add_to_stacks(profi_totals *totals, const profi_joined *items, size_t count)
{
    profi_stack_totals *rows[PROFI_MOST_JOINED];
    for (size_t i = 0; i < count; i++)
        if (items[i].origin.path && items[i].origin.stack)
            profi_stack_totals_prefetch(&totals->stacks, items[i].origin.path,
                                        items[i].origin.stack);
    for (size_t i = 0; i < count; i++) {
        const profi_origin *origin = profi_joined_origin(&items[i]);
        if ((rows[i] = origin ? profi_totals_of_stack(totals, origin->path, origin->stack) : NULL))
            __builtin_prefetch(&rows[i]->operations, 1);
    }
    for (size_t i = 0; i < count; i++) {
        if (!rows[i])
            continue;
        rows[i]->operations++;
        rows[i]->gpu_ns += duration_of(&items[i]);
    }
}

static void prefetch_launching_paths(const profi_totals *totals, const profi_joined *items,
                                     size_t count)
{
    for (const profi_joined *item = items; item < items + count; item++) {
        if (!item->origin.path)
            continue;
        const profi_path_totals *sums = profi_totals_of_path(totals, item->origin.path->id);
        __builtin_prefetch(&sums->kernels, 1);
        __builtin_prefetch(&sums->unspread_work.memcpy_bytes, 1);
    }
}

/* Adds to the tables that grow with the tree. */
static void add_operations(profi_totals *totals, const profi_joined *items, size_t count)
{
    bool has_stacks = false;
    for (const profi_joined *item = items; item < items + count; item++) {
        const profi_path *path = item->origin.path;
        if (PROFI_LIKELY(path))
            profi_work_add_operation(
                profi_work_to_spread(totals, profi_totals_of_path(totals, path->id)),
                &item->operation);
        has_stacks |= item->origin.stack != NULL;
    }
    if (has_stacks)
        add_to_stacks(totals, items, count);
    add_to_kernel_tables(totals, items, count);
}

void profi_totals_add_operations(void *context, const profi_joined *items, size_t count)
{
    profi_totals *totals = context;
    if (profi_totals_has_many_paths(totals))
        prefetch_launching_paths(totals, items, count);
    profi_accounts_add_operations(totals->accounts, items, count);
    for (size_t i = 0; i < count; i++)
        add_to_device(totals, &items[i]);
    add_operations(totals, items, count);
}

void profi_totals_add_queued_operations(profi_totals *totals)
{
    profi_totals_queues *queues = &totals->queues;
    if (profi_totals_has_many_paths(totals))
        prefetch_launching_paths(totals, queues->operations, queues->operation_count);
    add_operations(totals, queues->operations, queues->operation_count);
    queues->operation_count = 0;
}

/* The accounts cannot wait, since they might forget the regions around the launch meanwhile. */
void profi_totals_add_operation(void *context, const profi_origin *origin,
                                const profi_operation *operation)
{
    profi_totals *totals = context;
    profi_joined *item = &totals->queues.operations[totals->queues.operation_count++];
    item->operation = *operation;
    item->origin = origin ? *origin : (profi_origin){0};
    profi_accounts_add_operations(totals->accounts, item, 1);
    add_to_device(totals, item);
    if (PROFI_UNLIKELY(totals->queues.operation_count == PROFI_MOST_JOINED))
        profi_totals_add_queued_operations(totals);
}
