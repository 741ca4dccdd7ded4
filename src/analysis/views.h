/* Samples of settled totals. Each result goes through profi_sample_finish(). */
#ifndef PROFI_VIEWS_H
#define PROFI_VIEWS_H

#include "analysis/totals.h"

#define PROFI_NO_REGION_NAME "(no region)"

typedef struct {
    const profi_totals *totals;
    const profi_name_totals *region; /* NULL for the whole run */
    uint64_t timestamp_ns;
    uint64_t run_ns;
    uint64_t lost;
    bool traced; /* a count of zero operations can be trusted */
    profi_device_identity (*identify)(uint32_t device);
} profi_view;

prof_sample *profi_view_region(const profi_view *view);
prof_sample *profi_view_watch(const profi_view *view, const prof_name *name,
                              const profi_watch *watch);

prof_sample *profi_view_kernels(const profi_view *view);

/* The run's totals, with as children: each name; the outermost regions; the devices. */
prof_sample *profi_view_regions(const profi_view *view);
prof_sample *profi_view_tree(const profi_view *view);
prof_sample *profi_view_devices(const profi_view *view);

#endif
