/* The rules that read one device's ledger. */
#include "analysis/findings/rules.h"

#include <inttypes.h>

/* Idle time that has no one cause is a finding from this share of the span. */
#define SPREAD_PERCENT 10
/* A finding that holds this share of the time that a device waits for the host explains it. */
#define EXPLAINS_PERCENT 80

#define DEVICE "device %" PRIu32
#define OF_SPAN(exam, ns) profi_phrase_percent(ns, (exam)->device->span_ns).text

typedef bool stake_filter(const profi_examination *exam, const profi_stake *stake);

/* Sums the stakes that pass, and returns the largest of them, or NULL. */
static const profi_stake *sum_stakes(const profi_examination *exam, stake_filter *passes,
                                     profi_stake *sum)
{
    const profi_stake *largest = NULL, *stakes = exam->device->stakes;
    *sum = (profi_stake){0};
    for (size_t i = 0; i < exam->device->stake_count; i++) {
        if (!passes(exam, &stakes[i]))
            continue;
        largest = largest ? largest : &stakes[i];
        profi_stake_merge(sum, &stakes[i]);
    }
    return largest;
}

static profi_finding finding_at(const profi_stake *stake, uint64_t ns, uint64_t count)
{
    return (profi_finding){ns, count, stake->path, .stack = stake->stack, .period = stake->longest};
}

static bool launches_nothing(const profi_examination *exam, const profi_path *path)
{
    if (!path || !path->name)
        return false;
    const profi_work *work = &profi_totals_of_path(exam->view->totals, path->id)->totals.work;
    return !profi_work_operations(work) && !work->other_threads_gpu_ns;
}

/* Even in short gaps, a region starves the device if it launches nothing, or only seldom. */
static bool is_starving_briefly(const profi_examination *exam, const profi_stake *stake)
{
    return stake->kind == PROFI_STAKE_SHORT_GAPS &&
           (stake->ns >= stake->count * PROFI_LONG_STAY_NS || launches_nothing(exam, stake->path));
}

static bool is_starving(const profi_examination *exam, const profi_stake *stake)
{
    return stake->kind == PROFI_STAKE_LONG_GAPS || is_starving_briefly(exam, stake);
}

static bool has_same_region(const profi_examination *exam, const profi_stake *a,
                            const profi_stake *b)
{
    return a->path && b->path ? exam->series[a->path->id].key == exam->series[b->path->id].key
                              : a->path == b->path;
}

static void find_starving(profi_examination *exam, const profi_stake *sum)
{
    profi_finding finding = finding_at(sum, sum->ns, sum->count);
    if (!sum->path || !sum->path->name)
        finding.remedy =
            "Put regions around the host's work there to see what it is, then overlap it with the "
            "GPU's or make it faster. If the program only waits for input there, as a server does "
            "between requests, nothing is slow: the GPU has room for more work.";
    char longest[64] = "";
    if (sum->count > 1)
        snprintf(longest, sizeof longest, "; the longest took %s,",
                 PROFI_NS(profi_period_ns(sum->longest)));
    profi_find(exam, finding,
               "The GPU is starved while the host is %s. For %s, %s of its span, " DEVICE
               " had nothing to run, in %s%s at %s.",
               profi_phrase_in(exam, sum->path).text, PROFI_NS(sum->ns), OF_SPAN(exam, sum->ns),
               exam->device->totals->id, profi_phrase_count(sum->count, "gap").text, longest,
               profi_phrase_time(exam, sum->longest.start_ns).text);
}

/* A region has at most two starving stakes, for its long and its short gaps, and is reported at the
 * larger. The stakes come largest first, so the search ends where twice one is too little. */
void profi_rule_starved(profi_examination *exam)
{
    const profi_stake *stakes = exam->device->stakes, *end = stakes + exam->device->stake_count;
    for (const profi_stake *at = stakes; at < end && profi_is_at_stake(exam, 2 * at->ns); at++) {
        if (!is_starving(exam, at))
            continue;
        profi_stake sum = *at;
        bool is_larger = true;
        for (const profi_stake *other = stakes; other < end; other++) {
            if (other == at || !has_same_region(exam, at, other) || !is_starving(exam, other))
                continue;
            is_larger = other > at;
            profi_stake_merge(&sum, other);
        }
        if (is_larger && profi_is_at_stake(exam, sum.ns))
            find_starving(exam, &sum);
    }
}

static bool is_launching(const profi_examination *exam, const profi_stake *stake)
{
    return stake->kind == PROFI_STAKE_SHORT_GAPS && !is_starving_briefly(exam, stake);
}

static uint64_t operations_of(const profi_device_totals *device)
{
    return device->kinds[PROFI_KERNEL].count + device->kinds[PROFI_MEMCPY].count +
           device->kinds[PROFI_MEMSET].count;
}

void profi_rule_launch_bound(profi_examination *exam)
{
    const profi_ledger *ledger = exam->device->ledger;
    const profi_device_totals *device = exam->device->totals;
    profi_stake starving, launching;
    sum_stakes(exam, is_starving_briefly, &starving);
    const profi_stake *largest = sum_stakes(exam, is_launching, &launching);
    uint64_t ns = ledger->short_ns - PROFI_MIN(starving.ns, ledger->short_ns);
    if (!profi_is_at_stake(exam, ns))
        return;
    profi_finding finding = {ns, ledger->short_gaps, .period = ledger->worst_burst.period};
    char where[sizeof(profi_phrase) + 64] = "";
    if (largest && largest->path && largest->path->name && largest->ns >= launching.ns / 4) {
        finding.path = largest->path;
        snprintf(where, sizeof where, " The host spent the largest part of that %s.",
                 profi_phrase_in(exam, largest->path).text);
    }
    bool has_graphs = ledger->short_graph_gaps > ledger->short_gaps / 2;
    if (has_graphs)
        finding.remedy = "Put more work in each graph, or launch the next before this one ends.";
    if (ledger->short_gaps_after_waits > ledger->short_gaps / 2)
        finding.remedy = "Most of these gaps follow a wait for the GPU, such as the reading of a "
                         "result. Remove those waits first, since a graph cannot hold one. Then "
                         "capture the launches in a graph, or give each more work.";
    profi_find(exam, finding,
               "Launch-bound: " DEVICE " runs its work faster than the host launches it. It did %s "
               "of work in %s, and waited in %s under 1 ms. %s could save at most %s, %s of its "
               "span.%s",
               device->id, PROFI_NS(device->busy.busy_ns),
               profi_phrase_count(operations_of(device), "operation").text,
               profi_phrase_count(ledger->short_gaps, "gap").text,
               has_graphs ? "Larger graphs" : "A CUDA graph", PROFI_NS(ns), OF_SPAN(exam, ns),
               where);
}

static bool is_blocking_copy(const profi_examination *exam, const profi_stake *stake)
{
    (void)exam;
    return stake->kind == PROFI_STAKE_WAIT && (stake->detail == PROFI_WAIT_PAGEABLE_COPY ||
                                               stake->detail == PROFI_WAIT_SYNCHRONOUS_COPY);
}

static bool is_synchronisation(const profi_examination *exam, const profi_stake *stake)
{
    return stake->kind == PROFI_STAKE_WAIT && !is_blocking_copy(exam, stake);
}

static void find_waits(profi_examination *exam, stake_filter *passes, const char *what)
{
    profi_stake sum;
    const profi_stake *largest = sum_stakes(exam, passes, &sum);
    if (!largest || !profi_is_at_stake(exam, sum.ns))
        return;
    char most[64] = "";
    if (largest->count < sum.count)
        snprintf(most, sizeof most, "; %s of that", PROFI_NS(largest->ns));
    profi_find(
        exam, finding_at(largest, sum.ns, sum.count),
        "%s the GPU idle. %s, so " DEVICE " ran dry for %s in %s, %s of its span%s at %s %s.", what,
        sum.call_ns > sum.ns / 2 ? "While the host is blocked it launches nothing"
                                 : "The host prepares its next work only once the GPU has finished",
        exam->device->totals->id, PROFI_NS(sum.ns), profi_phrase_count(sum.count, "gap").text,
        OF_SPAN(exam, sum.ns), *most ? most : ", all",
        largest->name ? profi_label_of(largest->name->text).text : "a synchronising call",
        profi_phrase_in(exam, largest->path).text);
}

void profi_rule_synchronisation(profi_examination *exam)
{
    find_waits(exam, is_synchronisation, "Synchronising leaves");
}

void profi_rule_blocking_copy(profi_examination *exam)
{
    find_waits(exam, is_blocking_copy, "Pageable or synchronous copies leave");
}

void profi_rule_host_bound(profi_examination *exam)
{
    const profi_ledger *ledger = exam->device->ledger;
    uint64_t ns = ledger->host_ns;
    if (!profi_is_at_stake(exam, ns) || ns < exam->device->span_ns / 100 * SPREAD_PERCENT ||
        profi_largest_found_ns(exam) >= ns / 100 * EXPLAINS_PERCENT)
        return;
    profi_vector regions = {0};
    exam->out_of_memory |= !profi_idle_by_region(ledger, exam->series, &regions);
    const profi_stake *stakes = regions.items;
    char second[sizeof(profi_phrase) + 64] = "";
    if (regions.count > 1)
        snprintf(second, sizeof second, ", and for %s %s", PROFI_NS(stakes[1].ns),
                 profi_phrase_in(exam, stakes[1].path).text);
    if (regions.count)
        profi_find(
            exam,
            (profi_finding){ns, ledger->gaps, stakes->path, .period = ledger->longest_host_gap},
            "The host cannot keep up with " DEVICE ". The GPU waited for it for %s, %s of its "
            "span, and its idle time is spread over %s. For %s the host was %s%s.",
            exam->device->totals->id, PROFI_NS(ns), OF_SPAN(exam, ns),
            profi_phrase_count(ledger->gaps, "gap").text, PROFI_NS(stakes->ns),
            profi_phrase_in(exam, stakes->path).text, second);
    profi_vector_free(&regions);
}

static bool is_late_start(const profi_examination *exam, const profi_stake *stake)
{
    (void)exam;
    return stake->kind == PROFI_STAKE_LATE_START;
}

void profi_rule_late_start(profi_examination *exam)
{
    profi_stake sum;
    const profi_stake *largest = sum_stakes(exam, is_late_start, &sum);
    if (!largest || !profi_is_at_stake(exam, sum.ns))
        return;
    profi_finding finding = finding_at(largest, sum.ns, sum.count);
    finding.kernel = largest->name;
    bool in_call = sum.call_ns > sum.ns / 2;
    if (in_call)
        finding.remedy =
            "If these are first launches, which load or compile code, warm up before "
            "the work that matters; otherwise look for threads that hold up the driver.";
    profi_find(exam, finding,
               "%s In %s, " DEVICE " was idle for %s, %s of its span; %s of that was before %s, "
               "launched %s.",
               in_call ? "Slow launch calls leave the GPU idle."
                       : "Launched work waits while the GPU is idle.",
               profi_phrase_count(sum.count, "gap").text, exam->device->totals->id,
               PROFI_NS(sum.ns), OF_SPAN(exam, sum.ns), PROFI_NS(largest->ns),
               profi_phrase_kernel(largest->name).text, profi_phrase_in(exam, largest->path).text);
}

void profi_rule_short_operations(profi_examination *exam)
{
    const profi_device_totals *device = exam->device->totals;
    uint64_t ns = exam->device->ledger->spacing_ns, operations = operations_of(device);
    if (!profi_is_at_stake(exam, ns) || ns < exam->device->span_ns / 100 * SPREAD_PERCENT)
        return;
    profi_find(
        exam,
        (profi_finding){ns, operations, .period = {device->busy.first_ns, device->busy.last_ns}},
        "Operations are too short to keep " DEVICE " busy. Its %s took %s on average, and "
        "the spaces between those that were already queued add up to %s, %s of its span.",
        device->id, profi_phrase_count(operations, "operation").text,
        PROFI_NS(device->busy.busy_ns / operations), PROFI_NS(ns), OF_SPAN(exam, ns));
}

/* The time that ranks wait for a straggler is that finding's. */
void profi_rule_exposed_communication(profi_examination *exam)
{
    const profi_ledger *ledger = exam->device->ledger;
    uint64_t exposed_ns = profi_ledger_exposed_ns(ledger);
    uint64_t waiting_ns = PROFI_MIN(profi_straggler_ns(exam->processes), exposed_ns);
    if (!profi_is_at_stake(exam, exposed_ns - waiting_ns))
        return;
    char waiting[96] = "";
    if (waiting_ns)
        snprintf(waiting, sizeof waiting, " Up to %s of it is waiting for the slowest rank.",
                 PROFI_NS(waiting_ns));
    const profi_stake *longest = &ledger->exposed;
    profi_finding finding = finding_at(longest, exposed_ns - waiting_ns, 0);
    finding.kernel = longest->name;
    profi_find(exam, finding,
               "Communication is exposed. For %s, %s of its span, " DEVICE
               " ran communication kernels and no others; the longest stretch was %s of %s, "
               "launched %s.%s",
               PROFI_NS(exposed_ns), OF_SPAN(exam, exposed_ns), exam->device->totals->id,
               PROFI_NS(profi_period_ns(longest->longest)), profi_phrase_kernel(longest->name).text,
               profi_phrase_in(exam, longest->path).text, waiting);
}

/* A kernel that is named after a collective may use few blocks on purpose. */
static bool may_communicate(const prof_name *symbol)
{
    static const char *const words[] = {"all_reduce", "allreduce", "all_gather", "allgather",
                                        "reduce_scatter"};
    for (size_t i = 0; symbol && i < PROFI_COUNT(words); i++)
        if (strcasestr(symbol->text, words[i]))
            return true;
    return false;
}

void profi_rule_small_grid(profi_examination *exam)
{
    const profi_view *view = exam->view;
    uint64_t processors =
        view->identify(view->context, exam->device->totals->id).properties[PROFI_MULTIPROCESSORS];
    const profi_stake *largest = NULL;
    uint64_t ns = 0, unused_ns = 0, count = 0;
    for (size_t i = 0; i < exam->device->stake_count; i++) {
        const profi_stake *stake = &exam->device->stakes[i];
        if (stake->kind != PROFI_STAKE_LONE_KERNEL || !stake->detail ||
            stake->detail > processors / 2 || may_communicate(stake->name))
            continue;
        largest = largest ? largest : stake;
        ns += stake->ns;
        count += stake->count;
        unused_ns += stake->ns - stake->ns / processors * stake->detail;
    }
    if (!largest || !profi_is_at_stake(exam, unused_ns))
        return;
    profi_finding finding = finding_at(largest, unused_ns, count);
    finding.kernel = largest->name;
    profi_find(exam, finding,
               "Grids are too small for " DEVICE ". For %s, %s of its span, it ran a single kernel "
               "with blocks for at most half of its %" PRIu64 " multiprocessors; %s of that was "
               "%s, with %s, launched %s.",
               exam->device->totals->id, PROFI_NS(ns), OF_SPAN(exam, ns), processors,
               PROFI_NS(largest->ns), profi_phrase_kernel(largest->name).text,
               profi_phrase_count(largest->detail, "block").text,
               profi_phrase_in(exam, largest->path).text);
}
