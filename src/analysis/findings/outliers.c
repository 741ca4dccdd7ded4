/* The rule about instances that take far longer than their region usually does. */
#include "analysis/findings/rules.h"

#include <inttypes.h>
#include <stdlib.h>

#define FEWEST_INSTANCES 5
/* Slow instances of an outermost region are news from this share of the span, even if the GPU was
 * busy meanwhile. */
#define NEWS_PERCENT 10

/* The slow instances of one group of paths, on one clock. */
typedef struct {
    const profi_path *path; /* of the longest */
    profi_instance_facts longest;
    bool on_gpu;
    uint64_t instances, count, usual_ns, excess_ns, gain_ns;
    uint64_t usual_gpu_ns, usual_sync_ns;
} outliers;

static uint64_t longest_ns(const outliers *slow)
{
    return slow->on_gpu ? slow->longest.gpu_ns : slow->longest.host_ns;
}

/* The faster half of the instances says how much they usually vary, whatever the slow ones do. */
static bool measure(const profi_distribution *times, outliers *slow)
{
    uint64_t median_ns = profi_distribution_percentile_ns(times, 50);
    uint64_t spread_ns = median_ns - profi_distribution_percentile_ns(times, 25);
    uint64_t bound_ns = median_ns + PROFI_MAX(median_ns / 5 * 2, 5 * spread_ns);
    uint64_t sum_ns = profi_distribution_sum_above(times, bound_ns, &slow->count);
    slow->instances = times->count;
    slow->usual_ns = median_ns;
    slow->excess_ns = sum_ns - PROFI_MIN(slow->count * median_ns, sum_ns);
    return median_ns && slow->count && slow->count <= times->count / 3;
}

/* A quick test that spares most groups the merging of their histograms. */
static bool may_have_outliers(const profi_examination *exam, uint32_t first, profi_time clock)
{
    uint64_t count = 0, sum_ns = 0, least_ns = UINT64_MAX, communication_ns = 0;
    for (uint32_t id = first; id; id = exam->series[id].next_of_group) {
        const profi_distribution *times =
            &profi_totals_of_path(exam->view->totals, id)->totals.times[clock];
        count += times->count;
        communication_ns += exam->communication_ns[id];
        sum_ns += (uint64_t)times->sum.integer;
        least_ns = times->count ? PROFI_MIN(least_ns, times->min.u) : least_ns;
    }
    /* Communication varies with the other ranks, and may be hidden; its own rule judges that. */
    return count >= FEWEST_INSTANCES &&
           (clock == PROFI_HOST_TIME || communication_ns <= sum_ns / 2) &&
           profi_is_at_stake(exam, sum_ns - count * least_ns);
}

static void find_longest(const profi_examination *exam, uint32_t first, outliers *slow)
{
    const profi_path_facts *paths = exam->view->totals->accounts->paths.items;
    for (uint32_t id = first; id; id = exam->series[id].next_of_group) {
        const profi_instance_facts *own =
            slow->on_gpu ? &paths[id].longest_on_gpu : &paths[id].longest_on_host;
        if ((slow->on_gpu ? own->gpu_ns : own->host_ns) > longest_ns(slow)) {
            slow->longest = *own;
            slow->path = paths[id].path;
        }
    }
}

/* A slow host costs the GPU only the time that it stood idle in those paths. */
static uint64_t gain_of(const profi_examination *exam, uint32_t first, const outliers *slow)
{
    if (slow->on_gpu || exam->most_idle_ns == UINT64_MAX)
        return slow->excess_ns;
    const profi_path_facts *paths = exam->view->totals->accounts->paths.items;
    uint64_t idle_ns = 0;
    for (uint32_t id = first; id; id = exam->series[id].next_of_group)
        if (paths[id].longest_on_host.host_ns > slow->usual_ns + slow->usual_ns / 5 * 2)
            idle_ns += exam->starved_ns[id];
    return PROFI_MIN(slow->excess_ns, idle_ns);
}

static void examine_group(profi_examination *exam, uint32_t first, bool on_gpu, profi_vector *all)
{
    const profi_path *path = profi_totals_of_path(exam->view->totals, first)->path;
    profi_time clock = on_gpu ? PROFI_GPU_TIME : PROFI_HOST_TIME;
    /* A straggler's instances are slow because they are its own. */
    if (!may_have_outliers(exam, first, clock) ||
        profi_was_found(exam, profi_rule_straggling_rank, path) ||
        profi_was_found(exam, profi_rule_straggling_thread, path))
        return;
    profi_region_totals sum = {0};
    for (uint32_t id = first; id; id = exam->series[id].next_of_group)
        exam->out_of_memory |= !profi_region_totals_merge(
            &sum, &profi_totals_of_path(exam->view->totals, id)->totals, true);
    outliers slow = {.on_gpu = on_gpu}, *added;
    find_longest(exam, first, &slow);
    if (slow.path && measure(&sum.times[clock], &slow)) {
        /* Each process loses only its own part. */
        slow.excess_ns /= PROFI_MAX(exam->view->totals->accounts->process_count, 1);
        slow.gain_ns = PROFI_MIN(gain_of(exam, first, &slow), exam->span_ns);
        slow.usual_gpu_ns = profi_distribution_percentile_ns(&sum.times[PROFI_GPU_TIME], 50);
        slow.usual_sync_ns =
            (sum.work.sync_ns - PROFI_MIN(slow.longest.sync_ns, sum.work.sync_ns)) /
            (slow.instances - 1);
        if ((added = profi_vector_push(all, sizeof *added)))
            *added = slow;
        exam->out_of_memory |= !added;
    }
    profi_region_totals_free(&sum, NULL);
}

/* A host that runs ahead of the GPU has to wait for it now and then, which is no news. */
static bool is_news(const profi_examination *exam, const outliers *slow)
{
    bool runs_ahead = !slow->on_gpu && slow->usual_ns < slow->usual_gpu_ns / 2;
    return profi_is_at_stake(exam, slow->gain_ns) ||
           (!slow->path->parent->parent && exam->most_idle_ns != UINT64_MAX && !runs_ahead &&
            slow->excess_ns >= exam->span_ns / 100 * NEWS_PERCENT &&
            profi_is_at_stake(exam, slow->excess_ns));
}

static profi_period period_of(const outliers *slow)
{
    return (profi_period){slow->longest.start_ns, slow->longest.start_ns + slow->longest.host_ns};
}

static bool overlap(const outliers *a, const outliers *b)
{
    return period_of(a).start_ns < period_of(b).end_ns &&
           period_of(b).start_ns < period_of(a).end_ns;
}

static bool lies_under(const profi_path *path, const profi_path *outer)
{
    while ((path = path->parent) && path != outer)
        ;
    return path != NULL;
}

/* A region that most instances lack, such as a checkpoint, and that explains half of the delay. */
static const profi_path_facts *rare_inside(const profi_examination *exam, const outliers *slow)
{
    const profi_totals *totals = exam->view->totals;
    const profi_path_facts *paths = totals->accounts->paths.items;
    for (uint32_t id = slow->path->id + 1; id < totals->paths.count && !slow->on_gpu; id++) {
        if (!lies_under(paths[id].path, slow->path))
            continue;
        uint64_t instances = 0;
        for (uint32_t at = exam->series[id].first_of_group; at; at = exam->series[at].next_of_group)
            instances += profi_totals_of_path(totals, at)->totals.times[PROFI_HOST_TIME].count;
        const profi_instance_facts *longest = &paths[id].longest_on_host;
        if (instances <= slow->instances / 2 &&
            longest->start_ns - slow->longest.start_ns < slow->longest.host_ns &&
            2 * longest->host_ns >= longest_ns(slow) - slow->usual_ns)
            return &paths[id];
    }
    return NULL;
}

/* The innermost region that was slow in the same instance, and accounts for half of the delay. */
static const outliers *slow_inside(const outliers *slow, const outliers *all, size_t count)
{
    const outliers *inner = NULL;
    for (const outliers *other = all; other < all + count; other++) {
        if (lies_under(other->path, slow->path) && other->on_gpu == slow->on_gpu &&
            overlap(slow, other) &&
            2 * (longest_ns(other) - other->usual_ns) >= longest_ns(slow) - slow->usual_ns &&
            (!inner || other->path->id > inner->path->id))
            inner = other;
    }
    return inner;
}

static void write_difference(const profi_examination *exam, const outliers *slow,
                             const outliers *inner, char *out, size_t size)
{
    const profi_instance_facts *longest = &slow->longest;
    uint64_t half_ns = (longest_ns(slow) - slow->usual_ns) / 2;
    const profi_path_facts *rare = inner ? NULL : rare_inside(exam, slow);
    if (rare)
        snprintf(out, size, "; %s, which most instances lack, took %s in it",
                 profi_phrase_region(exam, rare->path).text,
                 PROFI_NS(rare->longest_on_host.host_ns));
    else if (inner)
        snprintf(out, size, "; %s took %s in it, against a usual %s",
                 profi_phrase_region(exam, inner->path).text, PROFI_NS(longest_ns(inner)),
                 PROFI_NS(inner->usual_ns));
    else if (slow->on_gpu)
        snprintf(out, size, "; it launched %s",
                 profi_phrase_count(longest->operations, "operation").text);
    else if (longest->gpu_ns >= slow->usual_gpu_ns + half_ns)
        snprintf(out, size, "; its GPU work took %s, against a usual %s", PROFI_NS(longest->gpu_ns),
                 PROFI_NS(slow->usual_gpu_ns));
    else if (longest->sync_ns >= slow->usual_sync_ns + half_ns)
        snprintf(out, size, "; it waited for the GPU for %s, against %s on average",
                 PROFI_NS(longest->sync_ns), PROFI_NS(slow->usual_sync_ns));
    else if (exam->view->totals->devices.count)
        snprintf(out, size, "; neither its GPU work nor its waits account for that");
}

static void find(profi_examination *exam, const outliers *slow, const outliers *inner)
{
    char difference[sizeof(profi_phrase) + 128] = "", idle[96] = "";
    write_difference(exam, slow, inner, difference, sizeof difference);
    if (!slow->on_gpu && exam->most_idle_ns != UINT64_MAX && slow->gain_ns < slow->excess_ns / 2)
        snprintf(idle, sizeof idle, " In them the GPU %s%s.",
                 slow->gain_ns ? "waited for the host for only " : "never waited for the host",
                 slow->gain_ns ? PROFI_NS(slow->gain_ns) : "");
    profi_finding finding = {slow->gain_ns, slow->count, slow->path, .period = period_of(slow)};
    if (!profi_is_at_stake(exam, slow->gain_ns)) {
        finding.ns = 0;
        finding.remedy =
            "The GPU stayed busy, so a faster host would gain little. Compare the GPU's "
            "work in that instance with a usual one's on a timeline.";
    }
    profi_phrase which = {"longest"};
    if (exam->series[slow->path->id].stem_length)
        snprintf(which.text, sizeof which.text, "longest, \"%s\",",
                 profi_label_of(slow->path->name->text).text);
    profi_find(exam, finding,
               "%" PRIu64 " of %s of %s took far longer %s than the usual %s. That adds %s. The %s "
               "began at %s and took %s%s.%s",
               slow->count, profi_phrase_count(slow->instances, "instance").text,
               profi_phrase_region(exam, slow->path).text,
               slow->on_gpu ? "on the GPU" : "on the host", PROFI_NS(slow->usual_ns),
               PROFI_NS(slow->excess_ns), which.text,
               profi_phrase_time(exam, slow->longest.start_ns).text, PROFI_NS(longest_ns(slow)),
               difference, idle);
}

/* Outer regions come first. A delay is reported once, for the outermost region that it slowed. */
static int outermost_first(const void *left, const void *right)
{
    const outliers *a = left, *b = right;
    return a->path != b->path ? PROFI_ORDER(a->path->id, b->path->id)
                              : PROFI_ORDER(b->gain_ns + b->on_gpu, a->gain_ns + a->on_gpu);
}

void profi_rule_outliers(profi_examination *exam)
{
    const profi_totals *totals = exam->view->totals;
    profi_vector list = {0};
    for (uint32_t id = 1; id < totals->paths.count && !totals->accounts->incomplete; id++) {
        if (exam->series[id].first_of_group != id)
            continue;
        examine_group(exam, id, false, &list);
        examine_group(exam, id, true, &list);
    }
    outliers *all = list.items;
    if (list.count)
        qsort(all, list.count, sizeof *all, outermost_first);
    for (size_t i = 0; i < list.count; i++) {
        bool told = false;
        for (size_t earlier = 0; earlier < i && !told; earlier++)
            told = is_news(exam, &all[earlier]) && overlap(&all[earlier], &all[i]) &&
                   all[earlier].gain_ns >= all[i].gain_ns / 2;
        if (!told && is_news(exam, &all[i]))
            find(exam, &all[i], slow_inside(&all[i], all, list.count));
    }
    profi_vector_free(&list);
}
