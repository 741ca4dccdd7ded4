/* The pieces of the text report. Names stand last in each row, so that no name, however wide, can
 * upset the columns. */
#pragma once

#include "report/report.h"

#define PROFI_CELL " %10s"

/* Unless `top` says otherwise. */
#define PROFI_TEXT_USUAL_ROWS 15
#define PROFI_TEXT_MOST_SIBLINGS 25
#define PROFI_TEXT_MOST_ROWS 200

/* ---- cells_text.c ---- */

/* A list of columns ends with one that has no heading. */
typedef struct {
    const char *heading;
    const char *counter;
    bool shown;
} profi_text_column;

typedef struct {
    const char *title;
    const profi_text_column *columns;
    const char *last_heading;
    void (*write_last)(FILE *out, const prof_sample *row);
} profi_text_layout;

size_t profi_text_most_rows(const profi_report_data *report, size_t usual);
bool profi_any_row_has(const prof_sample *table, const char *counter);

void profi_text_title(FILE *out, const profi_report_data *report, const char *title);
void profi_text_headings(FILE *out, const profi_text_column *columns, const char *last);

/* Without a row, the cells are blank. */
void profi_text_cells(FILE *out, const profi_text_column *columns, const prof_sample *row);

/* Says how many rows were left out, if any were. */
void profi_text_rest(FILE *out, size_t count, size_t shown);

/* A whole table of a sample's children. Without any, it writes nothing. */
void profi_text_table(FILE *out, const profi_report_data *report, const profi_text_layout *layout,
                      const prof_sample *rows, size_t most);

/* These two are for `write_last`. */
void profi_text_name(FILE *out, const prof_sample *row);
void profi_text_name_and_detail(FILE *out, const prof_sample *row);

/* ---- open_text.c ---- */

void profi_text_open(FILE *out, const profi_report_data *report);

/* ---- findings_text.c ---- */

void profi_text_findings(FILE *out, const profi_report_data *report);

/* Each device's time by cause, and the host's waits. */
void profi_text_accounts(FILE *out, const profi_report_data *report);

/* ---- tree_text.c ---- */

/* Returns the number of failed launches, which the same pass over the tree finds. */
uint64_t profi_text_tree(FILE *out, profi_report_data *report);

/* ---- counters_text.c ---- */

void profi_text_counters(FILE *out, profi_report_data *report);
void profi_text_speed(FILE *out, profi_report_data *report);

/* ---- kernels_text.c ---- */

/* Fills the report's `labels`, which must come before any kernel is named. */
void profi_text_label_kernels(profi_report_data *report);

/* The label of a kernel's row, or of a region's. */
void profi_text_label(FILE *out, const profi_report_data *report, const prof_sample *row);
void profi_text_kernels(FILE *out, profi_report_data *report, bool communication);

/* ---- devices_text.c ---- */

void profi_text_time_summary(FILE *out, const profi_report_data *report);
void profi_text_devices(FILE *out, const profi_report_data *report);
void profi_text_gaps(FILE *out, const profi_report_data *report);
void profi_text_processes(FILE *out, const profi_report_data *report);
