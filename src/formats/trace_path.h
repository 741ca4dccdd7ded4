/* Creating a trace file without harming any other file. */
#ifndef PROFI_TRACE_PATH_H
#define PROFI_TRACE_PATH_H

#include "core/process_info.h"

#include <limits.h>

/* Names a file to which each process of one `gpuprof run` adds its trace's path, ended by a NUL. */
#define PROFI_TRACE_LIST_VARIABLE "GPUPROF_TRACE_LIST"

/* Expands %p, %h, %r and %%, and creates the file with its header. A finished file of that name is
 * first renamed with a number; if it is still being written, or is of the same `gpuprof run`, the
 * new file takes the number. The descriptor holds a lock that tells the two apart. */
prof_status profi_trace_create(const char *pattern, const profi_process_info *process,
                               char path[PATH_MAX], int *descriptor);

/* Only expands. */
prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
                                    char path[PATH_MAX]);

/* False, with errno, if not all of it was written. */
bool profi_write_all(int descriptor, const void *data, size_t size);

#endif
