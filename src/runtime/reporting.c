#include "runtime/reporting.h"

#include "cuda/batches.h"
#include "report/report.h"
#include "runtime/run_wait.h"
#include "services/flight.h"

prof_sample *profi_run_health(profi_run *run)
{
    const struct {
        const char *counter;
        uint64_t bytes;
    } parts[] = {
        {"memory.log_bytes", profi_pool_bytes(&run->recorder->pool)},
        {"memory.activity_bytes", profi_batches_bytes()},
        {"memory.table_bytes", profi_budget_used(&run->recorder->budget)},
        {"memory.flight_bytes", profi_flight_bytes(run)},
        {"memory.working_bytes",
         profi_collector_bytes(&run->collector) + profi_totals_working_bytes(&run->totals) +
             profi_subscribers_bytes(run->subscribers) + profi_trace_writer_bytes(run->trace)},
    };
    profi_view view = profi_run_view(run);
    /* Only here, since a report is the same with and without a trace file. */
    profi_source_state *trace = &run->shown.sources[PROFI_SOURCE_TRACE];
    if (*profi_trace_writer_path(run->trace) && !trace->warning) {
        trace->on = true;
        snprintf(trace->reason, sizeof trace->reason, "%s", profi_trace_writer_path(run->trace));
    }
    profi_flight_state(run, true, &run->shown.sources[PROFI_SOURCE_FLIGHT]);
    prof_sample *health = profi_view_health(&view);
    profi_flight_add_counters(run, health);
    uint64_t total = 0;
    for (size_t i = 0; i < PROFI_COUNT(parts); i++) {
        profi_sample_add_uint(health, parts[i].counter, parts[i].bytes);
        total += parts[i].bytes;
    }
    profi_sample_add_uint(health, "memory.bytes", total);
    profi_sample_add_uint(health, "flush.bytes", run->flushed_bytes);
    return health;
}

prof_status profi_run_report(profi_run *run, prof_report_format format, FILE *out)
{
    profi_report_data report;
    profi_run_lock(run);
    if (!atomic_load(&run->ended))
        profi_run_collect(run);
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    profi_view view = profi_run_view(run);
    prof_status status = profi_report_build(&view, &report);
    profi_run_unlock(run);

    report.pending |= waited != PROF_OK;
    if (status == PROF_OK)
        status = profi_report_write(&report, format, out);
    profi_report_free(&report);
    return status == PROF_OK ? waited : status;
}
