#include "analysis/views/view_kinds.h"

#include "analysis/findings/findings.h"
#include "analysis/idle/idle.h"
#include "analysis/totals/shapes.h"

static prof_sample *findings_of_one_process(const profi_view *view)
{
    return profi_view_findings(view, NULL);
}

const profi_view_recipe profi_view_recipes[] = {
    [PROFI_VIEW_REGION] = {profi_view_region, .needs_region = true},
    [PROFI_VIEW_TREE] = {profi_view_tree, .needs_open = true},
    [PROFI_VIEW_KERNELS] = {profi_view_kernels, .needs_region_kernels = true},
    [PROFI_VIEW_LINES] = {profi_view_lines, .needs_frames = true},
    [PROFI_VIEW_SHAPES] = {profi_view_shapes, .needs_region = true, .needs_path_kernels = true},
    [PROFI_VIEW_DEVICES] = {.make = profi_view_accounted_devices},
    [PROFI_VIEW_FINDINGS] = {findings_of_one_process, .needs_frames = true},
    [PROFI_VIEW_OPEN] = {profi_view_open, .needs_open = true, .never_waits = true},
    [PROFI_VIEW_HEALTH] = {profi_view_health, .never_waits = true},
};
