/* Naming and creating trace files without harming any other file. */
#ifndef PROFI_TRACE_PATH_H
#define PROFI_TRACE_PATH_H

#include "core/process_info.h"

#include <limits.h>

/* Names a file to which each process of one `gpuprof run` adds its trace's absolute path, that of a
 * flight record after a mark, or why one failed, ended by a NUL. */
#define PROFI_TRACE_LIST_VARIABLE "GPUPROF_TRACE_LIST"
#define PROFI_FLIGHT_MARK "+"

/* Add to that list, if there is one. */
void profi_trace_list_add(const char *mark, const char *text);
void profi_trace_list_file(const char *mark, const char *path);

/* Expands %p, %h, %r and %%. The result leaves room for the suffixes below. */
prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
                                    char path[PATH_MAX]);

/* With that room too. False, with errno. */
bool profi_trace_path_absolute(const char *path, char absolute[PATH_MAX]);

/* The real path of a regular file, with that room. False for anything else. */
bool profi_trace_place_of(const char *path, char place[PATH_MAX]);

/* a.gpuprof for 0, then a.1.gpuprof and so on. */
void profi_trace_path_numbered(const char *path, uint64_t number, char numbered[PATH_MAX]);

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

/* Renames a.gpuprof to the first free a.part000001.gpuprof after `number`. False, with errno. */
bool profi_trace_rename_to_part(const char *path, uint64_t *number, char part[PATH_MAX]);

/* Visits the files so named, in any order. */
void profi_trace_each_part(const char *path, void (*visit)(const char *part, void *context),
                           void *context);

/* These give false, with errno, if not all was written. */
bool profi_write_all(int descriptor, const void *data, size_t size);
/* For a thread of the host, which a closed pipe or its `ulimit -f` would kill. */
bool profi_write_without_signal(int descriptor, const void *data, size_t size);
bool profi_trace_write_header(int descriptor);

#endif
