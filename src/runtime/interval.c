#include "runtime/api.h"
#include "runtime/reading.h"
#include "runtime/run_wait.h"

#include <stdlib.h>

struct prof_interval {
    profi_run *run; /* a reference */
    const prof_name *name;
    profi_watch watch;
    uint64_t since_ns;
};

prof_status profi_interval_create(const char *region, prof_interval **interval)
{
    if (!interval)
        return PROFI_FAIL_NULL("result pointer");
    *interval = NULL;
    size_t length;
    profi_run *run;
    prof_status status = profi_name_check(region, &length);
    if (status != PROF_OK || (status = profi_reading_begin(&run)) != PROF_OK)
        return status;

    const prof_name *name = profi_names_intern(&run->recorder->names, region, length);
    /* So that the work of earlier instances stays out of the first interval. */
    profi_run_wait(run, (profi_wait){.name = name});
    prof_interval *created = name ? malloc(sizeof *created) : NULL;
    if (!created || !profi_totals_watch(&run->totals, name, &created->watch)) {
        free(created);
        profi_reading_end(run);
        return name ? PROFI_FAIL_NO_MEMORY()
                    : PROFI_FAIL(PROF_ERR_LIMIT,
                                 "there is no room for a new name; raise table_bytes");
    }
    created->run = run;
    created->name = name;
    created->since_ns = run->collector.clock.latest.ns;
    profi_run_unlock(run);
    *interval = created;
    return PROF_OK;
}

prof_status profi_interval_read(prof_interval *interval, prof_sample **totals)
{
    PROFI_HOLD_FLOAT_TRAPS();
    if (!totals)
        return PROFI_FAIL_NULL("result pointer");
    *totals = NULL;
    if (!interval)
        return PROFI_FAIL_NULL("interval");
    profi_run *run = interval->run;
    if (run->inherited || atomic_load(&run->ended))
        return PROFI_FAIL(PROF_ERR_STATE, "this interval's run has ended; create another");

    profi_run_lock(run);
    profi_run_collect(run);
    prof_status waited = profi_run_wait(run, (profi_wait){.name = interval->name});
    profi_view view = profi_run_view(run);
    prof_sample *sample = profi_view_watch(&view, interval->name, &interval->watch);
    profi_sample_add_uint(sample, "interval_ns", view.state->now_ns - interval->since_ns);
    prof_status status = profi_reading_give(sample, waited, totals);
    if (*totals) {
        profi_region_totals_free(&interval->watch.totals, &run->recorder->budget);
        interval->since_ns = view.state->now_ns;
    }
    profi_run_unlock(run);
    return status;
}

prof_status profi_interval_destroy(prof_interval *interval)
{
    profi_run *run = interval->run;
    if (!run->inherited) {
        profi_run_lock(run);
        profi_totals_unwatch(&run->totals, interval->name, &interval->watch);
        profi_reading_end(run);
    }
    free(interval);
    return PROF_OK;
}
