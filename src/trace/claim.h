/* Creating trace files without harming any other file. */
#ifndef PROFI_TRACE_CLAIM_H
#define PROFI_TRACE_CLAIM_H

#include "trace/path.h"

/* Creates the file with its header. A finished a.gpuprof is first renamed to a.gpuprof.1, out of
 * the reach of *.gpuprof, and `older` is that number, else 0. If it is still being written, or is
 * of the same `gpuprof run`, `path` becomes a.1.gpuprof. The descriptor holds a lock that tells
 * which. A failure also sets errno. */
prof_status profi_trace_create(char path[PATH_MAX], int *descriptor, unsigned *older);

/* For such a file that could not be written. A pipe or a device stays. */
void profi_trace_remove(const char *path);

/* After a creation: renames the older trace's segments and its other processes' files in the same
 * way. */
void profi_trace_retire_relatives(const char *path, unsigned older, bool rotates);

/* The size of a file that begins as a trace does; 0 for any other. */
size_t profi_trace_bytes_in(const char *path);

/* False, with errno. */
bool profi_trace_write_header(int descriptor);

#endif
