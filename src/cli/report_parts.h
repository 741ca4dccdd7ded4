/* The parts of `gpuprof report` that need a trace, or serve its options. */
#ifndef GPUPROF_CLI_REPORT_PARTS_H
#define GPUPROF_CLI_REPORT_PARTS_H

#include "cli/memory.h"
#include "report/report.h"

/* Kernels by launch shape. The sink fills an empty table, which profi_kernels_free() releases. */
profi_sink cli_shapes_sink(profi_map *table);

/* The work of each process, by region. */
typedef struct {
    const prof_trace *trace;
    profi_map *places; /* one for each file, by path id */
} cli_processes;

profi_sink cli_processes_sink(cli_processes *processes, const prof_trace *trace);

/* After the walk: fills in the report's `processes` and `spread`, and releases the rest. */
void cli_processes_finish(cli_processes *processes, profi_report_data *report);

/* These are for a trace that has been summed, and read it again. */
prof_sample *cli_idle_gaps(prof_trace *trace);
void cli_write_timeline(prof_trace *trace, FILE *out); /* as JSON */

typedef enum {
    CLI_SORT_TOTAL,
    CLI_SORT_MEAN,
    CLI_SORT_MAX,
    CLI_SORT_CALLS,
    CLI_SORT_HOST,
    CLI_SORT_NAME
} cli_sort_key;

void cli_report_sort(profi_report_data *report, cli_sort_key key);

/* Keeps the rows whose names hold `text`, in any letter case, and the regions around them. */
void cli_report_filter(profi_report_data *report, const char *text);

/* Sorts the children by an unsigned counter, largest first, then by name. */
void cli_sort_rows(prof_sample *parent, const char *counter);

/* Adds `flame` to the report. */
void cli_write_page(prof_trace *trace, profi_report_data *report, FILE *out);

#endif
