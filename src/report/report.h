/* The report: a set of tables and samples, and the ways to write it. */
#pragma once

#include "analysis/names/labels.h"
#include "analysis/views/table.h"

typedef struct {
    prof_sample *findings;
    profi_table regions, tree, kernels;
    prof_sample *lines; /* NULL without stacks */
    prof_sample *transfers;
    prof_sample *collectives;
    prof_sample *numbered; /* the families of region names that look numbered */
    prof_sample *devices;
    prof_sample *waits;
    prof_sample *health;
    prof_sample *open;
    prof_sample *whereabouts; /* of several processes; else NULL */
    bool pending;

    /* What only a trace can give; NULL if it is left out. */
    prof_sample *gaps;      /* the longest idle gaps, each named for the host's region */
    prof_sample *processes; /* named for the slowest; its detail is what was measured */
    prof_sample *spread;    /* regions across processes; the detail of each is the slowest */
    prof_sample *flame;     /* the tree, with kernels as leaves */

    profi_labels labels;      /* of the kernels, while the report is written */
    size_t columns;           /* the terminal's width, or 0 */
    size_t top;               /* rows of a table, or under a region; 0 for the format's default */
    bool sorted;              /* the rows are in the order that was asked for */
    bool by_shape;            /* `kernels` has a row for each launch shape */
    const char *bold, *plain; /* what goes around a heading in text */

    /* The tables of a live run are read under its lock, but no output is written under it. So the
     * writer calls this with false before each piece of output, and with true after. Or NULL. */
    void (*hold_totals)(void *context, bool hold);
    void *context;
} profi_report_data;

/* The view's totals must outlive the report. Free it whether or not this fails. */
prof_status profi_report_build(const profi_view *view, profi_report_data *report);

/* Whether every row that has been asked for so far found its memory. */
bool profi_report_is_whole(const profi_report_data *report);
void profi_report_free(profi_report_data *report);

typedef enum {
    PROFI_SORT_TOTAL,
    PROFI_SORT_MEAN,
    PROFI_SORT_MAX,
    PROFI_SORT_CALLS,
    PROFI_SORT_HOST,
    PROFI_SORT_NAME
} profi_sort_key;

/* All zero asks for the usual tables, in their usual order. */
typedef struct {
    const char *filter; /* keeps the rows whose names hold it, and the regions around them */
    size_t top;
    profi_sort_key sort; /* applies if `sorted` or `top` is set */
    bool sorted, by_shape, by_region, gaps;
    bool for_text; /* the report will be written as text, which shows few kernels */
    bool for_page; /* the report will go to profi_report_write_page() */
} profi_report_request;

/* Adds what only a trace can give. Free the report whether or not this fails. */
prof_status profi_report_build_from_trace(prof_trace *trace, const profi_report_request *request,
                                          profi_report_data *report);

/* The findings alone, which compare the trace's processes if it has several. */
prof_status profi_report_findings_of_trace(prof_trace *trace, prof_sample **findings);

/* Writes a report of that trace as one web page, and adds `flame` to it. The caller checks the
 * stream for errors. */
prof_status profi_report_write_page(prof_trace *trace, profi_report_data *report, FILE *out);

prof_status profi_report_check(prof_report_format format, FILE *out);
prof_status profi_report_write(profi_report_data *report, prof_report_format format, FILE *out);

/* Where the JSON goes. If `drain` is set, it is called between rows, and may empty the stream. The
 * rest of the rows are left out once it returns false. */
typedef struct profi_json_output {
    FILE *stream;
    bool (*drain)(struct profi_json_output *output);
} profi_json_output;

/* Both expect the C locale. */
void profi_report_write_text(profi_report_data *report, FILE *out);
void profi_report_write_json(profi_report_data *report, profi_json_output *output);
