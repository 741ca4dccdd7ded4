#include "analysis/idle/idle.h"

#include <stdlib.h>

#define MOST_REGIONS 100 /* under a device; the rest are summed */

/* The losses that leave a false gap. */
static uint64_t lost_operations(const profi_run_state *state)
{
    const uint64_t *lost = state->lost;
    return lost[PROFI_LOST_DROPPED] + lost[PROFI_LOST_INVALID] + lost[PROFI_LOST_MISSING] +
           lost[PROFI_LOST_TRACE];
}

static uint64_t all_operations(const profi_totals *totals)
{
    uint64_t count = 0;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&totals->devices, &cursor));)
        for (int kind = 0; kind < PROFI_OPERATION_KINDS; kind++)
            count += device->kinds[kind].count;
    return count;
}

const profi_ledger *profi_idle_ledger(const profi_view *view, const profi_device_totals *device,
                                      const char **reason)
{
    const profi_busy *busy = &device->busy;
    uint64_t lost = lost_operations(view->state);
    *reason = NULL;
    if (profi_run_state_skips(view->state, busy->first_ns, busy->last_ns))
        *reason = "recording was paused or switched off for a while";
    else if (view->totals->disturbed)
        *reason = "the kernels that gave hardware counters have no times";
    else if (lost && lost > all_operations(view->totals) / 100)
        *reason = "too many records were lost";
    else if (view->totals->accounts->incomplete)
        *reason = "memory ran out";
    const profi_ledger *ledger =
        *reason ? NULL : profi_accounts_ledger(view->totals->accounts, device->id);
    /* The busy time waits longer for late records than the ledger does. */
    uint64_t idle_ns = busy->last_ns - busy->first_ns - busy->busy_ns;
    if (ledger && profi_ledger_idle_ns(ledger) > idle_ns + idle_ns / 200)
        *reason = "too many records came late";
    return *reason ? NULL : ledger;
}

static int longest_first(const void *left, const void *right)
{
    const profi_stake *a = left, *b = right;
    if (a->ns != b->ns)
        return PROFI_ORDER(b->ns, a->ns);
    return a->longest.start_ns != b->longest.start_ns
               ? PROFI_ORDER(a->longest.start_ns, b->longest.start_ns)
               : PROFI_ORDER(a->kind, b->kind);
}

static uint64_t region_key(const profi_series *series, const profi_path *path)
{
    return path ? series[path->id].key + 1 : 0;
}

/* A summed stake has the path of its longest period. */
static bool sum_stakes(const profi_ledger *ledger, const profi_series *series, bool by_cause,
                       profi_vector *stakes)
{
    profi_map sums = {0};
    bool complete = profi_vector_reserve(stakes, sizeof(profi_stake), ledger->stakes.count + 1);
    const profi_stake *each;
    for (uint32_t cursor = 0; complete && (each = profi_map_next(&ledger->stakes, &cursor));) {
        profi_stake stake = *each;
        uint64_t key = region_key(series, stake.path);
        if (by_cause)
            key = (key * PROFI_GOLDEN_RATIO + (stake.name ? stake.name->id + 1 : 0)) *
                      PROFI_GOLDEN_RATIO +
                  profi_map_key(stake.detail, stake.kind);
        else if (!(stake.ns = stake.host_ns))
            continue;
        profi_stake *sum = profi_map_get(&sums, key);
        if (sum) {
            profi_stake_merge(sum, &stake);
            sum->path = sum->longest.start_ns == stake.longest.start_ns ? stake.path : sum->path;
        } else {
            sum = (profi_stake *)stakes->items + stakes->count++;
            *sum = stake;
            complete = profi_map_put(&sums, key, sum);
        }
    }
    profi_map_free(&sums, NULL);
    if (complete)
        qsort(stakes->items, stakes->count, sizeof(profi_stake), longest_first);
    return complete;
}

bool profi_idle_stakes(const profi_ledger *ledger, const profi_series *series, profi_vector *stakes)
{
    return sum_stakes(ledger, series, true, stakes);
}

bool profi_idle_by_region(const profi_ledger *ledger, const profi_series *series,
                          profi_vector *stakes)
{
    return sum_stakes(ledger, series, false, stakes);
}

static void describe_regions(const profi_ledger *ledger, const profi_series *series,
                             prof_sample *device)
{
    profi_vector regions = {0};
    if (!profi_idle_by_region(ledger, series, &regions))
        profi_sample_spoil(device);
    const profi_stake *stakes = regions.items;
    uint64_t rest_ns = ledger->host_ns;
    for (size_t i = 0; i < PROFI_MIN(regions.count, MOST_REGIONS); i++) {
        profi_series_name name = profi_series_name_of(series, stakes[i].path);
        prof_sample *row =
            profi_sample_add_child(device, PROF_SOURCE_REGION, profi_series_text(&name), "");
        profi_sample_add_uint(row, "idle.host_ns", stakes[i].ns);
        profi_sample_add_uint(row, "longest_ns", profi_period_ns(stakes[i].longest));
        rest_ns -= stakes[i].ns;
    }
    if (regions.count > MOST_REGIONS)
        profi_sample_add_uint(
            profi_sample_add_child(device, PROF_SOURCE_REGION, PROFI_OTHER_NAME, ""),
            "idle.host_ns", rest_ns);
    profi_vector_free(&regions);
}

prof_sample *profi_view_accounted_devices(const profi_view *view)
{
    prof_sample *devices = profi_view_devices(view);
    if (!prof_sample_child_count(devices))
        return devices;
    profi_series *series = profi_series_find(view->totals);
    for (size_t i = 0; series && i < devices->children.count; i++) {
        prof_sample *row = profi_vector_pointer(&devices->children, i);
        const char *reason = NULL;
        const profi_device_totals *device =
            profi_map_get(&view->totals->devices, profi_sample_uint(row, "id"));
        const profi_ledger *ledger = device ? profi_idle_ledger(view, device, &reason) : NULL;
        if (!ledger && !reason)
            profi_sample_spoil(devices);
        if (!ledger)
            continue;
        profi_sample_add_uint(row, "idle.host_ns", ledger->host_ns);
        profi_sample_add_uint(row, "idle.launch_ns", ledger->launch_ns);
        profi_sample_add_uint(row, "idle.queued_ns", ledger->queued_ns);
        if (ledger->unknown_ns)
            profi_sample_add_uint(row, "idle.unknown_ns", ledger->unknown_ns);
        profi_sample_add_uint(row, "idle.gaps", ledger->gaps);
        profi_sample_add_uint(row, "communication.exposed_ns", profi_ledger_exposed_ns(ledger));
        describe_regions(ledger, series, row);
    }
    if (!series)
        profi_sample_spoil(devices);
    free(series);
    return devices;
}

static const char *call_text(const profi_blocked *blocked)
{
    return blocked->call ? blocked->call->text : "";
}

static const char *region_text(const profi_blocked *blocked)
{
    return blocked->path && blocked->path->name ? blocked->path->name->text : "";
}

static int most_blocked_first(const void *left, const void *right)
{
    const profi_blocked *a = *(void *const *)left, *b = *(void *const *)right;
    int order = PROFI_ORDER(b->ns, a->ns);
    order = order ? order : strcmp(region_text(a), region_text(b));
    order = order ? order : strcmp(call_text(a), call_text(b));
    return order ? order : PROFI_ORDER(a->cause, b->cause);
}

static bool sum_blocked(const profi_map *rows, const profi_series *series, profi_map *sums)
{
    const profi_blocked *row;
    for (uint32_t cursor = 0; (row = profi_map_next(rows, &cursor));) {
        uint64_t key = region_key(series, row->path) * PROFI_GOLDEN_RATIO +
                       profi_map_key(row->cause, row->call ? row->call->id + 1 : 0);
        profi_blocked *sum = profi_map_ensure(sums, key, sizeof *sum);
        if (!sum)
            return false;
        *sum = (profi_blocked){row->path, row->call, row->cause, sum->calls + row->calls,
                               sum->ns + row->ns};
    }
    return true;
}

prof_sample *profi_view_waits(const profi_view *view)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    const profi_accounts *accounts = view->totals->accounts;
    if (!accounts->blocked.count || accounts->incomplete)
        return table;
    profi_series *series = profi_series_find(view->totals);
    profi_map sums = {0};
    profi_vector sorted = {0};
    if (!series || !sum_blocked(&accounts->blocked, series, &sums) ||
        !profi_map_sorted(&sums, most_blocked_first, &sorted))
        profi_sample_spoil(table);
    for (size_t i = 0; i < sorted.count; i++) {
        const profi_blocked *sum = profi_vector_pointer(&sorted, i);
        profi_series_name name = profi_series_name_of(series, sum->path);
        prof_sample *row = profi_sample_add_child(table, PROF_SOURCE_REGION,
                                                  profi_series_text(&name), call_text(sum));
        profi_sample_add_uint(row, "calls", sum->calls);
        profi_sample_add_uint(row, "sync_ns", sum->ns);
        profi_sample_add_uint(row, "pageable", sum->cause == PROFI_WAIT_PAGEABLE_COPY);
    }
    profi_vector_free(&sorted);
    profi_map_free(&sums, free);
    free(series);
    return table;
}
