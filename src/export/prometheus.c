#include "export/prometheus.h"

#include "analysis/views/table.h"
#include "core/text.h"
#include "export/encoding.h"
#include "export/export.h"

#include <inttypes.h>
#include <stdlib.h>

/* In a live file, a longer label is cut, since each of a row's many series repeats it. */
#define LIVE_LABEL_BYTES 256

/* 1, 2.5 and 5 in each decade, from a microsecond to 100 seconds. */
#define BOUNDS 25

typedef enum {
    DEVICES = PROFI_DEVICES_TABLE,
    REGIONS = PROFI_REGIONS_TABLE,
    KERNELS = PROFI_KERNELS_TABLE,
    TRANSFERS = PROFI_TRANSFERS_TABLE,
    SOURCES = PROFI_SOURCES_TABLE,
    LOSSES = PROFI_LOSSES_TABLE,
    OMITTED = PROFI_OMITTED_TABLE,
    RUN = PROFI_DIGEST_TABLES,
    PROCESS,
    TABLES
} metric_table;

typedef struct {
    metric_table rows;
    const char *counter; /* for a summary, without its suffix */
    const char *name, *type, *help;
} metric;

typedef struct {
    const prof_sample *sample; /* NULL if its table describes it */
    char *labels;              /* each after a comma */
} labelled_row;

typedef struct {
    profi_export *job;
    const profi_live_process *live; /* NULL for a trace */
    char *process_labels;
    profi_vector rows[TABLES];
    /* A trace's regions and kernels have no limit, so they are described one at a time. */
    profi_table tables[TABLES];
    uint64_t bounds_ns[BOUNDS];
} metrics_writer;

/* A metric whose name has "seconds" is made from a counter in ns. */
static const metric metrics[] = {
    {RUN, "run_ns", "run_seconds", "gauge", "Length of the run, or of the time window."},
    {RUN, "lost", "lost_records_total", "counter", "Records that are missing from these totals."},
    {RUN, "folded", "folded_names_total", "counter", "Uses of names that found no room."},
    {RUN, "communication_ns", "communication_seconds_total", "counter",
     "Time in communication kernels."},
    {RUN, "sync_ns", "sync_seconds_total", "counter", "Time that threads waited for the GPU."},
    {LOSSES, "count", "lost_records_by_cause_total", "counter", "Missing records, by cause."},
    {SOURCES, "on", "source_on", "gauge", "Whether a source of data is on."},
    {SOURCES, "warning", "source_warning", "gauge", "Whether a source of data is in trouble."},
    {OMITTED, "count", "omitted_names", "gauge", "Names left out to limit the number of series."},
    {PROCESS, "running", "running", "gauge", "1 until the run has ended in good order."},
    {PROCESS, "pid", "process_id", "gauge", "The id of the process that wrote this."},
    {PROCESS, "wall_ns", "last_write_timestamp_seconds", "gauge", "When this was written."},
    {PROCESS, "period_ns", "write_period_seconds", "gauge", "How often this is written."},
    {PROCESS, "failures", "write_failures_total", "counter", "Times that it could not be."},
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
    profi_time time;
    metric metric;
} histograms[] = {
    {PROFI_HOST_TIME,
     {REGIONS, NULL, "region_host_latency_seconds", "histogram", "Time on the calling thread."}},
    {PROFI_EVENT_TIME,
     {REGIONS, NULL, "region_event_latency_seconds", "histogram", "Time between its CUDA events."}},
    {PROFI_GPU_TIME,
     {REGIONS, NULL, "region_gpu_latency_seconds", "histogram", "Summed time of its operations."}},
};

static const struct {
    const char *counter_suffix, *name_suffix, *label;
} summary_series[] = {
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

/* FNV-1a, which is the same in every process of a fleet. */
static uint64_t hash_of(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash;
}

/* Adds one to `labels`, which is from the heap or NULL. */
static void add_label(metrics_writer *writer, char **labels, const char *key, const char *raw)
{
    profi_text *text = profi_text_escaped(writer->job, escape_distinctly, raw);
    size_t used = *labels ? strlen(*labels) : 0;
    size_t most = used + strlen(key) + sizeof ",=\"...0123456789abcdef\"";
    char *grown =
        text ? profi_export_need(writer->job, realloc(*labels, most + 2 * text->length)) : NULL;
    if (grown) {
        char *value = stpcpy(stpcpy(stpcpy(grown + used, ","), key), "=\""), *end = value;
        const char *at = text->bytes;
        for (; *at; *end++ = *at++) {
            if (writer->live && end - value >= LIVE_LABEL_BYTES && (*at & 0xc0) != 0x80)
                break;
            if (*at == '\\' || *at == '"')
                *end++ = '\\';
        }
        if (*at)
            end += sprintf(end, "...%016" PRIx64, hash_of(raw));
        memcpy(end, "\"", 2);
        *labels = grown;
    }
    free(text);
}

static void add_number_label(metrics_writer *writer, char **labels, const char *key,
                             uint64_t number)
{
    uint8_t digits[PROFI_NUMBER_BYTES];
    *profi_write_uint(digits, number) = '\0';
    add_label(writer, labels, key, (char *)digits);
}

static void add_row(metrics_writer *writer, metric_table rows, const prof_sample *sample)
{
    /* Two symbols can demangle to one name, so a kernel has both. */
    static const char *const keys[TABLES][2] = {
        [DEVICES] = {"model", "uuid"}, [KERNELS] = {"kernel", "symbol"}, [TRANSFERS] = {"transfer"},
        [REGIONS] = {"region"},        [SOURCES] = {"source"},           [LOSSES] = {"cause"},
        [OMITTED] = {"kind"}};
    labelled_row *added =
        profi_export_need(writer->job, profi_vector_push(&writer->rows[rows], sizeof *added));
    if (!added)
        return;
    *added = (labelled_row){writer->tables[rows].describe ? NULL : sample, NULL};
    if (rows == DEVICES)
        add_number_label(writer, &added->labels, "device", profi_sample_uint(sample, "id"));
    if (keys[rows][0])
        add_label(writer, &added->labels, keys[rows][0], sample->name);
    if (keys[rows][1])
        add_label(writer, &added->labels, keys[rows][1], sample->detail);
}

static const labelled_row *row_at(const metrics_writer *writer, metric_table rows, size_t index)
{
    const profi_vector *all = &writer->rows[rows];
    return index < all->count ? (const labelled_row *)all->items + index : NULL;
}

static const prof_sample *sample_at(metrics_writer *writer, metric_table rows, size_t index)
{
    profi_table *table = &writer->tables[rows];
    if (!table->describe)
        return row_at(writer, rows, index)->sample;
    const prof_sample *sample = profi_table_sample(table, profi_table_row(table, NULL, index));
    writer->job->pending.failed |= table->out_of_memory;
    return sample;
}

static void put_text(profi_export *job, const char *text)
{
    profi_export_put(job, text, strlen(text));
}

/* All of a line but its value. */
static void write_series(metrics_writer *writer, const metric *of, const char *suffix,
                         const labelled_row *about, const char *counter_label,
                         const char *last_label)
{
    const char *labels[] = {writer->process_labels, about->labels, counter_label, last_label};
    put_text(writer->job, "gpuprof_");
    put_text(writer->job, of->name);
    put_text(writer->job, suffix);
    bool opened = false;
    for (size_t i = 0; i < PROFI_COUNT(labels); i++) {
        if (!labels[i] || !*labels[i])
            continue;
        put_text(writer->job, opened ? "," : "{");
        put_text(writer->job, labels[i] + 1);
        opened = true;
    }
    put_text(writer->job, opened ? "} " : " ");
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

static void write_uint(profi_export *job, uint64_t number, bool as_seconds)
{
    write_value(job, &(prof_counter){.type = PROF_COUNTER_UNSIGNED_INT, .value.u = number},
                as_seconds);
}

static void write_summary_series(metrics_writer *writer, const metric *of,
                                 const labelled_row *about, const prof_counter *counter)
{
    const char *suffix = strrchr(counter->name, '.');
    size_t stem_bytes = suffix ? (size_t)(suffix - counter->name) : 0;
    bool belongs = of->counter ? stem_bytes == strlen(of->counter) &&
                                     !strncmp(counter->name, of->counter, stem_bytes)
                               : counter->custom;
    for (size_t i = 0; suffix && belongs && i < PROFI_COUNT(summary_series); i++) {
        if (strcmp(suffix, summary_series[i].counter_suffix) != 0)
            continue;
        char *label = NULL;
        char *stem =
            of->counter ? NULL : profi_export_need(writer->job, strndup(counter->name, stem_bytes));
        if (stem)
            add_label(writer, &label, "counter", stem);
        write_series(writer, of, summary_series[i].name_suffix, about, label,
                     summary_series[i].label);
        write_value(writer->job, counter,
                    strstr(of->name, "seconds") && strcmp(suffix, ".count") != 0);
        free(stem);
        free(label);
    }
}

static void write_heading(profi_export *job, const metric *of)
{
    profi_export_print(job, "# HELP gpuprof_%s %s\n# TYPE gpuprof_%s %s\n", of->name, of->help,
                       of->name, of->type);
}

static void write_metric(metrics_writer *writer, const metric *of)
{
    if (!writer->live && (of->rows == PROCESS || of->rows == OMITTED))
        return;
    write_heading(writer->job, of);
    const labelled_row *about;
    for (size_t at = 0; (about = row_at(writer, of->rows, at)); at++) {
        const profi_row *row = profi_table_row(&writer->tables[of->rows], NULL, at);
        if (!of->counter && row && !row->has_counters)
            continue;
        const prof_sample *sample = sample_at(writer, of->rows, at);
        const prof_counter *counter;
        if (!strcmp(of->type, "summary")) {
            for (size_t i = 0; (counter = prof_sample_counter(sample, i)); i++)
                write_summary_series(writer, of, about, counter);
        } else if ((counter = prof_sample_find(sample, of->counter))) {
            write_series(writer, of, "", about, NULL, NULL);
            write_value(writer->job, counter, strstr(of->name, "seconds"));
        }
    }
}

/* The last nanosecond before the sparse bucket that holds the round number. No sparse bucket lies
 * across such a bound, so the count below it is exact. */
static uint64_t bound_ns(size_t index)
{
    uint64_t ns = (const uint64_t[]){1000, 2500, 5000}[index % 3];
    for (size_t decade = 0; decade < index / 3; decade++)
        ns *= 10;
    uint64_t width = 1;
    while (profi_histogram_key((double)(ns & ~(2 * width - 1))) == profi_histogram_key((double)ns))
        width *= 2;
    return (ns & ~(width - 1)) - 1;
}

static void write_buckets(metrics_writer *writer, const metric *of, const labelled_row *about,
                          const profi_distribution *times)
{
    uint64_t counts[BOUNDS];
    profi_histogram_count_up_to(&times->histogram, times->count, writer->bounds_ns, BOUNDS, counts);
    for (size_t i = 0; i < BOUNDS; i++) {
        uint8_t label[2 * PROFI_NUMBER_BYTES];
        uint8_t *end = profi_write_fixed(PROFI_WRITE_LITERAL(label, ",le=\""),
                                         (int64_t)writer->bounds_ns[i], PROFI_SECOND, 9);
        memcpy(end, "\"", 2);
        write_series(writer, of, "_bucket", about, NULL, (char *)label);
        write_uint(writer->job, counts[i], false);
    }
    write_series(writer, of, "_bucket", about, NULL, ",le=\"+Inf\"");
    write_uint(writer->job, times->count, false);
    write_series(writer, of, "_sum", about, NULL, NULL);
    write_uint(writer->job, (uint64_t)times->sum.integer, true);
    write_series(writer, of, "_count", about, NULL, NULL);
    write_uint(writer->job, times->count, false);
}

/* Merges one of the times of a trace's region, from all of its paths. */
static profi_distribution times_of(const profi_table *regions, size_t index, profi_time time)
{
    uint32_t id = profi_table_row(regions, NULL, index)->item;
    profi_distribution times = {0};
    for (const profi_path_totals *sums =
             profi_totals_of_path(regions->view.totals, id)->name->paths;
         sums; sums = sums->next_of_name)
        if (!sums->path->recursive)
            profi_distribution_merge(&times, &sums->totals.times[time], PROF_COUNTER_UNSIGNED_INT);
    return times;
}

static void write_histogram(metrics_writer *writer, const metric *of, profi_time time,
                            const profi_digest *digest)
{
    write_heading(writer->job, of);
    const labelled_row *about;
    for (size_t at = 0; (about = row_at(writer, REGIONS, at)); at++) {
        const profi_digest_region *region =
            writer->live ? profi_vector_pointer(&digest->region_totals, at) : NULL;
        profi_distribution times =
            region ? region->totals.times[time] : times_of(&writer->tables[REGIONS], at, time);
        writer->job->pending.failed |= times.histogram.loss_is_uncounted;
        if (times.count && !times.histogram.incomplete)
            write_buckets(writer, of, about, &times);
        if (!region)
            profi_histogram_free(&times.histogram, NULL);
    }
}

static void write_comment(void *job, const char *sentence)
{
    profi_text *text = profi_text_escaped(job, profi_write_plain, sentence);
    if (text)
        profi_export_print(job, "# Warning: %s\n", text->bytes);
    free(text);
}

static void write_digest(metrics_writer *writer, const profi_digest *digest)
{
    for (size_t i = 0; i < BOUNDS; i++)
        writer->bounds_ns[i] = bound_ns(i);
    add_row(writer, RUN, digest->tables[DEVICES]);
    const prof_sample *child;
    for (int rows = 0; rows < PROFI_DIGEST_TABLES; rows++) {
        for (size_t i = 0; (child = prof_sample_child(digest->tables[rows], i)); i++)
            add_row(writer, (metric_table)rows, child);
        profi_table *table = &writer->tables[rows];
        const profi_row *row;
        for (size_t i = 0; (row = profi_table_row(table, NULL, i)); i++)
            add_row(writer, (metric_table)rows, profi_table_sample(table, row));
        writer->job->pending.failed |= table->out_of_memory;
    }

    if (!writer->job->pending.failed) {
        profi_export_warnings(writer->job, write_comment, writer->job);
        for (size_t i = 0; i < PROFI_COUNT(metrics); i++)
            write_metric(writer, &metrics[i]);
        for (size_t i = 0; i < PROFI_COUNT(histograms); i++)
            write_histogram(writer, &histograms[i].metric, histograms[i].time, digest);
    }
    for (int rows = 0; rows < TABLES; rows++) {
        for (size_t i = 0; i < writer->rows[rows].count; i++)
            free(row_at(writer, (metric_table)rows, i)->labels);
        profi_vector_free(&writer->rows[rows]);
        profi_table_free(&writer->tables[rows]);
    }
}

prof_status profi_export_prometheus(profi_export *job)
{
    profi_view view;
    prof_status status = profi_trace_pooled_view(job->trace, NULL, &view);
    job->state = view.state;
    if (status != PROF_OK)
        return status;
    profi_digest digest;
    profi_digest_begin(&digest, NULL);
    profi_digest_take_without_names(&digest, &view);
    if ((status = profi_digest_describe(&digest)) == PROF_OK)
        write_digest(&(metrics_writer){.job = job,
                                       .tables[REGIONS] = profi_table_of_regions(&view),
                                       .tables[KERNELS] = profi_table_of_kernels(&view)},
                     &digest);
    profi_digest_free(&digest);
    return status;
}

static void write_live(profi_export *job, const profi_digest *digest,
                       const profi_live_process *process)
{
    prof_sample *facts = profi_sample_create(PROF_SOURCE_HEALTH, 0, "", "");
    profi_sample_add_uint(facts, "running", process->running);
    profi_sample_add_uint(facts, "pid", process->pid);
    profi_sample_add_uint(facts, "wall_ns", process->wall_ns);
    profi_sample_add_uint(facts, "period_ns", process->period_ns);
    profi_sample_add_uint(facts, "failures", process->failures);
    profi_sample_finish(facts, &facts);

    metrics_writer writer = {.job = job, .live = process};
    add_label(&writer, &writer.process_labels, "process", process->name);
    if (process->rank != PROFI_NO_RANK)
        add_number_label(&writer, &writer.process_labels, "rank", (uint64_t)process->rank);
    add_row(&writer, PROCESS, profi_export_need(job, facts));
    write_digest(&writer, digest);
    free(writer.process_labels);
    prof_sample_free(facts);
}

prof_status profi_prometheus_live_text(const profi_digest *digest,
                                       const profi_live_process *process, char **text, size_t *size)
{
    *text = NULL;
    profi_export job = {.out = open_memstream(text, size), .state = &digest->state};
    if (!job.out)
        return PROFI_FAIL_NO_MEMORY();
    locale_t callers = profi_c_locale_begin();
    write_live(&job, digest, process);
    profi_c_locale_end(callers);
    profi_export_flush(&job);
    profi_vector_free(&job.pending.data);
    return fclose(job.out) || job.write_error || job.pending.failed || !*text
               ? PROFI_FAIL_NO_MEMORY()
               : PROF_OK;
}
