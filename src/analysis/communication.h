/* Which kernels move data between GPUs. Their time includes waiting for other ranks. */
#pragma once

#include "core/names.h"

/* True for the kernels of the known libraries, and for those that the option `communication` names.
 * The answer is kept in the name, so asking again costs one load. */
bool profi_kernel_is_communication(const prof_name *symbol);
