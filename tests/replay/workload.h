/* A table of regions and GPU operations; tests/README.md describes its columns. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "fake_gpu.h"

typedef struct {
    bool is_region, is_sync;
    size_t thread;
    uint64_t host_start_ns, host_end_ns;
    const char *api;
    uint32_t correlation;
    fake_operation operation; /* times from the workload's start; a region has only its name */
} workload_row;

typedef struct {
    char *text; /* the rows point into it */
    workload_row *rows;
    size_t count;
} workload;

/* Exits with a message if the file is not a workload. */
workload workload_read(const char *path);
void workload_free(workload *table);

#endif
