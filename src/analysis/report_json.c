#include "analysis/report.h"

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

/* `detail_key` names each row's detail; NULL leaves it out. */
static void write_rows(FILE *out, const char *key, const prof_sample *parent,
                       const char *detail_key)
{
    fprintf(out, ",\n\"%s\": [", key);
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(parent, i)); i++) {
        write_key(out, i ? ",\n {" : "\n {", "name");
        profi_write_json_string(out, row->name);
        if (detail_key) {
            write_key(out, ", ", detail_key);
            profi_write_json_string(out, row->detail);
        }
        write_counters(out, row, ", ");
        if (prof_sample_child_count(row))
            write_rows(out, "children", row, detail_key);
        fputc('}', out);
    }
    fputc(']', out);
}

void profi_report_write_json(const profi_report_data *report, FILE *out)
{
    fprintf(out, "{\"pending\": %s,\n\"totals\": {", report->pending ? "true" : "false");
    write_counters(out, report->tree, "");
    fputc('}', out);
    write_rows(out, "devices", report->devices, "uuid");
    write_rows(out, "kernels", report->kernels, "symbol");
    write_rows(out, "transfers", report->transfers, NULL);
    write_rows(out, "regions", report->regions, NULL);
    write_rows(out, "tree", report->tree, NULL);
    write_rows(out, "sources", report->health, "reason");
    fputs(",\n\"health\": {", out);
    write_counters(out, report->health, "");
    fputs("}}\n", out);
}
