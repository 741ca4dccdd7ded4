/* Chooses, in one pass and in bounded memory, the slices that the page's timeline draws: all that
 * lie near some times of interest, and the longest ones everywhere else. */
#pragma once

#include "core/periods.h"
#include "core/records.h"

#define PROFI_DETAIL_MOST_TIMES 32

/* The page's script knows these numbers. */
typedef enum {
    /* Those of profi_operation_kind come first. */
    PROFI_SLICE_COMMUNICATION = PROFI_OPERATION_KINDS,
    PROFI_SLICE_LAUNCH,
    PROFI_SLICE_WAIT,
    PROFI_SLICE_REGION
} profi_slice_kind;

typedef struct {
    profi_period period;
    const prof_name *name;    /* or NULL */
    const profi_path *path;   /* its own, or that of the region that it was called in; or NULL */
    const profi_stack *stack; /* or NULL */
    union {
        uint64_t launch_ns;
        uint64_t others_gpu_ns; /* that other threads launched during a region */
    };
    union {
        uint64_t amount; /* the bytes of a copy or set, or the GPU time of a region */
        uint32_t grid[3];
    };
    uint16_t block[3];
    uint16_t track, launch_track; /* from 1; the second is 0 if the launch is unknown */
    uint8_t kind;                 /* profi_slice_kind */
    bool open;
} profi_page_slice;

typedef struct {
    profi_vector slices;
    uint64_t limit; /* it has every slice whose rank is lower */
} profi_slice_pool;

typedef struct {
    uint64_t times_ns[PROFI_DETAIL_MOST_TIMES]; /* in order */
    size_t time_count;
    profi_slice_pool nearest, longest;
    uint64_t offered;
    bool out_of_memory;
} profi_detail;

#define PROFI_DETAIL_INIT                                                                          \
    {                                                                                              \
        .nearest.limit = UINT64_MAX, .longest.limit = UINT64_MAX                                   \
    }

/* Call it before any slice is offered. Times past the limit are ignored. */
void profi_detail_add_time(profi_detail *detail, uint64_t time_ns);

void profi_detail_offer(profi_detail *detail, const profi_page_slice *slice);

/* Gives the chosen slices by track, and then by time with an outer one first. Call it once. */
const profi_vector *profi_detail_finish(profi_detail *detail);

/* Every slice that comes closer than `nearest.limit` to a time was kept, and so was every slice
 * that lasts this long. */
uint64_t profi_detail_least_ns(const profi_detail *detail);

void profi_detail_free(profi_detail *detail);
