#include "report/flame.h"

#include "analysis/names/demangle.h"
#include "analysis/totals/call_sums.h"
#include "analysis/views/tree.h"
#include "report/page_rows.h"

#include <stdlib.h>

/* More would make the page slow. The cheapest stacks are the ones that are then cut short. */
#define MOST_CALL_FRAMES 50000

typedef struct {
    const profi_totals *totals;
    const profi_labels *labels;
    profi_map calls;     /* profi_call_sum; empty unless the trace has stacks, or pooled kernels */
    profi_map by_path;   /* the regions' frames, by path id */
    profi_map by_parent; /* the other frames, by a hash of their parent and name */
    profi_map symbols;   /* the labels of kernels, by symbol id; each for free() */
    size_t leaves;
    uint64_t call_bytes, most_call_bytes;
    bool has_stacks;
    bool failed;
} flame_builder;

/* Adds time to the parent's child of this name, which is made if need be. */
static prof_sample *add_time(flame_builder *flame, prof_sample *parent, bool is_code,
                             const char *name, uint64_t ns, bool may_make)
{
    uint64_t key = (uintptr_t)parent;
    for (const char *at = name; *at; at++)
        key = (key ^ key >> 29 ^ (uint8_t)*at) * PROFI_GOLDEN_RATIO;
    prof_sample *frame = profi_map_get(&flame->by_parent, key);
    if (!frame && may_make) {
        frame = profi_sample_add_child(parent, is_code ? PROF_SOURCE_LINE : PROF_SOURCE_KERNEL,
                                       name, "");
        profi_sample_add_uint(frame, "gpu_ns", 0);
        if (is_code)
            profi_sample_add_uint(frame, "code", 1);
        flame->failed |= !frame || !profi_map_put(&flame->by_parent, key, frame);
    }
    if (frame && frame->counters.count)
        ((prof_counter *)frame->counters.items)->value.u += ns;
    return frame;
}

/* NULL without memory. */
static const char *label_of(flame_builder *flame, const prof_name *symbol)
{
    char *copy = profi_map_get(&flame->symbols, symbol->id);
    if (copy)
        return copy;
    char *name = profi_demangle(symbol->text);
    const char *whole = name ? name : symbol->text,
               *label = profi_labels_find(flame->labels, whole);
    /* A kernel that a filter took out of the table has no label there. */
    copy = strdup(label == whole ? profi_kernel_label(whole).text : label);
    free(name);
    if (copy && profi_map_put(&flame->symbols, symbol->id, copy))
        return copy;
    free(copy);
    flame->failed = true;
    return NULL;
}

/* Calls come longest first, so once there are more leaves than the page keeps, a new one would only
 * be trimmed. */
static void add_kernel(flame_builder *flame, prof_sample *parent, const prof_name *symbol,
                       uint64_t ns)
{
    const char *label = label_of(flame, symbol);
    bool may_make = !flame->calls.count || flame->leaves <= PROFI_PAGE_MOST_FRAMES;
    prof_sample *leaf = label ? add_time(flame, parent, false, label, ns, may_make) : NULL;
    if (!leaf || prof_sample_find(leaf, "communication"))
        return;
    profi_sample_add_uint(leaf, "communication", profi_kernel_is_communication(symbol));
    flame->leaves++;
}

static void add_kernels(flame_builder *flame, const profi_map *table, prof_sample *parent)
{
    const profi_kernel_totals *kernel;
    for (uint32_t cursor = 0; !flame->calls.count && (kernel = profi_map_next(table, &cursor));)
        add_kernel(flame, parent, kernel->symbol, (uint64_t)kernel->durations.sum.integer);
}

static void describe_region(flame_builder *flame, const profi_branch *branch, prof_sample *frame)
{
    uint64_t host_ns = 0;
    for (size_t i = 0; frame && i < profi_branch_path_count(branch); i++) {
        const profi_path_totals *sums = profi_branch_path(branch, i);
        host_ns += (uint64_t)sums->totals.times[PROFI_HOST_TIME].sum.integer;
        add_kernels(flame, &sums->kernels, frame);
        flame->failed |= !profi_map_put(&flame->by_path, sums->path->id, frame);
    }
    profi_sample_add_uint(frame, "gpu_ns",
                          branch->own.gpu_ns + (branch->path->name ? branch->helpers.gpu_ns : 0));
    profi_sample_add_uint(frame, "host_ns", host_ns);
}

static prof_sample *add_regions(flame_builder *flame)
{
    profi_vector branches = {0};
    prof_sample **frames =
        profi_tree_build(flame->totals, &branches) ? calloc(branches.count, sizeof *frames) : NULL;
    prof_sample *root = frames ? profi_sample_create(PROF_SOURCE_RUN, 0, "", "") : NULL;
    for (size_t i = 0; root && i < branches.count; i++) {
        const profi_branch *branch = profi_branch_at(&branches, i);
        if (i && !branch->shown)
            continue;
        prof_sample *frame =
            profi_sample_add_child(i ? frames[branch->parent] : root, PROF_SOURCE_REGION,
                                   i ? branch->path->name->text : PROFI_NO_REGION_NAME, "");
        describe_region(flame, branch, frame);
        if (!i && frame) {
            add_kernels(flame, &flame->totals->other_kernels, frame);
            flame->failed |= !profi_map_put(&flame->by_path, 0, frame);
        }
        frames[i] = i ? frame : root;
    }
    free(frames);
    profi_tree_free(&branches);
    return root;
}

static void add_call(flame_builder *flame, const profi_call_sum *call)
{
    prof_sample *parent = profi_map_get(&flame->by_path, call->path ? call->path->id : 0);
    profi_frame frames[PROFI_MOST_SHOWN_FRAMES];
    for (size_t left = profi_stack_frames(call->stack, frames); parent && left--;) {
        prof_sample *frame = add_time(flame, parent, true, profi_frame_text_of(&frames[left]).text,
                                      call->ns, flame->by_parent.count < MOST_CALL_FRAMES);
        left = frame ? left : 0;
        parent =
            frame ? frame : add_time(flame, parent, true, PROFI_MORE_FRAMES_NAME, call->ns, true);
    }
    if (parent)
        add_kernel(flame, parent, call->symbol, call->ns);
}

static int longest_first(const void *a, const void *b)
{
    return PROFI_ORDER((*(profi_call_sum *const *)b)->ns, (*(profi_call_sum *const *)a)->ns);
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    flame_builder *flame = context;
    if (!flame->has_stacks && operation->kind != PROFI_KERNEL)
        return;
    profi_origin bare = {.path = origin ? origin->path : NULL};
    bool has_room = flame->call_bytes < flame->most_call_bytes;
    /* Without room a call loses its stack, and at twice that its kernel's name too. */
    profi_operation kept = *operation;
    if (flame->call_bytes / 2 >= flame->most_call_bytes)
        kept.symbol = flame->totals->names->other;
    const profi_call_sum *row =
        profi_call_sums_add(&flame->calls, has_room ? origin : &bare, &kept);
    flame->failed |= !row;
    flame->call_bytes += row && row->count == 1 ? sizeof *row + PROFI_ROW_OVERHEAD : 0;
}

prof_status profi_flame_build(prof_trace *trace, const profi_labels *labels, prof_sample **result)
{
    flame_builder flame = {&trace->totals, labels, .most_call_bytes = trace->budget.limit / 8,
                           .has_stacks = trace->decoder.definitions[PROFI_KIND_STACK].count};
    prof_status status = flame.has_stacks || trace->totals.pooled
                             ? profi_trace_walk(trace, trace->window,
                                                &(profi_sink){&flame, .operation = on_operation})
                             : PROF_OK;
    prof_sample *root = status == PROF_OK ? add_regions(&flame) : NULL;
    profi_vector calls = {0};
    flame.failed |= !profi_map_sorted(&flame.calls, longest_first, &calls);
    for (size_t i = 0; i < calls.count; i++)
        add_call(&flame, profi_vector_pointer(&calls, i));
    if (flame.failed)
        profi_sample_spoil(root);
    profi_vector_free(&calls);
    profi_map_free(&flame.calls, free);
    profi_map_free(&flame.symbols, free);
    profi_map_free(&flame.by_path, NULL);
    profi_map_free(&flame.by_parent, NULL);
    return status == PROF_OK ? profi_sample_finish(root, result) : status;
}
