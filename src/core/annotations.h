/* The records of what NVTX tells besides its ranges. */
#pragma once

#include "core/records.h"

/* Traces store the numbers of both enums. */
typedef enum {
    PROFI_TITLE_OF_THREAD,
    PROFI_TITLE_OF_STREAM
} profi_title_owner;

/* What a timeline calls a thread or a stream. A later title replaces an earlier one. */
typedef struct {
    profi_note note;
    const prof_name *text;
    uint32_t id;
    uint8_t owner; /* profi_title_owner */
} profi_title;

typedef enum {
    PROFI_ALL_REDUCE = 1,
    PROFI_ALL_GATHER,
    PROFI_REDUCE_SCATTER,
    PROFI_BROADCAST,
    PROFI_REDUCE,
    PROFI_ALL_TO_ALL,
    PROFI_GATHER,
    PROFI_SCATTER,
    PROFI_SEND_RECEIVE,
    PROFI_MIXED_GROUP, /* calls of several kinds or communicators, launched together */
    PROFI_COLLECTIVE_KINDS
} profi_collective_kind;

#define PROFI_MOST_RANKS (1 << 24)

/* One rank's call of NCCL, or one group of its calls. */
typedef struct {
    uint64_t id;    /* the same in each rank that takes part; 0 if they cannot be matched */
    uint64_t bytes; /* as NCCL counts them: for a gather or a scatter, those of one rank */
    uint32_t ranks; /* of the communicator; 0 if unknown */
    uint8_t kind;   /* profi_collective_kind; a file can give it any value */
} profi_collective_call;

typedef struct {
    profi_note note;
    profi_collective_call call;
    uint64_t kernel_ns; /* 0 if unknown */
} profi_collective_record;
