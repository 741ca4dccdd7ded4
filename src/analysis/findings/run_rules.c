/* The rules about a whole run: its kernels, its ranks and threads, and the cost of its events. */
#include "analysis/findings/findings.h"
#include "analysis/findings/rules.h"

#include <inttypes.h>
#include <stdlib.h>

/* A pair of events on an H100, as docs/performance.md gives it. */
#define EVENT_PAIR_NS 2244

typedef struct {
    const profi_kernel_totals *largest_row; /* that of the path which launches it most */
    const profi_path *path;
    uint64_t ns, calls;
} kernel_sum;

static uint64_t total_ns(const profi_kernel_totals *row)
{
    return (uint64_t)row->durations.sum.integer;
}

/* The kernels that were launched in a path; for the root, also those that are pooled. */
static const profi_map *table_of(const profi_totals *totals, size_t id)
{
    return id ? &profi_totals_of_path(totals, id)->kernels : &totals->other_kernels;
}

/* Fills a vector, by symbol id, with 1 more than each computing kernel's time. */
static bool sum_kernels(const profi_totals *totals, profi_vector *sums)
{
    for (size_t id = 0; id < totals->paths.count; id++) {
        const profi_kernel_totals *row;
        for (uint32_t cursor = 0; (row = profi_map_next(table_of(totals, id), &cursor));) {
            if (row->symbol == totals->names->other || profi_kernel_is_communication(row->symbol))
                continue;
            if (!profi_vector_extend(sums, sizeof(uint64_t), row->symbol->id + (size_t)1))
                return false;
            uint64_t *sum = (uint64_t *)sums->items + row->symbol->id;
            *sum += total_ns(row) + !*sum;
        }
    }
    return true;
}

static kernel_sum sum_kernel(const profi_totals *totals, size_t symbol_id)
{
    kernel_sum sum = {0};
    for (size_t id = 0; id < totals->paths.count; id++) {
        const profi_kernel_totals *row = profi_map_get(table_of(totals, id), symbol_id);
        if (!row)
            continue;
        if (!sum.largest_row || total_ns(row) > total_ns(sum.largest_row))
            sum = (kernel_sum){row, profi_totals_of_path(totals, id)->path, sum.ns, sum.calls};
        sum.ns += total_ns(row);
        sum.calls += row->durations.count;
    }
    return sum;
}

static uint64_t all_kernels_ns(const profi_totals *totals)
{
    uint64_t ns = 0;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&totals->devices, &cursor));)
        ns += device->kinds[PROFI_KERNEL].ns;
    return ns;
}

/* Leaves `dominant` as it is if there is none. That a program's only kernel takes all of its time
 * is no news. False without memory. */
static bool find_dominant(const profi_totals *totals, kernel_sum *dominant)
{
    profi_vector sums = {0};
    bool complete = sum_kernels(totals, &sums);
    const uint64_t *all = sums.items;
    uint64_t next = 0, all_ns = all_kernels_ns(totals);
    size_t top = 0;
    for (size_t id = 1; id < sums.count; id++) {
        next = PROFI_MAX(next, PROFI_MIN(all[top], all[id]));
        top = all[id] > all[top] ? id : top;
    }
    if (complete && next && all_ns && all[top] - 1 >= all_ns / 2 && all[top] - 1 >= 2 * (next - 1))
        *dominant = sum_kernel(totals, top);
    profi_vector_free(&sums);
    return complete;
}

bool profi_find_dominant_kernel(const profi_totals *totals, const prof_name **symbol)
{
    kernel_sum top = {0};
    bool complete = find_dominant(totals, &top);
    *symbol = top.largest_row ? top.largest_row->symbol : NULL;
    return complete;
}

/* No record says how much faster a kernel could be, so the gain is that of a stated tenth. */
void profi_rule_dominant_kernel(profi_examination *exam)
{
    const profi_totals *totals = exam->view->totals;
    kernel_sum *top = &(kernel_sum){0};
    exam->out_of_memory |= !find_dominant(totals, top);
    if (!top->largest_row)
        return;
    uint64_t all_ns = all_kernels_ns(totals), most_busy_ns = 0;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&totals->devices, &cursor));)
        most_busy_ns = PROFI_MAX(most_busy_ns,
                                 PROFI_MIN(device->busy.busy_ns, device->kinds[PROFI_KERNEL].ns));
    uint64_t ns = (uint64_t)((double)top->ns / (double)all_ns * (double)most_busy_ns / 10);
    const profi_operation *latest = &top->largest_row->latest;
    if (profi_is_at_stake(exam, ns))
        profi_find(exam,
                   (profi_finding){ns, top->calls, top->path, latest->symbol,
                                   .period = {latest->start_ns, latest->end_ns}},
                   "One kernel dominates: %s. It took %s in %s, %s of all kernel time, most of all "
                   "%s. Each tenth taken off it gains %s.",
                   profi_phrase_kernel(latest->symbol).text, PROFI_NS(top->ns),
                   profi_phrase_count(top->calls, "call").text,
                   profi_phrase_percent(top->ns, all_ns).text,
                   profi_phrase_in(exam, top->path).text, PROFI_NS(ns));
}

static uint64_t usual_work_ns(const prof_sample *processes)
{
    return profi_sample_uint(processes, profi_sample_uint(processes, "processes") > 2
                                            ? "work_ns.median"
                                            : "work_ns.min");
}

uint64_t profi_straggler_ns(const prof_sample *processes)
{
    if (profi_sample_uint(processes, "late_ns"))
        return profi_sample_uint(processes, "late_ns");
    return *prof_sample_name(processes)
               ? profi_sample_uint(processes, "work_ns.max") - usual_work_ns(processes)
               : 0;
}

void profi_rule_straggling_rank(profi_examination *exam)
{
    uint64_t ns = profi_straggler_ns(exam->processes);
    if (!profi_is_at_stake(exam, ns))
        return;
    if (profi_sample_uint(exam->processes, "late_ns")) {
        profi_find(
            exam,
            (profi_finding){.ns = ns,
                            .remedy = "Report on that rank's trace alone, to see what its host "
                                      "does while its GPU is idle."},
            "One process straggles: %s. The others waited %s for it in communication, though its "
            "GPU work does not stand out.",
            profi_label_of(exam->processes->name).text, PROFI_NS(ns));
        return;
    }
    uint64_t usual_ns = usual_work_ns(exam->processes);
    profi_find(exam, (profi_finding){.ns = ns},
               "One process straggles: %s. Without communication, its work on the %s took %s, "
               "against a usual %s, which is %s more.",
               profi_label_of(exam->processes->name).text,
               strcmp(exam->processes->detail, "gpu") ? "host" : "GPU", PROFI_NS(usual_ns + ns),
               PROFI_NS(usual_ns), profi_phrase_percent(ns, usual_ns).text);
}

/* The threads of one process that ran a region. */
typedef struct {
    const profi_path *path;
    uint32_t slowest;
    uint64_t threads, slowest_ns, next_ns, fewest_calls, most_calls;
} team;

static bool sum_teams(const profi_history *history, profi_map *teams)
{
    const profi_host_thread *thread;
    const profi_thread_share *share;
    for (uint32_t cursor = 0; (thread = profi_map_next(&history->threads, &cursor));) {
        for (uint32_t at = 0; (share = profi_map_next(&thread->shares, &at));) {
            team *all = profi_map_ensure(teams, share->path->name->id, sizeof *all);
            if (!all)
                return false;
            uint64_t ns = share->host_ns - PROFI_MIN(share->sync_ns, share->host_ns);
            all->fewest_calls =
                all->threads++ ? PROFI_MIN(all->fewest_calls, share->calls) : share->calls;
            all->most_calls = PROFI_MAX(all->most_calls, share->calls);
            all->next_ns = PROFI_MAX(all->next_ns, PROFI_MIN(all->slowest_ns, ns));
            if (ns < all->slowest_ns)
                continue;
            all->slowest_ns = ns;
            all->slowest = thread->id;
            all->path = share->path;
        }
    }
    return true;
}

/* Threads that take equally many turns at a region are taken to share out one job. */
static void find_straggling_thread(profi_examination *exam, const team *all)
{
    uint64_t ns = PROFI_MIN(all->slowest_ns - all->next_ns, exam->most_idle_ns);
    if (all->threads < 2 || all->most_calls - all->fewest_calls > all->most_calls / 10 ||
        all->slowest_ns < all->next_ns + all->next_ns / 4 || !profi_is_at_stake(exam, ns))
        return;
    const profi_path_facts *paths = exam->view->totals->accounts->paths.items;
    const profi_instance_facts *longest = &paths[all->path->id].longest_on_host;
    profi_find(exam,
               (profi_finding){ns, all->most_calls, all->path,
                               .period = {longest->start_ns, longest->start_ns + longest->host_ns}},
               "One thread straggles %s. Thread %" PRIu32 " worked there for %s, and the next of "
               "the %s that run it equally often for %s.",
               profi_phrase_in(exam, all->path).text, all->slowest, PROFI_NS(all->slowest_ns),
               profi_phrase_count(all->threads, "thread").text, PROFI_NS(all->next_ns));
}

void profi_rule_straggling_thread(profi_examination *exam)
{
    const profi_accounts *accounts = exam->view->totals->accounts;
    for (size_t i = 0; !accounts->incomplete && i < accounts->histories.count; i++) {
        const profi_history *history = profi_vector_pointer(&accounts->histories, i);
        if (!history || history->threads.count < 2)
            continue;
        profi_map teams = {0};
        exam->out_of_memory |= !sum_teams(history, &teams);
        const team *all;
        for (uint32_t at = 0; !exam->out_of_memory && (all = profi_map_next(&teams, &at));)
            find_straggling_thread(exam, all);
        profi_map_free(&teams, free);
    }
}

/* The most time for which a device ran nothing, within its span; without any, the whole run. */
static uint64_t most_unused_ns(const profi_examination *exam)
{
    const profi_map *devices = &exam->view->totals->devices;
    uint64_t ns = devices->count ? 0 : exam->span_ns;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor));)
        ns = PROFI_MAX(ns, device->busy.last_ns - device->busy.first_ns - device->busy.busy_ns);
    return ns;
}

/* The run does not time its own events, so the text gives the count and says whose price it uses.
 * Events delay a stream even while the host is ahead, which shows as gaps of any cause. */
void profi_rule_event_cost(profi_examination *exam)
{
    const profi_totals *totals = exam->view->totals;
    const profi_path *most = NULL;
    uint64_t count = 0, most_count = 0;
    for (size_t id = 1; id < totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        uint64_t timed = sums->totals.times[PROFI_EVENT_TIME].count;
        count += timed;
        most = timed > most_count ? sums->path : most;
        most_count = PROFI_MAX(most_count, timed);
    }
    uint64_t cost_ns = count * EVENT_PAIR_NS / PROFI_MAX(totals->accounts->process_count, 1);
    uint64_t ns = PROFI_MIN(cost_ns, most_unused_ns(exam));
    if (ns < PROFI_LEAST_STAKE_NS || ns <= exam->span_ns / 100)
        return;
    /* Without traced kernels, a region that gave up its stream would have no GPU time at all. */
    bool traced = totals->devices.count;
    profi_find(exam,
               (profi_finding){ns, count, .path = most,
                               .remedy = traced ? NULL
                                                : "Time fewer and longer regions with events, or "
                                                  "raise events_every."},
               "Timing with CUDA events may be slowing the run. It timed %s that way, and %s has "
               "%s of them. If each took the %s that a pair of events takes on an H100, that is "
               "%s, %s of the %s.",
               profi_phrase_count(count, "instance").text, profi_phrase_region(exam, most).text,
               profi_phrase_percent(most_count, count).text, PROFI_NS(EVENT_PAIR_NS),
               PROFI_NS(cost_ns), profi_phrase_percent(cost_ns, exam->span_ns).text,
               traced ? "span" : "run");
}
