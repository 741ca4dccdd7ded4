#include "analysis/views/views.h"

#include "analysis/totals/lines.h"

#include <stdlib.h>

profi_device_source profi_view_device_source(const profi_view *view)
{
    return (profi_device_source){view->identify, view->context};
}

void profi_view_describe_losses(const profi_view *view, prof_sample *sample)
{
    profi_sample_add_uint(sample, "lost", profi_run_state_lost(view->state));
    if (view->state->folded)
        profi_sample_add_uint(sample, "folded", view->state->folded);
}

static void describe_kinds(const profi_kind_totals kinds[PROFI_OPERATION_KINDS],
                           prof_sample *sample)
{
    const profi_kind_totals *copies = &kinds[PROFI_MEMCPY], *sets = &kinds[PROFI_MEMSET];
    profi_sample_add_uint(sample, "kernels", kinds[PROFI_KERNEL].count);
    profi_sample_add_uint(sample, "kernel_ns", kinds[PROFI_KERNEL].ns);
    profi_sample_add_uint(sample, "memcpys", copies->count);
    profi_sample_add_uint(sample, "memcpy_ns", copies->ns);
    profi_sample_add_uint(sample, "memcpy_bytes", copies->bytes);
    profi_sample_add_throughput(sample, "memcpy_throughput", copies->bytes, copies->ns);
    profi_sample_add_uint(sample, "memsets", sets->count);
    profi_sample_add_uint(sample, "memset_ns", sets->ns);
    profi_sample_add_uint(sample, "memset_bytes", sets->bytes);
}

uint64_t profi_view_communication_ns(const profi_view *view)
{
    const profi_totals *totals = view->totals;
    uint64_t ns = profi_kernels_communication_ns(&totals->other_kernels);
    for (size_t id = 1; id < totals->paths.count; id++)
        ns += profi_kernels_communication_ns(&profi_totals_of_path(totals, id)->kernels);
    return ns;
}

prof_sample *profi_view_run(const profi_view *view)
{
    prof_sample *sample = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    profi_sample_add_uint(sample, "run_ns", view->state->now_ns - view->state->start_ns);
    profi_kind_totals kinds[PROFI_OPERATION_KINDS] = {0};
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&view->totals->devices, &cursor));) {
        for (int kind = 0; kind < PROFI_OPERATION_KINDS; kind++) {
            kinds[kind].count += device->kinds[kind].count;
            kinds[kind].ns += device->kinds[kind].ns;
            kinds[kind].bytes += device->kinds[kind].bytes;
        }
    }
    if (view->state->traced || view->totals->devices.count) {
        describe_kinds(kinds, sample);
        profi_sample_add_uint(sample, "communication_ns", profi_view_communication_ns(view));
        profi_sample_add_uint(sample, "sync_ns", view->totals->sync_ns);
    }
    if (view->totals->disturbed)
        profi_sample_add_uint(sample, "disturbed", view->totals->disturbed);
    profi_view_describe_losses(view, sample);
    return sample;
}

void profi_view_describe_name(const profi_view *view, const profi_name_totals *region,
                              prof_sample *sample)
{
    if (!region->paths->next_of_name) {
        profi_region_totals_describe(&region->paths->totals, profi_view_device_source(view),
                                     sample);
    } else {
        profi_region_totals sum = {0};
        for (const profi_path_totals *sums = region->paths; sums; sums = sums->next_of_name)
            if (!profi_region_totals_merge(&sum, &sums->totals, !sums->path->recursive))
                profi_sample_spoil(sample);
        profi_region_totals_describe(&sum, profi_view_device_source(view), sample);
        profi_region_totals_free(&sum, NULL);
    }
    profi_view_describe_losses(view, sample);
}

prof_sample *profi_view_region(const profi_view *view)
{
    const profi_name_totals *region = view->region;
    prof_sample *sample =
        profi_sample_create(PROF_SOURCE_REGION, view->state->now_ns, region->name->text, "");
    profi_view_describe_name(view, region, sample);
    return sample;
}

prof_sample *profi_view_watch(const profi_view *view, const prof_name *name,
                              const profi_watch *watch)
{
    prof_sample *sample =
        profi_sample_create(PROF_SOURCE_REGION, view->state->now_ns, name->text, "");
    profi_region_totals_describe(&watch->totals, profi_view_device_source(view), sample);
    profi_view_describe_losses(view, sample);
    return sample;
}

static prof_sample *view_lines(const profi_view *view, bool with_frames)
{
    prof_sample *sample = view->region ? profi_view_region(view) : profi_view_run(view);
    profi_lines_describe(&view->totals->stacks, view->region ? view->region->name : NULL,
                         with_frames, sample);
    return sample;
}

prof_sample *profi_view_lines(const profi_view *view)
{
    return view_lines(view, true);
}

prof_sample *profi_view_bare_lines(const profi_view *view)
{
    return view_lines(view, false);
}

static int by_id(const void *a, const void *b)
{
    return PROFI_ORDER((*(profi_device_totals *const *)a)->id,
                       (*(profi_device_totals *const *)b)->id);
}

static void describe_busy(const profi_busy *busy, const profi_run_state *state, prof_sample *row)
{
    uint64_t span_ns = busy->last_ns - busy->first_ns;
    profi_sample_add_uint(row, "busy_ns", busy->busy_ns);
    profi_sample_add_uint(row, "span_ns", span_ns);
    profi_sample_add_uint(row, "late_operations", busy->late);
    if (!span_ns || profi_run_state_skips(state, busy->first_ns, busy->last_ns))
        return;
    double percent = 100.0 * (double)busy->busy_ns / (double)span_ns;
    profi_sample_add(row, "utilization", PROF_COUNTER_PERCENT, (profi_value){.d = percent});
    profi_sample_add(row, "utilization_level", PROF_COUNTER_UTILIZATION_LEVEL,
                     (profi_value){.u = (uint64_t)(percent + 5) / 10});
}

prof_sample *profi_view_devices(const profi_view *view)
{
    prof_sample *run = profi_view_run(view);
    profi_vector sorted = {0};
    if (!profi_map_sorted(&view->totals->devices, by_id, &sorted))
        profi_sample_spoil(run);
    for (size_t i = 0; i < sorted.count; i++) {
        const profi_device_totals *device = profi_vector_pointer(&sorted, i);
        profi_device_identity identity = view->identify(view->context, device->id);
        prof_sample *row =
            profi_sample_add_child(run, PROF_SOURCE_DEVICE, identity.name, identity.uuid);
        profi_sample_add_uint(row, "id", device->id);
        if (profi_peak_bandwidth(&identity))
            profi_sample_add(row, "peak_bandwidth", PROF_COUNTER_THROUGHPUT,
                             (profi_value){.u = profi_peak_bandwidth(&identity)});
        describe_busy(&device->busy, view->state, row);
        describe_kinds(device->kinds, row);
        const profi_distribution *delays = &device->launch_delays;
        if (delays->count)
            profi_distribution_describe_ns(delays, (uint64_t)delays->sum.integer,
                                           PROFI_STATISTIC_NAMES("launch_delay_ns"), row);
        profi_sample_add_uint(row, "lost", profi_run_state_lost(view->state));
    }
    profi_vector_free(&sorted);
    return run;
}

prof_sample *profi_view_transfers(const profi_view *view)
{
    prof_sample *run = profi_view_run(view);
    profi_kernels_describe(&view->totals->transfers, profi_run_state_lost(view->state), run);
    return run;
}

prof_sample *profi_view_open(const profi_view *view)
{
    prof_sample *run = profi_view_run(view);
    profi_open_describe(view->open, view->open_count, run);
    return run;
}

prof_sample *profi_view_health(const profi_view *view)
{
    const profi_run_state *state = view->state;
    prof_sample *health = profi_sample_create(PROF_SOURCE_HEALTH, state->now_ns, "", "");
    profi_sample_add_uint(health, "lost", profi_run_state_lost(state));
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        profi_sample_add_uint(health, profi_loss_name(cause), state->lost[cause]);
    profi_sample_add_uint(health, "folded", state->folded);
    for (int i = 0; i < PROFI_SOURCES; i++) {
        const profi_source_state *source = &state->sources[i];
        if (!*source->reason)
            continue;
        prof_sample *row = profi_sample_add_child(health, PROF_SOURCE_HEALTH, profi_source_name(i),
                                                  source->reason);
        profi_sample_add_uint(row, "on", source->on);
        profi_sample_add_uint(row, "warning", source->warning);
    }
    return health;
}

const prof_counter *profi_shown_counter(const prof_sample *row, const char *name)
{
    if (!prof_sample_find(row, "all_threads_operations"))
        return prof_sample_find(row, name);
    char wider[64];
    snprintf(wider, sizeof wider, "all_threads_%s", name);
    const prof_counter *counter = prof_sample_find(row, wider);
    /* One thread's mean would be misread beside the total of all. */
    return counter || !strcmp(name, "gpu_ns.mean") ? counter : prof_sample_find(row, name);
}

uint64_t profi_shown_uint(const prof_sample *row, const char *name)
{
    const prof_counter *counter = name ? profi_shown_counter(row, name) : NULL;
    return counter ? counter->value.u : 0;
}

profi_standing profi_standing_of(const prof_sample *row, const char *counter)
{
    return (profi_standing){profi_shown_uint(row, counter), row->name};
}

int profi_standing_compare(const void *left, const void *right)
{
    const profi_standing *a = left, *b = right;
    return a->value != b->value ? PROFI_ORDER(b->value, a->value) : strverscmp(a->name, b->name);
}

static int largest_first(const void *left, const void *right, void *counter)
{
    profi_standing a = profi_standing_of(*(prof_sample *const *)left, counter);
    profi_standing b = profi_standing_of(*(prof_sample *const *)right, counter);
    return profi_standing_compare(&a, &b);
}

void profi_sort_rows(prof_sample *parent, const char *counter)
{
    profi_vector *rows = &parent->children;
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof parent, largest_first, (void *)counter);
    for (size_t i = 0; i < rows->count; i++)
        profi_sort_rows(profi_vector_pointer(rows, i), counter);
}
