/* The region beneath which a helper thread's region belongs.
 *
 * Its path is chosen when it starts, and only its end shows whether the other thread's region held
 * it. If one instance outlives that region, the whole path belongs higher up. */
#pragma once

#include "core/records.h"

/* All zero is a run in which no region has outlived its host. */
typedef struct {
    profi_map by_path;           /* the outermost host that a note gave, by path id */
    profi_map independent_names; /* the root, by name id */
} profi_hosts;

/* Takes any note. False without memory. */
bool profi_hosts_add(profi_hosts *hosts, const profi_note *note);

/* For a path whose parent is a path of helpers: the path of its host, or the root if it has none.
 */
const profi_path *profi_hosts_find(const profi_hosts *hosts, const profi_path *path);

void profi_hosts_free(profi_hosts *hosts);
