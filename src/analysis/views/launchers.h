#pragma once

#include "analysis/totals/totals.h"

/* Gives each row of a run's table of kernels a child for every region that launched it, longest
 * total first. A child is named for its place in the tree, as in "step > forward". */
void profi_kernels_add_launchers(const profi_totals *totals, prof_sample *kernels);
