/* Random regions, spans, graph launches, pauses and switches on three threads, against a model. */
#include "checks.h"
#include "fake_gpu.h"
#include "puppets.h"
#include "random.h"

#include <unistd.h>

enum {
    THREADS = 3,
    DEPTH = 6,
    STEPS = 300,
    ROUNDS = 30,
    SKIPPED = -1
};

/* Regions take any of the first three, and spans the first two. */
static const char *const names[] = {"chat", "embed", "plain", "in graph"};
enum {
    IN_GRAPH = 3,
    NAMES
};

typedef struct {
    size_t name;
    prof_span span; /* 0 for a region */
    bool ended, may_lack_gpu_time, is_cut;
    uint64_t gpu_ns, reported_ns, reports;
} instance;

static struct {
    uint64_t random;
    instance instances[STEPS];
    int made, stacks[THREADS][DEPTH], depths[THREADS];
    uint64_t gpu_ns[NAMES], calls[NAMES];
    bool off, paused;
} model;

static fake_stream stream;
static fake_executable graph;

static void on_sample(const prof_sample *sample, void *unused)
{
    (void)unused;
    uint64_t id = uint_of(sample, "id");
    if (id != ABSENT) {
        model.instances[id].reported_ns = uint_of(sample, "gpu_ns");
        model.instances[id].reports++;
    }
}

/* Once for each instance that the thread is in, and once for each of their names. */
static void account(size_t thread, uint64_t ns)
{
    bool has_instance[STEPS] = {0}, has_name[NAMES] = {0};
    for (int depth = 0; depth < model.depths[thread]; depth++) {
        int id = model.stacks[thread][depth];
        if (id == SKIPPED || has_instance[id])
            continue;
        instance *open = &model.instances[id];
        open->is_cut |= model.paused;
        if (model.paused)
            continue;
        open->gpu_ns += ns;
        model.gpu_ns[open->name] += model.off || has_name[open->name] ? 0 : ns;
        has_instance[id] = has_name[open->name] = true;
    }
}

static int make(size_t name)
{
    model.instances[model.made] = (instance){name, .may_lack_gpu_time = model.off};
    model.calls[name]++;
    return model.made++;
}

static void start_region(size_t thread)
{
    size_t name = random_below(&model.random, IN_GRAPH);
    assert_ok(prof_start(names[name], random_below(&model.random, 2) ? stream : PROF_NO_STREAM));
    assert_ok(prof_record_uint("id", (uint64_t)model.made));
    model.stacks[thread][model.depths[thread]++] = model.paused ? SKIPPED : make(name);
}

static void begin_span(void)
{
    int id = make(random_below(&model.random, 2));
    instance *made = &model.instances[id];
    assert_ok(prof_span_begin(names[made->name], &made->span));
    assert_ok(prof_span_enter(made->span));
    assert_ok(prof_record_uint("id", (uint64_t)id));
    assert_ok(prof_span_leave());
}

static void close_innermost(void *thread_number)
{
    size_t thread = (uintptr_t)thread_number;
    int id = model.stacks[thread][--model.depths[thread]];
    assert_ok(id != SKIPPED && model.instances[id].span ? prof_span_leave() : prof_stop());
}

static instance *some_open_span(void)
{
    for (int id = (int)random_below(&model.random, (uint64_t)model.made + 1); id < model.made; id++)
        if (model.instances[id].span && !model.instances[id].ended)
            return &model.instances[id];
    return NULL;
}

static void act(void *thread_number)
{
    size_t thread = (uintptr_t)thread_number;
    uint64_t draw = random_below(&model.random, 100);
    bool can_nest = model.depths[thread] < DEPTH;
    instance *span = some_open_span();
    fake_use_device(0);
    if (draw < 15 && can_nest) {
        start_region(thread);
    } else if (draw < 45 && model.depths[thread]) {
        close_innermost(thread_number);
    } else if (draw < 51 && !model.paused) {
        begin_span();
    } else if (draw < 66 && can_nest && span) {
        assert_ok(prof_span_enter(span->span));
        model.stacks[thread][model.depths[thread]++] = (int)(span - model.instances);
    } else if (draw < 70 && span) {
        span->ended = true;
        assert_ok(prof_span_end(span->span));
    } else if (draw < 90) {
        fake_kernel(stream, "kernel", 100 + draw);
        account(thread, 100 + draw);
    } else if (draw < 98) {
        fake_graph_launch(graph, stream, 0);
        account(thread, 11);
        model.calls[IN_GRAPH] += !model.paused;
        model.gpu_ns[IN_GRAPH] += model.off || model.paused ? 0 : 10;
    } else if (draw == 98) {
        assert_ok(prof_switch_kernels((model.off = !model.off) ? PROF_OFF : PROF_ON));
        for (int id = 0; id < model.made; id++)
            model.instances[id].may_lack_gpu_time = true;
    } else {
        assert_ok((model.paused = !model.paused) ? prof_pause() : prof_resume());
    }
}

static void play(void)
{
    fake_capture_begin(stream);
    fake_kernel(stream, "bare", 1);
    assert_ok(prof_start(names[IN_GRAPH], stream));
    fake_kernel(stream, "node", 10);
    assert_ok(prof_stop());
    graph = fake_graph_instantiate(fake_capture_end(stream));
    for (int step = 0; step < STEPS; step++) {
        uintptr_t thread = random_below(&model.random, THREADS);
        puppet_do(thread, act, (void *)thread);
    }
    for (uintptr_t thread = 0; thread < THREADS; thread++)
        while (model.depths[thread])
            puppet_do(thread, close_innermost, (void *)thread);
    for (instance *each = model.instances; each < model.instances + model.made; each++)
        assert_ok(prof_span_end(each->ended ? 0 : each->span));
    assert_ok(prof_flush(NULL));
}

static void check_against_model(void)
{
    for (const instance *each = model.instances; each < model.instances + model.made; each++) {
        assert_int_equal(each->reports, 1);
        if (each->reported_ns != ABSENT || !each->may_lack_gpu_time)
            assert_int_equal(each->reported_ns, each->is_cut ? ABSENT : each->gpu_ns);
    }
    for (size_t name = 0; name < NAMES; name++) {
        if (!model.calls[name])
            continue;
        uint64_t ns = uint_of(totals_of(names[name]), "gpu_ns.total");
        assert_int_equal(ns == ABSENT ? 0 : ns, model.gpu_ns[name]);
        assert_int_equal(uint_of(totals_of(names[name]), "calls"), model.calls[name]);
    }
    assert_int_equal(health_of("lost"), 0);
}

static void check_saved_report(const char *path, const char *live)
{
    prof_trace *trace;
    char *saved;
    size_t size;
    FILE *out = open_memstream(&saved, &size);
    assert_ok(prof_trace_open(&path, 1, NULL, &trace));
    assert_ok(prof_trace_report(trace, PROF_REPORT_JSON, out));
    fclose(out);
    assert_string_equal(strstr(saved, "\"devices\""), strstr(live, "\"devices\""));
    prof_trace_close(trace);
    free(saved);
}

static void every_figure_matches_the_model_live_and_saved(UNUSED_STATE)
{
    fake_use_device(0);
    stream = fake_stream_create();
    for (uint64_t round = 0; round < ROUNDS; round++) {
        char path[] = "/tmp/gpuprof-model-XXXXXX";
        close(mkstemp(path));
        memset(&model, 0, sizeof model);
        model.random = random_seed(round);
        INIT(.output = path, .events_every = 3, .wait_ms = 60000);
        assert_ok(prof_subscribe(on_sample, NULL));
        play();
        check_against_model();
        const char *live = report_as(PROF_REPORT_JSON);
        assert_ok(prof_shutdown());
        check_saved_report(path, live);
        unlink(path);
    }
    puppets_end();
}

int main(void)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    const struct CMUnitTest tests[] = {TEST(every_figure_matches_the_model_live_and_saved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
