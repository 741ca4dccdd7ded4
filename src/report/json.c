#include "report/report.h"

#include "core/text.h"

#include <inttypes.h>
#include <math.h>

static void write_key(FILE *out, const char *separator, const char *key)
{
    fputs(separator, out);
    profi_write_json_string(out, key);
    fputs(": ", out);
}

static void write_value(FILE *out, const prof_counter *counter)
{
    if (counter->type == PROF_COUNTER_INT)
        fprintf(out, "%" PRId64, counter->value.i);
    else if (!profi_type_is_real(counter->type))
        fprintf(out, "%" PRIu64, counter->value.u);
    else if (isfinite(counter->value.d))
        fprintf(out, "%.17g", counter->value.d);
    else
        fputs("null", out);
}

static void write_counters(FILE *out, const prof_sample *sample, const char *separator)
{
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(sample, i)); i++) {
        write_key(out, i ? ", " : separator, counter->name);
        write_value(out, counter);
    }
}

/* `detail_key` names each row's detail; NULL leaves it out. A `top` of 0 is all rows. */
static void write_rows(FILE *out, const char *key, const prof_sample *parent,
                       const char *detail_key, size_t top)
{
    if (!parent)
        return;
    fprintf(out, ",\n\"%s\": [", key);
    const prof_sample *row;
    for (size_t i = 0; (!top || i < top) && (row = prof_sample_child(parent, i)); i++) {
        write_key(out, i ? ",\n {" : "\n {", "name");
        profi_write_json_string(out, row->name);
        if (row->verdict) {
            write_key(out, ", ", "verdict");
            profi_write_json_string(out, row->verdict);
        }
        if (detail_key) {
            write_key(out, ", ", detail_key);
            profi_write_json_string(out, row->detail);
        }
        write_counters(out, row, ", ");
        bool is_kernel = row->source == PROF_SOURCE_KERNEL;
        if (prof_sample_child_count(row))
            write_rows(out, is_kernel ? "regions" : "children", row, is_kernel ? NULL : detail_key,
                       top);
        fputc('}', out);
    }
    fputc(']', out);
}

static void write_finding(FILE *out, const prof_sample *finding)
{
    char text[4096];
    snprintf(text, sizeof text, "%s %s", finding->verdict, finding->detail);
    write_key(out, "\n {", "rule");
    profi_write_json_string(out, finding->name);
    write_counters(out, finding, ", ");
    const prof_sample *where;
    for (size_t i = 0; (where = prof_sample_child(finding, i)); i++) {
        write_key(out, ", ", where->source == PROF_SOURCE_KERNEL ? "kernel" : "region");
        profi_write_json_string(out, where->name);
    }
    write_key(out, ", ", "text");
    profi_write_json_string(out, text);
    write_key(out, ", ", "remedy");
    profi_write_json_string(out, finding->detail);
    fputc('}', out);
}

static void write_findings(FILE *out, const prof_sample *findings)
{
    write_key(out, ",\n", "summary");
    profi_write_json_string(out, prof_sample_verdict(findings));
    fputs(",\n\"findings\": [", out);
    for (size_t i = 0; i < prof_sample_child_count(findings); i++) {
        fputs(i ? "," : "", out);
        write_finding(out, prof_sample_child(findings, i));
    }
    fputc(']', out);
}

static void write_lines(FILE *out, const prof_sample *lines, size_t top)
{
    fputs(",\n\"lines\": [", out);
    const prof_sample *row;
    for (size_t i = 0; (!top || i < top) && (row = prof_sample_child(lines, i)); i++) {
        write_key(out, i ? ",\n {" : "\n {", "file");
        profi_write_json_string(out, row->name);
        write_key(out, ", ", "function");
        profi_write_json_string(out, row->detail);
        write_counters(out, row, ", ");
        fputc('}', out);
    }
    fputc(']', out);
    if (prof_sample_find(lines, "no_line.operations"))
        fprintf(out, ",\n\"no_line\": {\"operations\": %" PRIu64 ", \"gpu_ns.total\": %" PRIu64 "}",
                profi_sample_uint(lines, "no_line.operations"),
                profi_sample_uint(lines, "no_line.gpu_ns"));
}

static void write_balance(FILE *out, const prof_sample *processes)
{
    write_key(out, ",\n\"balance\": {", "slowest");
    profi_write_json_string(out, processes->name);
    write_key(out, ", ", "measure");
    profi_write_json_string(out, processes->detail);
    write_counters(out, processes, ", ");
    fputc('}', out);
}

void profi_report_write_json(const profi_report_data *report, FILE *out)
{
    fprintf(out, "{\"pending\": %s,\n\"totals\": {", report->pending ? "true" : "false");
    write_counters(out, report->tree, "");
    fputc('}', out);
    write_findings(out, report->findings);
    write_rows(out, "open", report->open, "in", 0);
    write_rows(out, "whereabouts", report->whereabouts, "in", 0);
    write_rows(out, "devices", report->devices, "uuid", 0);
    write_rows(out, "kernels", report->kernels, "symbol", report->top);
    if (report->lines)
        write_lines(out, report->lines, report->top);
    write_rows(out, "transfers", report->transfers, NULL, report->top);
    write_rows(out, "waits", report->waits, "call", report->top);
    write_rows(out, "collectives", report->collectives, NULL, report->top);
    write_rows(out, "regions", report->regions, NULL, report->top);
    write_rows(out, "tree", report->tree, NULL, report->top);
    write_rows(out, "idle_gaps", report->gaps, NULL, report->top);
    if (report->processes)
        write_balance(out, report->processes);
    write_rows(out, "processes", report->processes, "host", 0);
    write_rows(out, "spread", report->spread, "slowest", report->top);
    write_rows(out, "flame", report->flame, NULL, 0);
    write_rows(out, "numbered_names", report->numbered, "example", 0);
    write_rows(out, "sources", report->health, "reason", 0);
    fputs(",\n\"health\": {", out);
    write_counters(out, report->health, "");
    fputs("}}\n", out);
}
