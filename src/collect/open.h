/* What is open as of the collector's last pass. */
#pragma once

#include "collect/state.h"
#include "core/open.h"

#define PROFI_MOST_OPEN_NOTES 1024

/* Gives out a snapshot of at most `most` notes, and one more that counts the rest. Each thread's
 * regions come from the outermost in, followed by its wait and its launches. Returns whether
 * anything is open; if not, it gives no note. */
bool profi_open_snapshot(const profi_collector *collector, size_t most, const profi_sink *sink);

/* Says how long the regions of each name may last. */
typedef struct {
    uint64_t (*of_name)(void *context, const prof_name *name); /* UINT64_MAX for no limit */
    void *context;
    uint64_t least_ns; /* of all names */
} profi_limits;

/* Finds an open region, span or range that passed its limit after `since_ns`, or returns NULL. */
const profi_region *profi_open_find_overdue(const profi_collector *collector,
                                            const profi_limits *limits, uint64_t since_ns);

/* Finds a closed region whose GPU work is long overdue, likewise. It looks only at the first that
 * has a limit, since a kernel that hangs holds back the records of all later ones. */
const profi_region *profi_open_find_stuck(const profi_collector *collector,
                                          const profi_limits *limits, uint64_t since_ns);
