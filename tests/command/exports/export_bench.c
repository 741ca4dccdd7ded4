/* Times `gpuprof report` and `gpuprof export` on made-up traces of 1 and 10 million operations,
 * with the output discarded. Exits with 1 if a target is missed. GPUPROF_TEST_SEED repeats a run.
 */
#include "made_up_trace.h"
#include "random.h"

#include "core/thread.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KERNELS 100
#define LAYERS 40
#define OPERATIONS_IN_LAYER 25
#define STREAMS 4
#define ROUNDS 3
#define MOST_GROWTH 1.1

typedef struct {
    made_up_trace *trace;
    uint64_t random, host_ns, stream_ends[STREAMS];
    uint32_t correlation;
    const prof_name *symbols[KERNELS], *copy;
} generator;

static void add_operation(generator *from, profi_region *layer)
{
    uint64_t kernel = random_below(&from->random, KERNELS), stream = kernel % STREAMS;
    bool is_copy = !random_below(&from->random, 6);
    profi_origin origin = {layer->path,   from->host_ns, 3000 + random_below(&from->random, 3000),
                           layer->thread, !is_copy,      true};
    from->host_ns += origin.call_ns + random_below(&from->random, 5000);
    profi_operation operation = {PROFI_MAX(from->host_ns, from->stream_ends[stream] + 1000),
                                 .symbol = is_copy ? from->copy : from->symbols[kernel],
                                 .correlation = ++from->correlation, .stream = 7 + (uint32_t)stream,
                                 .kind = is_copy ? PROFI_MEMCPY : PROFI_KERNEL};
    operation.end_ns = operation.start_ns + 1000 + 300 * kernel + random_below(&from->random, 2000);
    from->stream_ends[stream] = operation.end_ns;
    if (is_copy)
        operation.bytes = 4096 * (kernel + 1);
    else
        operation.shape = (profi_shape){{64 * (uint32_t)kernel + 1, 1, 1}, {256, 1, 1}, 48, 16384};
    PROFI_EMIT(from->trace->sink, operation, &origin, &operation);

    layer->gpu_start_ns = layer->gpu_start_ns ? layer->gpu_start_ns : operation.start_ns;
    layer->gpu_span_ns = operation.end_ns - PROFI_MIN(layer->gpu_start_ns, operation.start_ns);
    profi_work_add_operation(&layer->work, &operation);
}

static profi_region open_region(generator *from, const profi_path *parent, const char *name)
{
    return (profi_region){made_up_path(from->trace, parent, made_up_name(from->trace, name)),
                          from->host_ns += 100, .thread = 4711, .own_work_whole = true};
}

static void close_region(generator *from, profi_region *region)
{
    region->host_ns = (from->host_ns += 100) - region->start_ns;
    made_up_region(from->trace, region);
}

static void write_trace(const char *path, uint64_t operations, uint64_t seed)
{
    generator from = {made_up_open(path, 86400 * PROFI_SECOND), seed, 86400 * PROFI_SECOND,
                      .copy = NULL};
    char name[512];
    from.copy = made_up_name(from.trace, "Memcpy HtoD (Pinned -> Device)");
    for (int i = 0; i < KERNELS; i++) { /* of 40 to 340 characters, as templates make them */
        snprintf(name, sizeof name, "void elementwise_kernel<%d, functor_%0*d>()", i, 3 * i, i);
        from.symbols[i] = made_up_name(from.trace, name);
    }
    while (from.correlation < operations) {
        profi_region step = open_region(&from, &from.trace->paths.root, "step");
        for (int i = 0; i < LAYERS; i++) {
            snprintf(name, sizeof name, "layer %d", i);
            profi_region layer = open_region(&from, step.path, name);
            for (int j = 0; j < OPERATIONS_IN_LAYER; j++)
                add_operation(&from, &layer);
            close_region(&from, &layer);
        }
        close_region(&from, &step);
        from.trace->state.now_ns = from.host_ns;
        made_up_drain(from.trace);
    }
    made_up_close(from.trace);
}

static struct rusage wait_for(pid_t child)
{
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status)
        errx(2, "a child process failed");
    return usage;
}

typedef struct {
    double ns, mib;
} cost;

/* The best of a few rounds. */
static cost measure(const char *format, const char *path, uint64_t operations)
{
    cost best = {1e18, 0};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = profi_real_ns();
        pid_t child = fork();
        if (!child) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            if (format)
                execl(COMMAND, COMMAND, "export", "--format", format, path, (char *)NULL);
            else
                execl(COMMAND, COMMAND, "report", "--json", path, (char *)NULL);
            _exit(127);
        }
        best.mib = (double)wait_for(child).ru_maxrss / 1024;
        double ns = (double)(profi_real_ns() - start_ns) / (double)operations;
        best.ns = PROFI_MIN(best.ns, ns);
    }
    return best;
}

int main(void)
{
    static const uint64_t sizes[] = {1000000, 10000000};
    static const struct {
        const char *format;
        double most_ns;
    } jobs[] = {{NULL, 100}, {"perfetto", 300}, {"chrome", 500}, {"pprof", 0}, {"csv", 0}};
    char folder[] = "export_bench.XXXXXX", paths[2][64];
    if (!mkdtemp(folder))
        err(2, "%s", folder);
    const char *given = getenv("GPUPROF_TEST_SEED");
    uint64_t seed = given ? strtoull(given, NULL, 10) : profi_real_ns();
    printf("seed %" PRIu64 "\n%-12s %22s %22s\n", seed, "", "1 million", "10 million");
    fflush(stdout);
    for (int i = 0; i < 2; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/%d.gpuprof", folder, i);
        /* In a child, since later children would inherit its peak of memory. */
        pid_t child = fork();
        if (!child) {
            write_trace(paths[i], sizes[i], seed);
            _exit(0);
        }
        wait_for(child);
    }
    bool all_met = true;
    for (size_t i = 0; i < PROFI_COUNT(jobs); i++) {
        cost small = measure(jobs[i].format, paths[0], sizes[0]);
        cost large = measure(jobs[i].format, paths[1], sizes[1]);
        bool slow = jobs[i].most_ns > 0 && PROFI_MAX(small.ns, large.ns) > jobs[i].most_ns;
        bool grows = large.mib > small.mib * MOST_GROWTH;
        printf("%-12s %6.0f ns/op %5.1f MiB %6.0f ns/op %5.1f MiB%s%s\n",
               jobs[i].format ? jobs[i].format : "report", small.ns, small.mib, large.ns, large.mib,
               slow ? "  TOO SLOW" : "", grows ? "  GROWS" : "");
        all_met &= !slow && !grows;
    }
    unlink(paths[0]);
    unlink(paths[1]);
    rmdir(folder);
    return !all_met;
}
