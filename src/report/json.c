#include "report/report.h"

#include "core/text.h"
#include "export/encoding.h"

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

/* Nearly all of a large report is whole numbers under the library's own names, which need no
 * escapes. These are put together here, since a call of stdio for each costs five times as much. */
static void write_counters(FILE *out, const prof_sample *sample, const char *separator)
{
    char text[1024], *at = text;
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(sample, i)); i++) {
        size_t length = strlen(counter->name);
        if (!i || counter->custom || counter->type != PROF_COUNTER_UNSIGNED_INT ||
            length + sizeof ", \"\": " + PROFI_NUMBER_BYTES > (size_t)(text + sizeof text - at)) {
            fwrite(text, 1, (size_t)(at - text), out);
            at = text;
            write_key(out, i ? ", " : separator, counter->name);
            write_value(out, counter);
            continue;
        }
        at = mempcpy(stpcpy(at, ", \""), counter->name, length);
        at = (char *)profi_write_uint((uint8_t *)stpcpy(at, "\": "), counter->value.u);
    }
    fwrite(text, 1, (size_t)(at - text), out);
}

static bool drain(profi_json_output *output)
{
    return !output->drain || output->drain(output);
}

static void write_rows(profi_json_output *output, const char *key, const prof_sample *parent,
                       const char *detail_key, size_t top);

/* Leaves the row's object open. */
static void begin_row(profi_json_output *output, const prof_sample *row, size_t index,
                      const char *detail_key, size_t top)
{
    FILE *out = output->stream;
    fputs(index ? ",\n {\"name\": " : "\n {\"name\": ", out);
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
    if (prof_sample_child_count(row))
        write_rows(output, "children", row, detail_key, top);
}

/* `detail_key` names each row's detail; NULL leaves it out. A `top` of 0 is all rows. */
static void write_rows(profi_json_output *output, const char *key, const prof_sample *parent,
                       const char *detail_key, size_t top)
{
    if (!parent)
        return;
    fprintf(output->stream, ",\n\"%s\": [", key);
    const prof_sample *row;
    for (size_t i = 0; (!top || i < top) && (row = prof_sample_child(parent, i)) && drain(output);
         i++) {
        begin_row(output, row, i, detail_key, top);
        fputc('}', output->stream);
    }
    fputc(']', output->stream);
}

static void write_table(profi_json_output *output, const char *key, profi_table *table,
                        const profi_row *parent, const char *detail_key, size_t top)
{
    fprintf(output->stream, ",\n\"%s\": [", key);
    const profi_row *row;
    for (size_t i = 0;
         (!top || i < top) && (row = profi_table_row(table, parent, i)) && drain(output); i++) {
        const prof_sample *sample = profi_table_sample(table, row);
        const char *inner_key = sample->source == PROF_SOURCE_KERNEL ? "regions" : "children";
        begin_row(output, sample, i, detail_key, top);
        if (row->child_count)
            write_table(output, inner_key, table, row, NULL, top);
        fputc('}', output->stream);
    }
    fputc(']', output->stream);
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

void profi_report_write_json(profi_report_data *report, profi_json_output *output)
{
    FILE *out = output->stream;
    fprintf(out, "{\"pending\": %s,\n\"totals\": {", report->pending ? "true" : "false");
    write_counters(out, report->tree.head, "");
    fputc('}', out);
    write_findings(out, report->findings);
    write_rows(output, "open", report->open, "in", 0);
    write_rows(output, "whereabouts", report->whereabouts, "in", 0);
    write_rows(output, "devices", report->devices, "uuid", 0);
    write_table(output, "kernels", &report->kernels, NULL, "symbol", report->top);
    if (report->lines)
        write_lines(out, report->lines, report->top);
    write_rows(output, "transfers", report->transfers, NULL, report->top);
    write_rows(output, "waits", report->waits, "call", report->top);
    write_rows(output, "collectives", report->collectives, NULL, report->top);
    write_table(output, "regions", &report->regions, NULL, NULL, report->top);
    write_table(output, "tree", &report->tree, NULL, NULL, report->top);
    write_rows(output, "idle_gaps", report->gaps, NULL, report->top);
    if (report->processes)
        write_balance(out, report->processes);
    write_rows(output, "processes", report->processes, "host", 0);
    write_rows(output, "spread", report->spread, "slowest", report->top);
    write_rows(output, "flame", report->flame, NULL, 0);
    write_rows(output, "numbered_names", report->numbered, "example", 0);
    write_rows(output, "sources", report->health, "reason", 0);
    fputs(",\n\"health\": {", out);
    write_counters(out, report->health, "");
    fputs("}}\n", out);
}
