#include "analysis/findings/findings.h"

#include "analysis/findings/rules.h"
#include "analysis/names/demangle.h"
#include "core/stacks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#define MOST_FINDINGS_OF_RULE 3
#define DOMINANT_PERCENT 15
/* A device is barely used if another is busy for this many times as long. */
#define BARELY_USED_FACTOR 100

typedef struct profi_rule {
    const char *name; /* stable: programs match it */
    profi_rule_function *examine;
    bool of_device; /* it runs for each device whose idle time is known, and not once */
    const char *remedy;
} profi_rule;

/* They run in this order, and some look at what those before them have found. */
static const profi_rule rules[] = {
    {"starved", profi_rule_starved, true,
     "Do that work ahead of time on another thread or process, so that it overlaps the GPU's, or "
     "make it faster."},
    {"launch-bound", profi_rule_launch_bound, true,
     "Capture these launches in a CUDA graph, fuse the kernels, or give each more work."},
    {"synchronisation", profi_rule_synchronisation, true,
     "Wait less often, or launch the next work before waiting and then wait on an event; or "
     "shorten what the host does after the wait."},
    {"blocking-copy", profi_rule_blocking_copy, true,
     "Copy asynchronously to or from pinned memory, and read the result later."},
    {"host-bound", profi_rule_host_bound, true,
     "Cut the host's work between launches, with CUDA graphs or a compiler that fuses them, or "
     "give the GPU larger batches."},
    {"late-start", profi_rule_late_start, true,
     "Look on a timeline for what it waits for: an event, another device, another process on this "
     "GPU, or work that the trace does not hold."},
    {"short-operations", profi_rule_short_operations, true,
     "Fuse the short kernels, or give each more work."},
    {"exposed-communication", profi_rule_exposed_communication, true,
     "Overlap it with computation on another stream, or send less."},
    {"small-grid", profi_rule_small_grid, true,
     "Split the work into more blocks, batch it, or run other kernels beside it on other streams."},
    {"dominant-kernel", profi_rule_dominant_kernel, false,
     "Tune this kernel first; hardware counters say what limits it."},
    {"straggling-rank", profi_rule_straggling_rank, false,
     "Spread the work evenly over the ranks, or check that rank's GPU and its clocks."},
    {"straggling-thread", profi_rule_straggling_thread, false,
     "Spread the work evenly over the threads."},
    {"outliers", profi_rule_outliers, false,
     "Compare that instance with a usual one on a timeline."},
    {"event-cost", profi_rule_event_cost, false,
     "Give a region a stream only if you read its event_ns, since gpu_ns needs none (in C, pass "
     "PROF_NO_STREAM); or raise events_every."},
};

typedef struct {
    profi_finding facts;
    const profi_rule *rule;
    const profi_device_totals *device; /* or NULL */
    char *text;
} found;

bool profi_is_at_stake(const profi_examination *exam, uint64_t ns)
{
    uint64_t span_ns = exam->device ? exam->device->span_ns : exam->span_ns;
    return ns >= PROFI_LEAST_STAKE_NS && ns >= span_ns / 100 * PROFI_LEAST_PERCENT;
}

void profi_find(profi_examination *exam, profi_finding finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    found *added = text ? profi_vector_push(&exam->found, sizeof *added) : NULL;
    if (added)
        *added = (found){finding, exam->rule, exam->device ? exam->device->totals : NULL, text};
    else
        free(text);
    exam->out_of_memory |= !added;
}

uint64_t profi_largest_found_ns(const profi_examination *exam)
{
    const found *all = exam->found.items;
    uint64_t ns = 0;
    for (size_t i = exam->found.count; i-- && all[i].device == exam->device->totals;)
        ns = PROFI_MAX(ns, all[i].facts.ns);
    return ns;
}

bool profi_was_found(const profi_examination *exam, profi_rule_function *rule,
                     const profi_path *path)
{
    const found *all = exam->found.items;
    for (size_t i = 0; i < exam->found.count; i++)
        if (all[i].rule->examine == rule &&
            (!all[i].facts.path || all[i].facts.path->name == path->name))
            return true;
    return false;
}

/* ---- Running the rules ---- */

static void run_rules(profi_examination *exam)
{
    for (exam->rule = rules; exam->rule < rules + PROFI_COUNT(rules); exam->rule++)
        if (exam->rule->of_device == (exam->device != NULL))
            exam->rule->examine(exam);
}

static uint64_t span_of(const profi_device_totals *device)
{
    return device->busy.last_ns - device->busy.first_ns;
}

/* Such a device is idle because the program has no work for it, which no remedy changes. */
static bool is_barely_used(const profi_map *devices, const profi_device_totals *device)
{
    const profi_device_totals *other;
    for (uint32_t cursor = 0; (other = profi_map_next(devices, &cursor));)
        if (other->busy.busy_ns / BARELY_USED_FACTOR > device->busy.busy_ns)
            return true;
    return false;
}

static void examine_device(profi_examination *exam, const profi_device_totals *device,
                           const profi_ledger *ledger)
{
    const profi_stake *stake;
    for (uint32_t cursor = 0; (stake = profi_map_next(&ledger->stakes, &cursor));)
        exam->starved_ns[stake->path ? stake->path->id : 0] +=
            stake->kind == PROFI_STAKE_LATE_START ? stake->call_ns : stake->host_ns;
    profi_vector stakes = {0};
    exam->out_of_memory |= !profi_idle_stakes(ledger, exam->series, &stakes);
    exam->device =
        &(profi_examined_device){device, ledger, stakes.items, stakes.count, span_of(device)};
    run_rules(exam);
    exam->device = NULL;
    profi_vector_free(&stakes);
}

/* Returns why some device's idle time is unknown, or NULL. */
static const char *examine(profi_examination *exam)
{
    const profi_totals *totals = exam->view->totals;
    const char *unknown = NULL, *reason;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&totals->devices, &cursor));) {
        if (is_barely_used(&totals->devices, device))
            continue;
        const profi_ledger *ledger = profi_idle_ledger(exam->view, device, &reason);
        exam->span_ns = PROFI_MAX(exam->span_ns, span_of(device));
        if (ledger) {
            exam->most_idle_ns = PROFI_MAX(exam->most_idle_ns, ledger->host_ns + ledger->launch_ns);
            examine_device(exam, device, ledger);
        } else {
            unknown = reason;
            exam->out_of_memory |= !reason;
        }
    }
    if (unknown || !totals->devices.count)
        exam->most_idle_ns = UINT64_MAX;
    if (!totals->devices.count)
        exam->span_ns = exam->view->state->now_ns - exam->view->state->start_ns;
    for (size_t id = totals->paths.count - 1; id; id--) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        uint32_t parent = sums->path->parent->id;
        exam->starved_ns[parent] += exam->starved_ns[id];
        exam->communication_ns[id] += profi_kernels_communication_ns(&sums->kernels);
        exam->communication_ns[parent] += sums->path->helpers ? 0 : exam->communication_ns[id];
    }
    run_rules(exam);
    return unknown;
}

/* ---- The sample ---- */

static int largest_first(const void *left, const void *right)
{
    const found *a = left, *b = right;
    if (a->facts.ns != b->facts.ns)
        return PROFI_ORDER(b->facts.ns, a->facts.ns);
    return a->rule != b->rule ? PROFI_ORDER(a->rule, b->rule) : strverscmp(a->text, b->text);
}

/* One rule's findings on different devices are shown as one. For starving, they must also be in
 * the same region. */
static bool is_alike(const profi_examination *exam, const found *a, const found *b)
{
    if (a->rule != b->rule || !a->device || a->device == b->device)
        return false;
    const profi_path *of_a = a->facts.path, *of_b = b->facts.path;
    return a->rule->examine != profi_rule_starved || of_a == of_b ||
           (of_a && of_b && exam->series[of_a->id].key == exam->series[of_b->id].key);
}

static void describe_places(const profi_examination *exam, const profi_finding *facts,
                            prof_sample *row)
{
    if (facts->path && facts->path->name) {
        profi_series_name name = profi_series_name_of(exam->series, facts->path);
        profi_sample_add_child(row, PROF_SOURCE_REGION, profi_series_text(&name), "");
    }
    if (facts->kernel) {
        const char *symbol = facts->kernel->text;
        char *name = profi_demangle(symbol);
        profi_sample_add_child(row, PROF_SOURCE_KERNEL, name ? name : symbol, symbol);
        free(name);
    }
}

static void describe(const profi_examination *exam, const found *finding, uint64_t others,
                     prof_sample *table)
{
    const profi_finding *facts = &finding->facts;
    prof_sample *row =
        profi_sample_add_child(table, PROF_SOURCE_FINDING, finding->rule->name,
                               facts->remedy ? facts->remedy : finding->rule->remedy);
    profi_sample_add_uint(row, "ns", facts->ns);
    if (facts->count)
        profi_sample_add_uint(row, "count", facts->count);
    if (finding->device) {
        profi_sample_add_uint(row, "device", finding->device->id);
        profi_sample_add_uint(row, "devices", others + 1);
    }
    uint64_t zero_ns = profi_run_state_zero_ns(exam->view->state);
    if (facts->period.end_ns > zero_ns) {
        profi_sample_add_uint(row, "start_ns",
                              PROFI_MAX(facts->period.start_ns, zero_ns) - zero_ns);
        profi_sample_add_uint(row, "end_ns", facts->period.end_ns - zero_ns);
    }
    describe_places(exam, facts, row);

    profi_frame line;
    profi_phrase source = {""}, alike = {""};
    if (facts->stack && profi_stack_line(facts->stack, &line))
        snprintf(source.text, sizeof source.text, " See %s.",
                 profi_label_of(profi_frame_text_of(&line).text).text);
    if (others)
        snprintf(alike.text, sizeof alike.text, " The same was found on %.64s.",
                 profi_phrase_count(others, "other device").text);
    char text[2048];
    snprintf(text, sizeof text, "%s%s%s", finding->text, source.text, alike.text);
    profi_sample_set_verdict(row, text);
}

static void describe_all(profi_examination *exam, prof_sample *table)
{
    found *all = exam->found.items, *end = all + exam->found.count;
    qsort(all, exam->found.count, sizeof *all, largest_first);
    size_t shown[PROFI_COUNT(rules)] = {0};
    for (found *finding = all; finding < end; finding++) {
        if (!finding->rule || shown[finding->rule - rules]++ >= MOST_FINDINGS_OF_RULE)
            continue;
        uint64_t others = 0;
        for (found *other = finding + 1; other < end; other++) {
            bool alike = is_alike(exam, finding, other);
            others += alike;
            other->rule = alike ? NULL : other->rule;
        }
        describe(exam, finding, others, table);
    }
}

static void write_busy(const profi_examination *exam, char *out, size_t size)
{
    const profi_device_totals *device, *least = NULL, *most = NULL;
    const profi_map *devices = &exam->view->totals->devices;
    double least_share = 2, most_share = -1;
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor));) {
        double share = (double)device->busy.busy_ns / (double)PROFI_MAX(span_of(device), 1);
        least = share < least_share ? device : least;
        most = share > most_share ? device : most;
        least_share = PROFI_MIN(least_share, share);
        most_share = PROFI_MAX(most_share, share);
    }
    if (!least || !most)
        snprintf(out, size, "No GPU work was traced.");
    else if (devices->count == 1)
        snprintf(out, size,
                 "Device %" PRIu32 " was busy for %.8s of its span, the %s from its first "
                 "operation to its last.",
                 most->id, profi_phrase_percent(most->busy.busy_ns, span_of(most)).text,
                 PROFI_NS(span_of(most)));
    else {
        profi_phrase low = profi_phrase_percent(least->busy.busy_ns, span_of(least));
        profi_phrase high = profi_phrase_percent(most->busy.busy_ns, span_of(most));
        bool differ = strcmp(low.text, high.text) != 0;
        snprintf(out, size,
                 "The %" PRIu32 " devices were busy for %.8s%s%.8s of their spans, each from its "
                 "first operation to its last.",
                 devices->count, low.text, differ ? " to " : "", differ ? high.text : "");
    }
}

/* No rule looks at the time before the first operation, so the summary says if that is most. */
static void write_start_up(const profi_examination *exam, char *out, size_t size)
{
    uint64_t first_ns = UINT64_MAX, start_ns = exam->view->state->start_ns;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&exam->view->totals->devices, &cursor));)
        first_ns = PROFI_MIN(first_ns, device->busy.first_ns);
    if (first_ns != UINT64_MAX && first_ns > start_ns + PROFI_MAX(exam->span_ns, PROFI_SECOND))
        snprintf(out, size, " Start-up, before the first operation, took %s and was not examined.",
                 PROFI_NS(first_ns - start_ns));
}

static void summarise(const profi_examination *exam, const char *unknown, prof_sample *table)
{
    char busy[256], start_up[128] = "", text[640];
    if (unknown)
        snprintf(busy, sizeof busy, "Idle time was not examined, because %s.", unknown);
    else
        write_busy(exam, busy, sizeof busy);
    const prof_sample *first = prof_sample_child(table, 0);
    bool whole = !unknown && exam->view->totals->devices.count;
    const char *verdict = whole ? "Nothing stands out. " : "";
    if (first)
        verdict = whole && profi_sample_uint(first, "ns") < exam->span_ns / 100 * DOMINANT_PERCENT
                      ? "Nothing dominates. "
                      : "";
    const profi_run_state *state = exam->view->state;
    bool lacks = whole && (profi_run_state_lost(state) || state->pending);
    if (whole)
        write_start_up(exam, start_up, sizeof start_up);
    snprintf(text, sizeof text, "%s%s%s%s", verdict, busy, start_up,
             lacks ? " Some records are missing, so some of the gaps may not be real." : "");
    profi_sample_set_verdict(table, text);
}

prof_sample *profi_view_findings(const profi_view *view, const prof_sample *processes)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    profi_sample_add_uint(table, "lost", profi_run_state_lost(view->state));
    profi_series *series = profi_series_find(view->totals);
    size_t paths = view->totals->paths.count;
    profi_examination exam = {view, series, processes,
                              .starved_ns = calloc(2 * paths, sizeof(uint64_t))};
    if (series && exam.starved_ns) {
        exam.communication_ns = exam.starved_ns + paths;
        locale_t callers = profi_c_locale_begin();
        const char *unknown = examine(&exam);
        if (exam.found.count)
            describe_all(&exam, table);
        summarise(&exam, unknown, table);
        profi_c_locale_end(callers);
    }
    if (!series || !exam.starved_ns || exam.out_of_memory)
        profi_sample_spoil(table);
    for (size_t i = 0; i < exam.found.count; i++)
        free(((found *)exam.found.items)[i].text);
    profi_vector_free(&exam.found);
    free(exam.starved_ns);
    free(series);
    return table;
}
