#include "analysis/totals/collectives.h"

#include "core/clock.h"

#include <stdlib.h>

#define MOST_ROWS 4096
#define MOST_UNMATCHED_KERNELS (1 << 20)

typedef struct {
    uint64_t calls, bytes, ns;
} sums;

typedef struct {
    uint64_t key;
    uint8_t kind;
    uint32_t ranks;
    sums all, timed; /* with their kernels' time */
    sums matched;    /* with their transfers' time */
    uint64_t wait_ns;
} row;

typedef struct {
    uint32_t process;
    uint64_t ns;
} rank_kernel;

typedef struct {
    const row *row;
    profi_vector kernels; /* rank_kernel */
} unmatched_call;

static void add(sums *to, uint64_t bytes, uint64_t ns)
{
    *to = (sums){to->calls + 1, to->bytes + bytes, to->ns + ns};
}

static void free_call(void *call)
{
    profi_vector_free(&((unmatched_call *)call)->kernels);
    free(call);
}

static int shortest_first(const void *left, const void *right)
{
    return PROFI_ORDER(((const rank_kernel *)left)->ns, ((const rank_kernel *)right)->ns);
}

static bool match(profi_collectives *all, row *to, uint64_t bytes, rank_kernel *kernels)
{
    if (!profi_vector_extend(&all->waiting, sizeof(profi_rank_waiting), all->process_count))
        return false;
    profi_rank_waiting *waiting = all->waiting.items;
    qsort(kernels, to->ranks, sizeof *kernels, shortest_first);
    for (const rank_kernel *kernel = kernels; kernel < kernels + to->ranks; kernel++) {
        add(&to->matched, bytes, kernels[0].ns);
        to->wait_ns += kernel->ns - kernels[0].ns;
        waiting[kernel->process].calls++;
        waiting[kernel->process].wait_ns += kernel->ns - kernels[0].ns;
    }
    waiting[kernels[0].process].awaited_ns += kernels[1].ns - kernels[0].ns;
    return true;
}

static bool add_kernel(profi_collectives *all, row *to, const profi_collective_record *record)
{
    /* Blocks come by time, so calls that are this old will not be completed. */
    if (all->unmatched_kernels == MOST_UNMATCHED_KERNELS) {
        profi_map_free(&all->unmatched, free_call);
        all->unmatched_kernels = 0;
    }
    unmatched_call *call = profi_map_ensure(&all->unmatched, record->call.id, sizeof *call);
    if (call && call->row && call->row != to)
        return true;
    rank_kernel *kernel = call ? profi_vector_push(&call->kernels, sizeof *kernel) : NULL;
    if (!kernel)
        return false;
    *kernel = (rank_kernel){*all->process, record->kernel_ns};
    call->row = to;
    all->unmatched_kernels++;
    if (call->kernels.count < to->ranks)
        return true;
    bool matched = match(all, to, record->call.bytes, call->kernels.items);
    all->unmatched_kernels -= to->ranks;
    free_call(profi_map_remove(&all->unmatched, record->call.id));
    return matched;
}

/* In a full table, calls that need a new row share that of the mixed groups. */
static row *row_for(profi_collectives *all, const profi_collective_call *call)
{
    uint32_t size_class = (uint32_t)__builtin_clzll(call->bytes | 1);
    row wanted = {profi_map_key(call->ranks, size_class << 8 | call->kind), .kind = call->kind,
                  .ranks = call->ranks};
    row *found = profi_map_get(&all->rows, wanted.key);
    if (found)
        return found;
    if (all->rows.count >= MOST_ROWS || !call->kind || call->kind >= PROFI_COLLECTIVE_KINDS)
        wanted = (row){.key = 0, .kind = PROFI_MIXED_GROUP};
    found = profi_map_ensure(&all->rows, wanted.key, sizeof *found);
    if (found && !found->kind)
        *found = wanted;
    return found;
}

bool profi_collectives_add(profi_collectives *all, const profi_collective_record *record)
{
    row *to = row_for(all, &record->call);
    if (!to)
        return false;
    add(&to->all, record->call.bytes, 0);
    if (!record->kernel_ns)
        return true;
    add(&to->timed, record->call.bytes, record->kernel_ns);
    bool can_match = record->call.id && to->ranks > 1 && to->ranks <= all->process_count;
    return !can_match || add_kernel(all, to, record);
}

void profi_collectives_free(profi_collectives *all)
{
    profi_map_free(&all->rows, free);
    profi_map_free(&all->unmatched, free_call);
    profi_vector_free(&all->waiting);
}

profi_rank_waiting profi_collectives_waiting(const profi_collectives *all, size_t process)
{
    return process < all->waiting.count ? ((const profi_rank_waiting *)all->waiting.items)[process]
                                        : (profi_rank_waiting){0};
}

/* The bytes that cross one rank's link for each byte of a call, or 0 if that is unknown. */
static double bus_factor(const row *of)
{
    double others = of->ranks ? of->ranks - 1 : 0;
    switch (of->kind) {
    case PROFI_ALL_REDUCE:
        return 2 * others / (others + 1);
    case PROFI_BROADCAST:
    case PROFI_REDUCE:
    case PROFI_SEND_RECEIVE:
        return 1;
    case PROFI_MIXED_GROUP:
        return 0;
    default:
        return others;
    }
}

static void describe_row(const row *of, prof_sample *table)
{
    static const char *const names[PROFI_COLLECTIVE_KINDS] = {
        NULL,       "AllReduce", "AllGather", "ReduceScatter", "Broadcast",    "Reduce",
        "AlltoAll", "Gather",    "Scatter",   "SendRecv",      "(mixed group)"};
    prof_sample *child = profi_sample_add_child(table, PROF_SOURCE_RUN, names[of->kind], "");
    if (of->ranks)
        profi_sample_add_uint(child, "ranks", of->ranks);
    profi_sample_add_uint(child, "calls", of->all.calls);
    profi_sample_add_uint(child, "bytes.total", of->all.bytes);
    profi_sample_add_uint(child, "bytes.mean", of->all.bytes / of->all.calls);
    if (!of->timed.calls)
        return;
    profi_sample_add_uint(child, "gpu_ns.count", of->timed.calls);
    profi_sample_add_uint(child, "gpu_ns.total", of->timed.ns);
    if (of->matched.calls) {
        profi_sample_add_uint(child, "matched_calls", of->matched.calls);
        profi_sample_add_uint(child, "transfer_ns", of->matched.ns);
        profi_sample_add_uint(child, "wait_ns", of->wait_ns);
    }
    const sums *best = of->matched.calls ? &of->matched : &of->timed;
    double rate = bus_factor(of) * (double)best->bytes / (double)best->ns * PROFI_SECOND;
    if (rate >= 1 && rate < (double)INT64_MAX)
        profi_sample_add(child, "bus_bandwidth", PROF_COUNTER_THROUGHPUT,
                         (profi_value){.u = (uint64_t)(rate + 0.5)});
}

static int longest_first(const void *left, const void *right)
{
    const row *a = *(void *const *)left, *b = *(void *const *)right;
    return a->timed.ns != b->timed.ns     ? PROFI_ORDER(b->timed.ns, a->timed.ns)
           : a->all.bytes != b->all.bytes ? PROFI_ORDER(b->all.bytes, a->all.bytes)
                                          : PROFI_ORDER(a->key, b->key);
}

void profi_collectives_describe(const profi_collectives *all, prof_sample *table)
{
    profi_vector rows = {0};
    if (!profi_map_sorted(&all->rows, longest_first, &rows))
        profi_sample_spoil(table);
    for (size_t i = 0; i < rows.count; i++)
        describe_row(profi_vector_pointer(&rows, i), table);
    profi_vector_free(&rows);
}
