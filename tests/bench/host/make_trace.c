/* Writes the trace that the commands are timed on: steps of 40 layers, of 25 operations each. */
#include "made_up_trace.h"
#include "random.h"

#include "core/thread.h"

#include <err.h>

#define KERNELS 100
#define LAYERS 40
#define OPERATIONS_IN_LAYER 25
#define STREAMS 4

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
                           layer->thread, !is_copy,      .first = true};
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

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: bench_make_trace OPERATIONS OUT.gpuprof");
    write_trace(argv[2], strtoull(argv[1], NULL, 10), random_seed(0));
    return 0;
}
