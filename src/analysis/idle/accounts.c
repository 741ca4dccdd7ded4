#include "analysis/idle/accounts.h"

#include "analysis/names/communication.h"

#include <stdlib.h>

/* For each process. A quarter of the operations are entered at a time, and the rest must be more
 * than a block of a trace, whose regions come after its operations. */
#define MOST_WAITING 98304
#define MOST_HISTORY_BYTES (4 * PROFI_MIB)
/* More processes than this share that much room, down to a quarter of it each. */
#define FEW_PROCESSES 8
#define MOST_BLOCKED_ROWS 16384

typedef struct profi_device_account {
    uint32_t id;
    uint32_t process;        /* the first that used it */
    profi_vector operations; /* profi_timed_operation, in no order */
    profi_vector unused;     /* uint32_t: indexes of operations that have been entered */
    profi_vector order;      /* as profi_ledger_enter() takes it */
    size_t sorted;
    profi_ledger ledger, copy;
    bool has_copy;
} device_account;

/* Takes whether something found its memory, and returns that. */
PROFI_INLINE bool note_memory(profi_accounts *accounts, bool found)
{
    if (PROFI_UNLIKELY(!found) && !accounts->incomplete) {
        accounts->incomplete = true;
        profi_lose(accounts->losses, PROFI_LOST_NO_ROOM, 1);
    }
    return found;
}

static uint32_t current_process(const profi_accounts *accounts)
{
    return accounts->process ? *accounts->process : 0;
}

static size_t share_of(const profi_accounts *accounts, size_t most)
{
    size_t count = accounts->process_count;
    return count <= FEW_PROCESSES ? most : PROFI_MAX(most * FEW_PROCESSES / count, most / 4);
}

static size_t *waiting_of(const profi_accounts *accounts, uint32_t process)
{
    return (size_t *)accounts->waiting.items + process;
}

static PROFI_NOINLINE profi_history *add_history(profi_accounts *accounts, uint32_t process)
{
    accounts->most_waiting = share_of(accounts, MOST_WAITING);
    accounts->most_history_bytes = share_of(accounts, MOST_HISTORY_BYTES);
    profi_history *history = NULL;
    if (profi_vector_extend(&accounts->waiting, sizeof(size_t), process + (size_t)1) &&
        profi_vector_extend(&accounts->histories, sizeof history, process + (size_t)1))
        ((profi_history **)accounts->histories.items)[process] = history =
            calloc(1, sizeof *history);
    note_memory(accounts, history != NULL);
    return history;
}

/* The history that a new record goes to. NULL once memory has run out. */
PROFI_INLINE profi_history *begin_record(profi_accounts *accounts)
{
    uint32_t process = current_process(accounts);
    accounts->changed = true;
    if (PROFI_UNLIKELY(accounts->incomplete))
        return NULL;
    profi_history *history = process < accounts->histories.count
                                 ? profi_vector_pointer(&accounts->histories, process)
                                 : NULL;
    return PROFI_LIKELY(history) ? history : add_history(accounts, process);
}

static bool sort_histories(profi_accounts *accounts)
{
    for (size_t i = 0; i < accounts->histories.count; i++) {
        profi_history *history = profi_vector_pointer(&accounts->histories, i);
        if (history && !profi_history_sort(history))
            return false;
    }
    return true;
}

static bool sort_operations(profi_accounts *accounts, device_account *device)
{
    if (!profi_periods_sort_rest(&device->order, device->sorted, &accounts->scratch))
        return false;
    device->sorted = device->order.count;
    return true;
}

static void enter(const profi_accounts *accounts, const device_account *device, size_t count,
                  profi_ledger *ledger)
{
    if (count)
        profi_ledger_enter(
            ledger, &(profi_host_side){accounts->paths.items, accounts->histories.items},
            device->operations.items, device->order.items, count, device->order.count);
}

/* Enters the oldest operations for good: all that start before `horizon_ns`, and at least `least`.
 */
static bool retire(profi_accounts *accounts, device_account *device, size_t least,
                   uint64_t horizon_ns)
{
    if (!sort_operations(accounts, device))
        return false;
    profi_period *order = device->order.items;
    size_t count = least;
    while (count < device->order.count && order[count].start_ns < horizon_ns)
        count++;
    if (!count)
        return true;
    if (!profi_vector_reserve(&device->unused, sizeof(uint32_t), device->unused.count + count))
        return false;
    enter(accounts, device, count, &device->ledger);
    /* Backwards, so that the places are used again in the order that they have in memory. */
    for (size_t i = count; i--;)
        ((uint32_t *)device->unused.items)[device->unused.count++] = (uint32_t)order[i].end_ns;
    device->sorted = device->order.count -= count;
    memmove(order, order + count, device->order.count * sizeof *order);
    *waiting_of(accounts, device->process) -= count;
    return !device->ledger.incomplete;
}

/* With a horizon of 0, each device of the process retires a quarter of its operations. */
static PROFI_NOINLINE void retire_all(profi_accounts *accounts, uint32_t process,
                                      uint64_t horizon_ns)
{
    note_memory(accounts, sort_histories(accounts));
    device_account *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&accounts->devices, &cursor));)
        if (device->process == process && !accounts->incomplete)
            note_memory(accounts,
                        retire(accounts, device, horizon_ns ? 0 : (device->order.count + 3) / 4,
                               horizon_ns));
}

static PROFI_NOINLINE void shorten_history(profi_accounts *accounts, profi_history *history)
{
    if (!note_memory(accounts, profi_history_sort(history)))
        return;
    uint64_t horizon_ns = profi_history_next_horizon(history);
    if (horizon_ns)
        retire_all(accounts, current_process(accounts), horizon_ns);
    profi_history_shorten(history);
}

PROFI_INLINE void end_record(profi_accounts *accounts, profi_history *history, bool added)
{
    note_memory(accounts, added);
    if (PROFI_UNLIKELY(history->bytes > accounts->most_history_bytes) && added)
        shorten_history(accounts, history);
}

static PROFI_NOINLINE device_account *find_device(profi_accounts *accounts, uint32_t id)
{
    device_account *device = profi_map_get(&accounts->devices, id);
    if (!device && (device = profi_map_emplace(&accounts->devices, id, sizeof *device))) {
        device->id = id;
        device->process = current_process(accounts);
    }
    return accounts->recent[id % PROFI_COUNT(accounts->recent)] = device;
}

/* Returns the place for an operation that starts then, or NULL without memory. */
PROFI_INLINE profi_timed_operation *add_place(device_account *device, uint64_t start_ns)
{
    size_t index = device->operations.count;
    const uint32_t *unused = device->unused.items;
    profi_timed_operation *places = device->operations.items;
    if (device->unused.count > PROFI_PREFETCH_DISTANCE)
        profi_timed_operation_prefetch(
            &places[unused[device->unused.count - PROFI_PREFETCH_DISTANCE]]);
    if (device->unused.count)
        index = unused[--device->unused.count];
    else if (!profi_vector_push(&device->operations, sizeof(profi_timed_operation)))
        return NULL;
    profi_period *listed = profi_vector_push(&device->order, sizeof *listed);
    if (!listed)
        return NULL;
    *listed = (profi_period){start_ns, index};
    return (profi_timed_operation *)device->operations.items + index;
}

static uint32_t small_grid_blocks(const profi_shape *shape)
{
    const uint32_t *grid = shape->grid;
    if ((grid[0] | grid[1] | grid[2]) > PROFI_MOST_BLOCKS_KEPT)
        return 0;
    uint32_t blocks = grid[0] * grid[1] * grid[2];
    return blocks > PROFI_MOST_BLOCKS_KEPT ? 0 : blocks;
}

static void fill_place(profi_timed_operation *place, uint32_t process, const profi_joined *item)
{
    static const profi_origin unknown;
    const profi_operation *operation = &item->operation;
    const profi_origin *origin = item->origin.path ? &item->origin : &unknown;
    uint32_t kernel = 0, blocks = 0, communication = 0, in_graph = 0;
    if (operation->kind == PROFI_KERNEL) {
        kernel = 1;
        blocks = small_grid_blocks(&operation->shape);
        communication = profi_kernel_is_communication(operation->symbol);
        in_graph = origin->path && !origin->single;
    }
    *place = (profi_timed_operation){.end_ns = operation->end_ns,
                                     .launch_ns = origin->start_ns,
                                     .symbol = operation->symbol,
                                     .stack = origin->stack,
                                     .call_ns = (uint32_t)PROFI_MIN(origin->call_ns, UINT32_MAX),
                                     .path_id = origin->path ? origin->path->id : 0,
                                     .thread = origin->thread,
                                     .process = process & PROFI_MOST_PROCESSES_KEPT,
                                     .blocks = blocks & PROFI_MOST_BLOCKS_KEPT,
                                     .kernel = kernel & 1,
                                     .communication = communication & 1,
                                     .in_graph = in_graph & 1};
}

/* A pageable copy is known by its label, which also says more than the name of its call. */
static bool is_pageable(profi_accounts *accounts, const prof_name *label)
{
    if (PROFI_UNLIKELY(label->id >= accounts->pageable.count) &&
        !note_memory(accounts, profi_vector_extend(&accounts->pageable, 1, label->id + (size_t)1)))
        return false;
    uint8_t *known = (uint8_t *)accounts->pageable.items + label->id;
    if (PROFI_UNLIKELY(!*known))
        *known = 1 + (strstr(label->text, "Pageable") != NULL);
    return *known > 1;
}

static bool note_launch(profi_accounts *accounts, profi_history *history,
                        const profi_origin *origin, const profi_operation *operation)
{
    profi_host_thread *thread = profi_history_thread(history, origin->thread);
    if (!thread)
        return false;
    thread->launched_ns = PROFI_MAX(thread->launched_ns, operation->start_ns);
    if (operation->kind != PROFI_MEMCPY || !origin->first ||
        !is_pageable(accounts, operation->symbol))
        return true;
    profi_period call = {origin->start_ns, origin->start_ns + origin->call_ns};
    return profi_history_add_wait(history, origin->thread,
                                  (profi_host_wait){call, origin->path, operation->symbol,
                                                    origin->stack, PROFI_WAIT_PAGEABLE_COPY});
}

PROFI_INLINE void add_operation(profi_accounts *accounts, profi_history *history, uint32_t process,
                                const profi_joined *item)
{
    const profi_operation *operation = &item->operation;
    const profi_origin *origin = profi_joined_origin(item);
    device_account *device = accounts->recent[operation->device % PROFI_COUNT(accounts->recent)];
    if (PROFI_UNLIKELY(!device || device->id != operation->device))
        device = find_device(accounts, operation->device);
    profi_timed_operation *place = device ? add_place(device, operation->start_ns) : NULL;
    if (!note_memory(accounts, place != NULL))
        return;
    fill_place(place, process, item);
    size_t waiting = ++*waiting_of(accounts, device->process);
    if (PROFI_UNLIKELY(waiting >= accounts->most_waiting))
        retire_all(accounts, device->process, 0);
    end_record(accounts, history, !origin || note_launch(accounts, history, origin, operation));
}

void profi_accounts_add_operations(profi_accounts *accounts, const profi_joined *items,
                                   size_t count)
{
    profi_history *history = begin_record(accounts);
    uint32_t process = current_process(accounts);
    for (const profi_joined *item = items; item < items + count && !accounts->incomplete; item++)
        add_operation(accounts, history, process, item);
}

/* Of equal instances the earliest is kept, so that the order of the records changes nothing. */
static bool beats(uint64_t ns, uint64_t start_ns, uint64_t kept_ns, uint64_t kept_start_ns)
{
    return ns > kept_ns || (ns == kept_ns && start_ns < kept_start_ns);
}

static void keep_longest(profi_path_facts *facts, const profi_region *region)
{
    const profi_work *work = &region->work;
    profi_instance_facts *on_host = &facts->longest_on_host, *on_gpu = &facts->longest_on_gpu;
    bool host = beats(region->host_ns, region->start_ns, on_host->host_ns, on_host->start_ns);
    bool gpu = region->own_work_whole &&
               beats(work->gpu_ns, region->start_ns, on_gpu->gpu_ns, on_gpu->start_ns);
    if (PROFI_LIKELY(!host && !gpu))
        return;
    profi_instance_facts instance = {region->start_ns, region->host_ns, work->gpu_ns, work->sync_ns,
                                     profi_work_operations(work)};
    *on_host = host ? instance : *on_host;
    *on_gpu = gpu ? instance : *on_gpu;
}

static PROFI_NOINLINE void add_long_instance(profi_accounts *accounts, const profi_region *region)
{
    profi_history *history = begin_record(accounts);
    profi_path_facts *all = accounts->paths.items, *facts = &all[region->path->id];
    if (!history || !region->path->parent)
        return;
    keep_longest(facts, region);
    if (region->detached || region->host_ns < PROFI_SHORTEST_INSTANCE_NS)
        return;
    /* The region around it may stay open for the whole run. */
    facts->thread = all[region->path->parent->id].thread = region->thread;
    bool traced = region->own_work_whole || region->other_work_whole || accounts->devices.count;
    end_record(accounts, history, profi_history_add_instance(history, region, traced));
}

void profi_accounts_add_instance(profi_accounts *accounts, const profi_region *region)
{
    if (PROFI_UNLIKELY(region->detached || region->replayed) && region->path->parent) {
        profi_path_facts *facts = (profi_path_facts *)accounts->paths.items + region->path->id;
        facts->detached |= region->detached;
        facts->replayed |= region->replayed;
        accounts->changed = true;
    }
    if (region->host_ns >= PROFI_SHORTEST_INSTANCE_NS || region->work.gpu_ns)
        add_long_instance(accounts, region);
}

void profi_accounts_add_leaf(profi_accounts *accounts, const profi_leaves *leaves,
                             const profi_leaf *leaf)
{
    profi_region region = profi_leaf_region(leaves, leaf);
    profi_accounts_add_instance(accounts, &region);
}

/* In a full table, a new path's waits are kept without a path. */
static profi_blocked *blocked_row(profi_map *rows, const profi_path *path, const profi_sync *sync)
{
    uint64_t key = profi_map_key(path ? path->id + 1 : 0, sync->call ? sync->call->id + 1 : 0) *
                       PROFI_GOLDEN_RATIO +
                   sync->cause;
    profi_blocked *row;
    for (; (row = profi_map_get(rows, key)); key++)
        if (row->path == path && row->call == sync->call && row->cause == sync->cause)
            return row;
    if (path && rows->count >= MOST_BLOCKED_ROWS)
        return blocked_row(rows, NULL, sync);
    if ((row = profi_map_emplace(rows, key, sizeof *row)))
        *row = (profi_blocked){path, sync->call, .cause = sync->cause};
    return row;
}

void profi_accounts_add_wait(profi_accounts *accounts, const profi_sync *sync)
{
    profi_history *history = begin_record(accounts);
    if (!history)
        return;
    profi_blocked *row = blocked_row(&accounts->blocked, sync->path, sync);
    if (row) {
        row->calls++;
        row->ns += sync->ns;
    }
    profi_host_wait wait = {{sync->start_ns, sync->start_ns + sync->ns},
                            sync->path,
                            sync->call,
                            sync->stack,
                            sync->cause};
    end_record(accounts, history,
               row && (sync->cause == PROFI_WAIT_PAGEABLE_COPY ||
                       profi_history_add_wait(history, sync->thread, wait)));
}

bool profi_accounts_add_path(profi_accounts *accounts, const profi_path *path)
{
    if (!profi_vector_extend(&accounts->paths, sizeof(profi_path_facts), path->id + (size_t)1))
        return false;
    ((profi_path_facts *)accounts->paths.items)[path->id].path = path;
    return true;
}

static void free_waiting(device_account *device)
{
    profi_vector_free(&device->operations);
    profi_vector_free(&device->unused);
    profi_vector_free(&device->order);
}

void profi_accounts_close(profi_accounts *accounts)
{
    note_memory(accounts, sort_histories(accounts));
    device_account *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&accounts->devices, &cursor));) {
        if (!accounts->incomplete)
            note_memory(accounts, retire(accounts, device, device->order.count, 0));
        free_waiting(device);
    }
    for (size_t i = 0; i < accounts->histories.count; i++)
        if (profi_vector_pointer(&accounts->histories, i))
            profi_history_forget_times(profi_vector_pointer(&accounts->histories, i));
    profi_vector_free(&accounts->scratch);
}

const profi_ledger *profi_accounts_ledger(profi_accounts *accounts, uint32_t id)
{
    device_account *device;
    if (accounts->incomplete || (accounts->changed && !sort_histories(accounts)))
        return NULL;
    for (uint32_t at = 0; accounts->changed && (device = profi_map_next(&accounts->devices, &at));)
        device->has_copy = false;
    accounts->changed = false;
    if (!(device = profi_map_get(&accounts->devices, id)))
        return NULL;
    if (!device->order.count)
        return &device->ledger;
    if (!device->has_copy && sort_operations(accounts, device) &&
        profi_ledger_copy(&device->copy, &device->ledger)) {
        enter(accounts, device, device->order.count, &device->copy);
        device->has_copy = !device->copy.incomplete;
    }
    return device->has_copy ? &device->copy : NULL;
}

uint64_t profi_accounts_bytes(const profi_accounts *accounts)
{
    uint64_t bytes = accounts->paths.count * sizeof(profi_path_facts);
    for (size_t i = 0; i < accounts->histories.count; i++) {
        const profi_history *history = profi_vector_pointer(&accounts->histories, i);
        bytes += history ? history->bytes : 0;
    }
    const device_account *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&accounts->devices, &cursor));)
        bytes += device->operations.count * (sizeof(profi_timed_operation) + sizeof(profi_period)) +
                 device->ledger.stakes.count * (sizeof(profi_stake) + PROFI_ROW_OVERHEAD);
    return bytes;
}

static void free_device(void *pointer)
{
    device_account *device = pointer;
    free_waiting(device);
    profi_ledger_free(&device->ledger);
    profi_ledger_free(&device->copy);
    free(device);
}

void profi_accounts_free(profi_accounts *accounts)
{
    for (size_t i = 0; i < accounts->histories.count; i++) {
        profi_history *history = profi_vector_pointer(&accounts->histories, i);
        if (history)
            profi_history_free(history);
        free(history);
    }
    profi_vector_free(&accounts->paths);
    profi_vector_free(&accounts->histories);
    profi_vector_free(&accounts->waiting);
    profi_vector_free(&accounts->pageable);
    profi_vector_free(&accounts->scratch);
    profi_map_free(&accounts->devices, free_device);
    profi_map_free(&accounts->blocked, free);
}
