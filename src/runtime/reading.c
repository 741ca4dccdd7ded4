#include "runtime/reading.h"

#include "core/text.h"
#include "report/report.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "runtime/reporting.h"
#include "runtime/run_wait.h"

prof_status profi_reading_begin(profi_run **run)
{
    prof_status status = profi_run_acquire(run);
    if (!*run)
        return status;
    profi_run_lock(*run);
    profi_run_collect(*run);
    return PROF_OK;
}

void profi_reading_end(profi_run *run)
{
    profi_run_unlock(run);
    profi_run_release(run);
}

/* `name` is NULL for a read of the whole run. */
typedef prof_status reader(profi_run *run, const prof_name *name, prof_sample **result);

static prof_status fail_unknown(const profi_run *run, const char *region)
{
    bool folded = atomic_load(&run->recorder->budget.folded);
    return PROFI_FAIL(PROF_ERR_NOT_FOUND, "no region named \"%s\" has been opened in this run%s",
                      profi_label_of(region).text,
                      folded ? ", or it was counted as " PROFI_OTHER_NAME "; raise table_bytes"
                             : "");
}

static prof_status read_with(reader *read, bool named, const char *region, prof_sample **result)
{
    PROFI_HOLD_FLOAT_TRAPS();
    if (!result)
        return PROFI_FAIL_NULL("result pointer");
    *result = NULL;
    size_t length = 0;
    profi_run *run;
    prof_status status = named ? profi_name_check(region, &length) : PROF_OK;
    if (status != PROF_OK || (status = profi_reading_begin(&run)) != PROF_OK)
        return status;

    const prof_name *name = named ? profi_names_find(&run->recorder->names, region, length) : NULL;
    if (named && !profi_totals_of_name(&run->totals, name))
        status = fail_unknown(run, region);
    else
        status = read(run, name, result);
    profi_reading_end(run);
    return status;
}

static prof_status read_view(profi_run *run, const prof_name *name,
                             prof_sample *(*make)(const profi_view *), prof_sample **result)
{
    prof_status waited = profi_run_wait(run, (profi_wait){.name = name, .all_work = !name});
    profi_view view = profi_run_view(run);
    view.region = profi_totals_of_name(&run->totals, name);
    return profi_reading_give(make(&view), waited, result);
}

static prof_status read_region(profi_run *run, const prof_name *name, prof_sample **result)
{
    return read_view(run, name, profi_view_region, result);
}

static prof_status read_tree(profi_run *run, const prof_name *name, prof_sample **result)
{
    return read_view(run, name, profi_view_tree, result);
}

static prof_status read_kernels(profi_run *run, const prof_name *name, prof_sample **result)
{
    return read_view(run, name, profi_view_kernels, result);
}

static prof_status read_devices(profi_run *run, const prof_name *name, prof_sample **result)
{
    return read_view(run, name, profi_view_devices, result);
}

static prof_status read_health(profi_run *run, const prof_name *name, prof_sample **result)
{
    (void)name;
    return profi_sample_finish(profi_run_health(run), result);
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
    return profi_reading_give(sample, waited, result);
}

prof_status profi_read(const char *region, prof_sample **totals)
{
    return read_with(read_region, true, region, totals);
}

prof_status profi_read_last(const char *region, prof_sample **last)
{
    return read_with(read_last, true, region, last);
}

prof_status profi_read_tree(prof_sample **tree)
{
    return read_with(read_tree, false, NULL, tree);
}

prof_status profi_read_kernels(const char *region, prof_sample **table)
{
    return read_with(read_kernels, region != NULL, region, table);
}

prof_status profi_read_devices(prof_sample **table)
{
    return read_with(read_devices, false, NULL, table);
}

prof_status profi_read_health(prof_sample **health)
{
    return read_with(read_health, false, NULL, health);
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
    profi_reading_end(run);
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

prof_status profi_subscribe(prof_subscriber subscriber, void *context)
{
    if (!subscriber)
        return PROFI_FAIL_NULL("subscriber");
    profi_run *run;
    prof_status status = profi_reading_begin(&run);
    if (status != PROF_OK)
        return status;
    if (!run->subscribers && !atomic_load(&run->ended) &&
        (run->subscribers = profi_subscribers_create(run->recorder)))
        profi_sink_attach(&run->collector.sink, profi_subscribers_sink(run->subscribers));
    if (atomic_load(&run->ended))
        status = PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    else if (!run->subscribers)
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    else
        status = profi_subscribers_add(run->subscribers, subscriber, context);
    profi_reading_end(run);
    return status;
}

prof_status profi_unsubscribe(prof_subscriber subscriber, void *context)
{
    profi_run *run = profi_run_acquire_existing();
    profi_subscribers *subscribers = NULL;
    if (run) {
        profi_run_lock(run);
        subscribers = run->subscribers;
        profi_run_unlock(run);
    }
    prof_status status = profi_subscribers_remove(subscribers, subscriber, context);
    profi_run_release(run);
    return status;
}
