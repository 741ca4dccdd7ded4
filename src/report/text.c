/* The order of the text report, its smallest tables, and the notes at its end. */
#include "report/text.h"

#include "analysis/totals/lines.h"

#include <inttypes.h>

#define MAX_FAMILIES 3

static void write_collectives(FILE *out, const profi_report_data *report)
{
    const prof_sample *rows = report->collectives;
    bool timed = profi_any_row_has(rows, "gpu_ns.total"),
         matched = profi_any_row_has(rows, "wait_ns");
    const profi_text_column columns[] = {{"calls", "calls", true},
                                         {"ranks", "ranks", true},
                                         {"mean size", "bytes.mean", true},
                                         {"gpu", "gpu_ns.total", timed},
                                         {"transfer", "transfer_ns", matched},
                                         {"waiting", "wait_ns", matched},
                                         {"bus bw", "bus_bandwidth", timed},
                                         {0}};
    profi_text_table(out, report,
                     &(profi_text_layout){"NCCL calls", columns, "call", profi_text_name}, rows,
                     profi_text_most_rows(report, PROFI_TEXT_USUAL_ROWS));
    if (matched)
        fputs("  Summed over the ranks. Where a row has no transfer, bus bw counts waiting too.\n",
              out);
    else if (timed)
        fputs("  bus bw counts waiting for other ranks too. To separate it, report on all ranks' "
              "traces.\n",
              out);
}

static void write_line(FILE *out, const prof_sample *row)
{
    profi_write_plain(out, profi_line_text(row).text);
}

static void write_lines(FILE *out, const profi_report_data *report)
{
    const prof_sample *lines = report->lines;
    bool any_wait = profi_any_row_has(lines, "sync_ns.total");
    const profi_text_column columns[] = {{"gpu ops", "operations", true},
                                         {"gpu", "gpu_ns.total", true},
                                         {"sync", "sync_ns.total", any_wait},
                                         {0}};
    const profi_text_column rest[] = {{"", "no_line.operations", true},
                                      {"", "no_line.gpu_ns", true},
                                      {"", "no_line.sync_ns", any_wait},
                                      {0}};
    profi_text_table(out, report,
                     &(profi_text_layout){"Lines", columns, "line of your code", write_line}, lines,
                     profi_text_most_rows(report, PROFI_TEXT_USUAL_ROWS));
    if (prof_sample_child_count(lines) && profi_sample_uint(lines, "no_line.operations")) {
        profi_text_cells(out, rest, lines);
        fputs("  (no line of your own)\n", out);
    }
}

static void write_transfers(FILE *out, const profi_report_data *report)
{
    static const profi_text_column columns[] = {{"calls", "calls", true},
                                                {"total", "gpu_ns.total", true},
                                                {"size", "bytes", true},
                                                {"bandwidth", "throughput", true},
                                                {0}};
    profi_text_table(out, report,
                     &(profi_text_layout){"Copies and sets", columns, "operation", profi_text_name},
                     report->transfers, profi_text_most_rows(report, PROFI_TEXT_MOST_ROWS));
}

static void write_numbered_names(FILE *out, const profi_report_data *report)
{
    const prof_sample *row;
    for (size_t i = 0; i < MAX_FAMILIES && (row = prof_sample_child(report->numbered, i)); i++)
        fprintf(
            out,
            "%" PRIu64 " region names look numbered, such as \"%s\".\n"
            "  To sum them in one row, use `gpuprof report --fold '%s'`, or set GPUPROF_FOLD.\n",
            profi_sample_uint(row, "names"), profi_label_of(row->detail).text, row->name);
}

static void write_notes(FILE *out, const profi_report_data *report, uint64_t failed)
{
    const prof_sample *health = report->health, *source;
    fprintf(out, "\nRecords lost: %" PRIu64, profi_sample_uint(health, "lost"));
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(health, i)); i++)
        if (!strncmp(counter->name, "lost.", strlen("lost.")) && counter->value.u)
            fprintf(out, "; %s %" PRIu64, counter->name + strlen("lost."), counter->value.u);
    fputc('\n', out);

    if (failed)
        fprintf(out, "Failed launches: %" PRIu64 "\n", failed);
    write_numbered_names(out, report);
    if (profi_sample_uint(health, "folded"))
        fprintf(out,
                "Put under (other) or (other places), for lack of room: %" PRIu64
                "; raise table_bytes\n",
                profi_sample_uint(health, "folded"));
    if (profi_sample_uint(report->tree.head, "disturbed"))
        fputs("Collecting hardware counters lengthened host and event times, and the kernels that\n"
              "were measured are left out of the GPU times; gpu__time_duration.sum has theirs.\n",
              out);
    if (report->pending)
        fputs("Some GPU work was still pending, and is left out.\n", out);
    for (size_t i = 0; (source = prof_sample_child(health, i)); i++) {
        bool on = profi_sample_uint(source, "on");
        if (on && !profi_sample_uint(source, "warning"))
            continue;
        fprintf(out, "Source \"%s\" is %s: ", source->name, on ? "on, but" : "off");
        profi_write_plain(out, source->detail);
        fputc('\n', out);
    }
}

void profi_report_write_text(profi_report_data *report, FILE *out)
{
    profi_text_label_kernels(report);
    fprintf(out, "gpuprof report, after %s\n",
            profi_figure_ns(profi_sample_uint(report->tree.head, "run_ns")).text);
    profi_text_open(out, report);
    profi_text_findings(out, report);
    uint64_t failed_launches = profi_text_tree(out, report);
    profi_text_counters(out, report);
    profi_text_speed(out, report);
    write_lines(out, report);
    profi_text_kernels(out, report, false);
    profi_text_kernels(out, report, true);
    write_collectives(out, report);
    write_transfers(out, report);
    profi_text_time_summary(out, report);
    profi_text_devices(out, report);
    profi_text_accounts(out, report);
    profi_text_gaps(out, report);
    if (report->processes)
        profi_text_processes(out, report);
    write_notes(out, report, failed_launches);
}
