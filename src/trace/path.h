/* The names of trace files. */
#ifndef PROFI_TRACE_PATH_H
#define PROFI_TRACE_PATH_H

#include "core/process_info.h"

#include <limits.h>

#define PROFI_SUFFIX_BYTES 32 /* for one of a rank, a number and a part */

/* With its dot; "" if there is none. */
const char *profi_trace_extension_of(const char *path);
void profi_trace_folder_of(const char *path, char folder[PATH_MAX]);

/* Expands %p, %h, %r and %%. The result leaves room for the suffixes below. */
prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
                                    char path[PATH_MAX]);

/* With that room too. False, with errno. */
bool profi_trace_path_absolute(const char *path, char absolute[PATH_MAX]);

/* The real path of a regular file, with that room. False for anything else. */
bool profi_trace_place_of(const char *path, char place[PATH_MAX]);

/* a.gpuprof for 0, then a.1.gpuprof and so on. */
void profi_trace_path_numbered(const char *path, uint64_t number, char numbered[PATH_MAX]);

/* Renames a.gpuprof to the first free a.part000001.gpuprof after `number`. False, with errno. */
bool profi_trace_rename_to_part(const char *path, uint64_t *number, char part[PATH_MAX]);

/* Visits the files so named, in any order. */
void profi_trace_each_part(const char *path, void (*visit)(const char *part, void *context),
                           void *context);

#endif
