/* Writes a trace with the kinds of later_kinds.h, and checks that it reads the same records back.
 * Each of its 3 blocks has 20 steps, and a snapshot of so many titles. A step has a region, a leaf,
 * a wait, a kernel and a message. */
#include "later_kinds.h"
#include "made_up_trace.h"
#include "trace/trace.h"

#include <err.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))
#define STEPS 60
#define STEPS_IN_BLOCK 20
#define START_NS PROFI_SECOND

static frame frames[4];
static uint64_t titles_in_snapshot;

typedef struct {
    uint64_t operations, regions, syncs, messages, titles;
} counts;

static uint64_t time_of(uint64_t step)
{
    return START_NS + step * PROFI_MS;
}

static uint64_t step_at(uint64_t time_ns)
{
    return (time_ns - START_NS) / PROFI_MS;
}

/* Step n has a stack of n % 5 frames, whose lines count up from 1. */
static const frame *stack_of(uint64_t step)
{
    return step % 5 ? &frames[step % 5 - 1] : NULL;
}

static void check_stack(const frame *stack, uint64_t step)
{
    for (uint64_t line = step % 5; line; line--, stack = stack->caller)
        REQUIRE(stack && stack->line == line && stack->definition.id == line - 1 &&
                !strcmp(stack->function->text, "f"));
    REQUIRE(!stack);
}

static void snapshot(void *context, const profi_sink *sink)
{
    made_up_trace *trace = context;
    title now = {{KIND_TITLE, trace->state.now_ns - 1}, made_up_name(trace, "title")};
    for (uint64_t i = 0; i < titles_in_snapshot; i++)
        PROFI_EMIT(sink, note, &now.note);
}

static void write_step(made_up_trace *trace, uint64_t step)
{
    uint64_t now_ns = time_of(step);
    const profi_path *path = made_up_path(trace, &trace->paths.root, made_up_name(trace, "step"));
    made_up_region(trace, &(profi_region){path, now_ns, 500, .energy.value.u = step % 3});
    profi_sink_give_leaves(trace->sink,
                           &(profi_leaves){&(profi_leaf){path, now_ns + 600, 1}, .count = 1});
    PROFI_EMIT(trace->sink, sync, &(profi_sync){path, now_ns, 10, .thread = (uint32_t)step});
    message said = {{KIND_MESSAGE, now_ns},
                    path,
                    stack_of(step),
                    step % 2 ? path->name : NULL,
                    step % 2 ? now_ns - 7 : 0,
                    step,
                    3,
                    step % 2};
    PROFI_EMIT(trace->sink, note, &said.note);

    step ^= 1; /* so that the encoder has to sort the operations */
    profi_operation kernel = {time_of(step), time_of(step) + 100, .node = (uintptr_t)stack_of(step),
                              .symbol = made_up_name(trace, "gemm"), .correlation = (uint32_t)step};
    PROFI_EMIT(trace->sink, operation,
               &(profi_origin){path, time_of(step), .thread = (uint32_t)step}, &kernel);
}

static void write_trace(const char *path)
{
    made_up_trace *trace = made_up_open(path, START_NS);
    profi_trace_writer_add_snapshots(trace->writer, snapshot);
    for (uint32_t i = 0; i < PROFI_COUNT(frames); i++)
        frames[i] = (frame){{i}, i + 1, i ? &frames[i - 1] : NULL, made_up_name(trace, "f")};
    for (uint64_t step = 0; step < STEPS; step++) {
        if (step && step % STEPS_IN_BLOCK == 0)
            profi_trace_writer_cut(trace->writer, true);
        write_step(trace, step);
        trace->state.now_ns = time_of(step + 1);
    }
    made_up_close(trace);
}

static void on_operation(void *seen, const profi_origin *origin, const profi_operation *operation)
{
    REQUIRE(origin->thread == step_at(operation->start_ns));
    check_stack((const frame *)(uintptr_t)operation->node, step_at(operation->start_ns));
    ((counts *)seen)->operations++;
}

static void on_region(void *seen, const profi_region *region, unsigned steps)
{
    bool is_leaf = region->host_ns == 1;
    REQUIRE(steps && region->energy.value.u == (is_leaf ? 0 : step_at(region->start_ns) % 3));
    ((counts *)seen)->regions++;
}

static void on_sync(void *seen, const profi_sync *sync)
{
    REQUIRE(sync->thread == step_at(sync->start_ns));
    ((counts *)seen)->syncs++;
}

static void on_note(void *seen, const profi_note *note)
{
    if (note->kind == KIND_TITLE) {
        REQUIRE(!strcmp(((const title *)note)->text->text, "title"));
        ((counts *)seen)->titles++;
        return;
    }
    const message *said = (const message *)note;
    uint64_t step = step_at(note->time_ns);
    bool odd = step % 2;
    REQUIRE(!strcmp(said->path->name->text, "step") &&
            said->text == (odd ? said->path->name : NULL));
    REQUIRE(said->since_ns == (odd ? note->time_ns - 7 : 0) && said->ns == step);
    REQUIRE(said->device == 3 && said->urgent == odd);
    check_stack(said->stack, step);
    ((counts *)seen)->messages++;
}

static void check_walk(prof_trace *trace, uint64_t steps, uint64_t titles)
{
    counts seen = {0};
    profi_sink sink = {&seen, .operation = on_operation, .region = on_region, .sync = on_sync,
                       .note = on_note};
    REQUIRE(profi_trace_walk(trace, (profi_period){0, time_of(steps)}, &sink) == PROF_OK);
    REQUIRE(!memcmp(&seen, &(counts){steps, 2 * steps, steps, steps, titles}, sizeof seen));
    const profi_run_state *state = profi_trace_state(trace);
    REQUIRE(!profi_run_state_lost(state) && !state->sources[PROFI_SOURCE_TRACE].warning);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: later_release TRACE TITLES");
    titles_in_snapshot = strtoull(argv[2], NULL, 10);
    write_trace(argv[1]);
    prof_trace *trace;
    REQUIRE(prof_trace_open(&(const char *){argv[1]}, 1, NULL, &trace) == PROF_OK);
    check_walk(trace, STEPS, STEPS / STEPS_IN_BLOCK * titles_in_snapshot);
    /* A window leaves out the later messages, but not the titles of the blocks that it touches. */
    if (titles_in_snapshot == 1)
        check_walk(trace, STEPS_IN_BLOCK / 2, 1);
    prof_trace_close(trace);
    return 0;
}
