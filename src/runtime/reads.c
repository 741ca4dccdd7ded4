/* The public calls that read a live run. */
#include "analysis/views/view_kinds.h"
#include "core/text.h"
#include "report/report.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "services/stacks.h"

#include <stdlib.h>

/* Hands the sample over, and returns `waited` unless that fails. */
static prof_status give_sample(prof_sample *sample, prof_status waited, prof_sample **result)
{
    prof_status status = profi_sample_finish(sample, result);
    return status == PROF_OK ? waited : status;
}

static prof_status fail_unknown(const profi_run *run, const char *region)
{
    bool folded = atomic_load(&run->recorder->budget.folded);
    return PROFI_FAIL(PROF_ERR_NOT_FOUND, "no region named \"%s\" has been opened in this run%s",
                      profi_label_of(region).text,
                      folded ? ", or it was counted as " PROFI_OTHER_NAME "; raise table_bytes"
                             : "");
}

/* Enters the run, and finds the region if the read is `named`. After success, leave the run. */
static prof_status begin_read(bool named, const char *region, prof_sample **result, profi_run **run,
                              const prof_name **name)
{
    if (!result)
        return PROFI_FAIL_NULL("result pointer");
    *result = NULL;
    size_t length = 0;
    prof_status status = named ? profi_name_check(region, &length) : PROF_OK;
    if (status != PROF_OK || (status = profi_run_enter(run)) != PROF_OK)
        return status;
    *name = named ? profi_names_find(&(*run)->recorder->names, region, length) : NULL;
    if (named && !profi_totals_of_name(&(*run)->totals, *name)) {
        status = fail_unknown(*run, region);
        profi_run_leave(*run);
    }
    return status;
}

/* `region` is NULL for a read of the whole run. */
static prof_status read_view(profi_view_kind kind, const char *region, prof_sample **result)
{
    PROFI_HOLD_FLOAT_TRAPS();
    const profi_view_recipe *recipe = &profi_view_recipes[kind];
    profi_run *run;
    const prof_name *name;
    prof_status status = begin_read(region || recipe->needs_region, region, result, &run, &name);
    if (status != PROF_OK)
        return status;
    if (!recipe->never_waits)
        status = profi_run_wait(run, (profi_wait){.name = name, .all_work = !name});
    if (recipe->needs_frames)
        profi_run_name_frames(run);
    profi_view view = recipe->needs_open ? profi_run_view_with_open(run) : profi_run_view(run);
    view.region = profi_totals_of_name(&run->totals, name);
    status = give_sample(recipe->make(&view), status, result);
    profi_run_leave(run);
    return status;
}

static prof_status read_last(profi_run *run, const prof_name *name, prof_sample **result)
{
    /* A replay becomes an instance only when its records have come. */
    prof_status replayed =
        name->in_graph ? profi_run_wait(run, (profi_wait){.name = name}) : PROF_OK;
    profi_instance *last = profi_collector_last(&run->collector, name, profi_thread_id());
    if (!last)
        return PROFI_FAIL(PROF_ERR_NOT_FOUND, "no region named \"%s\" has finished yet",
                          profi_label_of(name->text).text);
    last->holders++;
    prof_status waited =
        replayed == PROF_OK ? profi_run_wait(run, (profi_wait){.instance = last}) : replayed;
    prof_sample *sample = profi_region_sample(&last->region, name, !last->awaited,
                                              profi_losses_total(&run->recorder->losses));
    profi_instance_release(&run->collector.instances, last);
    return give_sample(sample, waited, result);
}

prof_status profi_read(const char *region, prof_sample **totals)
{
    return read_view(PROFI_VIEW_REGION, region, totals);
}

prof_status profi_read_last(const char *region, prof_sample **last)
{
    PROFI_HOLD_FLOAT_TRAPS();
    profi_run *run;
    const prof_name *name;
    prof_status status = begin_read(true, region, last, &run, &name);
    if (status != PROF_OK)
        return status;
    status = read_last(run, name, last);
    profi_run_leave(run);
    return status;
}

prof_status profi_read_tree(prof_sample **tree)
{
    return read_view(PROFI_VIEW_TREE, NULL, tree);
}

prof_status profi_read_kernels(const char *region, prof_sample **table)
{
    return read_view(PROFI_VIEW_KERNELS, region, table);
}

prof_status profi_read_lines(const char *region, prof_sample **table)
{
    return read_view(PROFI_VIEW_LINES, region, table);
}

prof_status profi_read_shapes(const char *region, prof_sample **table)
{
    return read_view(PROFI_VIEW_SHAPES, region, table);
}

prof_status profi_read_devices(prof_sample **table)
{
    return read_view(PROFI_VIEW_DEVICES, NULL, table);
}

prof_status profi_read_findings(prof_sample **findings)
{
    return read_view(PROFI_VIEW_FINDINGS, NULL, findings);
}

prof_status profi_read_open(prof_sample **table)
{
    return read_view(PROFI_VIEW_OPEN, NULL, table);
}

prof_status profi_read_health(prof_sample **health)
{
    PROFI_HOLD_FLOAT_TRAPS();
    profi_run *run;
    const prof_name *name;
    prof_status status = begin_read(false, NULL, health, &run, &name);
    if (status != PROF_OK)
        return status;
    status = profi_sample_finish(profi_run_health(run), health);
    profi_run_leave(run);
    return status;
}

prof_status profi_flush(uint64_t *bytes)
{
    if (bytes)
        *bytes = 0;
    profi_run *run = profi_run_acquire_existing();
    if (!run)
        return PROF_OK;
    profi_run_lock(run);
    profi_run_collect(run);
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true, .delivery = true});
    if (bytes)
        *bytes = run->collector.delivered_bytes - run->flushed_bytes;
    run->flushed_bytes = run->collector.delivered_bytes;
    profi_run_leave(run);
    return waited;
}

prof_status profi_report(prof_report_format format, FILE *out)
{
    profi_run *run;
    prof_status status = profi_report_check(format, out);
    if (status != PROF_OK)
        return status;
    status = profi_run_acquire(&run);
    if (run)
        status = profi_run_report(run, format, out);
    profi_run_release(run);
    return status;
}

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
    if (status != PROF_OK || (status = profi_run_enter(&run)) != PROF_OK)
        return status;

    const prof_name *name = profi_names_essential(&run->recorder->names, region, length);
    /* So that the work of earlier instances stays out of the first interval. */
    profi_run_wait(run, (profi_wait){.name = name});
    prof_interval *created = name ? malloc(sizeof *created) : NULL;
    if (!created || !profi_totals_watch(&run->totals, name, &created->watch)) {
        free(created);
        profi_run_leave(run);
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
    prof_status status = give_sample(sample, waited, totals);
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
        profi_run_leave(run);
    }
    free(interval);
    return PROF_OK;
}
