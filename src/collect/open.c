#include "collect/open.h"

#include "collect/open_launches.h"
#include "collect/waits.h"

/* Of the spans or ranges of one name, so many get a note each. One more note stands for the rest.
 */
#define MOST_OF_A_NAME 128
/* The records of work that has finished come well within this time. */
#define RECORDS_LATE_NS PROFI_SECOND
#define MOST_PENDING_SEARCHED 16384

typedef struct {
    const profi_sink *sink;
    uint64_t time_ns;
    size_t given, most;
    uint64_t unlisted;
} snapshot;

static void give(snapshot *shot, profi_open_note open)
{
    if (shot->given >= shot->most && open.sort != PROFI_OPEN_UNLISTED) {
        shot->unlisted += open.count;
        return;
    }
    open.note = (profi_note){PROFI_KIND_OPEN, shot->time_ns};
    open.begins_snapshot = !shot->given++;
    PROFI_EMIT(shot->sink, note, &open.note);
}

static void give_instance(snapshot *shot, const profi_instance *instance, profi_open_sort sort,
                          uint64_t count)
{
    const profi_region *region = &instance->region;
    give(shot, (profi_open_note){.path = region->path,
                                 .start_ns = region->start_ns,
                                 .count = count,
                                 .thread = region->thread,
                                 .sort = (uint8_t)sort});
}

static void give_nesting(snapshot *shot, const profi_known_thread *thread)
{
    const profi_instance *levels[PROF_MAX_DEPTH];
    size_t depth = 0;
    for (const profi_instance *open = thread->innermost; open; open = open->parent) {
        /* Spans that a thread enters together share a path, and one note does for them. */
        bool is_listed = !open->unlisted || open->role == PROFI_ROLE_VISIT;
        bool repeats = depth && levels[depth - 1]->region.path == open->region.path;
        if (is_listed && repeats && open->role == PROFI_ROLE_VISIT)
            levels[depth - 1] = open;
        else if (is_listed && depth < PROF_MAX_DEPTH)
            levels[depth++] = open;
    }
    while (depth--)
        give_instance(shot, levels[depth],
                      levels[depth]->unlisted ? PROFI_OPEN_VISIT : PROFI_OPEN_REGION, 1);
}

static void give_calls(snapshot *shot, const profi_collector *collector,
                       const profi_known_thread *thread)
{
    profi_open_note wait;
    if (profi_waits_find_open(collector, thread, &wait) ||
        profi_launches_find_open_call(collector, thread, &wait))
        give(shot, wait);
    profi_open_launches launches;
    profi_launches_list_open(collector, thread, &launches);
    for (size_t i = 0; i < launches.count; i++)
        give(shot, launches.rows[i]);
    shot->unlisted += launches.unlisted;
}

static void give_queues(snapshot *shot, const profi_queues *queues, profi_open_sort sort)
{
    uint64_t left = queues->count;
    size_t names_left = 0;
    for (const profi_queue *queue = queues->first; queue && names_left < shot->most;
         queue = queue->later)
        names_left++;
    /* The names share the room, so that a crowded one does not hide the others. */
    for (const profi_queue *queue = queues->first; names_left && shot->given < shot->most;
         queue = queue->later, names_left--) {
        size_t room = PROFI_MIN((shot->most - shot->given) / 2 / names_left, MOST_OF_A_NAME);
        const profi_instance *open = queue->oldest;
        uint32_t rest = queue->count;
        for (; room && rest > 1; room--, rest--, open = open->newer)
            give_instance(shot, open, sort, 1);
        give_instance(shot, open, sort, rest);
        left -= queue->count;
    }
    shot->unlisted += left;
}

bool profi_open_snapshot(const profi_collector *collector, size_t most, const profi_sink *sink)
{
    snapshot shot = {sink, collector->clock.latest.ns, .most = most};
    for (size_t i = 0; i < collector->threads.count; i++) {
        give_nesting(&shot, profi_known_at(collector, i));
        give_calls(&shot, collector, profi_known_at(collector, i));
    }
    give_queues(&shot, &collector->range_queues, PROFI_OPEN_RANGE);
    give_queues(&shot, &collector->span_queues, PROFI_OPEN_SPAN);
    if (shot.unlisted)
        give(&shot, (profi_open_note){.path = &collector->paths.root, .count = shot.unlisted});
    return shot.given != 0;
}

/* When it passed its limit, or UINT64_MAX if it has not. */
static uint64_t overdue_since(const profi_instance *open, const profi_limits *limits,
                              uint64_t now_ns)
{
    uint64_t start_ns = open->region.start_ns, age_ns = now_ns - PROFI_MIN(start_ns, now_ns);
    if (age_ns <= limits->least_ns || open->unlisted)
        return UINT64_MAX;
    uint64_t limit_ns = limits->of_name(limits->context, open->region.path->name);
    return age_ns > limit_ns ? start_ns + limit_ns : UINT64_MAX;
}

/* Only the newest overdue instance of a name can be news, so abandoned ones cost nothing. */
static const profi_region *find_in_queues(const profi_queues *queues, const profi_limits *limits,
                                          uint64_t since_ns, uint64_t now_ns)
{
    for (const profi_queue *queue = queues->first; queue; queue = queue->later) {
        if (overdue_since(queue->oldest, limits, now_ns) == UINT64_MAX)
            continue;
        const profi_instance *open = queue->newest;
        while (overdue_since(open, limits, now_ns) == UINT64_MAX)
            open = open->older;
        if (overdue_since(open, limits, now_ns) >= since_ns)
            return &open->region;
    }
    return NULL;
}

const profi_region *profi_open_find_overdue(const profi_collector *collector,
                                            const profi_limits *limits, uint64_t since_ns)
{
    uint64_t now_ns = collector->clock.latest.ns;
    for (size_t i = 0; i < collector->threads.count; i++) {
        for (const profi_instance *open = profi_known_at(collector, i)->innermost; open;
             open = open->parent) {
            uint64_t passed_ns = overdue_since(open, limits, now_ns);
            if (passed_ns != UINT64_MAX && passed_ns >= since_ns)
                return &open->region;
        }
    }
    const profi_region *span = find_in_queues(&collector->span_queues, limits, since_ns, now_ns);
    return span ? span : find_in_queues(&collector->range_queues, limits, since_ns, now_ns);
}

const profi_region *profi_open_find_stuck(const profi_collector *collector,
                                          const profi_limits *limits, uint64_t since_ns)
{
    uint64_t now_ns = collector->clock.latest.ns;
    uint64_t reported_ns = now_ns - PROFI_MIN(RECORDS_LATE_NS, now_ns);
    const profi_instance *closed = collector->instances.oldest;
    for (size_t left = MOST_PENDING_SEARCHED; closed && left; closed = closed->newer, left--) {
        const profi_region *region = &closed->region;
        if (closed->unlisted || closed->asked_for_energy)
            continue;
        if (region->start_ns + region->host_ns > reported_ns)
            break;
        if (limits->of_name(limits->context, region->path->name) == UINT64_MAX)
            continue;
        uint64_t passed_ns = overdue_since(closed, limits, reported_ns);
        return passed_ns != UINT64_MAX && passed_ns >= since_ns ? region : NULL;
    }
    return NULL;
}
