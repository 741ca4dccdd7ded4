#include "analysis/totals/lines.h"

#include <stdlib.h>

/* A stack's row for all other regions needs no room of its own: stacks are bounded. Regions and
 * stacks multiply, so they must leave most of their share to the kernels. */
profi_stack_totals *profi_stack_totals_add(profi_map *table, const profi_path *path,
                                           const profi_stack *stack, profi_budget *budget)
{
    uint64_t cost = sizeof(profi_stack_totals) + PROFI_ROW_OVERHEAD;
    if (path->id && (table->count * cost > budget->limit / 16 ||
                     !profi_budget_charge(budget, PROFI_FOR_DETAILS, cost)))
        path = NULL;
    uint64_t key = profi_map_key(path ? path->id : UINT32_MAX, stack->definition.id);
    profi_stack_totals *row = profi_map_ensure(table, key, sizeof *row);
    if (!row)
        budget->folded++;
    if (row && !row->stack) {
        *row = (profi_stack_totals){.path = path, .stack = stack};
        budget->folded += !path;
    }
    return row;
}

typedef struct {
    profi_frame line;
    profi_stack_totals sum; /* its stack is the costliest */
} line_totals;

static int by_line(const line_totals *a, const line_totals *b)
{
    int order = strcmp(a->line.file, b->line.file);
    order = order ? order : PROFI_ORDER(a->line.line, b->line.line);
    order = order ? order : strcmp(a->line.function, b->line.function);
    bool only_offsets = !a->line.line && !*a->line.function;
    return order || !only_offsets ? order : PROFI_ORDER(a->line.offset, b->line.offset);
}

static int by_cost(const line_totals *a, const line_totals *b)
{
    return a->sum.gpu_ns != b->sum.gpu_ns ? PROFI_ORDER(b->sum.gpu_ns, a->sum.gpu_ns)
                                          : PROFI_ORDER(b->sum.sync_ns, a->sum.sync_ns);
}

static int by_line_then_cost(const void *a, const void *b)
{
    int order = by_line(a, b);
    return order ? order : by_cost(a, b);
}

static int by_cost_then_line(const void *a, const void *b)
{
    int order = by_cost(a, b);
    return order ? order : by_line(a, b);
}

static bool gather(const profi_map *table, const prof_name *region, profi_vector *lines)
{
    const profi_stack_totals *row;
    for (uint32_t cursor = 0; (row = profi_map_next(table, &cursor));) {
        profi_frame line;
        if ((region && !profi_path_named(row->path, region)) ||
            !profi_stack_line(row->stack, &line))
            continue;
        line_totals *added = profi_vector_push(lines, sizeof *added);
        if (!added)
            return false;
        *added = (line_totals){line, *row};
    }
    return true;
}

static void merge_equal_lines(profi_vector *lines)
{
    line_totals *all = lines->items, *last = all;
    qsort(all, lines->count, sizeof *all, by_line_then_cost);
    for (const line_totals *next = all + 1; next < all + lines->count; next++) {
        if (by_line(last, next) != 0) {
            *++last = *next;
            continue;
        }
        last->sum.operations += next->sum.operations;
        last->sum.gpu_ns += next->sum.gpu_ns;
        last->sum.waits += next->sum.waits;
        last->sum.sync_ns += next->sum.sync_ns;
    }
    lines->count = (size_t)(last - all) + 1;
    qsort(all, lines->count, sizeof *all, by_cost_then_line);
}

static prof_sample *add_frame(prof_sample *parent, const profi_frame *frame)
{
    prof_sample *row =
        profi_sample_add_child(parent, PROF_SOURCE_LINE, frame->file, frame->function);
    profi_sample_add_uint(row, "line", frame->line);
    if (!frame->line && !*frame->function)
        profi_sample_add_uint(row, "offset", frame->offset);
    return row;
}

static void add_line(prof_sample *parent, const line_totals *line, bool with_frames)
{
    prof_sample *row = add_frame(parent, &line->line);
    profi_sample_add_uint(row, "operations", line->sum.operations);
    profi_sample_add_uint(row, "gpu_ns.total", line->sum.gpu_ns);
    if (line->sum.waits) {
        profi_sample_add_uint(row, "waits", line->sum.waits);
        profi_sample_add_uint(row, "sync_ns.total", line->sum.sync_ns);
    }
    profi_frame frames[PROFI_MOST_SHOWN_FRAMES];
    size_t count = with_frames ? profi_stack_frames(line->sum.stack, frames) : 0;
    for (size_t i = 0; i < count; i++)
        add_frame(row, &frames[i]);
}

/* The work without a line is what the lines leave of the parent's own figures. */
static void add_rest(prof_sample *parent, const profi_stack_totals *with_line)
{
    bool of_run = prof_sample_find(parent, "kernel_ns") != NULL;
    if (!of_run && !prof_sample_find(parent, "gpu_ns.total"))
        return;
    static const char *const counters[][2] = {
        {"kernels", "kernel_ns"}, {"memcpys", "memcpy_ns"}, {"memsets", "memset_ns"}};
    uint64_t operations = 0, ns = of_run ? 0 : profi_sample_uint(parent, "gpu_ns.total");
    for (size_t i = 0; i < PROFI_COUNT(counters); i++) {
        operations += profi_sample_uint(parent, counters[i][0]);
        ns += of_run ? profi_sample_uint(parent, counters[i][1]) : 0;
    }
    profi_sample_add_uint(parent, "no_line.operations",
                          operations - PROFI_MIN(with_line->operations, operations));
    profi_sample_add_uint(parent, "no_line.gpu_ns", ns - PROFI_MIN(with_line->gpu_ns, ns));
}

void profi_lines_describe(const profi_map *table, const prof_name *region, bool with_frames,
                          prof_sample *parent)
{
    profi_vector lines = {0};
    if (!gather(table, region, &lines))
        profi_sample_spoil(parent);
    if (lines.count)
        merge_equal_lines(&lines);
    profi_stack_totals with_line = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const line_totals *line = (const line_totals *)lines.items + i;
        add_line(parent, line, with_frames);
        with_line.operations += line->sum.operations;
        with_line.gpu_ns += line->sum.gpu_ns;
    }
    profi_vector_free(&lines);
    add_rest(parent, &with_line);
}

profi_frame_text profi_line_text(const prof_sample *row)
{
    return profi_frame_text_of(&(profi_frame){.file = row->name,
                                              .function = row->detail,
                                              .offset = profi_sample_uint(row, "offset"),
                                              .line = (uint32_t)profi_sample_uint(row, "line")});
}
