/* What has begun and not ended. A snapshot is a series of these notes that all have the same time.
 */
#pragma once

#include "core/records.h"

/* Traces store these numbers. */
typedef enum {
    PROFI_OPEN_UNLISTED, /* only counts what the snapshot had no room for, which may be nothing */
    PROFI_OPEN_REGION,
    PROFI_OPEN_VISIT, /* a thread's stay in a span */
    PROFI_OPEN_SPAN,
    PROFI_OPEN_RANGE,
    PROFI_OPEN_WAIT,   /* a call of the driver that has not returned */
    PROFI_OPEN_LAUNCH, /* a launch whose records have not come */
    PROFI_OPEN_SORTS
} profi_open_sort;

typedef struct {
    profi_note note;
    const profi_path *path;   /* its own; for a wait or a launch, that of its region */
    const prof_name *name;    /* of the waiting call, or of the kernel or launching call; or NULL */
    const profi_stack *stack; /* of a wait or a launch, or NULL */
    uint64_t start_ns;        /* of the oldest, if it stands for several */
    uint64_t count;
    uint32_t thread;
    uint8_t sort; /* profi_open_sort; a file can give it any value */
    bool begins_snapshot;
} profi_open_note;

static inline uint64_t profi_open_age(const profi_open_note *open)
{
    return open->note.time_ns - PROFI_MIN(open->start_ns, open->note.time_ns);
}

/* Whether it is a level of its thread's nesting. */
static inline bool profi_open_nests(const profi_open_note *open)
{
    return open->sort == PROFI_OPEN_REGION || open->sort == PROFI_OPEN_VISIT;
}
