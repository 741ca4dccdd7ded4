/* Two traces compared, as text or JSON, and the gate that judges the comparison. */
#pragma once

#include "analysis/comparison.h"
#include "report/report.h"

typedef struct {
    prof_trace *traces[PROFI_SIDES];
    profi_comparison comparison;

    size_t top;               /* rows of each table in text; 0 for the default */
    const char *bold, *plain; /* what goes around a heading in text */
} profi_diff;

/* Reads both traces, which must stay open. Free its `comparison` whether or not this fails. */
prof_status profi_diff_build(prof_trace *a, prof_trace *b, const char *filter, profi_diff *diff);

/* The caller checks the stream for errors. */
void profi_diff_write(const profi_diff *diff, prof_report_format format, FILE *out);

/* Looks for rows that are slower by more than a limit. Set the first two fields. */
typedef struct {
    double limit_percent;
    void (*explain)(const char *format, ...) PROFI_PRINTF(1); /* gets a sentence for each reason */

    size_t compared;        /* rows that both traces have */
    size_t regressions;     /* rows that are slower by more than the limit and the noise */
    size_t doubts;          /* reasons why the traces might not have shown a regression */
    size_t hidden_by_noise; /* rows above the limit, but within the noise */
} profi_diff_gate;

void profi_diff_judge(const profi_diff *diff, profi_diff_gate *gate);
