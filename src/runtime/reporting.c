#include "runtime/reporting.h"

#include "analysis/report.h"
#include "core/text.h"
#include "cuda/batches.h"
#include "cuda/tracing.h"

#include <errno.h>
#include <stdlib.h>

static const char *const loss_counters[PROFI_LOSS_CAUSES] = {
    [PROFI_LOST_LOG_FULL] = "lost.log_full",     [PROFI_LOST_REFUSED] = "lost.refused",
    [PROFI_LOST_UNFINISHED] = "lost.unfinished", [PROFI_LOST_EVENTS] = "lost.events",
    [PROFI_LOST_DROPPED] = "lost.dropped",       [PROFI_LOST_INVALID] = "lost.invalid",
    [PROFI_LOST_UNMATCHED] = "lost.unmatched",   [PROFI_LOST_MISSING] = "lost.missing",
    [PROFI_LOST_SUBSCRIBER] = "lost.subscriber", [PROFI_LOST_NO_ROOM] = "lost.no_room",
};

static void describe_source(prof_sample *health, const char *name, bool on, const char *reason,
                            const char *warning)
{
    prof_sample *row =
        profi_sample_add_child(health, PROF_SOURCE_HEALTH, name, warning ? warning : reason);
    profi_sample_add_uint(row, "on", on);
    profi_sample_add_uint(row, "warning", warning != NULL);
}

static void describe_sources(const profi_run *run, prof_sample *health)
{
    describe_source(health, "host", true,
                    profi_ticks_are_tsc ? "time-stamp counter" : "CLOCK_MONOTONIC",
                    *run->option_error ? run->option_error : NULL);
    describe_source(health, "events", run->events.on, run->events.reason, NULL);
    const char *failure = run->kernels.on ? profi_tracing_failure() : NULL;
    describe_source(health, "kernels", run->kernels.on && !failure,
                    failure ? failure : run->kernels.reason,
                    run->collector.silent && !failure
                        ? "kernels are launched and CUPTI gives no records; another tool may have "
                          "taken its buffers, or it may not support this GPU"
                        : NULL);
}

static void describe_memory(const profi_run *run, prof_sample *health)
{
    const struct {
        const char *counter;
        uint64_t bytes;
    } parts[] = {
        {"memory.log_bytes", profi_pool_bytes(&run->recorder->pool)},
        {"memory.activity_bytes", profi_batches_bytes()},
        {"memory.table_bytes", atomic_load(&run->recorder->budget.used)},
        {"memory.working_bytes", profi_collector_bytes(&run->collector) +
                                     profi_totals_working_bytes(&run->totals) +
                                     profi_subscribers_bytes(run->subscribers)},
    };
    uint64_t total = 0;
    for (size_t i = 0; i < PROFI_COUNT(parts); i++) {
        profi_sample_add_uint(health, parts[i].counter, parts[i].bytes);
        total += parts[i].bytes;
    }
    profi_sample_add_uint(health, "memory.bytes", total);
}

prof_sample *profi_run_health(profi_run *run)
{
    prof_sample *health =
        profi_sample_create(PROF_SOURCE_HEALTH, run->collector.clock.latest.ns, "", "");
    uint64_t lost = 0;
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++) {
        uint64_t count = atomic_load(&run->recorder->losses.by_cause[cause]);
        profi_sample_add_uint(health, loss_counters[cause], count);
        lost += count;
    }
    profi_sample_add_uint(health, "lost", lost);
    profi_sample_add_uint(health, "folded", atomic_load(&run->recorder->budget.folded));
    describe_memory(run, health);
    profi_sample_add_uint(health, "flush.bytes", run->flushed_bytes);
    describe_sources(run, health);
    return health;
}

/* In one write, so that it is not torn by other output, nor slowed by an unbuffered stream. */
static prof_status write_report(const profi_report_data *report, prof_report_format format,
                                FILE *out)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return PROFI_FAIL_NO_MEMORY();
    locale_t callers = profi_c_locale_begin();
    (format == PROF_REPORT_JSON ? profi_report_write_json : profi_report_write_text)(report,
                                                                                     memory);
    profi_c_locale_end(callers);

    bool failed = ferror(memory);
    prof_status status = fclose(memory) || failed || !text ? PROFI_FAIL_NO_MEMORY() : PROF_OK;
    if (status == PROF_OK && (fwrite(text, 1, size, out) != size || fflush(out)))
        status = PROFI_FAIL(PROF_ERR_IO, "the report could not be written: %s", strerror(errno));
    free(text);
    return status;
}

prof_status profi_run_report(profi_run *run, prof_report_format format, FILE *out)
{
    profi_run_lock(run);
    profi_run_collect(run);
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    profi_view view = profi_run_view(run);
    profi_report_data report = {
        .regions = profi_view_regions(&view),
        .tree = profi_view_tree(&view),
        .kernels = profi_view_kernels(&view),
        .devices = profi_view_devices(&view),
        .health = profi_run_health(run),
        .pending = waited != PROF_OK || run->cut_short,
    };
    profi_run_unlock(run);

    prof_sample **parts[] = {&report.regions, &report.tree, &report.kernels, &report.devices,
                             &report.health};
    prof_status status = PROF_OK;
    for (size_t i = 0; i < PROFI_COUNT(parts); i++)
        if (profi_sample_finish(*parts[i], parts[i]) != PROF_OK)
            status = PROF_ERR_NO_MEMORY;
    if (status == PROF_OK)
        status = write_report(&report, format, out);
    for (size_t i = 0; i < PROFI_COUNT(parts); i++)
        prof_sample_free(*parts[i]);
    return status == PROF_OK ? waited : status;
}
