/* One or more trace files, read as one run. For one thread at a time. */
#pragma once

#include "analysis/views/views.h"
#include "core/files.h"
#include "trace/block.h"

typedef struct {
    char *path;
    uint64_t bytes;
    profi_trace_summary summary; /* from its last intact block */
    uint64_t records;            /* of the run, up to the end of its last block */
    bool damaged;                /* some bytes belong to no intact block */
    bool lacks_helpers;          /* its format has no paths for helper threads */
    /* Its drafts are read at once, since the process that writes them will replace them. */
    uint8_t *drafts;
    uint64_t drafts_at;
    uint32_t process;
    /* A part's first block has a time but no records, and tells what came before the part. */
    bool is_part;
    uint64_t start_ns, records_before, lost_before[PROFI_LOSS_CAUSES], folded_before;
} profi_trace_file;

/* The run of one process, as all of its files together hold it. */
typedef struct {
    const char *path;            /* of its latest file */
    profi_trace_summary summary; /* that file owns the list of devices */
    uint64_t records;            /* that the files should hold */
    uint64_t found_records;      /* that they are not known to lack */
    bool damaged;
    uint64_t shift_ns;    /* from its clock to the trace's */
    profi_map device_ids; /* from its own ids to the trace's, plus 1, as pointers */
    profi_old_helpers old_helpers;
} profi_trace_process;

/* A block as it lies in a file. */
typedef struct {
    profi_block_header header;
    uint64_t offset; /* of its zstd frame */
    uint32_t file;
    bool cut; /* the file ends, or the next block begins, inside it */
    bool damaged;
    uint64_t order_ns;
} profi_stored_block;

/* Keeps one file open at a time, since a job may have thousands. */
typedef struct {
    const profi_trace_file *open_file;
    profi_file source;
    struct ZSTD_DCtx_s *context;
    profi_vector packed, unpacked;
} profi_unpacker;

typedef struct {
    uint32_t id;       /* as the records give it; unique in the trace */
    uint32_t local_id; /* as that process numbered it */
    uint32_t process;  /* the first that used it */
    profi_device_identity identity;
} profi_trace_device;

struct prof_trace {
    profi_trace_process *processes;
    size_t process_count;
    profi_trace_file *files;
    size_t file_count;
    profi_vector devices; /* profi_trace_device; one for each host and UUID */
    bool approximate;     /* the files come from several clocks, which wall time has aligned */
    profi_period run;     /* from the first process's start to the last one's end */
    uint64_t covered_ns;  /* records are whole from here on; in a part, some may begin earlier */
    profi_period window;  /* the period that was asked for */

    /* During a walk: the process that the records come from. */
    uint32_t current_process;
    /* If there are any periods here, a walk skips the blocks that touch none of them. */
    const profi_period *only;
    size_t only_count;
    /* Called after each block of a walk, with the share done, unless NULL. */
    void (*progress)(double share);

    profi_vector blocks; /* profi_stored_block, by time */
    profi_unpacker unpacker;
    profi_block_decoder decoder;
    profi_budget budget;
    profi_names names;
    profi_paths paths;
    profi_losses losses; /* of the latest walk, as is the budget's `folded` */
    uint64_t most_lost[PROFI_LOSS_CAUSES], most_folded; /* by any one walk */
    profi_totals totals;
    profi_sink totals_sink;
    bool found_old_helpers, summed;
    prof_status sum_status;
    profi_run_state state;
    profi_open_set *open; /* by process, once profi_trace_find_open() has run */
};

/* Gives `sink` the records that start, or are launched, both in `window` and in the trace's window.
 * One process's blocks come in order, and those of several by time. Within a block come first the
 * operations, in order of launch; then the host records as they were resolved, so an inner region
 * comes before its outer one; then the notes, kind by kind. Each region comes once, with all its
 * steps. Paths are not announced. */
prof_status profi_trace_walk(prof_trace *trace, profi_period window, const profi_sink *sink);

/* The same for the notes of one kind, in the trace's window. It does not check a block's records,
 * so it finds less damage. */
prof_status profi_trace_walk_notes(prof_trace *trace, profi_kind kind, const profi_sink *sink);

/* Sums the trace, the first time; `also`, unless NULL, gets the records of that same walk, or of a
 * new one. The view lasts until the trace is closed. */
prof_status profi_trace_view(prof_trace *trace, profi_sink *also, profi_view *view);

/* The same for a reader that does not ask in which regions kernels ran, which saves most of the
 * time and memory that a large tree takes. A later profi_trace_view() may then read the kernels
 * again, which ends the life of any table of them. */
prof_status profi_trace_pooled_view(prof_trace *trace, profi_sink *also, profi_view *view);

/* After a pooled view, makes sure that these kernels can be found in their regions. It may read the
 * kernels again, which ends the life of any table of them. */
prof_status profi_trace_unpool(prof_trace *trace, profi_unpooled wanted);

/* Fills `open`, the first time, with what was open where each process's files end. A process whose
 * files end outside the window has nothing open. */
prof_status profi_trace_find_open(prof_trace *trace);

/* Brings `state` up to date with the damage that walks have found. */
const profi_run_state *profi_trace_state(prof_trace *trace);

/* The rest is for this folder. */

/* Fills `files`, `processes` and `blocks`. The blocks are in order of process and record, and
 * a block that several parts hold is there once. */
prof_status profi_trace_index(prof_trace *trace, const char *const *paths, size_t count);
void profi_trace_free_index(prof_trace *trace);

/* Fills the unpacker's `unpacked`. If the block is damaged, marks it and leaves that empty. */
prof_status profi_trace_unpack(prof_trace *trace, profi_stored_block *block);

/* Notes that so many of a block's records cannot be read. */
void profi_trace_mark_damaged(prof_trace *trace, profi_stored_block *block, uint64_t records);

static inline profi_trace_process *profi_process_of(const prof_trace *trace,
                                                    const profi_stored_block *block)
{
    return &trace->processes[trace->files[block->file].process];
}

/* False for a file without an intact block. */
static inline bool profi_summary_has_run(const profi_trace_summary *summary)
{
    return summary->state.now_ns != 0;
}

static inline bool profi_share_clock(const profi_process_info *a, const profi_process_info *b)
{
    return !strcmp(a->boot, b->boot) && !strcmp(a->host, b->host);
}
