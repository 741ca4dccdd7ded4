/* The views that the public calls read, of a live run or of a trace, and what each needs first. */
#pragma once

#include "analysis/views/views.h"

typedef enum {
    PROFI_VIEW_REGION,
    PROFI_VIEW_TREE,
    PROFI_VIEW_KERNELS,
    PROFI_VIEW_LINES,
    PROFI_VIEW_SHAPES,
    PROFI_VIEW_DEVICES,
    PROFI_VIEW_FINDINGS,
    PROFI_VIEW_OPEN,
    PROFI_VIEW_HEALTH
} profi_view_kind;

typedef struct {
    prof_sample *(*make)(const profi_view *view);
    bool needs_region; /* it has no form for the whole run */
    /* A large trace pools its kernels, and reads them again for these two. */
    bool needs_region_kernels; /* those inside its region, taken together */
    bool needs_path_kernels;   /* those of each path */
    bool needs_frames;         /* native frames must have their names */
    bool needs_open;           /* what is open, which a live run lists only on request */
    bool never_waits;          /* for the GPU's pending work */
} profi_view_recipe;

extern const profi_view_recipe profi_view_recipes[]; /* by profi_view_kind */
