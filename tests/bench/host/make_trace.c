/* Writes the traces that reports and exports are timed on. Each thread goes round and round one
 * tree of regions, and launches in each of them. */
#include "made_up_trace.h"
#include "random.h"

#include "core/stacks.h"
#include "core/thread.h"

#include <err.h>

#define STREAMS 4
#define DEEPEST 8
#define STACK_DEPTH 24
#define OPERATIONS_BETWEEN_DRAINS 1000
#define OPERATIONS_BETWEEN_WAITS 500
#define START_NS (86400 * PROFI_SECOND)

typedef struct {
    uint64_t operations, paths;
    uint64_t depth;     /* of the tree, whose shape is otherwise random */
    uint64_t in_region; /* the mean number of launches */
    uint64_t kernels;
    uint64_t choice; /* how many of the kernels one path launches */
    uint64_t threads, devices;
    uint64_t stacks; /* 0 for none */
} trace_shape;

typedef struct {
    const profi_path *path;
    uint64_t depth;
} tree_node;

typedef struct {
    uint64_t now_ns, next_node, depth;
    profi_region open[DEEPEST];
} thread_state;

typedef struct {
    trace_shape shape;
    made_up_trace *trace;
    uint64_t random;
    uint32_t correlation;
    tree_node *nodes; /* each before those inside it */
    thread_state *threads;
    uint64_t (*stream_ends)[STREAMS]; /* by device */
    const prof_name **symbols, *copy, *wait;
    profi_site *sites;
    profi_stack *stacks; /* the last `shape.stacks` of them are the innermost */
} generator;

static void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (!memory)
        err(1, "calloc");
    return memory;
}

static void make_tree(generator *from)
{
    const profi_path *around[DEEPEST + 1] = {&from->trace->paths.root};
    from->nodes = allocate(from->shape.paths, sizeof *from->nodes);
    for (uint64_t i = 0, depth = 0; i < from->shape.paths; i++) {
        char name[64];
        snprintf(name, sizeof name, i ? "layer %d%c" : "step", (int)i, 'a' + (int)(i % 26));
        uint64_t deepest = PROFI_MIN(depth + 1, from->shape.depth - 1);
        depth = i && deepest
                    ? deepest - random_below(&from->random, deepest * deepest) / deepest / 2
                    : 0;
        around[depth + 1] =
            made_up_path(from->trace, around[depth], made_up_name(from->trace, name));
        from->nodes[i] = (tree_node){around[depth + 1], depth};
    }
}

/* Mangled, and of 60 to 260 characters, as templates make them. */
static void make_symbols(generator *from)
{
    from->symbols = allocate(from->shape.kernels, sizeof *from->symbols);
    for (int i = 0; i < (int)from->shape.kernels; i++) {
        char name[512];
        int digits = 6 + 2 * (i % 100);
        snprintf(name, sizeof name,
                 "_ZN2at6native18elementwise_kernelILi%dENS0_%dfunctor_%0*dEEEviT0_", i % 8,
                 digits + (int)strlen("functor_"), digits, i);
        from->symbols[i] = made_up_name(from->trace, name);
    }
    from->copy = made_up_name(from->trace, "Memcpy HtoD (Pinned -> Device)");
    from->wait = made_up_name(from->trace, "cuStreamSynchronize");
}

/* Python's stacks, which share their outer frames. */
static void make_stacks(generator *from)
{
    uint32_t count = STACK_DEPTH + (uint32_t)from->shape.stacks;
    from->sites = allocate(count, sizeof *from->sites);
    from->stacks = allocate(count, sizeof *from->stacks);
    for (uint32_t i = 0; i < count; i++) {
        char file[64];
        snprintf(file, sizeof file, "/home/me/model/part%u.py", i % 40);
        from->sites[i] = (profi_site){{i},
                                      1 + i / 40,
                                      made_up_name(from->trace, file),
                                      .function = made_up_name(from->trace, "forward")};
        const profi_stack *caller = i ? &from->stacks[PROFI_MIN(i, STACK_DEPTH) - 1] : NULL;
        from->stacks[i] = (profi_stack){{i}, caller, &from->sites[i]};
    }
}

static void wait_for(generator *from, thread_state *thread, const profi_origin *after,
                     uint64_t until_ns)
{
    profi_sync sync = {after->path,
                       thread->now_ns,
                       until_ns + 2000 - thread->now_ns,
                       after->thread,
                       PROFI_WAIT_SYNCHRONISING_CALL,
                       from->wait,
                       after->stack};
    thread->now_ns += sync.ns;
    for (uint64_t i = 0; i < thread->depth; i++)
        thread->open[i].work.sync_ns += sync.ns;
    PROFI_EMIT(from->trace->sink, sync, &sync);
}

static void launch(generator *from, thread_state *thread)
{
    const trace_shape *shape = &from->shape;
    const profi_region *inner = &thread->open[thread->depth - 1];
    uint64_t kernel =
        (inner->path->id + random_below(&from->random, shape->choice)) % shape->kernels;
    uint64_t device = inner->thread % shape->devices, stream = kernel % STREAMS,
             size = kernel % 100;
    bool is_copy = !random_below(&from->random, 6);
    profi_origin origin = {inner->path,   thread->now_ns, 3000 + random_below(&from->random, 3000),
                           inner->thread, !is_copy,       .first = true};
    if (shape->stacks)
        origin.stack =
            &from->stacks[STACK_DEPTH + ((size_t)inner->path->id * 4 + stream) % shape->stacks];
    thread->now_ns += origin.call_ns + random_below(&from->random, 5000);
    uint64_t *stream_end = &from->stream_ends[device][stream];
    profi_operation operation = {PROFI_MAX(thread->now_ns, *stream_end + 1000),
                                 .symbol = is_copy ? from->copy : from->symbols[kernel],
                                 .correlation = ++from->correlation,
                                 .device = (uint32_t)device,
                                 .stream = 7 + (uint32_t)stream,
                                 .kind = is_copy ? PROFI_MEMCPY : PROFI_KERNEL};
    *stream_end = operation.end_ns =
        operation.start_ns + 1000 + 300 * size + random_below(&from->random, 2000);
    if (is_copy)
        operation.bytes = 4096 * (size + 1);
    else
        operation.shape = (profi_shape){{64 * (uint32_t)size + 1, 1, 1}, {256, 1, 1}, 48, 16384};
    PROFI_EMIT(from->trace->sink, operation, &origin, &operation);

    for (profi_region *region = thread->open; region <= inner; region++) {
        region->gpu_start_ns = region->gpu_start_ns ? region->gpu_start_ns : operation.start_ns;
        region->gpu_span_ns =
            operation.end_ns - PROFI_MIN(region->gpu_start_ns, operation.start_ns);
        region->device = operation.device;
        profi_work_add_operation(&region->work, &operation);
    }
    if (!random_below(&from->random, OPERATIONS_BETWEEN_WAITS))
        wait_for(from, thread, &origin, operation.end_ns);
    from->trace->state.now_ns = PROFI_MAX(from->trace->state.now_ns, operation.end_ns + PROFI_MS);
    if (from->correlation % OPERATIONS_BETWEEN_DRAINS == 0)
        made_up_drain(from->trace);
}

static void close_down_to(generator *from, thread_state *thread, uint64_t depth)
{
    while (thread->depth > depth) {
        profi_region *region = &thread->open[--thread->depth];
        region->host_ns = (thread->now_ns += 100) - region->start_ns;
        made_up_region(from->trace, region);
    }
}

/* The thread that is furthest behind enters its next region. */
static void take_turn(generator *from)
{
    thread_state *thread = from->threads;
    for (uint64_t i = 1; i < from->shape.threads; i++)
        thread = from->threads[i].now_ns < thread->now_ns ? &from->threads[i] : thread;
    const tree_node *node = &from->nodes[thread->next_node++ % from->shape.paths];
    close_down_to(from, thread, node->depth);
    thread->open[thread->depth++] =
        (profi_region){node->path, thread->now_ns += 100,
                       .thread = 4711 + (uint32_t)(thread - from->threads), .own_work_whole = true};
    uint64_t count = 1 + random_below(&from->random, 2 * from->shape.in_region - 1);
    while (count-- && from->correlation < from->shape.operations)
        launch(from, thread);
}

static void write_trace(const char *path, trace_shape shape)
{
    generator from = {shape, made_up_open(path, START_NS), random_seed(0),
                      .threads = allocate(shape.threads, sizeof *from.threads),
                      .stream_ends = allocate(shape.devices, sizeof *from.stream_ends)};
    make_tree(&from);
    make_symbols(&from);
    make_stacks(&from);
    for (uint64_t i = 0; i < shape.threads; i++)
        from.threads[i].now_ns = START_NS;
    while (from.correlation < shape.operations)
        take_turn(&from);
    for (uint64_t i = 0; i < shape.threads; i++)
        close_down_to(&from, &from.threads[i], 0);
    made_up_close(from.trace);
    void *owned[] = {from.nodes,   from.threads, from.stream_ends,
                     from.symbols, from.sites,   from.stacks};
    for (size_t i = 0; i < PROFI_COUNT(owned); i++)
        free(owned[i]);
}

int main(int argc, char **argv)
{
    trace_shape shape;
    uint64_t *const numbers[] = {&shape.operations, &shape.paths,   &shape.depth,
                                 &shape.in_region,  &shape.kernels, &shape.choice,
                                 &shape.threads,    &shape.devices, &shape.stacks};
    if (argc != 2 + PROFI_COUNT(numbers))
        errx(2, "usage: bench_make_trace OUT.gpuprof OPERATIONS PATHS DEPTH IN_REGION KERNELS "
                "CHOICE THREADS DEVICES STACKS");
    for (size_t i = 0; i < PROFI_COUNT(numbers); i++)
        if (!(*numbers[i] = strtoull(argv[2 + i], NULL, 10)) && numbers[i] != &shape.stacks)
            errx(2, "\"%s\" is not a positive number", argv[2 + i]);
    shape.depth = PROFI_MIN(shape.depth, DEEPEST);
    write_trace(argv[1], shape);
    return 0;
}
