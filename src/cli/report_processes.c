/* How work is spread over processes. A fast one spends its lead waiting in communication, so that
 * all take equally long unless communication is left out. */
#include "cli/report_parts.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    uint64_t all_ns, communication_ns;
} effort;

/* What one process did in one place of the tree itself. */
typedef struct {
    const profi_path *path;
    effort gpu;
    uint64_t host_ns;
    bool detached;
} place;

typedef struct {
    uint64_t ns;
    size_t file;
} share;

typedef struct {
    char text[96];
} process_label;

static place *place_of(cli_processes *processes, const profi_path *path)
{
    place *found =
        cli_map_entry(&processes->places[processes->trace->current_file], path->id, sizeof *found);
    found->path = path;
    return found;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    cli_processes *processes = context;
    effort *gpu = &place_of(processes, origin ? origin->path : &processes->trace->paths.root)->gpu;
    uint64_t ns = operation->end_ns - operation->start_ns;
    gpu->all_ns += ns;
    gpu->communication_ns += profi_kernel_is_communication(operation->symbol->text) ? ns : 0;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    place *in = place_of(context, region->path);
    in->host_ns += region->host_ns;
    in->detached |= region->detached;
}

profi_sink cli_processes_sink(cli_processes *processes, const prof_trace *trace)
{
    *processes =
        (cli_processes){trace, cli_allocated(calloc(trace->file_count, sizeof(profi_map)))};
    return (profi_sink){processes, .operation = on_operation, .region = on_region};
}

static bool is_in_communication(const profi_path *path)
{
    for (; path->parent; path = path->parent)
        if (!strncmp(path->name->text, "MPI_", strlen("MPI_")) ||
            !strncmp(path->name->text, "nccl", strlen("nccl")))
            return true;
    return false;
}

static void add_effort(effort *sum, effort more)
{
    sum->all_ns += more.all_ns;
    sum->communication_ns += more.communication_ns;
}

static uint64_t work_of(const effort *sum)
{
    return sum->all_ns - PROFI_MIN(sum->communication_ns, sum->all_ns);
}

/* Adds to the name of a path and to those around it, each once. */
static void add_upwards(profi_map *by_name, const profi_path *path, effort more)
{
    for (; path->parent; path = path->parent)
        if (!path->recursive)
            add_effort(cli_map_entry(by_name, path->name->id, sizeof more), more);
}

static void add_host_time(const profi_map *places, const place *in, profi_map *by_name,
                          effort *whole)
{
    const profi_path *path = in->path;
    if (!path->parent || is_in_communication(path->parent))
        return;
    effort waiting = {0, is_in_communication(path) ? in->host_ns : 0};
    if (!path->recursive)
        add_effort(cli_map_entry(by_name, path->name->id, sizeof waiting),
                   (effort){in->host_ns, 0});
    add_upwards(by_name, path, waiting);

    /* A region around it that never closed, or began before the window, has no time of its own. */
    bool outermost = true;
    for (const profi_path *above = path->parent; above->parent; above = above->parent)
        outermost &= !profi_map_get(places, above->id);
    if (!in->detached)
        add_effort(whole, (effort){outermost ? in->host_ns : 0, waiting.communication_ns});
}

/* Returns the process's whole effort, and fills `by_name` with that of each region. */
static effort sum_process(const profi_map *places, bool on_gpu, profi_map *by_name)
{
    effort whole = {0};
    const place *in;
    for (uint32_t cursor = 0; (in = profi_map_next(places, &cursor));) {
        if (on_gpu) {
            add_effort(&whole, in->gpu);
            add_upwards(by_name, in->path, in->gpu);
        } else {
            add_host_time(places, in, by_name, &whole);
        }
    }
    return whole;
}

static process_label label_of(const prof_trace *trace, size_t file)
{
    const profi_process_info *process = &trace->files[file].summary.process;
    process_label label;
    if (process->rank == PROFI_NO_RANK)
        snprintf(label.text, sizeof label.text, "%s, pid %" PRIu32, process->program, process->pid);
    else
        snprintf(label.text, sizeof label.text, "rank %" PRId32, process->rank);
    return label;
}

static int most_first(const void *left, const void *right)
{
    const share *a = left, *b = right;
    return a->ns != b->ns ? PROFI_ORDER(b->ns, a->ns) : PROFI_ORDER(a->file, b->file);
}

/* Empty if all are alike. */
static process_label slowest_of(const prof_trace *trace, const share *sorted, size_t count)
{
    bool differ = count && sorted[0].ns != sorted[count - 1].ns;
    return differ ? label_of(trace, sorted[0].file) : (process_label){""};
}

static void describe_spread(const share *sorted, size_t count, prof_sample *row)
{
    profi_sample_add_uint(row, "processes", count);
    profi_sample_add_uint(row, "work_ns.min", sorted[count - 1].ns);
    profi_sample_add_uint(row, "work_ns.median",
                          (sorted[count / 2].ns + sorted[(count - 1) / 2].ns) / 2);
    profi_sample_add_uint(row, "work_ns.max", sorted[0].ns);
    profi_sample_add_uint(row, "work_ns.range", sorted[0].ns - sorted[count - 1].ns);
}

static void describe_process(const prof_trace *trace, size_t file, const effort *whole,
                             prof_sample *table)
{
    const profi_trace_summary *summary = &trace->files[file].summary;
    prof_sample *row = profi_sample_add_child(table, PROF_SOURCE_RUN, label_of(trace, file).text,
                                              summary->process.host);
    if (summary->process.rank != PROFI_NO_RANK)
        profi_sample_add_uint(row, "rank", (uint64_t)summary->process.rank);
    profi_sample_add_uint(row, "pid", summary->process.pid);
    profi_sample_add_uint(row, "run_ns", summary->state.now_ns - summary->state.start_ns);
    if (!whole->all_ns)
        return;
    profi_sample_add_uint(row, "work_ns", work_of(whole));
    profi_sample_add_uint(row, "communication_ns", whole->communication_ns);
}

/* A process with nothing to measure, such as a launcher, is listed but not compared. */
static prof_sample *describe_processes(const prof_trace *trace, const effort *wholes, share *shares)
{
    size_t count = 0;
    for (size_t file = 0; file < trace->file_count; file++)
        if (wholes[file].all_ns)
            shares[count++] = (share){work_of(&wholes[file]), file};
    qsort(shares, count, sizeof *shares, most_first);
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, trace->state.now_ns,
                                             slowest_of(trace, shares, count).text,
                                             trace->totals.devices.count ? "gpu" : "host");
    if (count)
        describe_spread(shares, count, table);
    profi_sample_add_uint(table, "approximate", trace->approximate);
    for (size_t file = 0; file < trace->file_count; file++)
        describe_process(trace, file, &wholes[file], table);
    table = cli_finished(table);
    cli_sort_rows(table, "work_ns");
    return table;
}

static prof_sample *describe_regions(const prof_trace *trace, const profi_map *by_name,
                                     share *shares)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, trace->state.now_ns, "", "");
    const profi_name_totals *region;
    for (uint32_t cursor = 0; (region = profi_map_next(&trace->totals.by_name, &cursor));) {
        size_t count = 0;
        const effort *sum;
        for (size_t file = 0; file < trace->file_count; file++)
            if ((sum = profi_map_get(&by_name[file], region->name->id)))
                shares[count++] = (share){work_of(sum), file};
        qsort(shares, count, sizeof *shares, most_first);
        if (count && shares[0].ns)
            describe_spread(shares, count,
                            profi_sample_add_child(table, PROF_SOURCE_REGION, region->name->text,
                                                   slowest_of(trace, shares, count).text));
    }
    table = cli_finished(table);
    cli_sort_rows(table, "work_ns.range");
    return table;
}

void cli_processes_finish(cli_processes *processes, profi_report_data *report)
{
    const prof_trace *trace = processes->trace;
    size_t count = trace->file_count;
    effort *wholes = cli_allocated(calloc(count, sizeof *wholes));
    share *shares = cli_allocated(calloc(count, sizeof *shares));
    profi_map *by_name = cli_allocated(calloc(count, sizeof *by_name));
    for (size_t file = 0; file < count; file++)
        wholes[file] =
            sum_process(&processes->places[file], trace->totals.devices.count, &by_name[file]);
    report->processes = describe_processes(trace, wholes, shares);
    report->spread = describe_regions(trace, by_name, shares);
    for (size_t file = 0; file < count; file++) {
        profi_map_free(&by_name[file], free);
        profi_map_free(&processes->places[file], free);
    }
    free(by_name);
    free(shares);
    free(wholes);
    free(processes->places);
}
