/* The report: a set of samples, and the ways to write it. */
#pragma once

#include "analysis/labels.h"
#include "analysis/views.h"

typedef struct {
    prof_sample *findings;
    prof_sample *regions;
    prof_sample *tree;
    prof_sample *kernels;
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
} profi_report_data;

/* Free it whether or not this fails. */
prof_status profi_report_build(const profi_view *view, profi_report_data *report);
void profi_report_label_kernels(profi_report_data *report, size_t width);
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
prof_status profi_report_write(const profi_report_data *report, prof_report_format format,
                               FILE *out);

/* For the text: the tables of what is open. */
void profi_report_write_open(const profi_report_data *report, FILE *out);

/* For the text: the findings; each device's time by cause, and the host's waits. */
void profi_report_write_findings(const profi_report_data *report, FILE *out);
void profi_report_write_accounts(const profi_report_data *report, FILE *out);

/* The room that the text's table of kernels leaves for a label. */
size_t profi_report_label_width(const profi_report_data *report);

/* Both expect the C locale. */
void profi_report_write_text(const profi_report_data *report, FILE *out);
void profi_report_write_json(const profi_report_data *report, FILE *out);
