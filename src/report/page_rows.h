/* Bounds the page's tables, however many names a run has. */
#pragma once

#include "report/report.h"

#define PROFI_PAGE_MOST_ROWS 4000 /* of a table */
#define PROFI_PAGE_MOST_FRAMES 50000
#define PROFI_PAGE_MOST_LAUNCHERS 20000 /* regions under kernels, in all */

typedef struct {
    uint64_t rows;
    bool frames;
} profi_page_omissions;

/* Takes the rows with the least time out of tables that are too long, and counts them. The flame
 * graph must have been built. */
prof_status profi_page_trim_rows(profi_report_data *report, profi_page_omissions *left_out);
