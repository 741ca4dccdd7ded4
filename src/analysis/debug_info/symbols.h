/* Functions, files, lines and inlined calls for native sites, from their binaries through libdw.
 * A binary is used only if its build id is the site's. Nothing is fetched from a network. */
#pragma once

#include "core/run_state.h"
#include "core/stacks.h"

/* The binaries that lookups have opened. For one thread at a time. All zero is ready for use. */
typedef struct {
    profi_map binaries;                    /* by the ids of the path and the build id */
    char trouble[PROFI_MESSAGE_BYTES / 2]; /* why the first of the user's binaries gave no lines */
} profi_symbols;

/* Sets the site's `frames`, which its owner frees. Leaves them NULL if nothing is known. This reads
 * files and may load libdw, so the caller must hold no lock that recording needs. */
void profi_symbols_name(profi_symbols *symbols, profi_site *site);

/* Closes the binaries, and keeps `trouble`. */
void profi_symbols_close(profi_symbols *symbols);

/* Adds the trouble, if there was any, to the state of the source of stacks. */
void profi_symbols_warn(const char *trouble, profi_run_state *state);
