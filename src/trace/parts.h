/* Joining the files of one process. A segment or a flight record is a part of a run: its first
 * block has a time but no records, and tells what had been recorded and lost by then. */
#ifndef PROFI_TRACE_PARTS_H
#define PROFI_TRACE_PARTS_H

#include "trace/trace.h"

typedef struct profi_trace_part {
    profi_trace_file file;
    uint32_t process; /* in the trace's `files` */
    bool is_partial;  /* else it holds its run from the start */
    uint64_t start_ns, records_before, lost_before[PROFI_LOSS_CAUSES], folded_before;
} profi_trace_part;

/* Fills `parts`, `files` and `places`. The places are in order of process and record, and a block
 * that several parts hold is there once. */
prof_status profi_trace_index_parts(prof_trace *trace, const char *const *paths, size_t count);
void profi_trace_free_parts(prof_trace *trace);

/* profi_unpack(), with any damage charged to the block's process. */
prof_status profi_trace_unpack(prof_trace *trace, profi_block_place *place);

static inline bool profi_trace_file_has_run(const profi_trace_file *file)
{
    return file->summary.state.now_ns != 0;
}

static inline bool profi_share_clock(const profi_process_info *a, const profi_process_info *b)
{
    return !strcmp(a->boot, b->boot) && !strcmp(a->host, b->host);
}

#endif
