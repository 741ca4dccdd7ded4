/* One trace file: finding its intact blocks, and unpacking them. */
#ifndef PROFI_TRACE_FILE_H
#define PROFI_TRACE_FILE_H

#include "trace/format.h"

typedef struct {
    profi_block_header header;
    uint64_t offset; /* of its zstd frame */
    uint32_t file;
    bool cut; /* the file ends, or the next block begins, inside it */
    bool damaged;
    uint64_t order_ns;
} profi_block_place;

typedef struct {
    char *path;
    uint64_t bytes;
    profi_trace_summary summary; /* from its last intact block */
    uint64_t records;            /* that it should hold */
    uint64_t found_records;      /* that it is not known to lack */
    bool damaged;                /* some bytes belong to no intact block */

    uint64_t shift_ns;    /* from its clock to the trace's */
    profi_map device_ids; /* from its own to the trace's, plus 1, as pointers */
} profi_trace_file;

/* Keeps one file open at a time, since a job may have thousands. All zero is a new one. */
typedef struct {
    const profi_trace_file *open_file;
    int descriptor;
    struct ZSTD_DCtx_s *context;
    profi_vector packed, unpacked;
} profi_unpacker;

/* Needs the path; reads the summary, and adds the file's blocks to `places` under its number. */
prof_status profi_trace_file_index(profi_trace_file *file, uint32_t number,
                                   profi_unpacker *unpacker, profi_vector *places);

/* Fills `unpacked`, or marks the block as damaged. */
prof_status profi_unpack(profi_unpacker *unpacker, profi_trace_file *file,
                         profi_block_place *place);

/* Notes that so many of a block's records cannot be read. */
void profi_block_mark_damaged(profi_trace_file *file, profi_block_place *place, uint64_t records);

/* Of the intact block that was unpacked last. False if it is malformed. */
bool profi_unpacked_summary(const profi_unpacker *unpacker, profi_trace_summary *summary);

void profi_unpacker_destroy(profi_unpacker *unpacker);

#endif
