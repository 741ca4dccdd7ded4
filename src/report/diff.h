/* Two sets of traces compared, as text, Markdown or JSON. */
#pragma once

#include "analysis/diff/judgement.h"
#include "analysis/names/labels.h"
#include "report/width.h"

/* What is kept of one process's trace. */
typedef struct {
    char *path;
    int32_t rank;
    uint64_t ns, lost;
    bool complete;  /* it lacks nothing that is compared */
    char lack[192]; /* else what it lacks, and the remedy */
} profi_diff_run;

/* It must not be moved. */
typedef struct {
    profi_comparison comparison;
    profi_vector runs[PROFI_SIDES]; /* profi_diff_run */
    profi_labels labels;
    bool judged;
    profi_judgement judgement;

    size_t top;               /* rows of each table; 0 for the default */
    const char *bold, *plain; /* what goes around a heading in text */
} profi_diff;

/* The sum of a side's runs, with the path of the first. */
profi_diff_run profi_diff_sum(const profi_vector *runs);

void profi_diff_init(profi_diff *diff);
void profi_diff_free(profi_diff *diff);

/* Reads the trace of one process, which is then good only for its state and for closing. It is
 * compared with those that are given the same `rank`. */
prof_status profi_diff_add(profi_diff *diff, int side, int32_t rank, prof_trace *trace);

/* `filter` is as for the comparison. `columns` is the terminal's width, or 0. */
prof_status profi_diff_finish(profi_diff *diff, const char *filter, size_t columns);

void profi_diff_judge(profi_diff *diff, double limit_percent, double small_percent);

/* These expect the C locale. The caller checks the stream for errors. */
void profi_diff_write_text(const profi_diff *diff, FILE *out);
void profi_diff_write_markdown(const profi_diff *diff, FILE *out);
void profi_diff_write_json(const profi_diff *diff, FILE *out);

/* Writes users' text so that it stays text. */
typedef void profi_text_writer(FILE *out, const char *text);

/* One line each, without its end: the gate's outcome, and one of its reasons. */
void profi_diff_write_outcome(const profi_diff *diff, FILE *out);
void profi_diff_write_reason(const profi_diff *diff, const profi_reason *reason,
                             profi_text_writer *write_name, FILE *out);

/* Walks the reasons that were kept, gravest first: start at 0, and stop at NULL. */
const profi_reason *profi_diff_reason(const profi_diff *diff, size_t index);

/* The words for the enums of analysis/diff/comparison.h. */
extern PROFI_HIDDEN const char *const profi_kind_words[],
    *const profi_clock_words[], *const profi_verdict_words[], *const profi_outcome_words[];

/* The row's name, shortened and without its rank. */
void profi_diff_write_name(const profi_diff *diff, const profi_change *row,
                           profi_text_writer *write_name, FILE *out);
