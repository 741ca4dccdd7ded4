/* The devices' time and the processes' work in the text report. */
#include "report/text.h"

#include <inttypes.h>

#define MAX_GAPS 5

void profi_text_time_summary(FILE *out, const profi_report_data *report)
{
    const prof_sample *run = report->tree.head;
    uint64_t communication_ns = profi_sample_uint(run, "communication_ns");
    const struct {
        uint64_t ns;
        const char *what;
    } pieces[] = {
        {profi_sample_uint(run, "kernel_ns") - communication_ns, "GPU: compute kernels"},
        {communication_ns, "GPU: communication kernels, waiting included"},
        {profi_sample_uint(run, "memcpy_ns") + profi_sample_uint(run, "memset_ns"),
         "GPU: copies and sets"},
        {profi_sample_uint(run, "sync_ns"), "host: blocked in synchronisation"},
    };
    if (!prof_sample_child_count(report->devices))
        return;
    profi_text_title(out, report, "Where the time went");
    for (size_t i = 0; i < PROFI_COUNT(pieces); i++)
        if (pieces[i].ns)
            fprintf(out, PROFI_CELL "  %s\n", profi_figure_ns(pieces[i].ns).text, pieces[i].what);
}

void profi_text_devices(FILE *out, const profi_report_data *report)
{
    static const profi_text_column columns[] = {{"span", "span_ns", true},
                                                {"busy/span", "utilization", true},
                                                {"delay p50", "launch_delay_ns.p50", true},
                                                {"delay p99", "launch_delay_ns.p99", true},
                                                {0}};
    if (!prof_sample_child_count(report->devices))
        return;
    profi_text_title(out, report, "Devices");
    fprintf(out, PROFI_CELL PROFI_CELL, "busy", "idle");
    profi_text_headings(out, columns, "device");
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(report->devices, i)); i++) {
        uint64_t busy_ns = profi_sample_uint(row, "busy_ns");
        uint64_t span_ns = profi_sample_uint(row, "span_ns");
        bool skipped = span_ns && !prof_sample_find(row, "utilization");
        fprintf(out, PROFI_CELL PROFI_CELL, profi_figure_ns(busy_ns).text,
                skipped ? "-" : profi_figure_ns(span_ns - busy_ns).text);
        profi_text_cells(out, columns, row);
        fprintf(out, "  %" PRIu64 ": %s", profi_sample_uint(row, "id"),
                profi_label_of(row->name).text);
        if (skipped)
            fputs(" (idle time is unknown: recording was paused or switched off for a while)", out);
        if (profi_sample_uint(row, "late_operations"))
            fprintf(out, " (busy at least: %" PRIu64 " operations came too late to be placed)",
                    profi_sample_uint(row, "late_operations"));
        fputc('\n', out);
    }
    fputs("  delay: from a kernel's launch to its start, time in the queue included\n", out);
}

static void write_gap_region(FILE *out, const prof_sample *gap)
{
    profi_text_name(out, gap);
    if (profi_sample_uint(gap, "already_launched"))
        fputs(" (the next operation was already launched)", out);
}

void profi_text_gaps(FILE *out, const profi_report_data *report)
{
    static const profi_text_column columns[] = {{"idle", "idle_ns", true},
                                                {"at", "start_ns", true},
                                                {"device", "device", true},
                                                {"in region", "in_region_ns", true},
                                                {0}};
    profi_text_table(
        out, report,
        &(profi_text_layout){"Largest idle gaps", columns, "the host's region", write_gap_region},
        report->gaps, profi_text_most_rows(report, MAX_GAPS));
}

void profi_text_processes(FILE *out, const profi_report_data *report)
{
    bool matched = profi_any_row_has(report->processes, "wait_ns");
    const profi_text_column columns[] = {
        {"work", "work_ns", true},       {"comm", "communication_ns", true},
        {"waiting", "wait_ns", matched}, {"awaited", "awaited_ns", matched},
        {"run", "run_ns", true},         {0}};
    static const profi_text_column spread[] = {{"processes", "processes", true},
                                               {"min", "work_ns.min", true},
                                               {"median", "work_ns.median", true},
                                               {"max", "work_ns.max", true},
                                               {0}};
    const prof_sample *all = report->processes;
    profi_text_table(out, report,
                     &(profi_text_layout){"Processes, most work first", columns, "process (host)",
                                          profi_text_name_and_detail},
                     all, profi_text_most_rows(report, PROFI_TEXT_MOST_SIBLINGS));
    fputs(strcmp(all->detail, "gpu")
              ? "  work: host time in regions, less that in MPI_* and nccl* regions (comm)\n"
              : "  work: GPU time, less that of communication kernels (comm)\n",
          out);
    if (matched)
        fputs("  waiting: for others, in NCCL; awaited: the time for which all the others waited "
              "for it\n",
              out);
    if (prof_sample_find(all, "late_ns"))
        fprintf(
            out, "  Slowest: %s, which comes late to communication; the others waited %s for it\n",
            profi_label_of(all->name).text, profi_figure_of(prof_sample_find(all, "late_ns")).text);
    else if (*all->name)
        fprintf(out, "  Slowest: %s, with %s; the median is %s and the least %s\n",
                profi_label_of(all->name).text,
                profi_figure_of(prof_sample_find(all, "work_ns.max")).text,
                profi_figure_of(prof_sample_find(all, "work_ns.median")).text,
                profi_figure_of(prof_sample_find(all, "work_ns.min")).text);
    if (profi_sample_uint(all, "approximate"))
        fputs("  Times between hosts are approximate; that does not affect these durations.\n",
              out);
    profi_text_table(out, report,
                     &(profi_text_layout){"Work across processes", spread, "region (slowest)",
                                          profi_text_name_and_detail},
                     report->spread, profi_text_most_rows(report, PROFI_TEXT_USUAL_ROWS));
}
