#pragma once

#include "analysis/names/labels.h"
#include "trace/trace.h"

/* The tree of regions of a trace that has been summed. Beneath each region are its call stacks, if
 * there are any, and then its kernels. */
prof_status profi_flame_build(prof_trace *trace, const profi_labels *labels, prof_sample **flame);
