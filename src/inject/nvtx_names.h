#ifndef PROFI_NVTX_NAMES_H
#define PROFI_NVTX_NAMES_H

#include "core/containers.h"

#include <wchar.h>

/* Appends to a vector of bytes, and keeps it ended by a NUL that it does not count. */
bool profi_text_append(profi_vector *text, const char *more, size_t length);
bool profi_text_append_wide(profi_vector *text, const wchar_t *more);

/* Removes, in place, the numbers that PyTorch puts in its ranges' names and that rise with each
 * call: "ProfilerStep#12" and ", seq = 7". */
void profi_strip_running_numbers(char *name);

#endif
