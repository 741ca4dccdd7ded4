/* The layout of a trace file, which docs/trace-format.md describes. */
#ifndef PROFI_TRACE_FORMAT_H
#define PROFI_TRACE_FORMAT_H

#include "core/process_info.h"
#include "core/run_state.h"
#include "trace/bytes.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "headers are written as they lie in memory");

#define PROFI_TRACE_VERSION 2
#define PROFI_FILE_MAGIC "\x89GPUPROF"
#define PROFI_BLOCK_MAGIC "\xb7gpblock"
#define PROFI_MAGIC_BYTES 8
#define PROFI_STREAM_SLOTS 64

/* The limits of a block. Every writer since version 1 has kept within them. */
#define PROFI_MAX_BLOCK_BYTES (64 * PROFI_MIB)
#define PROFI_MAX_BLOCK_RECORDS (1 << 16)
#define PROFI_MAX_BLOCK_VALUES (1 << 21)
#define PROFI_MAX_TRACE_DEVICES 1024
/* All that zstd can do: four bytes for 128 KiB. */
#define PROFI_MAX_UNPACKED_PER_BYTE 32768
/* Of names, and of paths. No two are alike, so none packs to much less than a bit. */
#define PROFI_MAX_ENTRIES_PER_BYTE 32

typedef struct {
    char magic[PROFI_MAGIC_BYTES];
    uint32_t version;
    uint32_t reserved;
} profi_file_header;

typedef struct {
    char magic[PROFI_MAGIC_BYTES];
    uint32_t packed_bytes, unpacked_bytes;
    uint64_t records_before; /* in all earlier blocks, so a missing block can be counted */
    uint64_t first_ns, last_ns;
    uint32_t records;
    uint32_t checksum; /* of the fields above; the zstd frame has its own */
} profi_block_header;

uint32_t profi_block_checksum(const profi_block_header *header);

typedef enum {
    PROFI_COLUMN_SUMMARY,
    PROFI_COLUMN_NAMES,
    PROFI_COLUMN_PATHS,
    PROFI_COLUMN_SPECS,
    PROFI_COLUMN_OPERATIONS,
    PROFI_COLUMN_LAUNCHES,
    PROFI_COLUMN_LAUNCH_TIMES,
    PROFI_COLUMN_CALL_TIMES,
    PROFI_COLUMN_STARTS,
    PROFI_COLUMN_DURATIONS,
    PROFI_COLUMN_SIZES,
    PROFI_COLUMN_EVENTS,
    PROFI_COLUMN_EVENT_TIMES,
    PROFI_COLUMN_EVENT_DETAILS,
    PROFI_COLUMNS
} profi_column;

/* Under an operation's spec number. */
enum {
    PROFI_OP_MATCHED = 1 << 0,
    PROFI_OP_SAME_LAUNCH = 1 << 1,
    PROFI_OP_FIRST = 1 << 2,
    PROFI_OP_SINGLE = 1 << 3,
    PROFI_OP_FLAG_BITS = 4
};

typedef enum {
    PROFI_EVENT_REGION,
    PROFI_EVENT_SYNC,
    PROFI_EVENT_OTHER_WORK,
    PROFI_EVENT_READING,
    PROFI_EVENT_KIND_MASK = 3
} profi_event_kind;

/* Above an event's kind. */
enum {
    PROFI_HAS_WORK = 1 << 2,
    PROFI_HAS_VALUES = 1 << 3,
    PROFI_OWN_WORK_WHOLE = 1 << 4,
    PROFI_OTHER_WORK_WHOLE = 1 << 5,
    PROFI_HAS_EVENT_TIME = 1 << 6,
    PROFI_IS_DETACHED = 1 << 7,
    PROFI_IS_REPLAYED = 1 << 8
};

typedef struct {
    uint32_t id;
    profi_device_identity identity;
} profi_listed_device;

/* What every block says about the run so far. */
typedef struct {
    profi_process_info process;
    profi_run_state state;
    bool ended;
    profi_vector devices; /* profi_listed_device */
} profi_trace_summary;

void profi_summary_put(profi_bytes *bytes, const profi_trace_summary *summary);
void profi_summary_get(profi_cursor *cursor, profi_trace_summary *summary);

void profi_work_put(profi_bytes *bytes, const profi_work *work);
void profi_work_get(profi_cursor *cursor, profi_work *work);

/* An operation's start is stored against the last end in its slot. */
static inline size_t profi_stream_slot(const profi_operation *operation)
{
    return (operation->device * 17U + operation->stream) % PROFI_STREAM_SLOTS;
}

#endif
