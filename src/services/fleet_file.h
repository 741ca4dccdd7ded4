/* A file of metrics that one process alone writes, and that a reader only ever sees whole. */
#pragma once

#include "core/files.h"
#include "core/thread.h"

typedef struct {
    char wanted[PATH_MAX];
    char path[PATH_MAX];     /* `wanted`, with a number if another process has that */
    char name[NAME_MAX + 1]; /* the last component of `path`, without ".prom" */
    profi_file lock;         /* keeps other processes from `path` */
    /* Does the work on the disk. The caller cannot leave the host's descriptors, since it reads
     * the run. */
    profi_worker worker;
} profi_fleet_file;

/* Expands the pattern, and touches no disk. */
prof_status profi_fleet_file_init(profi_fleet_file *file, const char *pattern,
                                  const profi_process_info *process);

/* Takes the first free one of a.prom, a.1.prom and so on, unless it still has one. So a process
 * that is restarted carries on the series of the one before. */
prof_status profi_fleet_file_claim(profi_fleet_file *file);

prof_status profi_fleet_file_replace(profi_fleet_file *file, const char *text, size_t size);

/* Must follow a claim, even one that failed. The metrics stay on the disk. */
void profi_fleet_file_give_up(profi_fleet_file *file);

/* In a forked child: lets go of the parent's lock. */
void profi_fleet_file_disown(profi_fleet_file *file);
