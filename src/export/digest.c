/* Copies the totals for Prometheus, within limits on the time taken and on the rows. */
#include "export/prometheus.h"

#include "core/thread.h"

#include <stdlib.h>

/* The last rows are kept for names that are used this often, so that those with a running number
 * cannot take them all. */
#define FREQUENT_CALLS 100

static const struct {
    const char *name;
    uint32_t for_any, for_frequent;
} row_limits[PROFI_ROW_KINDS] = {
    [PROFI_REGION_ROW] = {"region", 400, 500},
    [PROFI_KERNEL_ROW] = {"kernel", 800, 1000},
    [PROFI_COUNTER_ROW] = {"counter", 800, 1000},
};

typedef struct {
    bool admitted;
    uint64_t
        refused_in; /* the digest of this number missed some of the row, and so leaves it out */
} candidate;

static bool admits(profi_digest *digest, profi_row_kind kind, uint64_t key, uint64_t calls)
{
    profi_roster *roster = digest->roster;
    if (!roster)
        return true;
    candidate *row = profi_map_ensure(&roster->candidates[kind], key, sizeof *row);
    if (!row) {
        digest->out_of_memory = true;
        return false;
    }
    uint32_t limit =
        calls >= FREQUENT_CALLS ? row_limits[kind].for_frequent : row_limits[kind].for_any;
    if (!row->admitted && roster->admitted[kind] < limit) {
        row->admitted = true;
        roster->admitted[kind]++;
    }
    if (!row->admitted)
        row->refused_in = roster->digests;
    return row->refused_in != roster->digests;
}

/* Returns whether it reached the end of the table. */
static bool take_kernels(profi_digest *digest, const profi_map *table, const prof_name *except,
                         uint64_t until_ns)
{
    profi_kernel_walk *walk = &digest->walk;
    /* Growth moves the slots, but not the rows that have been chosen. */
    if (walk->capacity != table->capacity)
        *walk = (profi_kernel_walk){.capacity = table->capacity, .chosen = walk->chosen};
    profi_kernel_totals *kernel;
    while ((kernel = profi_map_next(table, &walk->cursor))) {
        const prof_name *symbol = kernel->symbol;
        if (symbol != except &&
            admits(digest, PROFI_KERNEL_ROW, symbol->id, kernel->durations.count))
            digest->out_of_memory |= !profi_map_put(&walk->chosen, symbol->id, kernel);
        if (profi_kernel_is_communication(symbol))
            walk->communication_ns += (uint64_t)kernel->durations.sum.integer;
        if (profi_real_ns() > until_ns)
            return false;
    }
    digest->out_of_memory |= !profi_kernels_merge(&digest->kernels_by_symbol, &walk->chosen, NULL);
    digest->communication_ns += walk->communication_ns;
    profi_map_free(&walk->chosen, NULL);
    *walk = (profi_kernel_walk){0};
    return true;
}

static profi_digest_region *region_named(profi_digest *digest, const prof_name *name)
{
    profi_digest_region *region = profi_map_get(&digest->regions_by_name, name->id);
    if (region || !(region = profi_map_emplace(&digest->regions_by_name, name->id, sizeof *region)))
        return region;
    region->name = name;
    return profi_vector_push_pointer(&digest->region_totals, region) ? region : NULL;
}

static void take_region(profi_digest *digest, const profi_path_totals *sums)
{
    const prof_name *name = sums->path->name;
    if (sums->path->helpers || !admits(digest, PROFI_REGION_ROW, name->id, sums->totals.calls))
        return;
    profi_region_totals chosen = sums->totals;
    chosen.user_counters = (profi_map){0};
    const profi_map_slot *counter;
    for (uint32_t at = 0; (counter = profi_map_next_slot(&sums->totals.user_counters, &at));) {
        if (admits(digest, PROFI_COUNTER_ROW, profi_map_key(name->id, (uint32_t)counter->key),
                   chosen.calls))
            digest->out_of_memory |=
                !profi_map_put(&chosen.user_counters, counter->key, counter->value);
    }
    profi_digest_region *region = region_named(digest, name);
    digest->out_of_memory |=
        !region || !profi_region_totals_merge(&region->totals, &chosen, !sums->path->recursive);
    profi_map_free(&chosen.user_counters, NULL);
}

static void take_run(profi_digest *digest, const profi_view *view)
{
    /* The tree is left out, since each view would walk it again to sum communication time. */
    profi_totals treeless = *view->totals;
    treeless.paths = (profi_vector){0};
    treeless.other_kernels = (profi_map){0};
    profi_view flat = *view;
    flat.totals = &treeless;
    digest->state = *view->state;
    digest->tables[PROFI_DEVICES_TABLE] = profi_view_devices(&flat);
    digest->tables[PROFI_TRANSFERS_TABLE] = profi_view_transfers(&flat);
    digest->tables[PROFI_SOURCES_TABLE] = profi_view_health(&flat);
    prof_counter *communication =
        (prof_counter *)prof_sample_find(digest->tables[PROFI_DEVICES_TABLE], "communication_ns");
    if (communication)
        communication->value.u = digest->communication_ns;
}

void profi_digest_begin(profi_digest *digest, profi_roster *roster)
{
    *digest = (profi_digest){.roster = roster, .next_path = 1};
    if (roster)
        roster->digests++;
}

bool profi_digest_take(profi_digest *digest, const profi_view *view, uint64_t until_ns)
{
    const profi_totals *totals = view->totals;
    /* The paths are counted once, so that the digest ends even if the tree keeps growing. */
    if (!digest->path_count)
        digest->path_count = totals->paths.count;
    while (digest->next_path < digest->path_count) {
        const profi_path_totals *sums = profi_totals_of_path(totals, digest->next_path);
        if (!take_kernels(digest, &sums->kernels, totals->names->other, until_ns))
            return false;
        take_region(digest, sums);
        digest->next_path++;
        if (profi_real_ns() > until_ns)
            return false;
    }
    if (!take_kernels(digest, &totals->other_kernels, NULL, until_ns))
        return false;
    take_run(digest, view);
    return true;
}

void profi_digest_take_without_names(profi_digest *digest, const profi_view *view)
{
    digest->communication_ns = profi_view_communication_ns(view);
    take_run(digest, view);
}

static prof_sample *new_table(void)
{
    return profi_sample_create(PROF_SOURCE_RUN, 0, "", "");
}

static void add_count(prof_sample *table, const char *row, uint64_t count)
{
    profi_sample_add_uint(profi_sample_add_child(table, PROF_SOURCE_HEALTH, row, ""), "count",
                          count);
}

/* No metric is derived from a device's properties. */
static profi_device_identity unknown_device(const void *context, uint32_t device)
{
    (void)context;
    (void)device;
    return (profi_device_identity){0};
}

static prof_sample *describe_regions(const profi_digest *digest)
{
    prof_sample *table = new_table();
    for (size_t i = 0; i < digest->region_totals.count; i++) {
        const profi_digest_region *region = profi_vector_pointer(&digest->region_totals, i);
        profi_region_totals_describe(
            &region->totals, (profi_device_source){unknown_device, NULL},
            profi_sample_add_child(table, PROF_SOURCE_REGION, region->name->text, ""));
    }
    return table;
}

static prof_sample *describe_losses(const prof_sample *health)
{
    static const char prefix[] = "lost.";
    prof_sample *table = new_table();
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(health, i)); i++)
        if (!strncmp(counter->name, prefix, strlen(prefix)))
            add_count(table, counter->name + strlen(prefix), counter->value.u);
    return table;
}

static prof_sample *describe_omitted(const profi_digest *digest)
{
    uint64_t taken[PROFI_ROW_KINDS] = {[PROFI_REGION_ROW] = digest->regions_by_name.count,
                                       [PROFI_KERNEL_ROW] = digest->kernels_by_symbol.count};
    const profi_digest_region *region;
    for (uint32_t cursor = 0; (region = profi_map_next(&digest->regions_by_name, &cursor));)
        taken[PROFI_COUNTER_ROW] += region->totals.user_counters.count;
    prof_sample *table = new_table();
    for (int kind = 0; digest->roster && kind < PROFI_ROW_KINDS; kind++)
        add_count(table, row_limits[kind].name,
                  digest->roster->candidates[kind].count - taken[kind]);
    return table;
}

prof_status profi_digest_describe(profi_digest *digest)
{
    digest->tables[PROFI_REGIONS_TABLE] = describe_regions(digest);
    digest->tables[PROFI_KERNELS_TABLE] = new_table();
    profi_kernels_describe(&digest->kernels_by_symbol, 0, digest->tables[PROFI_KERNELS_TABLE]);
    digest->tables[PROFI_LOSSES_TABLE] = describe_losses(digest->tables[PROFI_SOURCES_TABLE]);
    digest->tables[PROFI_OMITTED_TABLE] = describe_omitted(digest);
    for (size_t i = 0; i < PROFI_COUNT(digest->tables); i++)
        digest->out_of_memory |=
            profi_sample_finish(digest->tables[i], &digest->tables[i]) != PROF_OK;
    return digest->out_of_memory ? PROFI_FAIL_NO_MEMORY() : PROF_OK;
}

static void free_region(void *region)
{
    profi_region_totals_free(&((profi_digest_region *)region)->totals, NULL);
    free(region);
}

void profi_digest_free(profi_digest *digest)
{
    profi_map_free(&digest->regions_by_name, free_region);
    profi_vector_free(&digest->region_totals);
    profi_kernels_free(&digest->kernels_by_symbol);
    profi_map_free(&digest->walk.chosen, NULL);
    for (size_t i = 0; i < PROFI_COUNT(digest->tables); i++)
        prof_sample_free(digest->tables[i]);
}

void profi_roster_free(profi_roster *roster)
{
    for (int kind = 0; kind < PROFI_ROW_KINDS; kind++)
        profi_map_free(&roster->candidates[kind], free);
}
