/* Findings: what makes a run slow, where, how much time is at stake, and what to change. */
#pragma once

#include "analysis/views/views.h"

/* The sample that prof_read_findings() documents. `processes` is the table that
 * profi_balance_describe() gives, or NULL for a single process. */
prof_sample *profi_view_findings(const profi_view *view, const prof_sample *processes);

/* Gives the kernel that takes most of the kernel time, or NULL. False without memory. */
bool profi_find_dominant_kernel(const profi_totals *totals, const prof_name **symbol);
