/* A run's continuous trace on disk. A thread of its own writes blocks from a bounded queue, and
 * rotates the file if there is a budget. For any thread. */
#ifndef PROFI_TRACE_OUTPUT_H
#define PROFI_TRACE_OUTPUT_H

#include "trace/packed_block.h"

typedef struct profi_trace_output profi_trace_output;

/* A budget of 0 is none. Without `from_start`, earlier blocks went elsewhere. */
prof_status profi_output_open(const char *pattern, const profi_process_info *process,
                              uint64_t budget, bool from_start, profi_trace_output **output);

/* Never waits for the disk. */
void profi_output_add(profi_trace_output *output, profi_packed_block *block);

/* Closing the file counts as one more block, with this sequence number. */
void profi_output_close(profi_trace_output *output, uint64_t sequence);

/* After the close. A thread that is stuck in a write cleans up when it returns. */
void profi_output_release(profi_trace_output *output);

/* In a forked child: lets go of the parent's file. */
void profi_output_disown(profi_trace_output *output);

typedef struct {
    const char *path;
    uint64_t awaited; /* the sequence number of the oldest block still to write, or 0 */
    uint64_t lost;    /* records */
    uint64_t bytes;   /* of memory */
    int error;        /* the last */
} profi_output_state;

/* Takes NULL. */
profi_output_state profi_output_state_of(const profi_trace_output *output);

#endif
