/* Totals in Prometheus's text format, from a trace or a live run. */
#pragma once

#include "analysis/views/views.h"

typedef enum {
    PROFI_REGION_ROW,
    PROFI_KERNEL_ROW,
    PROFI_COUNTER_ROW, /* a user counter of one region name */
    PROFI_ROW_KINDS
} profi_row_kind;

/* Limits the rows of a run's digests. A row that was once admitted stays, so that its series has no
 * gaps. All zero is a new one. */
typedef struct {
    profi_map candidates[PROFI_ROW_KINDS];
    uint32_t admitted[PROFI_ROW_KINDS];
    uint64_t digests;
} profi_roster;

typedef enum {
    PROFI_DEVICES_TABLE, /* its own counters are the run's totals */
    PROFI_REGIONS_TABLE,
    PROFI_KERNELS_TABLE,
    PROFI_TRANSFERS_TABLE,
    PROFI_SOURCES_TABLE,
    PROFI_LOSSES_TABLE,  /* a `count` for each cause */
    PROFI_OMITTED_TABLE, /* a `count` for each kind of row that the roster limits */
    PROFI_DIGEST_TABLES
} profi_digest_table;

typedef struct {
    const prof_name *name;
    profi_region_totals totals;
} profi_digest_region;

/* How far the digest has come in one table of kernels. */
typedef struct {
    uint32_t cursor, capacity;
    profi_map chosen;
    uint64_t communication_ns;
} profi_kernel_walk;

/* A copy of the totals by name. It can be taken a little at a time from a run that goes on, and is
 * turned into samples afterwards, when the run is no longer needed. */
typedef struct {
    profi_roster *roster;
    size_t next_path, path_count;
    profi_kernel_walk walk;
    profi_map regions_by_name, kernels_by_symbol;
    profi_vector region_totals; /* profi_digest_region *, in the order of their table */
    uint64_t communication_ns;
    bool out_of_memory;

    profi_run_state state;
    prof_sample *tables[PROFI_DIGEST_TABLES]; /* the children are the rows */
} profi_digest;

/* With no roster, it takes every row. */
void profi_digest_begin(profi_digest *digest, profi_roster *roster);

/* Copies until profi_real_ns() passes `until_ns`. Returns whether it has all. */
bool profi_digest_take(profi_digest *digest, const profi_view *view, uint64_t until_ns);

/* Instead of that, copies all but the regions and the kernels. */
void profi_digest_take_without_names(profi_digest *digest, const profi_view *view);

/* Completes the samples. */
prof_status profi_digest_describe(profi_digest *digest);

void profi_digest_free(profi_digest *digest);
void profi_roster_free(profi_roster *roster);

/* What a live run's metrics have that a trace's lack. */
typedef struct {
    const char *name; /* labels every series, to keep it apart from other processes' */
    int32_t rank;
    uint32_t pid;
    bool running;
    uint64_t wall_ns, period_ns, failures;
} profi_live_process;

/* For a digest that has been described. Free *text whether or not this fails. */
prof_status profi_prometheus_live_text(const profi_digest *digest,
                                       const profi_live_process *process, char **text,
                                       size_t *size);
