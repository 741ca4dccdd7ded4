#include "scenarios.h"

#include "checks.h"
#include "child.h"
#include "fake_gpu.h"
#include "fake_nvml.h"
#include "injector.h"
#include "judge.h"
#include "puppets.h"
#include "random.h"
#include "report/diff.h"
#include "runtime/api.h"

#include <glob.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/stat.h>

#define ONE_METRIC "dram__bytes_read.sum"
#define AN_HOUR_MS 3600000
#define SEGMENT_REGIONS 20000

static fake_stream stream;
static atomic_int instances, ticks, operations;
static bool wrote_trace, wrote_save, wrote_metrics;

/* Without any memory, work may stay pending for good. */
static int64_t wait_ms(void)
{
    return fault_is_lasting() ? 50 : 60000;
}

static int launch_gemm(prof_stream on, void *unused)
{
    (void)unused;
    fake_operation gemm = {FAKE_KERNEL,        "_Z4gemmv",           MS,
                           .grid = {64, 1, 1}, .block = {128, 1, 1}, .registers = 32};
    fake_launch(&(fake_call){"cuLaunchKernel", on, &gemm, .count = 1});
    took_effect(prof_record_uint("flops", 1000000));
    return 0;
}

/* All steps are alike, so no loss can excuse another minimum, maximum or mean. */
static void step(void *registered)
{
    fake_operation copy = {FAKE_MEMCPY, .ns = 250 * US, .bytes = 4096};
    took_effect(prof_start("step", stream));
    took_effect(registered ? prof_start_registered(registered, PROF_NO_STREAM)
                           : prof_start("layer", PROF_NO_STREAM));
    launch_gemm(stream, NULL);
    took_effect(prof_stop());
    fake_launch(&(fake_call){"cuMemcpyHtoDAsync_v2", stream, &copy, .count = 1});
    took_effect(prof_record_double("loss", 0.5));
    took_effect(prof_stop());
}

static void in_other_thread(void (*act)(void *), void *argument)
{
    fault_spares_thread = true; /* starting the thread is the test's own business */
    puppet_do(0, act, argument);
    puppets_end();
    fault_spares_thread = false;
}

static void record_steps(void)
{
    const prof_name *layer;
    succeeded(prof_name_register("layer", &layer));
    step((void *)layer);
    in_other_thread(step, NULL);

    took_effect(prof_pause());
    step(NULL);
    took_effect(prof_resume());
}

static void serve(void *span)
{
    took_effect(prof_span_enter(*(prof_span *)span));
    fake_kernel(stream, "serve", 100);
    took_effect(prof_span_leave());
}

static void record_a_span(void)
{
    prof_span span;
    took_effect(prof_span_begin("request", &span));
    serve(&span);
    in_other_thread(serve, &span);
    took_effect(prof_span_end(span));
}

/* What the injection asks for when NCCL's range outlives a range of another domain. */
static void record_as_nvtx(void)
{
    took_effect(profi_title_stream(stream, "compute"));
    took_effect(profi_range_push("outlived", 1));
    took_effect(profi_range_push("exchange", 2));
    took_effect(profi_range_pop(1));
    took_effect(profi_collective(&(profi_collective_call){1, 4096, 2, PROFI_ALL_REDUCE}));
    fake_kernel(stream, "ncclDevKernel_AllReduce", 100);
    took_effect(profi_range_pop(2));
}

static fake_graph capture(const char *region)
{
    fake_stream captured = fake_stream_create();
    fake_capture_begin(captured);
    took_effect(prof_start(region, captured));
    took_effect(prof_record_int("items", -3));
    fake_kernel(captured, "node", 10);
    took_effect(prof_stop());
    return fake_capture_end(captured);
}

static void replay(fake_executable executable)
{
    took_effect(prof_start("replay", PROF_NO_STREAM));
    fake_graph_launch(executable, stream, 0);
    took_effect(prof_stop());
}

static void record_graphs(void)
{
    fake_graph first = capture("first"), clone = fake_graph_clone(first),
               second = capture("second");
    fake_executable executable = fake_graph_instantiate(clone);
    replay(executable);
    assert_true(fake_graph_update(executable, second));
    replay(executable);
    fake_executable_destroy(executable);
    fake_graph_destroy(first);
    fake_graph_destroy(clone);

    /* A failure must not make an event call break this capture. */
    fake_stream other = fake_stream_create();
    fake_capture_begin(other);
    took_effect(prof_start("beside a capture", stream));
    took_effect(prof_stop());
    fake_capture_end(other);
}

static void on_sample(const prof_sample *sample, void *unused)
{
    (void)unused;
    if (prof_sample_source(sample) == PROF_SOURCE_TICK) {
        judge_sample("tick", sample);
        ticks++;
    } else if (!strcmp(prof_sample_name(sample), "step")) {
        judge_sample("instance", sample);
        instances++;
    }
}

static void on_operations(prof_buffer *buffer, void *context)
{
    (void)context;
    operations += (int)prof_operations_count(buffer);
}

static void use_gauges(bool subscribed)
{
    prof_gauge *gauge;
    if (!succeeded(
            prof_gauge_register(&(prof_counter_info){"depth", .type = PROF_COUNTER_INT}, &gauge)))
        return;
    assert_ok(prof_gauge_set(gauge, 7));
    prof_sample *before;
    if (succeeded(prof_read_gauges("depth", NULL, &before)))
        JUDGE_READ("gauges", prof_read_gauges, "depth", before);
    prof_sample_free(before);
    if (succeeded(prof_sample_every("depth", AN_HOUR_MS)) && subscribed)
        AWAIT(ticks || loss_is_admitted());
}

static void read_what_is_open(void)
{
    prof_span span;
    prof_sample *open;
    took_effect(prof_start("outer", PROF_NO_STREAM));
    took_effect(prof_span_begin("waiting", &span));
    if (succeeded(prof_read_open(&open))) {
        judge_amount("open", (double)prof_sample_child_count(open));
        prof_sample_free(open);
    }
    took_effect(prof_span_end(span));
    took_effect(prof_stop());
}

static void read_totals(void)
{
    prof_sample *sample, *copy;
    JUDGE_READ("step", prof_read, "step");
    JUDGE_READ("last", prof_read_last, "step");
    JUDGE_READ("kernels", prof_read_kernels, "step");
    JUDGE_READ("shapes", prof_read_shapes, "step");
    judge_read("tree", prof_read_tree(&sample), &sample);
    judge_read("devices", prof_read_devices(&sample), &sample);
    /* Findings follow the real clock, so only the call's manners are judged. */
    succeeded(prof_read_findings(&sample));
    prof_sample_free(sample);
    if (succeeded(prof_read_health(&sample)) && succeeded(prof_sample_copy(sample, &copy))) {
        assert_int_equal(prof_sample_child_count(copy), prof_sample_child_count(sample));
        assert_int_equal(prof_sample_counter_count(copy), prof_sample_counter_count(sample));
        prof_sample_free(copy);
    }
    prof_sample_free(sample);
}

/* Returns the output's size, or 0 if the call failed. */
static size_t judge_output(prof_status status, FILE *out)
{
    size_t bytes;
    bool whole = faulty_stream_close(out, &bytes);
    assert_true(whole || status != PROF_OK);
    return succeeded(status) ? bytes : 0;
}

void scenario_run(void)
{
    fake_use_device(0);
    stream = fake_stream_create();
    prof_options options = {sizeof options, .wait_ms = wait_ms(),
                            .output = scratch_path("run.gpuprof")};
    if (!(wrote_trace = succeeded(prof_init(&options))))
        return;
    prof_interval *interval;
    bool subscribed = succeeded(prof_subscribe(on_sample, NULL));
    bool gets_operations = succeeded(prof_subscribe_operations(on_operations, NULL));
    succeeded(prof_interval_create("step", &interval));

    record_steps();
    if (interval)
        JUDGE_READ("interval", prof_interval_read, interval);
    record_a_span();
    record_as_nvtx();
    record_graphs();
    use_gauges(subscribed);
    read_totals();
    read_what_is_open();
    if (succeeded(prof_flush(NULL)) && subscribed) {
        judge_amount("instances", instances);
        if (gets_operations)
            judge_amount("operations", operations);
        assert_ok(prof_unsubscribe(on_sample, NULL));
    }
    FILE *out = faulty_stream_open();
    judge_output(prof_report(PROF_REPORT_TEXT, out), out);
    assert_ok(prof_shutdown());
    prof_interval_destroy(interval);
}

static const char *label_of(const char *file, const char *read)
{
    static char label[64];
    snprintf(label, sizeof label, "%s:%s", file, read);
    return label;
}

static void read_saved_totals(prof_trace *trace, const char *file)
{
    JUDGE_READ(label_of(file, "step"), prof_trace_read, trace, "step");
    JUDGE_READ(label_of(file, "tree"), prof_trace_read_tree, trace);
    JUDGE_READ(label_of(file, "kernels"), prof_trace_read_kernels, trace, NULL);
    JUDGE_READ(label_of(file, "devices"), prof_trace_read_devices, trace);
}

static void record_a_segment(void)
{
    static uint64_t seed;
    for (int i = 0; i < SEGMENT_REGIONS; i++) {
        took_effect(prof_start("filler", PROF_NO_STREAM));
        /* Random, so that it fills the file, but within one bucket of a histogram. */
        took_effect(prof_record_double("noise", 1 + (double)random_next(&seed) / 0x1p74));
        took_effect(prof_stop());
    }
    succeeded(prof_flush(NULL));
}

void scenario_serving(void)
{
    fake_use_device(0);
    stream = fake_stream_create();
    prof_options options = {sizeof options,
                            .wait_ms = wait_ms(),
                            .output = scratch_path("run.gpuprof"),
                            .output_bytes = 1 << 20,
                            .flight_output = scratch_path("slow.gpuprof"),
                            .flight_when = "step > 1us, SIGUSR1",
                            .prometheus = scratch_path("run.prom"),
                            .prometheus_ms = AN_HOUR_MS};
    if (!(wrote_trace = wrote_metrics = succeeded(prof_init(&options))))
        return;
    record_steps();
    wrote_save = succeeded(prof_flight_save(scratch_path("asked.gpuprof")));
    record_a_segment();
    took_effect(prof_start("last", PROF_NO_STREAM));
    took_effect(prof_stop());
    assert_ok(prof_shutdown());
}

static void check_traces(const char *pattern)
{
    prof_trace *trace;
    glob_t found;
    assert_int_equal(glob(scratch_path(pattern), 0, NULL, &found), 0);
    /* The older file comes last, if it could not be moved aside. */
    struct stat last;
    assert_int_equal(stat(found.gl_pathv[found.gl_pathc - 1], &last), 0);
    size_t count = found.gl_pathc - (last.st_size == strlen(OLDER_FILE));
    if (prof_trace_open((const char *const *)found.gl_pathv, count, NULL, &trace) != PROF_OK)
        fail_msg("%s", prof_last_error());
    judge_by_health_of(trace);
    read_saved_totals(trace, pattern);
    judge_by_health_of(NULL);
    prof_trace_close(trace);
    globfree(&found);
}

/* Of the series with this name and label, or 0. */
static long largest(const char *text, const char *name, const char *label)
{
    long value = 0;
    for (const char *line = text; (line = strstr(line, name)); line++) {
        const char *end = strchr(line + 1, '}'), *found = strstr(line, label);
        if (found && found < end)
            value = MAX(value, strtol(end + 1, NULL, 10));
    }
    return value;
}

/* A write that fails leaves the one before it, which says that the run is still going. */
static void check_metrics(void)
{
    static char text[1 << 20];
    FILE *file = fopen(scratch_path("run.prom"), "r");
    if (!file && fault_is_lasting())
        return;
    assert_non_null(file);
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    assert_true(size && text[size - 1] == '\n');
    assert_contains(text, "\ngpuprof_running{");
    long calls = largest(text, "\ngpuprof_region_calls_total{", "region=\"step\"");
    assert_true(calls == 2 || (calls < 2 && (largest(text, "\ngpuprof_running{", "") ||
                                             largest(text, "\ngpuprof_lost_records_total{", "") ||
                                             largest(text, "\ngpuprof_omitted_names{", "") ||
                                             largest(text, "\ngpuprof_folded", ""))));
}

void check_written_files(void)
{
    glob_t unfinished;
    assert_int_equal(glob(scratch_path("*.tmp"), GLOB_PERIOD, NULL, &unfinished), GLOB_NOMATCH);
    if (wrote_trace)
        check_traces("run*.gpuprof");
    if (wrote_save)
        check_traces("asked.gpuprof");
    if (wrote_metrics)
        check_metrics();
}

/* Whatever fails, a trace is never slower than itself. */
static void compare_with_itself(prof_trace *trace)
{
    profi_diff diff;
    profi_diff_init(&diff);
    diff.comparison.percentile = 90;
    if (succeeded(profi_diff_add(&diff, PROFI_A, 0, trace)) &&
        succeeded(profi_diff_add(&diff, PROFI_B, 0, trace)) &&
        succeeded(profi_diff_finish(&diff, NULL, 0))) {
        profi_diff_judge(&diff, 5, PROFI_USUAL_SMALL_PERCENT);
        assert_int_not_equal(diff.judgement.outcome, PROFI_FAILED);
        FILE *out = faulty_stream_open();
        profi_diff_write_text(&diff, out);
        profi_diff_write_markdown(&diff, out);
        profi_diff_write_json(&diff, out);
        faulty_stream_close(out, &(size_t){0});
    }
    profi_diff_free(&diff);
}

void scenario_saved_trace(void)
{
    /* Without memory, these may take more tracks or leave names mangled, but leave nothing out. */
    static const char *const lists[] = {[PROF_EXPORT_PERFETTO] = "perfetto",
                                        [PROF_EXPORT_CHROME] = "chrome",
                                        [PROF_EXPORT_PPROF] = "pprof",
                                        [PROF_EXPORT_CSV] = "csv"};
    prof_trace *trace;
    const char *path = scratch_path("saved.gpuprof");
    if (!succeeded(prof_trace_open(&path, 1, NULL, &trace)))
        return;
    judge_by_health_of(trace);
    read_saved_totals(trace, "saved");
    instances = ticks = 0;
    if (succeeded(prof_trace_replay(trace, on_sample, NULL)))
        judge_amount("samples", instances + ticks);
    operations = 0;
    if (succeeded(prof_trace_replay_operations(trace, on_operations, NULL)))
        judge_amount("saved operations", operations);
    for (int format = PROF_REPORT_TEXT; format <= PROF_REPORT_JSON; format++) {
        FILE *out = faulty_stream_open();
        judge_output(prof_trace_report(trace, (prof_report_format)format, out), out);
    }
    for (int format = PROF_EXPORT_PERFETTO; format <= PROF_EXPORT_PROMETHEUS; format++) {
        FILE *out = faulty_stream_open();
        size_t bytes = judge_output(prof_trace_export(trace, (prof_export_format)format, out), out);
        if (bytes && format != PROF_EXPORT_PROMETHEUS)
            judge_amount(lists[format], (double)bytes);
    }
    compare_with_itself(trace);
    judge_by_health_of(NULL);
    prof_trace_close(trace);
}

static void measure(const prof_measurement *work)
{
    prof_sample *result;
    if (succeeded(prof_measure(work, &result)))
        judge_sample("measurement", result);
    prof_sample_free(result);
}

static void use_a_timer(void)
{
    prof_timer *timer;
    float milliseconds;
    if (succeeded(prof_timer_create(&timer)) && succeeded(prof_timer_start(timer, stream))) {
        fake_kernel(stream, "timed", MS);
        if (succeeded(prof_timer_stop(timer, NULL, &milliseconds)))
            assert_true(milliseconds == 1);
    }
    prof_timer_destroy(timer);
}

static void use_buffers(void)
{
    prof_buffer *first, *second = NULL;
    if (succeeded(prof_buffer_create(&first)) && succeeded(prof_buffer_create(&second)) &&
        succeeded(prof_buffer_assign(first, "long", 5)) &&
        succeeded(prof_buffer_assign(second, "a", 2))) {
        bool copied = succeeded(prof_buffer_copy(second, first));
        assert_string_equal(prof_buffer_data(second), copied ? "long" : "a");
    }
    prof_buffer_destroy(first);
    prof_buffer_destroy(second);
}

static void track_device_memory(void)
{
    prof_sample *held;
    bool tracked = took_effect(prof_read_gauges("device_memory.*", NULL, &held));
    prof_sample_free(held);
    if (!tracked)
        return;
    took_effect(prof_start("allocating", PROF_NO_STREAM));
    uint64_t kept = fake_allocate("cuMemAlloc_v2", 1000);
    fake_free("cuMemFree_v2", fake_allocate("cuMemAlloc_v2", 500));
    took_effect(prof_stop());
    JUDGE_READ("allocating", prof_read_last, "allocating");
    JUDGE_READ("held", prof_read_gauges, "device_memory.*", NULL);
    fake_free("cuMemFree_v2", kept);
}

/* Events go on throughout. A region that is traced must be right, and one that is not has no 0. */
static void control_the_cost(void)
{
    bool is_off = took_effect(prof_switch_kernels(PROF_OFF));
    step(NULL);
    prof_sample *last;
    if (succeeded(prof_read_last("step", &last)) && is_off)
        assert_int_equal(uint_of(last, "gpu_ns"), ABSENT);
    prof_sample_free(last);
    took_effect(prof_switch_kernels(PROF_ON));
    step(NULL);
    JUDGE_READ("traced again", prof_read_last, "step");
    if (took_effect(prof_detach()))
        assert_false(fake_cupti_is_in_process());
    step(NULL);
    JUDGE_READ("detached", prof_read_last, "step");
}

void scenario_tools(void)
{
    fake_use_device(0);
    stream = fake_stream_create();
    fake_nvml_set(0, (fake_board){.milliwatts = 300000});
    use_a_timer();
    use_buffers();
    if (!succeeded(prof_init(&(prof_options){sizeof(prof_options), .wait_ms = wait_ms()})))
        return;
    prof_measurement work = {sizeof work, .flush_l2 = 1, .launch = launch_gemm, .stream = stream,
                             .max_ms = 1};
    measure(&work);
    assert_int_equal(fake_allocations(), 0);
    prof_sample *power;
    if (succeeded(prof_read_gauges("gpu0.power_w", NULL, &power)))
        assert_close(double_of(power, "gpu0.power_w"), 300);
    prof_sample_free(power);
    track_device_memory();
    control_the_cost();
    assert_ok(prof_shutdown());
}

void start_run_for_counters(void)
{
    fake_use_device(0);
    stream = fake_stream_create();
    INIT(.wait_ms = 2000);
    fake_kernel(stream, "first", 1);
    assert_ok(prof_flush(NULL));
}

static void on_pm_tick(const prof_sample *sample, void *unused)
{
    (void)unused;
    ticks += prof_sample_find(sample, "gpu0." ONE_METRIC) != NULL;
}

static bool sampling_has_trouble(void)
{
    prof_sample *health;
    fault_spares_thread = true;
    assert_ok(prof_read_health(&health));
    fault_spares_thread = false;
    bool trouble = uint_of(health, "lost") || is_in_trouble(child_named(health, "sampling"));
    prof_sample_free(health);
    return trouble;
}

void scenario_counters(void)
{
    prof_measurement work = {sizeof work, .launch = launch_gemm, .stream = stream,
                             .metrics = ONE_METRIC, .max_ms = 1};
    measure(&work);

    bool joined =
        took_effect(prof_init(&(prof_options){sizeof(prof_options), .metrics = ONE_METRIC}));
    took_effect(prof_start("counted", stream));
    launch_gemm(stream, NULL);
    took_effect(prof_stop());
    /* A region is not measured if the driver cannot tell that this is safe. */
    const char *failed = fake_failed_function();
    if (!failed || !strncmp(failed, "cupti", strlen("cupti")))
        JUDGE_READ("counted", prof_read_last, "counted");
    for (int users = 1 + joined; users; users--)
        assert_ok(prof_shutdown());

    if (!succeeded(prof_init(&(prof_options){sizeof(prof_options), .kernels = PROF_OFF})))
        return;
    /* The source `kernels` is off, so only that of sampling may excuse a missing tick. */
    if (succeeded(prof_subscribe(on_pm_tick, NULL)) && succeeded(prof_sample_every("pm", 1)))
        AWAIT(ticks || sampling_has_trouble());
    assert_ok(prof_shutdown());
}
