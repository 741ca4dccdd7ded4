/* Bounds the page's tables, however many names a run has. */
#pragma once

#include "report/report.h"

/* Takes the rows with the least time out of tables that are too long, and counts them. The flame
 * graph must have been built. */
prof_status profi_page_trim_rows(profi_report_data *report, uint64_t *left_out);
