/* A file of metrics that one process alone writes, and that a reader only ever sees whole. */
#ifndef PROFI_FLEET_FILE_H
#define PROFI_FLEET_FILE_H

#include "core/process_info.h"

#include <limits.h>
#include <sys/stat.h>

typedef struct {
    char wanted[PATH_MAX];
    char path[PATH_MAX];     /* `wanted`, with a number if another process has that */
    char name[NAME_MAX + 1]; /* the last part of `path`, without ".prom" */
    atomic_int lock;         /* a descriptor that keeps other processes from `path`, or -1 */
    struct stat lock_identity;
} profi_fleet_file;

/* Expands the pattern, and touches no disk. */
prof_status profi_fleet_file_init(profi_fleet_file *file, const char *pattern,
                                  const profi_process_info *process);

/* Takes the first free one of a.prom, a.1.prom and so on, unless it still has one. So a process
 * that is restarted carries on the series of the one before. */
prof_status profi_fleet_file_claim(profi_fleet_file *file);

prof_status profi_fleet_file_replace(const profi_fleet_file *file, const char *text, size_t size);

/* The metrics stay. */
void profi_fleet_file_give_up(profi_fleet_file *file);

/* Closes the lock and leaves its file, as a forked child must. */
void profi_fleet_file_disown(profi_fleet_file *file);

#endif
