/* Streams records to a trace file, to a ring in memory, or to both. They are encoded as they come;
 * a thread that never waits for a disk compresses them, behind a bounded queue. For one thread at a
 * time, unless noted. */
#pragma once

#include "core/sink.h"
#include "trace/output.h"
#include "trace/packed_block.h"

typedef struct profi_trace_writer profi_trace_writer;

/* Gives each block its summary: fills in the state, and names a device. */
typedef struct {
    void (*state)(void *context, profi_run_state *state);
    profi_device_identity (*identify)(const void *context, uint32_t device);
    void *context;
} profi_summary_source;

prof_status profi_trace_writer_create(profi_summary_source source, profi_trace_writer **writer);

/* Once, before all but profi_trace_writer_open_file(). Returns the sink for the records. */
profi_sink *profi_trace_writer_begin(profi_trace_writer *writer);

/* These two start the file, once. The first waits for the disk, and may run while another thread
 * gives records. With a budget other than 0, the file rotates. */
prof_status profi_trace_writer_open_file(const profi_trace_writer *writer, const char *pattern,
                                         uint64_t budget, profi_trace_output **output);
void profi_trace_writer_start_file(profi_trace_writer *writer, profi_trace_output *output,
                                   uint64_t budget);

/* Once. Keeps blocks from now on, short enough to tell the last `window_ns` from the rest. */
profi_block_ring *profi_trace_writer_keep(profi_trace_writer *writer, uint64_t budget,
                                          uint64_t window_ns);

/* Gives `sink` notes about how things stand now. It gets the context of the summary's source, and
 * may be called from within any function of the writer's sink. */
typedef void (*profi_snapshot_function)(void *context, const profi_sink *sink);

/* Ends every later block with a snapshot, so that any part of the run, or a killed run, has one. */
void profi_trace_writer_add_snapshots(profi_trace_writer *writer, profi_snapshot_function snapshot);

/* Says that the last snapshot is out of date. The open block then counts as holding something. */
void profi_trace_writer_outdate_snapshot(profi_trace_writer *writer);

/* Queues the open block if it is due, or with `now` if it holds anything. Otherwise it may queue a
 * draft, so that a killed process loses little. */
void profi_trace_writer_cut(profi_trace_writer *writer, bool now);

/* Queues the open block even if it is empty, and returns how many records there have been. */
uint64_t profi_trace_writer_mark(profi_trace_writer *writer);

/* Sets whether blocks say that the run has ended, and queues one. */
void profi_trace_writer_seem_ended(profi_trace_writer *writer, bool ended);

/* Compresses the last block, and does not wait for the disk. Later records are ignored. */
void profi_trace_writer_end(profi_trace_writer *writer);

/* These are for any thread, and take NULL. */
const char *profi_trace_writer_path(const profi_trace_writer *writer); /* "" without a file */
uint64_t profi_trace_writer_queued(const profi_trace_writer *writer);  /* blocks, ever */
uint64_t profi_trace_writer_packed(const profi_trace_writer *writer);  /* and so in the ring */
uint64_t profi_trace_writer_written(const profi_trace_writer *writer); /* or given up */
uint64_t profi_trace_writer_lost(const profi_trace_writer *writer);    /* records */
uint64_t profi_trace_writer_bytes(const profi_trace_writer *writer);   /* in the queues */

/* Says what went wrong with writing, if anything did. */
void profi_trace_writer_trouble(const profi_trace_writer *writer, profi_source_state *source);

/* In a forked child: lets go of the parent's file. */
void profi_trace_writer_disown(profi_trace_writer *writer);

/* A thread that is stuck in a write cleans up when it returns. */
void profi_trace_writer_release(profi_trace_writer *writer);
