/* Which kernels move data between GPUs. Their time includes waiting for other ranks. */
#pragma once

#include "core/names.h"

/* Finds the kernel's role, and keeps it in the name. */
uint8_t profi_kernel_classify(const prof_name *symbol);

/* True for the kernels of the known libraries, and for those that the option `communication` names.
 */
static inline bool profi_kernel_is_communication(const prof_name *symbol)
{
    uint8_t role = atomic_load_explicit(&symbol->kernel_role, memory_order_relaxed);
    if (PROFI_UNLIKELY(role == PROFI_KERNEL_UNCLASSIFIED))
        role = profi_kernel_classify(symbol);
    return role == PROFI_KERNEL_COMMUNICATES;
}
