/* What a thread writes to its log. */
#ifndef PROFI_ENTRY_H
#define PROFI_ENTRY_H

#include "core/base.h"

typedef enum {
    /* kind                     subject               value */
    PROFI_ENTRY_START,       /* the name              ticks */
    PROFI_ENTRY_STOP,        /* the event pair, or 0  ticks */
    PROFI_ENTRY_RANGE_START, /* the name              ticks */
    PROFI_ENTRY_SPAN_BEGIN,  /* the name              ticks */
    PROFI_ENTRY_MARK,        /* a mark and a number   ticks */
    PROFI_ENTRY_MEMORY,      /* bytes and flags       ticks */
    PROFI_ENTRY_LAUNCH,      /* correlation, flags    ticks */
    /* The rest need no place in the order of time between threads. */
    PROFI_ENTRY_RETURN,     /* newest ticket, flags  ticks */
    PROFI_ENTRY_PAST_STOP,  /*                       ticks, from before an inner region's stop */
    PROFI_ENTRY_SYNC,       /* its length in ticks   ticks at its start */
    PROFI_ENTRY_VALUE,      /* the name              a profi_value */
    PROFI_ENTRY_READ_VALUE, /* the name              a profi_value, for the next reading */
    PROFI_ENTRY_READING,    /* a kernel's name, or 0 nanoseconds */
    PROFI_ENTRY_ARGUMENT,   /*                       for the next mark or launch of a graph */
    PROFI_ENTRY_GAP,        /* (entries dropped)     the depth after the gap */
    PROFI_ENTRY_LINK        /* (the buffer ends)     the next buffer's slot */
} profi_entry_kind;

typedef enum {
    /* mark                        number                argument */
    PROFI_MARK_RANGE_END,     /* its id */
    PROFI_MARK_SPAN_ENTER,    /* its id; a stop leaves it */
    PROFI_MARK_SPAN_MISSED,   /* its id */
    PROFI_MARK_SPAN_END,      /* its id */
    PROFI_MARK_DISTURBED,     /* (counters are on) */
    PROFI_MARK_CAPTURE_BEGIN, /* 1 if it began unseen, before the run */
    PROFI_MARK_CAPTURE_END,
    PROFI_MARK_NODE,             /* profi_node_of() */
    PROFI_MARK_GRAPH_CLONED,     /* the clone's id        the original's */
    PROFI_MARK_GRAPH_DESTROYED,  /* its id */
    PROFI_MARK_GRAPH_HIDES_WORK, /* an executable graph */
    PROFI_MARK_GRAPHS_UNKNOWN,   /* a call was missed: 1 if it was about an executable graph */
    PROFI_MARK_GRAPH_BOUND       /* an executable graph   its id, above its graph's id or 0 */
} profi_mark;

#define PROFI_MARK_BITS 4
#define PROFI_MARK_NUMBER_MASK (UINT64_MAX >> (PROFI_ENTRY_KIND_BITS + PROFI_MARK_BITS))

/* A node, as a mark's number: its graph's id, this flag, and its place in the graph. */
#define PROFI_NODE_HOLDS_GRAPH (1U << 23)
#define PROFI_LAST_NODE_PLACE (PROFI_NODE_HOLDS_GRAPH - 1) /* stands for all later ones too */

static inline uint64_t profi_node_of(uint64_t id, bool holds_graph)
{
    return id >> 32 << 24 | (holds_graph ? PROFI_NODE_HOLDS_GRAPH : 0) |
           PROFI_MIN((uint32_t)id, PROFI_LAST_NODE_PLACE);
}

static inline uint32_t profi_node_graph(uint64_t node)
{
    return (uint32_t)(node >> 24);
}

static inline uint32_t profi_node_place(uint64_t node)
{
    return node & PROFI_LAST_NODE_PLACE;
}

enum {
    /* At the launch: */
    PROFI_LAUNCH_KERNEL = 1 << 0,    /* gives exactly one record */
    PROFI_LAUNCH_GRAPH = 1 << 1,     /* gives at least one; without either, any number */
    PROFI_LAUNCH_PAUSED = 1 << 2,    /* its records are to be ignored */
    PROFI_LAUNCH_UNCERTAIN = 1 << 3, /* made while tracing was being switched on or off */
    /* At its return: */
    PROFI_LAUNCH_FAILED = 1 << 4,
    PROFI_LAUNCH_CAPTURED = 1 << 5
};

enum {
    PROFI_MEMORY_FREED = 1 << 0,
    PROFI_MEMORY_MANAGED = 1 << 1,
    PROFI_MEMORY_FLAG_BITS = 2
};

/* Subjects are aligned to 16, which leaves the low bits for the kind. */
#define PROFI_ENTRY_KIND_BITS 4
#define PROFI_ENTRY_KIND_MASK ((1U << PROFI_ENTRY_KIND_BITS) - 1)

typedef struct {
    uint64_t head;
    uint64_t value;
} profi_entry;

static inline profi_entry profi_entry_about(profi_entry_kind kind, const void *subject,
                                            uint64_t value)
{
    return (profi_entry){(uintptr_t)subject | kind, value};
}

static inline profi_entry profi_entry_of_number(profi_entry_kind kind, uint64_t number,
                                                uint64_t value)
{
    return (profi_entry){number << PROFI_ENTRY_KIND_BITS | kind, value};
}

static inline uint64_t profi_entry_number(const profi_entry *entry)
{
    return entry->head >> PROFI_ENTRY_KIND_BITS;
}

static inline profi_entry profi_entry_of_mark(profi_mark mark, uint64_t number, uint64_t ticks)
{
    return profi_entry_of_number(PROFI_ENTRY_MARK, number << PROFI_MARK_BITS | mark, ticks);
}

/* A range or span is known by its log and its place among that log's. The id is never 0. */
static inline uint64_t profi_range_id(uint32_t log_serial, uint32_t count)
{
    return (uint64_t)(log_serial % (PROFI_MARK_NUMBER_MASK >> 32) + 1) << 32 | count;
}

static inline profi_entry profi_entry_for_launch(profi_entry_kind kind, uint32_t id, uint32_t flags,
                                                 uint64_t value)
{
    return (profi_entry){(uint64_t)id << 32 | flags << PROFI_ENTRY_KIND_BITS | kind, value};
}

static inline profi_entry_kind profi_entry_kind_of(const profi_entry *entry)
{
    return (profi_entry_kind)(entry->head & PROFI_ENTRY_KIND_MASK);
}

static inline void *profi_entry_subject(const profi_entry *entry)
{
    return (void *)(uintptr_t)(entry->head & ~(uint64_t)PROFI_ENTRY_KIND_MASK);
}

static inline uint32_t profi_entry_id(const profi_entry *entry)
{
    return (uint32_t)(entry->head >> 32);
}

static inline uint32_t profi_entry_flags(const profi_entry *entry)
{
    return (uint32_t)entry->head >> PROFI_ENTRY_KIND_BITS;
}

#endif
