#include "services/snapshots.h"

#include "collect/open.h"
#include "collect/titles.h"

#define LOOK_PERIOD_NS (15 * PROFI_MS)
/* Ages are written again once the least of them has grown by one part in so many. The disk that a
 * hung process uses then grows only with the logarithm of the time. */
#define AGE_PARTS 32
#define LEAST_AGE_STEP_NS (30 * PROFI_MS)
/* Under a small budget, snapshots must leave the blocks room for records. */
#define BUDGET_PER_NOTE (2 * PROFI_KIB)

static size_t most_notes(const prof_options *options)
{
    uint64_t budget = options->output_bytes ? options->output_bytes : UINT64_MAX;
    if (options->flight_output)
        budget = PROFI_MIN(budget, options->flight_bytes);
    return PROFI_MIN(budget / BUDGET_PER_NOTE, PROFI_MOST_OPEN_NOTES);
}

void profi_snapshots_give(profi_snapshots *snapshots, const profi_run *run, const profi_sink *sink)
{
    const profi_collector *collector = &run->collector;
    uint64_t now_ns = collector->clock.latest.ns;
    profi_titles_repeat(collector, most_notes(&run->options) / 4, sink);
    if (profi_open_snapshot(collector, most_notes(&run->options), sink)) {
        snapshots->given_ns = now_ns;
    } else if (snapshots->given_ns == now_ns) {
        /* A reader would take an earlier snapshot of the same pass for the last one. */
        profi_open_note nothing = {
            {PROFI_KIND_OPEN, now_ns}, &collector->paths.root, .begins_snapshot = true};
        PROFI_EMIT(sink, note, &nothing.note);
    }
}

typedef struct {
    uint64_t hash, least_age_ns;
} digest;

static void add_to_digest(void *context, const profi_note *note)
{
    digest *sum = context;
    const profi_open_note *open = (const profi_open_note *)note;
    /* The start of a wait is converted afresh each time, and so varies a little. */
    uint64_t start_ns = open->sort == PROFI_OPEN_WAIT ? 0 : open->start_ns;
    sum->hash = (sum->hash + start_ns + open->count + open->sort) * PROFI_GOLDEN_RATIO;
    sum->least_age_ns = PROFI_MIN(sum->least_age_ns, profi_open_age(open));
}

void profi_snapshots_watch(profi_snapshots *snapshots, const profi_run *run,
                           profi_trace_writer *writer)
{
    uint64_t now_ns = run->collector.clock.latest.ns;
    if (now_ns - snapshots->looked_ns < LOOK_PERIOD_NS)
        return;
    digest now = {.least_age_ns = UINT64_MAX};
    bool any_open = profi_open_snapshot(&run->collector, most_notes(&run->options),
                                        &(profi_sink){&now, .note = add_to_digest});
    uint64_t step_ns = PROFI_MAX(now.least_age_ns / AGE_PARTS, LEAST_AGE_STEP_NS);
    if (now.hash != snapshots->hash || (any_open && now_ns - snapshots->outdated_ns >= step_ns)) {
        profi_trace_writer_outdate_snapshot(writer);
        snapshots->outdated_ns = now_ns;
    }
    snapshots->hash = now.hash;
    snapshots->looked_ns = now_ns;
}
