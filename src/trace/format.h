/* The layout of a trace file, which docs/trace-format.md describes. */
#pragma once

#include "core/process_info.h"
#include "core/run_state.h"
#include "trace/bytes.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "headers are written as they lie in memory");

#define PROFI_TRACE_VERSION 3
#define PROFI_FILE_MAGIC "\x89GPUPROF"
#define PROFI_BLOCK_MAGIC "\xb7gpblock"
#define PROFI_MAGIC_BYTES 8
#define PROFI_STREAM_SLOTS 64

/* The limits of a block. Every writer since version 1 has kept within them. */
#define PROFI_MAX_BLOCK_BYTES (64 * PROFI_MIB)
#define PROFI_MAX_BLOCK_RECORDS (1 << 16)
#define PROFI_MAX_BLOCK_VALUES (1 << 21)
#define PROFI_MAX_TRACE_DEVICES 1024
/* At best, zstd packs 128 KiB into four bytes. */
#define PROFI_MAX_UNPACKED_PER_BYTE 32768
/* For each table of names, paths or definitions. No two items are alike, so none packs to much less
 * than a bit. */
#define PROFI_MAX_ITEMS_PER_BYTE 32
#define PROFI_MAX_DEFINITION_DEPTH 1024

/* The disk budget for which a later run may delete a file. */
typedef enum {
    PROFI_NO_DISK_BUDGET,
    PROFI_TRACE_BUDGET,
    PROFI_FLIGHT_BUDGET
} profi_disk_budget;

typedef struct {
    char magic[PROFI_MAGIC_BYTES];
    uint32_t version;
    uint32_t budget; /* profi_disk_budget */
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

/* A draft's checksum depends on where the file's drafts begin. So it never passes for a block, and
 * it is void once a block has taken the drafts' place. */
static inline uint32_t profi_draft_checksum(const profi_block_header *header, uint64_t drafts_at)
{
    return profi_block_checksum(header) ^ ((uint32_t)drafts_at << 1 | 1);
}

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
    PROFI_COLUMN_HOST_HEADS,
    PROFI_COLUMN_HOST_TIMES,
    PROFI_COLUMN_HOST_DETAILS,
    PROFI_COLUMN_SECTIONS, /* since version 3 */
    PROFI_COLUMNS
} profi_column;

/* The low bits of an operation's head, below the number of its spec. */
enum {
    PROFI_OP_MATCHED = 1 << 0,
    PROFI_OP_SAME_LAUNCH = 1 << 1,
    PROFI_OP_FIRST = 1 << 2,
    PROFI_OP_SINGLE = 1 << 3,
    PROFI_OP_FLAG_BITS = 4
};

/* The low bits of a host record's head, which say what it is. */
typedef enum {
    PROFI_HOST_REGION,
    PROFI_HOST_SYNC,
    PROFI_HOST_OTHER_WORK,
    PROFI_HOST_READING,
    PROFI_HOST_TAG_MASK = 3
} profi_host_tag;

/* The other bits of that head. A new flag is a field in kinds.c instead. */
enum {
    PROFI_HAS_WORK = 1 << 2,
    PROFI_HAS_VALUES = 1 << 3,
    PROFI_OWN_WORK_WHOLE = 1 << 4,
    PROFI_OTHER_WORK_WHOLE = 1 << 5,
    PROFI_HAS_EVENT_TIME = 1 << 6,
    PROFI_IS_DETACHED = 1 << 7,
    PROFI_IS_REPLAYED = 1 << 8
};

/* The type of a field says how it is stored and what a reader may rely on. A field that a trace
 * lacks is read as 0 or NULL. */
typedef enum {
    PROFI_FIELD_NUMBER = 1,   /* unsigned, of 1 to 8 bytes; a file can give it any value */
    PROFI_FIELD_FLAG,         /* bool */
    PROFI_FIELD_DURATION,     /* uint64_t, below PROFI_LATEST_NS */
    PROFI_FIELD_TIME,         /* likewise, and moved to the trace's clock unless it is 0 */
    PROFI_FIELD_NAME_OR_NULL, /* const prof_name * */
    PROFI_FIELD_DEFINITION,   /* points to a definition of the kind `target`, or is NULL */
    /* These suit only the fields that a kind has from its first release. */
    PROFI_FIELD_NAME,  /* const prof_name *, never NULL */
    PROFI_FIELD_PATH,  /* const profi_path *, never NULL; in notes only */
    PROFI_FIELD_DEVICE /* uint32_t, one of the trace's devices; in notes only */
} profi_field_type;

typedef struct {
    uint8_t number; /* as traces store it; unique within its kind, and from 1 */
    uint8_t type;   /* profi_field_type */
    uint8_t offset, size;
    uint8_t target; /* profi_kind; a definition may point to its own kind or to a lower one */
} profi_field;

#define PROFI_FIELD_TO(number, record, member, type, target)                                       \
    {                                                                                              \
        number, type, offsetof(record, member), sizeof(__typeof__(((record *)0)->member)), target  \
    }
#define PROFI_FIELD(number, record, member, type) PROFI_FIELD_TO(number, record, member, type, 0)

#define PROFI_MOST_FIELDS 15

typedef enum {
    PROFI_ROLE_BUILT_IN = 1, /* it has columns of its own, to which the fields are additions */
    PROFI_ROLE_NOTE,
    PROFI_ROLE_STANDING_NOTE, /* it holds at all times, so a time window does not leave it out */
    PROFI_ROLE_DEFINITION
} profi_role;

typedef struct {
    uint8_t role; /* profi_role, or 0 for a kind that this release does not have */
    uint8_t size; /* of the struct of a note or a definition */
    profi_field fields[PROFI_MOST_FIELDS + 1]; /* up to one whose number is 0 */
} profi_layout;

extern PROFI_HIDDEN const profi_layout profi_layouts[PROFI_MOST_KINDS];

static inline bool profi_is_note(const profi_layout *layout)
{
    return layout->role == PROFI_ROLE_NOTE || layout->role == PROFI_ROLE_STANDING_NOTE;
}

static inline uint64_t profi_field_number(const profi_field *field, const void *record)
{
    uint64_t number = 0;
    if (field->size == sizeof number) /* a copy of a known size is a single load */
        memcpy(&number, (const char *)record + field->offset, sizeof number);
    else
        memcpy(&number, (const char *)record + field->offset, field->size);
    return number;
}

typedef struct {
    uint32_t id;
    profi_device_identity identity;
} profi_listed_device;

/* What every block says about the run so far. */
typedef struct {
    profi_process_info process;
    profi_run_state state;
    bool ended;
    bool has_unknown;     /* it says something that only a later release can read */
    profi_vector devices; /* profi_listed_device */
} profi_trace_summary;

void profi_summary_put(profi_bytes *bytes, const profi_trace_summary *summary);
void profi_summary_get(profi_cursor *cursor, profi_trace_summary *summary);

#define PROFI_WORK_NUMBERS (sizeof(profi_work) / sizeof(uint64_t))

/* `at` must have room for that many numbers. Returns their end. */
uint8_t *profi_work_write(uint8_t *at, const profi_work *work);
void profi_work_get(profi_cursor *cursor, profi_work *work);

/* An operation's start is stored as a change from the last end in its stream's slot. */
static inline size_t profi_stream_slot(const profi_operation *operation)
{
    return (operation->device * 17U + operation->stream) % PROFI_STREAM_SLOTS;
}
