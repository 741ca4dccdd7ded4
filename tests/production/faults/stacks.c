/* The scenario of native stacks: whatever fails, a line is right or absent. */
#include "scenarios.h"

#include "checks.h"
#include "child.h"
#include "fake_gpu.h"
#include "injector.h"
#include "judge.h"

#include <dlfcn.h>
#include <limits.h>

static int lines_of_launches[3];

#define LAUNCH(index, stream)                                                                      \
    (fake_kernel(stream, "kernel", 1000 + (index)), lines_of_launches[index] = __LINE__)

static void launch_twice(void)
{
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    fake_capture_begin(stream);
    LAUNCH(0, stream);
    fake_graph graph = fake_capture_end(stream);
    took_effect(prof_start("step", PROF_NO_STREAM));
    LAUNCH(1, stream);
    took_effect(prof_stop());
    (fake_graph_launch(fake_graph_instantiate(graph), stream, 0), lines_of_launches[2] = __LINE__);
}

static void check_lines(prof_status status, prof_sample **table)
{
    if (!succeeded(status)) {
        prof_sample_free(*table);
        return;
    }
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(*table, i)); i++) {
        uint64_t ns = uint_of(row, "gpu_ns.total"), line = uint_of(row, "line");
        /* A node that has lost the stack of its capture has that of the graph's launch. */
        if (line && line != (uint64_t)lines_of_launches[2])
            assert_int_equal(line, lines_of_launches[ns == 1001]);
    }
    prof_sample_free(*table);
}

static void read_trace(const char *path)
{
    prof_trace *trace;
    prof_sample *table;
    if (!succeeded(prof_trace_open(&path, 1, NULL, &trace)))
        return;
    check_lines(prof_trace_read_lines(trace, NULL, &table), &table);
    for (int format = PROF_EXPORT_PERFETTO; format <= PROF_EXPORT_PPROF; format++) {
        FILE *out = faulty_stream_open();
        size_t bytes;
        succeeded(prof_trace_export(trace, (prof_export_format)format, out));
        faulty_stream_close(out, &bytes);
    }
    prof_trace_close(trace);
}

void start_unwinder(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW), *address;
    void *symbol = library ? dlsym(library, "unw_backtrace") : NULL;
    int (*unwind)(void **, int);
    memcpy(&unwind, &symbol, sizeof symbol);
    if (symbol)
        unwind(&address, 1);
}

void scenario_stacks(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", scratch_path("stacks.gpuprof"));
    prof_options options = {sizeof options, .wait_ms = fault_is_lasting() ? 50 : 60000,
                            .output = path, .stacks = PROF_STACKS_NATIVE};
    if (!succeeded(prof_init(&options)))
        return;
    launch_twice();
    prof_sample *table;
    check_lines(prof_read_lines(NULL, &table), &table);
    assert_ok(prof_shutdown());
    read_trace(path);
}
