/* One or more trace files, read as one run. For one thread at a time. */
#ifndef PROFI_TRACE_H
#define PROFI_TRACE_H

#include "analysis/views.h"
#include "trace/block_decoder.h"
#include "trace/file.h"

typedef struct {
    uint32_t id;       /* as the records give it; unique in the trace */
    uint32_t local_id; /* as its first process numbered it */
    uint32_t file;     /* that process */
    profi_device_identity identity;
} profi_trace_device;

struct prof_trace {
    union {
        profi_trace_file *processes, *files;
    };
    union {
        size_t process_count, file_count;
    };
    struct profi_trace_part *parts; /* the files as they were given; places refer to these */
    size_t part_count;
    profi_vector devices; /* profi_trace_device; one for each host and UUID */
    bool approximate;     /* the files come from several clocks, which wall time has aligned */
    profi_period run;     /* from the first process's start to the last one's end */
    uint64_t covered_ns;  /* records are whole from here on; in a part, some may begin earlier */
    profi_period window;  /* the part that was asked for */

    /* During a walk: the file that the records come from. */
    union {
        uint32_t current_process, current_file;
    };
    /* If there are any, a walk passes over the blocks that touch none of these times. */
    const profi_period *only;
    size_t only_count;
    /* Called after each block of a walk, with the share done, unless NULL. */
    void (*progress)(double share);

    profi_vector places; /* profi_block_place, by time */
    profi_unpacker unpacker;
    profi_block_decoder decoder;
    profi_budget budget;
    profi_names names;
    profi_paths paths;
    profi_losses losses; /* of the latest walk, as is the budget's `folded` */
    uint64_t most_lost[PROFI_LOSS_CAUSES], most_folded; /* by any one walk */
    profi_totals totals;
    profi_sink totals_sink;
    bool summed;
    prof_status sum_status;
    profi_run_state state;
};

/* Gives `sink` the records that start, or are launched, in `window`, and in the trace's own. Blocks
 * of one file come in order, and those of several by time; within one, operations come in order of
 * launch, then the rest in the order in which they were resolved, so an inner region comes before
 * its outer one. Each region comes once, with all its steps. Paths are not announced. */
prof_status profi_trace_walk(prof_trace *trace, profi_period window, const profi_sink *sink);

/* Sums the trace, the first time; `also`, unless NULL, gets the records of that same walk, or of a
 * new one. The view lasts until the trace is closed. */
prof_status profi_trace_view(prof_trace *trace, profi_sink *also, profi_view *view);

/* Brings `state` up to date with the damage that walks have found. */
const profi_run_state *profi_trace_state(prof_trace *trace);

#endif
