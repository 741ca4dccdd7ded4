/* The report's totals in Prometheus's text format. */
#include "analysis/report.h"
#include "core/text.h"
#include "formats/export_digits.h"
#include "formats/export_text.h"

#include <inttypes.h>
#include <stdlib.h>

typedef enum {
    RUN,
    DEVICES,
    KERNELS,
    TRANSFERS,
    REGIONS
} table;

typedef struct {
    table rows;
    const char *counter; /* for a summary, without its suffix */
    const char *name, *type, *help;
} metric;

/* A metric whose name has "seconds" is made from a counter in ns. */
static const metric metrics[] = {
    {RUN, "run_ns", "run_seconds", "gauge", "Length of the run, or of the time window."},
    {RUN, "lost", "lost_records_total", "counter", "Records that are missing from these totals."},
    {RUN, "folded", "folded_names_total", "counter", "Uses of names that found no room."},
    {RUN, "communication_ns", "communication_seconds_total", "counter", "Time in NCCL kernels."},
    {RUN, "sync_ns", "sync_seconds_total", "counter", "Time that threads waited for the GPU."},
    {DEVICES, "busy_ns", "device_busy_seconds_total", "counter", "Time with anything running."},
    {DEVICES, "kernels", "device_kernels_total", "counter", "Kernels run."},
    {DEVICES, "kernel_ns", "device_kernel_seconds_total", "counter", "Summed time of kernels."},
    {DEVICES, "memcpys", "device_memcpys_total", "counter", "Copies run."},
    {DEVICES, "memcpy_ns", "device_memcpy_seconds_total", "counter", "Summed time of copies."},
    {DEVICES, "memcpy_bytes", "device_memcpy_bytes_total", "counter", "Bytes copied."},
    {DEVICES, "memsets", "device_memsets_total", "counter", "Sets run."},
    {DEVICES, "memset_ns", "device_memset_seconds_total", "counter", "Summed time of sets."},
    {DEVICES, "memset_bytes", "device_memset_bytes_total", "counter", "Bytes set."},
    {DEVICES, "launch_delay_ns", "device_launch_delay_seconds", "summary", "Launch to start."},
    {KERNELS, "gpu_ns", "kernel_seconds", "summary", "Durations of a kernel."},
    {TRANSFERS, "gpu_ns", "transfer_seconds", "summary", "Durations of a kind of copy or set."},
    {TRANSFERS, "bytes", "transfer_bytes_total", "counter", "Bytes of a kind of copy or set."},
    {REGIONS, "calls", "region_calls_total", "counter", "Finished instances."},
    {REGIONS, "operations", "region_operations_total", "counter", "GPU operations launched."},
    {REGIONS, "failed_launches", "region_failed_launches_total", "counter", "Launches refused."},
    {REGIONS, "host_ns", "region_host_seconds", "summary", "Time on the calling thread."},
    {REGIONS, "event_ns", "region_event_seconds", "summary", "Time between its CUDA events."},
    {REGIONS, "gpu_ns", "region_gpu_seconds", "summary", "Summed time of its operations."},
    {REGIONS, "gpu_span_ns", "region_gpu_span_seconds", "summary", "First operation to last."},
    {REGIONS, "other_threads_gpu_ns", "region_other_threads_gpu_seconds", "summary",
     "Work launched meanwhile by threads in no region."},
    {REGIONS, NULL, "region_value", "summary", "A user counter."},
};

static const struct {
    const char *counter_suffix, *name_suffix, *label;
} summary_parts[] = {
    {".total", "_sum", ""},
    {".count", "_count", ""},
    {".min", "", ",quantile=\"0\""},
    {".p50", "", ",quantile=\"0.5\""},
    {".p90", "", ",quantile=\"0.9\""},
    {".p99", "", ",quantile=\"0.99\""},
    {".max", "", ",quantile=\"1\""},
};

/* A name that spells out "\x01" must stay apart from one with that byte, or a series repeats. */
static void escape_distinctly(FILE *out, const char *text)
{
    profi_write_plain_replacing(out, text, "\\x", "\\x5cx");
}

static void write_label(profi_export *job, const char *key, const char *raw)
{
    profi_text *text = profi_text_escaped(job, escape_distinctly, raw);
    profi_export_print(job, "%s=\"", key);
    for (size_t i = 0; text && i < text->length; i++) {
        if (text->bytes[i] == '\\' || text->bytes[i] == '"')
            profi_export_put(job, "\\", 1);
        profi_export_put(job, &text->bytes[i], 1);
    }
    profi_export_put(job, "\"", 1);
    free(text);
}

/* Two symbols can demangle to one name, so a kernel has both. */
static void write_row_labels(profi_export *job, table rows, const prof_sample *row)
{
    if (rows == DEVICES)
        profi_export_print(job, "device=\"%" PRIu64 "\",", profi_sample_uint(row, "id"));
    static const char *const keys[][2] = {[DEVICES] = {"model", ",uuid"},
                                          [KERNELS] = {"kernel", ",symbol"},
                                          [TRANSFERS] = {"transfer"},
                                          [REGIONS] = {"region"}};
    write_label(job, keys[rows][0], row->name);
    if (keys[rows][1])
        write_label(job, keys[rows][1], row->detail);
}

static void write_value(profi_export *job, const prof_counter *counter, bool as_seconds)
{
    uint8_t text[PROFI_NUMBER_BYTES + 1], *end;
    if (!profi_value_is_finite(counter->type, counter->value))
        end = (uint8_t *)stpcpy((char *)text, isnan(counter->value.d) ? "NaN"
                                              : counter->value.d > 0  ? "+Inf"
                                                                      : "-Inf");
    else if (as_seconds)
        end = profi_write_fixed(text, counter->value.i, PROFI_SECOND, 9);
    else
        end = profi_write_value(text, counter->type, counter->value);
    *end++ = '\n';
    profi_export_put(job, text, (size_t)(end - text));
}

static void write_summary_part(profi_export *job, const metric *of, const prof_sample *row,
                               const prof_counter *counter)
{
    const char *suffix = strrchr(counter->name, '.');
    for (size_t i = 0; suffix && i < PROFI_COUNT(summary_parts); i++) {
        if (strcmp(suffix, summary_parts[i].counter_suffix) != 0)
            continue;
        char *stem =
            profi_export_need(job, strndup(counter->name, (size_t)(suffix - counter->name)));
        if (stem && (of->counter ? !strcmp(stem, of->counter) : counter->owns_name)) {
            profi_export_print(job, "gpuprof_%s%s{", of->name, summary_parts[i].name_suffix);
            write_row_labels(job, of->rows, row);
            if (!of->counter)
                write_label(job, ",counter", stem);
            profi_export_print(job, "%s} ", summary_parts[i].label);
            write_value(job, counter, strstr(of->name, "seconds") && strcmp(suffix, ".count") != 0);
        }
        free(stem);
    }
}

static void write_row(profi_export *job, const metric *of, const prof_sample *row)
{
    const prof_counter *counter;
    if (!strcmp(of->type, "summary")) {
        for (size_t i = 0; (counter = prof_sample_counter(row, i)); i++)
            write_summary_part(job, of, row, counter);
    } else if ((counter = prof_sample_find(row, of->counter))) {
        profi_export_print(job, "gpuprof_%s%s", of->name, of->rows == RUN ? " " : "{");
        if (of->rows != RUN) {
            write_row_labels(job, of->rows, row);
            profi_export_put(job, "} ", 2);
        }
        write_value(job, counter, strstr(of->name, "seconds"));
    }
}

static void write_metric(profi_export *job, const metric *of, const profi_report_data *report)
{
    const prof_sample *const tables[] = {[DEVICES] = report->devices,
                                         [KERNELS] = report->kernels,
                                         [TRANSFERS] = report->transfers,
                                         [REGIONS] = report->regions};
    profi_export_print(job, "# HELP gpuprof_%s %s\n# TYPE gpuprof_%s %s\n", of->name, of->help,
                       of->name, of->type);
    if (of->rows == RUN)
        write_row(job, of, report->tree);
    for (size_t i = 0; i < prof_sample_child_count(tables[of->rows]); i++)
        write_row(job, of, prof_sample_child(tables[of->rows], i));
}

static void write_comment(void *job, const char *sentence)
{
    profi_text *text = profi_text_escaped(job, profi_write_plain, sentence);
    if (text)
        profi_export_print(job, "# Warning: %s\n", text->bytes);
    free(text);
}

prof_status profi_export_prometheus(profi_export *job)
{
    profi_report_data report = {0};
    profi_view view;
    prof_status status = profi_trace_view(job->trace, NULL, &view);
    job->state = view.state;
    if (status == PROF_OK && (status = profi_report_build(&view, &report)) == PROF_OK) {
        profi_export_warnings(job, write_comment, job);
        for (size_t i = 0; i < PROFI_COUNT(metrics); i++)
            write_metric(job, &metrics[i], &report);
    }
    profi_report_free(&report);
    return status;
}
