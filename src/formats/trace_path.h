/* Creating a trace file without harming any other file. */
#ifndef PROFI_TRACE_PATH_H
#define PROFI_TRACE_PATH_H

#include "core/process_info.h"

#include <limits.h>

/* Names a file to which each process of one `gpuprof run` adds its trace's absolute path, or
 * why it failed, ended by a NUL. */
#define PROFI_TRACE_LIST_VARIABLE "GPUPROF_TRACE_LIST"

/* Expands %p, %h, %r and %%, and creates the file with its header. A finished a.gpuprof is first
 * renamed to a.gpuprof.1, out of the reach of *.gpuprof. If it is still being written, or is of the
 * same `gpuprof run`, the new file is a.1.gpuprof. The descriptor holds a lock that tells which. */
prof_status profi_trace_create(const char *pattern, const profi_process_info *process,
                               char path[PATH_MAX], int *descriptor);

/* Adds to that list, if there is one. */
void profi_trace_list_add(const char *entry);

/* Only expands. */
prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
                                    char path[PATH_MAX]);

/* False, with errno, if not all of it was written. */
bool profi_write_all(int descriptor, const void *data, size_t size);

#endif
