/* The traces of one `gpuprof run`, which its processes list in a file. */
#ifndef PROFI_TRACE_LIST_H
#define PROFI_TRACE_LIST_H

#include "core/base.h"

/* Names a file to which each process adds its trace's absolute path, that of a
 * flight record after a mark, or why one failed, ended by a NUL. */
#define PROFI_TRACE_LIST_VARIABLE "GPUPROF_TRACE_LIST"
#define PROFI_FLIGHT_MARK "+"

/* Add to that list, if there is one. */
void profi_trace_list_failure(const char *why);
void profi_trace_list_file(const char *mark, const char *path);

bool profi_trace_list_has(const char *path);

#endif
