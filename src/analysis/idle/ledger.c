#include "analysis/idle/ledger.h"

#include <stdlib.h>

/* The clocks of host and device differ by microseconds, so a wait can seem to end early. */
#define CLOCK_SLACK_NS (10 * PROFI_US)
/* Launched work that takes longer than this to start was held up by more than the hardware. */
#define LATE_START_NS (200 * PROFI_US)
/* A shorter kernel is bound by latency, and more blocks would not shorten it. */
#define SHORTEST_LONE_KERNEL_NS (20 * PROFI_US)
#define MOST_STAKES 32768

static bool keep_longer(profi_period *longest, profi_period period)
{
    uint64_t ns = profi_period_ns(period), longest_ns = profi_period_ns(*longest);
    bool longer = ns > longest_ns || (ns == longest_ns && period.start_ns < longest->start_ns);
    if (longer)
        *longest = period;
    return longer;
}

void profi_stake_merge(profi_stake *sum, const profi_stake *more)
{
    sum->ns += more->ns;
    sum->count += more->count;
    sum->host_ns += more->host_ns;
    sum->call_ns += more->call_ns;
    if (keep_longer(&sum->longest, more->longest))
        sum->stack = more->stack;
}

PROFI_INLINE bool has_same_cause(const profi_stake *a, const profi_stake *b)
{
    return a->path == b->path && a->kind == b->kind && a->name == b->name && a->detail == b->detail;
}

/* In a full table, a new cause joins the stake of its kind that has no place. */
static profi_stake *find_stake(profi_ledger *ledger, const profi_stake *like)
{
    uint64_t key =
        profi_map_key(like->path ? like->path->id + 1 : 0, like->name ? like->name->id + 1 : 0) *
            PROFI_GOLDEN_RATIO +
        profi_map_key(like->detail, like->kind);
    profi_stake *stake;
    for (; (stake = profi_map_get(&ledger->stakes, key)); key++)
        if (has_same_cause(stake, like))
            return stake;
    if (ledger->stakes.count >= MOST_STAKES && (like->path || like->name))
        return find_stake(ledger, &(profi_stake){.kind = like->kind});
    if ((stake = profi_map_emplace(&ledger->stakes, key, sizeof *stake)))
        *stake = (profi_stake){like->kind, like->detail, like->path, .name = like->name};
    ledger->incomplete |= !stake;
    return stake;
}

PROFI_INLINE void add_stake(profi_ledger *ledger, const profi_stake *more)
{
    if (!ledger->latest || !has_same_cause(ledger->latest, more))
        ledger->latest = find_stake(ledger, more);
    if (PROFI_LIKELY(ledger->latest))
        profi_stake_merge(ledger->latest, more);
}

/* ---- The host's part of a gap ---- */

typedef struct {
    profi_ledger *ledger;
    const profi_path_facts *paths;
    const profi_stack *stack; /* of the launch that ended it */
    profi_stake_kind kind;
    const profi_path *launched_in;
    const profi_host_wait *wait; /* that emptied the device's queue, or NULL */
    bool blocked;                /* the host spent most of the gap itself in waits */
    uint64_t wait_ns;            /* how much of the gap is put down to that wait so far */
    const profi_stake *counted;  /* the stake that has counted this gap last */
} gap;

static bool is_within(const profi_path *path, const profi_path *outer)
{
    while (path && path != outer)
        path = path->parent;
    return path != NULL;
}

/* A stay is a period in which the host was in one region. A wait before the gap takes the blame for
 * it, unless it is long and its region holds neither the wait nor the next launch. */
static void add_stay(gap *idle, const profi_path *path, profi_period stay)
{
    uint64_t ns = profi_period_ns(stay);
    profi_stake stake = {idle->kind,    .path = path,    .ns = ns,
                         .host_ns = ns, .longest = stay, .stack = idle->stack};
    if (idle->wait && (idle->blocked || ns < PROFI_LONG_STAY_NS ||
                       is_within(idle->wait->path, path) || is_within(idle->launched_in, path))) {
        stake.kind = PROFI_STAKE_AFTER_WAIT;
        idle->wait_ns += ns;
    }
    add_stake(idle->ledger, &stake);
    if (idle->ledger->latest && idle->ledger->latest != idle->counted)
        idle->ledger->latest->count++;
    idle->counted = idle->ledger->latest;
}

/* Returns the nearest path, from this one outwards, of an ordinary region. A thread's history does
 * not say when it entered a span, a range or a graph's region, so these cannot be given its time.
 */
static const profi_path *nested_path(const gap *idle, uint32_t id, bool in_graph)
{
    const profi_path_facts *facts = &idle->paths[id];
    while (facts->detached || (in_graph && facts->replayed))
        facts = &idle->paths[facts->path->parent->id];
    return facts->path;
}

/* Splits a period into the thread's stays, from its end, where the thread was in `path`, backwards.
 * While a helper is in no region of its own, the time goes to the regions of its `leader`. */
static void add_stays(gap *idle, profi_host_thread *thread, profi_host_thread *leader,
                      profi_period period, const profi_path *path)
{
    uint32_t id;
    if (thread && profi_history_path_before(thread, period.end_ns, period.end_ns, &id))
        path = nested_path(idle, id, false);
    for (uint64_t end_ns = period.end_ns; end_ns > period.start_ns;) {
        uint32_t before = 0;
        profi_period stay = {thread
                                 ? profi_history_step_back(thread, period.start_ns, end_ns, &before)
                                 : period.start_ns,
                             end_ns};
        bool own = path->parent && !path->helpers;
        while (path->helpers)
            path = path->parent;
        if (!own && leader)
            add_stays(idle, leader, NULL, stay,
                      profi_history_path_before(leader, end_ns, UINT64_MAX, &id)
                          ? nested_path(idle, id, false)
                          : path);
        else if (!path->parent && thread && stay.start_ns < thread->forgotten_ns)
            add_stay(idle, NULL, stay);
        else
            add_stay(idle, path, stay);
        path = nested_path(idle, before, false);
        end_ns = stay.start_ns;
    }
}

/* The thread under whose region a helper thread works, or NULL. */
static profi_host_thread *leader_of(const gap *idle, const profi_history *history,
                                    const profi_path *path)
{
    while (path->parent && !path->helpers)
        path = path->parent;
    return path->parent ? profi_map_get(&history->threads, idle->paths[path->parent->id].thread)
                        : NULL;
}

static uint64_t overlap_ns(profi_period a, profi_period b)
{
    uint64_t from_ns = PROFI_MAX(a.start_ns, b.start_ns), to_ns = PROFI_MIN(a.end_ns, b.end_ns);
    return to_ns - PROFI_MIN(from_ns, to_ns);
}

/* Waits that fill most of a gap are to blame for it, as when the host waits for another device. So
 * is a wait just before it, if the host could have done half of the gap's work in that time.
 * Returns whether the thread waited at all in the gap or just before it. */
static bool blame_wait(gap *idle, profi_host_thread *thread, profi_period period)
{
    if (!thread || !thread->waits.count)
        return false;
    uint64_t ns = profi_period_ns(period);
    profi_waits waits = profi_history_waits(
        thread, (profi_period){period.start_ns - PROFI_MIN(CLOCK_SLACK_NS, period.start_ns),
                               period.end_ns});
    if (ns >= PROFI_LONG_STAY_NS && waits.blocked_ns >= ns / 4 * 3) {
        idle->wait = profi_history_waits(
                         thread, (profi_period){period.start_ns + CLOCK_SLACK_NS, period.end_ns})
                         .longest;
        idle->blocked = idle->wait != NULL;
    } else if (waits.longest && 2 * profi_period_ns(waits.longest->period) >= ns) {
        idle->wait = waits.longest;
    }
    return waits.longest != NULL;
}

static void add_to_burst(profi_ledger *ledger, profi_period period, uint64_t ns)
{
    profi_burst *burst = &ledger->burst;
    if (!burst->idle_ns || period.start_ns - burst->period.end_ns > PROFI_LONG_GAP_NS)
        *burst = (profi_burst){period, 0};
    burst->period.end_ns = period.end_ns;
    burst->idle_ns += ns;
    if (burst->idle_ns > ledger->worst_burst.idle_ns)
        ledger->worst_burst = *burst;
}

static void add_late_start(profi_ledger *ledger, const profi_path *path,
                           const profi_timed_operation *next, profi_period period)
{
    profi_period call = {next->launch_ns, next->launch_ns + next->call_ns};
    add_stake(ledger,
              &(profi_stake){PROFI_STAKE_LATE_START, 0, path, next->symbol, profi_period_ns(period),
                             1, .call_ns = overlap_ns(call, period), .longest = period,
                             .stack = next->stack});
}

/* For a gap at whose start the call that launched `next` had not returned. */
static void explain_gap(profi_ledger *ledger, const profi_host_side *hosts, profi_period period,
                        const profi_timed_operation *next)
{
    uint64_t call_ns = PROFI_MIN(PROFI_MAX(next->launch_ns, period.start_ns), period.end_ns);
    profi_period on_host = {period.start_ns, call_ns}, launching = {call_ns, period.end_ns};
    uint64_t host_ns = profi_period_ns(on_host), launch_ns = profi_period_ns(launching);
    ledger->host_ns += host_ns;
    ledger->launch_ns += launch_ns;
    keep_longer(&ledger->longest_host_gap, on_host);

    profi_history *history = hosts->histories[next->process];
    profi_host_thread *thread = profi_map_get(&history->threads, next->thread);
    gap idle = {ledger, hosts->paths, next->stack,
                .kind =
                    host_ns < PROFI_LONG_GAP_NS ? PROFI_STAKE_SHORT_GAPS : PROFI_STAKE_LONG_GAPS};
    idle.launched_in = nested_path(&idle, next->path_id, !next->kernel || next->in_graph);
    profi_host_thread *leader = leader_of(&idle, history, idle.launched_in);
    bool waited = blame_wait(&idle, thread, period);
    if (!idle.wait)
        waited |= blame_wait(&idle, leader, period);
    add_stays(&idle, thread, leader, on_host, idle.launched_in);

    if (idle.wait) {
        const profi_host_wait *wait = idle.wait;
        uint64_t in_wait_ns = idle.blocked ? host_ns : overlap_ns(wait->period, period);
        add_stake(ledger, &(profi_stake){PROFI_STAKE_WAIT, wait->cause, wait->path, wait->name,
                                         idle.wait_ns + launch_ns, 1, .call_ns = in_wait_ns,
                                         .longest = period, .stack = wait->stack});
        ledger->short_ns += idle.kind == PROFI_STAKE_SHORT_GAPS ? host_ns - idle.wait_ns : 0;
        return;
    }
    bool late = launch_ns >= LATE_START_NS;
    if (late)
        add_late_start(ledger, idle.launched_in, next, launching);
    uint64_t short_ns = host_ns + (late ? 0 : launch_ns);
    if (idle.kind == PROFI_STAKE_SHORT_GAPS && short_ns) {
        ledger->short_ns += short_ns;
        ledger->short_gaps++;
        ledger->short_graph_gaps += next->in_graph;
        ledger->short_gaps_after_waits += waited;
        add_to_burst(ledger, period, short_ns);
    }
}

static void enter_gap(profi_ledger *ledger, const profi_host_side *hosts, profi_period period,
                      const profi_timed_operation *next)
{
    uint64_t ns = profi_period_ns(period);
    ledger->gaps++;
    if (PROFI_UNLIKELY(!next->launch_ns)) {
        ledger->unknown_ns += ns;
    } else if (next->call_ns && next->launch_ns + next->call_ns <= period.start_ns) {
        ledger->queued_ns += ns;
        if (ns >= LATE_START_NS)
            add_late_start(ledger, hosts->paths[next->path_id].path, next, period);
        else
            ledger->spacing_ns += ns;
    } else {
        explain_gap(ledger, hosts, period, next);
    }
}

/* ---- Operations ---- */

/* Extends a union of periods that come in order of start, and returns what it gained. */
static uint64_t extend(uint64_t *until_ns, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t from_ns = PROFI_MAX(*until_ns, start_ns);
    *until_ns = PROFI_MAX(from_ns, end_ns);
    return *until_ns - from_ns;
}

/* Communication was exposed from the end of the last computing kernel, or from its own start, up to
 * the start of the next computing kernel. Returns whether that was the longest such period. */
static bool find_exposed(profi_ledger *ledger, const profi_timed_operation *operations,
                         const profi_period *at, const profi_period *last)
{
    uint64_t end_ns = operations[at->end_ns].end_ns;
    profi_period exposed = {PROFI_MAX(at->start_ns, ledger->compute_until_ns), end_ns};
    const profi_period *later = at + 1;
    bool longest = false;
    for (; later < last && later->start_ns < end_ns; later++) {
        const profi_timed_operation *other = &operations[later->end_ns];
        if (other->communication)
            break; /* it takes over, so that each operation is looked at only once */
        if (other->kernel && later->start_ns > exposed.start_ns)
            longest |= keep_longer(&ledger->exposed.longest,
                                   (profi_period){exposed.start_ns, later->start_ns});
        if (other->kernel)
            exposed.start_ns = PROFI_MAX(exposed.start_ns, other->end_ns);
    }
    if (later < last)
        exposed.end_ns = PROFI_MIN(end_ns, later->start_ns);
    return (exposed.start_ns < exposed.end_ns && keep_longer(&ledger->exposed.longest, exposed)) ||
           longest;
}

/* Of the operations that start together, the one that was launched first. */
static const profi_timed_operation *first_launched(const profi_timed_operation *operations,
                                                   const profi_period *at, const profi_period *last)
{
    const profi_timed_operation *first = &operations[at->end_ns];
    for (uint64_t start_ns = at->start_ns; ++at < last && at->start_ns == start_ns;)
        if (operations[at->end_ns].launch_ns - 1 < first->launch_ns - 1)
            first = &operations[at->end_ns];
    return first;
}

void profi_ledger_enter(profi_ledger *ledger, const profi_host_side *hosts,
                        const profi_timed_operation *operations, const profi_period *order,
                        size_t count, size_t listed)
{
    const profi_period *last = order + listed;
    for (const profi_period *at = order; at < order + count; at++) {
        const profi_timed_operation *operation = &operations[at->end_ns];
        if (last - at > PROFI_PREFETCH_DISTANCE)
            profi_timed_operation_prefetch(&operations[at[PROFI_PREFETCH_DISTANCE].end_ns]);
        uint64_t start_ns = at->start_ns, end_ns = operation->end_ns;
        uint64_t idle_from_ns = ledger->busy_until_ns;
        if (start_ns > idle_from_ns && idle_from_ns)
            enter_gap(ledger, hosts, (profi_period){idle_from_ns, start_ns},
                      first_launched(operations, at, last));
        ledger->busy_until_ns = PROFI_MAX(idle_from_ns, end_ns);
        if (!operation->kernel)
            continue;
        bool starts_alone = start_ns >= ledger->kernels_until_ns;
        ledger->kernels_ns += extend(&ledger->kernels_until_ns, start_ns, end_ns);
        if (operation->communication) {
            if (find_exposed(ledger, operations, at, last))
                ledger->exposed = (profi_stake){.path = hosts->paths[operation->path_id].path,
                                                .name = operation->symbol,
                                                .longest = ledger->exposed.longest,
                                                .stack = operation->stack};
            continue;
        }
        ledger->compute_ns += extend(&ledger->compute_until_ns, start_ns, end_ns);
        if (operation->blocks && starts_alone && end_ns - start_ns >= SHORTEST_LONE_KERNEL_NS &&
            (at + 1 == last || at[1].start_ns >= end_ns))
            add_stake(ledger,
                      &(profi_stake){PROFI_STAKE_LONE_KERNEL, operation->blocks,
                                     hosts->paths[operation->path_id].path, operation->symbol,
                                     end_ns - start_ns, 1, .longest = {start_ns, end_ns},
                                     .stack = operation->stack});
    }
}

bool profi_ledger_copy(profi_ledger *copy, const profi_ledger *ledger)
{
    profi_ledger_free(copy);
    *copy = *ledger;
    copy->stakes = (profi_map){0};
    copy->latest = NULL;
    const profi_map_slot *slot;
    for (uint32_t cursor = 0; (slot = profi_map_next_slot(&ledger->stakes, &cursor));) {
        profi_stake *stake = profi_map_emplace(&copy->stakes, slot->key, sizeof *stake);
        if (!stake)
            return false;
        *stake = *(const profi_stake *)slot->value;
    }
    return true;
}

void profi_ledger_free(profi_ledger *ledger)
{
    profi_map_free(&ledger->stakes, free);
}
