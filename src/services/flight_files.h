/* Writing flight records as traces, within a disk budget. */
#pragma once

#include "trace/packed_block.h"

#define PROFI_CAUSE_BYTES 512

typedef struct {
    profi_vector blocks; /* from profi_ring_recall() */
    uint64_t from_ns;
    uint64_t slow_from_ns; /* when the region that caused it began; else UINT64_MAX */
    uint64_t records;      /* how many the run had made, so that a dropped last block is noticed */
    bool pending;
    bool is_provisional; /* the region that caused it is still open */
    bool is_revision; /* it takes the place of the last provisional save, if that is still there */
    char cause[PROFI_CAUSE_BYTES];
} profi_flight_record;

typedef struct profi_flight_files profi_flight_files;

/* Fails unless a file can be created there. `covers_earlier` puts earlier processes' saves under
 * the budget too. */
prof_status profi_flight_files_create(const char *pattern, uint64_t budget, bool covers_earlier,
                                      profi_flight_files **files);

/* A worker that is stuck in a save cleans up when it returns. */
void profi_flight_files_release(profi_flight_files *files);

/* For any thread. Takes the blocks over. With a pattern, the file is the caller's, and outside the
 * budget. */
prof_status profi_flight_files_save(profi_flight_files *files, profi_flight_record *record,
                                    const char *pattern);

/* A numbered save, made by a worker. Only when that worker is not busy. */
void profi_flight_files_save_apart(profi_flight_files *files, profi_flight_record *record);

/* These never wait for the disk. */
bool profi_flight_files_busy(const profi_flight_files *files);
uint64_t profi_flight_files_progress(const profi_flight_files *files);

typedef struct {
    uint64_t saves, failed, deleted;
    bool last_failed;
    char last[PROFI_MESSAGE_BYTES]; /* the last save's path or failure; before any, the path */
} profi_flight_history;

void profi_flight_files_history(profi_flight_files *files, profi_flight_history *history);
