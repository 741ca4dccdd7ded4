/* The report as one web page: the files of page/, and the data as JSON, from which they draw it. */
#include "report/report.h"

#include "core/base.h"
#include "report/flame.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" PAGE_FOLDER "/" file "\"\n"            \
            ".byte 0\n.popsection");                                                               \
    extern const char symbol[] PROFI_HIDDEN /* NOLINT(bugprone-macro-parentheses) */

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");

#define SLICES 1000
#define LABEL_WIDTH 90

/* How busy each device was in each of a fixed number of equal slices of time. */
typedef struct {
    uint64_t start_ns, slice_ns;
    profi_map devices;
} time_axis;

typedef struct {
    const time_axis *axis;
    uint64_t busy_ns[SLICES];
    profi_busy busy;
} series;

/* The difference of the two is the time in which only communication ran. */
typedef struct {
    series all, without_communication;
} device_series;

static void add_stretch(void *context, profi_period stretch)
{
    series *to = context;
    uint64_t slice_ns = to->axis->slice_ns, end_ns = stretch.end_ns - to->axis->start_ns;
    for (uint64_t at_ns = stretch.start_ns - to->axis->start_ns;
         at_ns < end_ns && at_ns / slice_ns < SLICES;) {
        uint64_t slice = at_ns / slice_ns, next_ns = PROFI_MIN((slice + 1) * slice_ns, end_ns);
        to->busy_ns[slice] += next_ns - at_ns;
        at_ns = next_ns;
    }
}

static void begin_series(series *to, const time_axis *axis)
{
    to->axis = axis;
    to->busy.forgotten = add_stretch;
    to->busy.context = to;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    (void)origin;
    device_series *device = profi_map_get(&((time_axis *)context)->devices, operation->device);
    if (!device) /* the summing walk had no memory for it */
        return;
    profi_busy_add(&device->all.busy, operation->start_ns, operation->end_ns);
    if (!profi_kernel_is_communication(operation->symbol))
        profi_busy_add(&device->without_communication.busy, operation->start_ns, operation->end_ns);
}

static void finish_series(series *from, const char *key, FILE *out)
{
    profi_busy_settle(&from->busy);
    profi_busy_forget(&from->busy, from->busy.stretch_count);
    profi_busy_free(&from->busy);
    fprintf(out, ", \"%s\": ", key);
    for (size_t i = 0; i < SLICES; i++)
        fprintf(out, "%c%" PRIu64, i ? ',' : '[', from->busy_ns[i]);
    fputc(']', out);
}

static prof_status write_utilization(prof_trace *trace, FILE *out)
{
    const profi_map *devices = &trace->totals.devices;
    if (!devices->count) {
        fputs("null", out);
        return PROF_OK;
    }
    time_axis axis = {.start_ns = UINT64_MAX};
    uint64_t end_ns = 0;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor));) {
        axis.start_ns = PROFI_MIN(axis.start_ns, device->busy.first_ns);
        end_ns = PROFI_MAX(end_ns, device->busy.last_ns);
        device_series *both = profi_map_ensure(&axis.devices, device->id, sizeof *both);
        if (!both) {
            profi_map_free(&axis.devices, free);
            return PROFI_FAIL_NO_MEMORY();
        }
        begin_series(&both->all, &axis);
        begin_series(&both->without_communication, &axis);
    }
    axis.slice_ns = (end_ns - axis.start_ns) / SLICES + 1;
    prof_status status =
        profi_trace_walk(trace, trace->window, &(profi_sink){&axis, .operation = on_operation});

    fprintf(out, "{\"start_ns\": %" PRIu64 ", \"slice_ns\": %" PRIu64 ", \"devices\": ",
            axis.start_ns - PROFI_MIN(trace->run.start_ns, axis.start_ns), axis.slice_ns);
    char separator = '[';
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor)); separator = ',') {
        device_series *both = profi_map_get(&axis.devices, device->id);
        fprintf(out, "%c{\"id\": %" PRIu32, separator, device->id);
        finish_series(&both->all, "busy_ns", out);
        finish_series(&both->without_communication, "compute_ns", out);
        fputc('}', out);
    }
    fputs("]}", out);
    profi_map_free(&axis.devices, free);
    return status;
}

/* Escapes "<", so that no name can end the script element. In JSON it can only be in a string. */
static ssize_t write_escaped(void *out, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *bracket; (bracket = memchr(text, '<', (size_t)(end - text)));
         text = bracket + 1) {
        fwrite(text, 1, (size_t)(bracket - text), out);
        fputs("\\u003c", out);
    }
    fwrite(text, 1, (size_t)(end - text), out);
    return (ssize_t)size;
}

static const char *kernel_name(profi_report_data *report, size_t index)
{
    return profi_table_sample(&report->kernels, profi_table_row(&report->kernels, NULL, index))
        ->name;
}

static prof_status write_data(prof_trace *trace, profi_report_data *report, FILE *page)
{
    FILE *out = fopencookie(page, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!out)
        return PROFI_FAIL_NO_MEMORY();
    fputs("{\"files\": ", out);
    for (size_t i = 0; i < trace->process_count; i++) {
        fputc(i ? ',' : '[', out);
        profi_write_json_string(out, basename(trace->processes[i].path));
    }
    fputs("], \"labels\": [", out);
    for (size_t i = 0; i < profi_table_count(&report->kernels, NULL); i++) {
        fputs(i ? "," : "", out);
        profi_write_json_string(out, profi_labels_find(&report->labels, kernel_name(report, i)));
    }
    fprintf(out, "], \"by_shape\": %d, \"timeline\": ", report->by_shape);
    prof_status status = write_utilization(trace, out);
    fputs(", \"report\": ", out);
    profi_report_write_json(report, &(profi_json_output){.stream = out});
    fputc('}', out);
    fclose(out);
    return status != PROF_OK || profi_report_is_whole(report) ? status : PROFI_FAIL_NO_MEMORY();
}

/* Copies the template up to a marker, and returns what follows that. */
static const char *write_up_to(const char *rest, const char *marker, FILE *out)
{
    const char *at = strstr(rest, marker);
    fwrite(rest, 1, (size_t)(at - rest), out);
    return at + strlen(marker);
}

prof_status profi_report_write_page(prof_trace *trace, profi_report_data *report, FILE *out)
{
    PROFI_HOLD_FLOAT_TRAPS();
    for (size_t i = 0; i < profi_table_count(&report->kernels, NULL); i++)
        profi_labels_add(&report->labels, kernel_name(report, i));
    profi_labels_make(&report->labels, LABEL_WIDTH);
    prof_status status = profi_flame_build(trace, &report->labels, &report->flame);
    if (status != PROF_OK)
        return status;
    const char *rest = write_up_to(page_html, "@STYLE@", out);
    fputs(page_css, out);
    rest = write_up_to(rest, "@DATA@", out);
    locale_t callers = profi_c_locale_begin();
    status = write_data(trace, report, out);
    profi_c_locale_end(callers);
    rest = write_up_to(rest, "@SCRIPT@", out);
    fputs(page_js, out);
    fputs(rest, out);
    return status;
}
