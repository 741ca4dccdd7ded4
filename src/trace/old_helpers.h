/* Helper threads in traces of formats 1 and 2, which have no paths for them.
 *
 * Those traces put a launch in no region at the root. But whenever such launches began after a
 * start or stop, each region that was innermost on another thread got a record of other threads'
 * work. If only one did, it is the host until the next such record, or until it ends. */
#pragma once

#include "core/periods.h"
#include "core/sink.h"

/* One process's. All zero has no hosts. */
typedef struct {
    profi_vector stretches;
    profi_budget *budget;
    bool incomplete;
} profi_old_helpers;

/* Takes all the process's records, before profi_old_helpers_finish(). */
profi_sink profi_old_helpers_sink(profi_old_helpers *helpers, profi_budget *budget);
void profi_old_helpers_finish(profi_old_helpers *helpers);

/* The path of a launch that was made at this time in no region. */
const profi_path *profi_old_helpers_path(const profi_old_helpers *helpers, profi_paths *paths,
                                         uint64_t ns);
