#include "analysis/views/balance.h"

#include <inttypes.h>
#include <stdlib.h>

/* A process is the slowest only if it has a twentieth more work than is usual, and a fiftieth more
 * than any other. Less than that is what equal processes differ by. */
#define LEAD_OVER_USUAL 20
#define LEAD_OVER_NEXT 50

/* Every other job is the id of a region's name. */
#define JOB_OF_RANKS UINT64_MAX
#define JOB_WITHOUT_REGIONS (UINT64_MAX - 1)

typedef struct {
    uint64_t all_ns, communication_ns;
} effort;

/* What one process did in one path, leaving out the regions inside it. */
typedef struct {
    const profi_path *path; /* NULL for work in no region */
    effort gpu;
    uint64_t host_ns;
    bool detached;
} path_work;

typedef struct profi_process_work {
    const profi_process_info *info;
    uint64_t run_ns;
    profi_map by_path; /* path_work */
    profi_map by_name; /* effort, with that of the regions inside */
    effort whole;
    uint64_t communication_kernels;
    uint64_t job; /* equal in processes that can be compared */
} process_work;

typedef struct {
    uint64_t ns;
    const process_work *process;
} share;

typedef struct {
    char text[96];
} process_label;

/* NULL without memory. */
static path_work *work_in(profi_balance *balance, const profi_path *path)
{
    profi_map *by_path = &balance->work[*balance->processes.current].by_path;
    path_work *in = profi_map_ensure(by_path, path ? path->id : 0, sizeof *in);
    if (!in)
        balance->out_of_memory = true;
    else if (path && path->parent)
        in->path = path;
    return in;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    path_work *in = work_in(context, origin ? origin->path : NULL);
    if (!in)
        return;
    uint64_t ns = operation->end_ns - operation->start_ns;
    in->gpu.all_ns += ns;
    if (!profi_kernel_is_communication(operation->symbol))
        return;
    profi_balance *balance = context;
    in->gpu.communication_ns += ns;
    balance->work[*balance->processes.current].communication_kernels++;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    path_work *in = work_in(context, region->path);
    if (!in)
        return;
    in->host_ns += region->host_ns;
    in->detached |= region->detached;
}

profi_sink profi_balance_sink(profi_balance *balance)
{
    return (profi_sink){balance, .operation = on_operation, .region = on_region};
}

static bool is_in_communication(const profi_path *path)
{
    for (; path; path = profi_path_outer(path))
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

/* These three return false without memory. */
static bool add_to_name(process_work *process, const profi_path *path, effort more)
{
    /* The outer region of that name counts a recursive path, and helpers have no row. */
    if (path->recursive || path->helpers)
        return true;
    effort *sum = profi_map_ensure(&process->by_name, path->name->id, sizeof *sum);
    if (sum)
        add_effort(sum, more);
    return sum != NULL;
}

static bool add_upwards(process_work *process, const profi_path *path, effort more)
{
    for (; path && path->parent; path = profi_path_outer(path))
        if (!add_to_name(process, path, more))
            return false;
    return true;
}

static bool add_host_time(process_work *process, const path_work *in)
{
    const profi_path *path = in->path;
    if (!path || is_in_communication(profi_path_outer(path)))
        return true;
    effort waiting = {0, is_in_communication(path) ? in->host_ns : 0};

    /* A region around it that never closed, or began before the window, has no time of its own. */
    bool outermost = true;
    for (const profi_path *above = path; (above = profi_path_outer(above));)
        outermost &= !profi_map_get(&process->by_path, above->id);
    if (!in->detached)
        add_effort(&process->whole,
                   (effort){outermost ? in->host_ns : 0, waiting.communication_ns});
    return add_to_name(process, path, (effort){in->host_ns, 0}) &&
           add_upwards(process, path, waiting);
}

static bool sum_process(process_work *process, bool on_gpu)
{
    const path_work *in;
    for (uint32_t cursor = 0; (in = profi_map_next(&process->by_path, &cursor));) {
        if (on_gpu)
            add_effort(&process->whole, in->gpu);
        if (!(on_gpu ? add_upwards(process, in->path, in->gpu) : add_host_time(process, in)))
            return false;
    }
    return true;
}

static process_label label_of(const profi_process_info *info)
{
    process_label label;
    if (info->rank == PROFI_NO_RANK)
        snprintf(label.text, sizeof label.text, "%s, pid %" PRIu32, info->program, info->pid);
    else
        snprintf(label.text, sizeof label.text, "rank %" PRId32, info->rank);
    return label;
}

static int most_first(const void *left, const void *right)
{
    const share *a = left, *b = right;
    return a->ns != b->ns ? PROFI_ORDER(b->ns, a->ns) : PROFI_ORDER(a->process, b->process);
}

/* Empty unless one process clearly has the most work. */
static process_label slowest_of(const share *sorted, size_t count)
{
    if (count < 2)
        return (process_label){""};
    uint64_t most = sorted[0].ns, next = sorted[1].ns, usual = sorted[count / 2].ns;
    bool leads = most - next > next / LEAD_OVER_NEXT && most - usual > usual / LEAD_OVER_USUAL;
    return leads ? label_of(sorted[0].process->info) : (process_label){""};
}

/* Where all processes make the same exchanges, the one that comes last to them waits least, even if
 * the host is what holds it up. Gives that process and how much longer any other spent in them, or
 * no process if none stands out. */
static share latest_of(const share *shares, size_t count)
{
    const process_work *least = NULL, *next = NULL;
    for (size_t i = 0; i < count; i++) {
        const process_work *each = shares[i].process;
        if (each->communication_kernels != shares[0].process->communication_kernels)
            return (share){0};
        if (!least || each->whole.communication_ns < least->whole.communication_ns) {
            next = least;
            least = each;
        } else if (!next || each->whole.communication_ns < next->whole.communication_ns) {
            next = each;
        }
    }
    if (!next || !next->communication_kernels)
        return (share){0};
    uint64_t ns = next->whole.communication_ns - least->whole.communication_ns;
    bool stands_out =
        ns > next->whole.all_ns / LEAD_OVER_USUAL && ns > least->whole.communication_ns / 4;
    return stands_out ? (share){ns, least} : (share){0};
}

/* The same from NCCL's calls, which tell it even where the processes make different ones. */
static share most_awaited_of(const profi_balance *balance, const profi_collectives *calls)
{
    share most = {0};
    uint64_t next_ns = 0;
    for (size_t i = 0; i < balance->processes.count; i++) {
        uint64_t ns = profi_collectives_waiting(calls, i).awaited_ns;
        next_ns = PROFI_MAX(next_ns, PROFI_MIN(ns, most.ns));
        most = ns > most.ns ? (share){ns, &balance->work[i]} : most;
    }
    bool stands_out =
        most.ns / 2 > next_ns && most.ns > most.process->whole.all_ns / LEAD_OVER_USUAL;
    return stands_out ? most : (share){0};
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

static void describe_process(const process_work *process, profi_rank_waiting waiting,
                             prof_sample *table)
{
    const profi_process_info *info = process->info;
    prof_sample *row =
        profi_sample_add_child(table, PROF_SOURCE_RUN, label_of(info).text, info->host);
    if (info->rank != PROFI_NO_RANK)
        profi_sample_add_uint(row, "rank", (uint64_t)info->rank);
    profi_sample_add_uint(row, "pid", info->pid);
    profi_sample_add_uint(row, "run_ns", process->run_ns);
    if (!process->whole.all_ns)
        return;
    profi_sample_add_uint(row, "work_ns", work_of(&process->whole));
    profi_sample_add_uint(row, "communication_ns", process->whole.communication_ns);
    if (!waiting.calls)
        return;
    profi_sample_add_uint(row, "wait_ns", waiting.wait_ns);
    profi_sample_add_uint(row, "awaited_ns", waiting.awaited_ns);
}

/* Ranks, and processes that communicate, share one job. Any other process is known by the outermost
 * region that it spends the most time in, which tells a pool's workers from their parent. */
static uint64_t job_of(const process_work *process)
{
    if (process->info->rank != PROFI_NO_RANK || process->whole.communication_ns)
        return JOB_OF_RANKS;
    const path_work *in, *longest = NULL;
    for (uint32_t cursor = 0; (in = profi_map_next(&process->by_path, &cursor));)
        if (in->path && !profi_path_outer(in->path) && (!longest || in->host_ns > longest->host_ns))
            longest = in;
    return longest ? longest->path->name->id : JOB_WITHOUT_REGIONS;
}

static int by_job(const void *left, const void *right)
{
    const share *a = left, *b = right;
    return a->process->job != b->process->job ? PROFI_ORDER(b->process->job, a->process->job)
                                              : most_first(a, b);
}

/* Keeps the ranks if there are several, and else the largest job, with the most work first. */
static size_t keep_one_job(share *shares, size_t count)
{
    qsort(shares, count, sizeof *shares, by_job);
    size_t first = 0, size = 0;
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && shares[to].process->job == shares[from].process->job)
            to++;
        if (to - from > size && (size < 2 || shares[first].process->job != JOB_OF_RANKS)) {
            first = from;
            size = to - from;
        }
    }
    memmove(shares, shares + first, size * sizeof *shares);
    return size;
}

/* A process with nothing to measure, or with another job, is listed but not compared. */
static prof_sample *describe_processes(const profi_balance *balance, const profi_view *view,
                                       share *shares)
{
    size_t count = 0;
    for (size_t i = 0; i < balance->processes.count; i++)
        if (balance->work[i].whole.all_ns)
            shares[count++] = (share){work_of(&balance->work[i].whole), &balance->work[i]};
    count = keep_one_job(shares, count);
    process_label slowest = slowest_of(shares, count);
    share latest = latest_of(shares, count);
    if (!latest.process)
        latest = most_awaited_of(balance, &view->totals->collectives);
    /* Waiting is the better evidence, unless more work explains it. */
    bool is_late = latest.process && !(*slowest.text && latest.process == shares[0].process);
    prof_sample *table =
        profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns,
                            is_late ? label_of(latest.process->info).text : slowest.text,
                            view->totals->devices.count ? "gpu" : "host");
    if (count)
        describe_spread(shares, count, table);
    if (is_late)
        profi_sample_add_uint(table, "late_ns", latest.ns);
    profi_sample_add_uint(table, "approximate", balance->approximate);
    for (size_t i = 0; i < balance->processes.count; i++)
        describe_process(&balance->work[i],
                         profi_collectives_waiting(&view->totals->collectives, i), table);
    return table;
}

static prof_sample *describe_regions(const profi_balance *balance, const profi_view *view,
                                     share *shares)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    const profi_name_totals *region;
    for (size_t id = 0; id < view->totals->by_name.count; id++) {
        if (!(region = profi_vector_pointer(&view->totals->by_name, id)))
            continue;
        size_t count = 0;
        const effort *sum;
        for (size_t i = 0; i < balance->processes.count; i++)
            if ((sum = profi_map_get(&balance->work[i].by_name, region->name->id)))
                shares[count++] = (share){work_of(sum), &balance->work[i]};
        qsort(shares, count, sizeof *shares, most_first);
        if (count && shares[0].ns)
            describe_spread(shares, count,
                            profi_sample_add_child(table, PROF_SOURCE_REGION, region->name->text,
                                                   slowest_of(shares, count).text));
    }
    return table;
}

prof_status profi_balance_describe(profi_balance *balance, const profi_view *view,
                                   prof_sample **processes, prof_sample **spread)
{
    share *shares = calloc(balance->processes.count, sizeof *shares);
    bool failed = !shares || balance->out_of_memory;
    for (size_t i = 0; !failed && i < balance->processes.count; i++) {
        failed = !sum_process(&balance->work[i], view->totals->devices.count);
        balance->work[i].job = job_of(&balance->work[i]);
    }
    failed = failed || profi_sample_finish(describe_processes(balance, view, shares), processes) ||
             profi_sample_finish(describe_regions(balance, view, shares), spread);
    free(shares);
    if (failed)
        return PROFI_FAIL_NO_MEMORY();
    profi_sort_rows(*processes, "work_ns");
    profi_sort_rows(*spread, "work_ns.range");
    return PROF_OK;
}

bool profi_balance_init(profi_balance *balance, profi_processes processes)
{
    *balance = (profi_balance){processes, .work = calloc(processes.count, sizeof(process_work))};
    return balance->work != NULL;
}

void profi_balance_identify(profi_balance *balance, size_t process, const profi_process_info *info,
                            uint64_t run_ns)
{
    balance->work[process].info = info;
    balance->work[process].run_ns = run_ns;
}

void profi_balance_free(profi_balance *balance)
{
    for (size_t i = 0; balance->work && i < balance->processes.count; i++) {
        profi_map_free(&balance->work[i].by_name, free);
        profi_map_free(&balance->work[i].by_path, free);
    }
    free(balance->work);
}
