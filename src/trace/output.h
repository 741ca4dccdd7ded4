/* Traces on disk: creating one, the list of `gpuprof run`, and a run's continuous trace. */
#pragma once

#include "core/files.h"
#include "trace/packed_block.h"

/* ---- Creating a trace, in claim.c ---- */

/* Why the file at `path` must not give way to a trace, or NULL. */
const char *profi_trace_refusal(const char *path);

/* Creates the file with its header, and locks it. A finished a.gpuprof is first renamed, for
 * example to a.gpuprof.1, and `older` is then that number, else 0. If a.gpuprof is still being
 * written, or belongs to the same `gpuprof run`, `path` becomes a.1.gpuprof. A failure also sets
 * errno. */
prof_status profi_trace_create(profi_file *file, char path[PATH_MAX], profi_disk_budget budget,
                               uint64_t *older);

/* Gives the older trace's segments, and the files of its other processes, the same number. With
 * `rotates`, it also looks for segments whose newest file is gone. */
void profi_trace_retire_relatives(const profi_file *file, uint64_t older, bool rotates);

/* False, with errno. */
bool profi_trace_write_header(profi_file *file, profi_disk_budget budget);

/* ---- Earlier files, in earlier.c ---- */

/* False if the trace begins at its run's start, which saves a search of its folder. */
bool profi_trace_may_have_segments(const char *path);

/* A family stands for all the names that a pattern gives to this host and rank, with any pid. */
bool profi_trace_family_of(const char *pattern, profi_process_info process, char family[PATH_MAX]);

/* Adds to `kept` the family's parts whose writers have ended. If there are more than it can hold,
 * the oldest are deleted. Returns how many were. */
uint64_t profi_trace_adopt_earlier(const char *family, profi_disk_budget budget,
                                   profi_kept_files *kept);

/* ---- The list of `gpuprof run`, in run_list.c ---- */

/* Names a file to which the processes add items, each ended by a NUL: a trace's absolute path, a
 * flight record's path after the mark, or the reason why one could not be written. */
#define PROFI_TRACE_LIST_VARIABLE "GPUPROF_TRACE_LIST"
#define PROFI_FLIGHT_MARK "+"
#define PROFI_SAID_MARK "!" /* before a warning that a process has printed itself */

bool profi_trace_has_list(void);

/* Whether there is a list that this process may not add to, as after setuid(). */
bool profi_trace_list_is_forbidden(void);

/* Lists a warning that the caller is about to print. False if a process has done so before. */
bool profi_trace_list_once(const char *warning);

bool profi_trace_is_listed(const char *path);

/* Whether no process has listed a trace yet; also true without a list. */
bool profi_trace_list_lacks_traces(void);

/* These do nothing without a list. */
void profi_trace_list_failure(const char *why);
void profi_trace_list_file(const char *mark, const char *path);

/* ---- A continuous trace ---- */

/* A worker writes its blocks, and rotates the file if there is a budget. */
typedef struct profi_trace_output profi_trace_output;

/* A budget of 0 is none. `from_start` says that the run's first block will be added. */
prof_status profi_output_open(const char *pattern, const profi_process_info *process,
                              uint64_t budget, bool from_start, profi_trace_output **output);

/* Makes the budget cover the files of earlier runs too. Call this before the first block. */
void profi_output_cover_earlier(profi_trace_output *output);

/* These two are for one thread at a time, and never wait for the disk. Closing the file counts as
 * one more block, with the given sequence number. */
void profi_output_add(profi_trace_output *output, profi_packed_block *block);
void profi_output_close(profi_trace_output *output, uint64_t sequence);

/* After the close. A worker that is stuck in a write cleans up when it returns. */
void profi_output_release(profi_trace_output *output);

/* In a forked child: lets go of the parent's file. */
void profi_output_disown(profi_trace_output *output);

typedef struct {
    const char *path;
    uint64_t awaited; /* the sequence number of the oldest block still to write, or 0 */
    uint64_t lost;    /* records */
    uint64_t bytes;   /* of memory */
    int error;        /* the last errno */
    bool takes_drafts, was_deleted;
    bool is_stream; /* a pipe or /dev/fd/N, which takes no drafts and so gets short blocks */
} profi_output_state;

/* For any thread. Takes NULL. */
profi_output_state profi_output_state_of(const profi_trace_output *output);
