/* A region's kernels by launch shape. Most kernels have one shape, and so cost nothing here. */
#pragma once

#include "analysis/views/views.h"

void profi_shapes_add_slowly(profi_kernel_totals *row, const profi_operation *kernel,
                             profi_budget *budget);

/* Call this before the kernel is added to the row itself. */
static inline void profi_shapes_add(profi_kernel_totals *row, const profi_operation *kernel,
                                    profi_budget *budget)
{
    if (row->has_several_shapes ||
        (row->durations.count &&
         memcmp(&row->latest.shape, &kernel->shape, sizeof kernel->shape) != 0))
        profi_shapes_add_slowly(row, kernel, budget);
}

/* The totals of the view's region, with a child for each kernel and shape inside it. */
prof_sample *profi_view_shapes(const profi_view *view);
