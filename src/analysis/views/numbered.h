#pragma once

#include "analysis/totals/totals.h"

/* Finds the regions whose names differ only in a number and seldom repeat, as the ids of requests
 * do. The result has a row for each such family, the largest first. A row's name is a pattern for
 * the option `fold`, and its detail one of the names. */
prof_sample *profi_numbered_names(const profi_totals *totals);
