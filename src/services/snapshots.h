/* Keeps what is open in the trace, even while the program records nothing. For the holder of the
 * run's lock. */
#pragma once

#include "services/run.h"
#include "trace/writer.h"

/* A zeroed one is ready for use. */
typedef struct {
    uint64_t given_ns; /* the time of the last snapshot that had a note */
    uint64_t looked_ns, outdated_ns;
    uint64_t hash; /* of what was open at the last look */
} profi_snapshots;

/* Does the work of a profi_snapshot_function. */
void profi_snapshots_give(profi_snapshots *snapshots, const profi_run *run, const profi_sink *sink);

/* Tells the writer when its last snapshot is out of date. */
void profi_snapshots_watch(profi_snapshots *snapshots, const profi_run *run,
                           profi_trace_writer *writer);
