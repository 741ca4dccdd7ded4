/* Counters on regions, kernels, measurements and ticks, from an H100's recorded images. */
#include "checks.h"
#include "fake_gpu.h"
#include "fake_profiling.h"
#include "puppets.h"
#include "ticks.h"

#include <cupti_result.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#define BYTES_READ "dram__bytes_read.sum"
#define DRAM_SHARE "dram__throughput.avg.pct_of_peak_sustained_elapsed"
#define RANGES RECORDINGS_DIR "/range.tsv"
#define PM_SAMPLES RECORDINGS_DIR "/pm.tsv"

typedef struct {
    char range[64], metric[128];
    double value;
} recorded_row;

static bool read_row(FILE *table, recorded_row *row)
{
    assert_non_null(table);
    return fscanf(table, "%63s %127s %lf", row->range, row->metric, &row->value) == 3;
}

static double recorded(const char *path, const char *range, const char *metric)
{
    FILE *table = fopen(path, "r");
    recorded_row row;
    do
        assert_true(read_row(table, &row));
    while (strcmp(row.range, range) != 0 || strcmp(row.metric, metric) != 0);
    fclose(table);
    return row.value;
}

/* What the GPU could not measure is NaN in a recording, and must be absent from a sample. */
static void assert_as_recorded(const prof_sample *sample, const char *counter, double value)
{
    if (isnan(value))
        assert_null(prof_sample_find(sample, counter));
    else if (type_in(sample, counter) == PROF_COUNTER_UNSIGNED_INT ||
             type_in(sample, counter) == PROF_COUNTER_THROUGHPUT)
        assert_int_equal(uint_of(sample, counter), llround(value));
    else
        assert_close(double_of(sample, counter), value);
}

static uint64_t bytes_of_a_copy(void)
{
    return (uint64_t)recorded(RANGES, "copy", BYTES_READ);
}

static int one_kernel(prof_stream stream, void *unused)
{
    (void)unused;
    fake_kernel(stream, "_Z4copyPf", MS);
    return 0;
}

static void kernel_in(const char *region)
{
    assert_ok(prof_start(region, NULL));
    one_kernel(NULL, NULL);
    assert_ok(prof_stop());
}

static bool is_loaded(const char *library)
{
    return dlopen(library, RTLD_NOW | RTLD_NOLOAD) != NULL;
}

/* This one runs first, since nothing is ever unloaded. */
static void nothing_is_loaded_until_it_is_asked_for(UNUSED_STATE)
{
    kernel_in("work");
    assert_contains(report_as(PROF_REPORT_TEXT), "copy");
    assert_false(is_loaded("libnvperf_host.so") || is_loaded("libnvperf_target.so"));
    assert_false(is_loaded("libnvidia-ml.so.1"));
    assert_int_equal(fake_profiling_passes(), 0);

    INIT(.metrics = "default");
    assert_true(is_loaded("libnvperf_host.so") && is_loaded("libnvperf_target.so"));
    assert_false(is_loaded("libnvidia-ml.so.1"));
    gauges_now("power_w", NULL);
    assert_true(is_loaded("libnvidia-ml.so.1"));
}

static void a_region_gets_each_metric_in_its_proper_type(UNUSED_STATE)
{
    static const char per_cycle[] = "sm__inst_executed.avg.per_cycle_active";
    INIT(.metrics = "default, dram__bytes_read.sum.per_second");
    kernel_in("work");
    kernel_in("work");
    const prof_sample *last = last_of("work");
    assert_int_equal(type_in(last, BYTES_READ), PROF_COUNTER_UNSIGNED_INT);
    assert_int_equal(uint_of(last, BYTES_READ), bytes_of_a_copy());
    assert_int_equal(type_in(last, DRAM_SHARE), PROF_COUNTER_PERCENT);
    assert_close(double_of(last, DRAM_SHARE), recorded(RANGES, "copy", DRAM_SHARE));
    assert_int_equal(type_in(last, per_cycle), PROF_COUNTER_DOUBLE);
    assert_close(double_of(last, per_cycle), recorded(RANGES, "copy", per_cycle));
    assert_int_equal(type_in(last, BYTES_READ ".per_second"), PROF_COUNTER_THROUGHPUT);
    assert_close((double)uint_of(last, BYTES_READ ".per_second"),
                 1e9 * (double)bytes_of_a_copy() /
                     recorded(RANGES, "copy", "gpu__time_duration.sum"));
    assert_int_equal(uint_of(last, "disturbed"), 1);
    assert_int_equal(uint_of(totals_of("work"), BYTES_READ ".total"), 2 * bytes_of_a_copy());
    assert_int_equal(health_of("lost"), 0);

    prof_counter_info info = directory_entry(BYTES_READ);
    assert_contains(info.unit, "byte");
    assert_contains(info.description, "DRAM");
    assert_ok(prof_shutdown());
    assert_false(fake_profiling_holds_hardware());
}

static void regions_get_every_value_that_the_recording_machine_got(UNUSED_STATE)
{
    INIT(.metrics = "default");
    kernel_in("copy");
    assert_ok(prof_start("empty", NULL));
    assert_ok(prof_stop());
    FILE *table = fopen(RANGES, "r");
    for (recorded_row row; read_row(table, &row);)
        assert_as_recorded(last_of(row.range), row.metric, row.value);
    assert_true(feof(table));
    fclose(table);
    assert_true(bytes_of_a_copy() > 0); /* A recording of nothing would agree with itself. */
}

static void a_copy_is_judged_memory_bound(UNUSED_STATE)
{
    INIT(.metrics = "default");
    kernel_in("work");
    const prof_sample *totals = totals_of("work");
    assert_contains(prof_sample_verdict(totals), "memory-bound: memory at ");
    assert_int_equal(type_in(totals, "memory_utilization"), PROF_COUNTER_UTILIZATION_LEVEL);
    assert_in_range(uint_of(totals, "memory_utilization"), 8, 9);
    assert_in_range(uint_of(totals, "compute_utilization"), 0, 1);
    assert_contains(report_as(PROF_REPORT_TEXT), prof_sample_verdict(totals));
}

static void a_region_with_no_kernel_has_no_verdict(UNUSED_STATE)
{
    INIT(.metrics = "default");
    assert_ok(prof_start("idle", NULL));
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("idle"), "smsp__inst_executed.sum"), 0);
    assert_string_equal(prof_sample_verdict(totals_of("idle")), "");
    assert_int_equal(uint_of(totals_of("idle"), "memory_utilization"), 0);
}

static void a_larger_set_gives_its_values_with_the_last_pass(UNUSED_STATE)
{
    INIT(.metrics = "default,memory");
    uint32_t passes, left;
    assert_ok(prof_passes_left("work", &passes));
    assert_true(passes > 1);
    while (passes--) {
        kernel_in("work");
        assert_ok(prof_passes_left("work", &left));
        assert_int_equal(left, passes);
        assert_int_equal(uint_of(last_of("work"), BYTES_READ), left ? ABSENT : bytes_of_a_copy());
    }
}

static void kernel_on_another_thread(void *unused)
{
    (void)unused;
    fake_use_device(0);
    kernel_in("layer beside");
}

static void only_the_first_chosen_region_to_open_is_measured(UNUSED_STATE)
{
    INIT(.metrics = "default", .metric_regions = "layer*");
    assert_ok(prof_start("step", NULL));
    assert_ok(prof_start("layer 1", NULL));
    kernel_in("layer inside");
    puppet_do(0, kernel_on_another_thread, NULL);
    puppets_end();
    assert_ok(prof_stop());
    assert_ok(prof_stop());
    kernel_in("other");
    assert_int_equal(uint_of(last_of("layer 1"), BYTES_READ), bytes_of_a_copy());
    assert_int_equal(uint_of(last_of("step"), BYTES_READ), ABSENT);
    assert_int_equal(uint_of(last_of("step"), "disturbed"), 1);
    assert_int_equal(uint_of(last_of("layer inside"), BYTES_READ), ABSENT);
    assert_int_equal(uint_of(last_of("layer beside"), BYTES_READ), ABSENT);
    assert_int_equal(uint_of(last_of("other"), "disturbed"), ABSENT);
    assert_int_equal(uint_of(last_of("other"), "gpu_ns"), MS);
}

static void a_capture_is_not_measured_and_a_reset_is_survived(UNUSED_STATE)
{
    INIT(.metrics = "default");
    uint64_t passes = fake_profiling_passes();
    fake_stream stream = fake_stream_create();
    fake_capture_begin(stream);
    assert_ok(prof_start("captured", stream));
    assert_ok(prof_stop());
    fake_capture_end(stream);
    assert_int_equal(fake_profiling_passes(), passes);

    assert_ok(prof_start("across", PROF_NO_STREAM));
    fake_reset_device();
    assert_false(fake_profiling_holds_hardware());
    assert_ok(prof_stop());
    fake_use_device(0);
    kernel_in("after");
    assert_int_equal(uint_of(last_of("across"), BYTES_READ), ABSENT);
    assert_int_equal(uint_of(last_of("after"), BYTES_READ), bytes_of_a_copy());
}

static void regions_take_turns_through_the_passes(UNUSED_STATE)
{
    INIT(.metrics = "memory", .metric_regions = "a, b", .metric_kernels = "replayed");
    uint32_t passes, left;
    assert_ok(prof_passes_left("a", &passes));
    assert_true(passes > 1);
    for (uint32_t pass = 1; pass <= passes + 1; pass++) {
        kernel_in("a");
        kernel_in("b");
        fake_kernel(NULL, "replayed", MS);
        assert_ok(prof_passes_left("b", &left));
        assert_int_equal(left, (passes - pass % passes) % passes);
    }
}

static void tracing_resumes_when_a_measured_region_stops_during_a_capture(UNUSED_STATE)
{
    INIT(.metrics = "default", .metric_regions = "measured");
    fake_stream stream = fake_stream_create();
    assert_ok(prof_start("measured", PROF_NO_STREAM));
    fake_capture_begin(stream);
    assert_ok(prof_stop());
    fake_capture_end(stream);
    kernel_in("timed");
    assert_int_equal(uint_of(last_of("timed"), "gpu_ns"), MS);
}

static int ask_for_passes(prof_stream stream, void *unused)
{
    uint32_t passes;
    return prof_passes_left("measure", &passes) != PROF_ERR_STATE || one_kernel(stream, unused);
}

static void a_measurements_counter_runs_are_marked_and_cannot_deadlock(UNUSED_STATE)
{
    prof_sample *result;
    prof_measurement wanted = {sizeof wanted, .launch = ask_for_passes, .metrics = "default"};
    assert_ok(prof_measure(&wanted, &result));
    prof_sample_free(result);
    assert_int_equal(uint_of(last_of("measure"), "disturbed"), 1);
}

static atomic_uint joins;

static void *join_run(void *unused)
{
    prof_options options = {sizeof options, .metrics = "default", .metric_regions = "other"};
    joins += prof_init(&options) == PROF_OK && prof_shutdown() == PROF_OK;
    return unused;
}

static int read_while_another_thread_joins(prof_stream stream, void *unused)
{
    if (fake_profiling_holds_hardware()) {
        pthread_t thread;
        unsigned before = joins;
        assert_int_equal(pthread_create(&thread, NULL, join_run, NULL), 0);
        assert_true(uint_of(totals_of("measure"), "calls") > 0);
        AWAIT(joins > before);
        pthread_join(thread, NULL);
    }
    return one_kernel(stream, unused);
}

static void a_measurement_that_reads_does_not_deadlock_against_an_init(UNUSED_STATE)
{
    INIT(.events = PROF_ON);
    prof_sample *result;
    prof_measurement wanted = {sizeof wanted, .launch = read_while_another_thread_joins,
                               .metrics = "default", .max_ms = 1};
    assert_ok(prof_measure(&wanted, &result));
    assert_int_equal(joins, uint_of(keep(result), "passes"));
    assert_int_equal(uint_of(result, BYTES_READ), bytes_of_a_copy());
}

static int end_the_run_during_a_pass(prof_stream stream, void *unused)
{
    return fake_profiling_holds_hardware() ? (int)prof_shutdown() : one_kernel(stream, unused);
}

static void a_measurement_fails_if_its_run_ends_during_a_pass(UNUSED_STATE)
{
    INIT(.events = PROF_ON);
    prof_sample *result;
    prof_measurement wanted = {sizeof wanted, .launch = end_the_run_during_a_pass,
                               .metrics = "default", .max_ms = 1};
    assert_fails(prof_measure(&wanted, &result), PROF_ERR_STATE, "ended during the measurement");
    assert_false(fake_profiling_holds_hardware());
}

static void chosen_kernels_are_measured_one_by_one(UNUSED_STATE)
{
    INIT(.metrics = "default", .metric_kernels = "copy(");
    kernel_in("work");
    kernel_in("work");
    fake_kernel(NULL, "other", MS);
    const prof_sample *copy = child_named(kernels_of(NULL), "copy(float*)");
    assert_int_equal(uint_of(copy, "calls"), 2);
    assert_int_equal(uint_of(copy, BYTES_READ ".total"), 2 * bytes_of_a_copy());
    assert_contains(prof_sample_verdict(copy), "memory-bound");
    assert_int_equal(uint_of(child_named(kernels_of(NULL), "other"), BYTES_READ ".total"), ABSENT);
    assert_int_equal(uint_of(last_of("work"), BYTES_READ), ABSENT);
}

static prof_status measure_with(const char *metrics, prof_sample **result)
{
    prof_measurement wanted = {sizeof wanted, .launch = one_kernel, .metrics = metrics,
                               .max_ms = 1};
    return prof_measure(&wanted, result);
}

static void a_measurement_reruns_for_its_counters_and_gives_the_hardware_back(UNUSED_STATE)
{
    uint64_t passes = fake_profiling_passes();
    prof_sample *result;
    assert_ok(measure_with("default,memory", &result));
    assert_int_equal(uint_of(keep(result), "median_ns"), MS);
    assert_int_equal(uint_of(result, BYTES_READ), bytes_of_a_copy());
    assert_true(uint_of(result, "passes") > 1);
    assert_int_equal(fake_profiling_passes() - passes, uint_of(result, "passes"));
    assert_contains(prof_sample_verdict(result), "memory-bound");
    assert_false(fake_profiling_holds_hardware());
    assert_fails(measure_with("dram__byts_read.sum", &result), PROF_ERR_INVALID, BYTES_READ);
}

static void a_measurement_inside_a_measured_region_says_what_is_wrong(UNUSED_STATE)
{
    INIT(.metrics = "default");
    prof_sample *result;
    assert_ok(prof_start("tuning", NULL));
    assert_fails(measure_with(NULL, &result), PROF_ERR_BUSY, "metric_regions");
    assert_ok(prof_stop());
    assert_ok(measure_with(NULL, &result));
    assert_int_equal(uint_of(keep(result), "median_ns"), MS);
}

static void assert_refused(const char *metrics, prof_status status, const char *remedy)
{
    INIT(.metrics = metrics);
    assert_fails(prof_start("work", NULL), status, remedy);
    one_kernel(NULL, NULL);
    assert_ok(prof_stop());
    kernel_in("work");
    const prof_sample *totals = totals_of("work");
    assert_int_equal(uint_of(totals, "gpu_ns.total"), 2 * MS);
    assert_int_equal(uint_of(totals, "event_ns.total"), 2 * MS);
    assert_int_equal(uint_of(totals, BYTES_READ ".total"), ABSENT);
    assert_contains(prof_sample_detail(source_named("counters")), remedy);
    assert_contains(report_as(PROF_REPORT_TEXT), remedy);
    assert_false(fake_profiling_holds_hardware());
    assert_ok(prof_shutdown());
}

static void each_refusal_has_its_own_error_and_timing_goes_on(UNUSED_STATE)
{
    static const char *const calls[] = {"cuptiProfilerInitialize", "cuptiRangeProfilerEnable",
                                        "cuptiRangeProfilerSetConfig", "cuptiRangeProfilerStart",
                                        "cuptiRangeProfilerPushRange"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        fake_fail(calls[i], CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, 0);
        assert_refused("default", PROF_ERR_PERMISSION, "NVreg_RestrictProfilingToAdminUsers=0");
        fake_fail(calls[i], CUPTI_ERROR_HARDWARE_BUSY, 0);
        assert_refused("default", PROF_ERR_BUSY, "dcgmi profile --pause");
    }
    fake_profiling_support(false);
    assert_refused("default", PROF_ERR_UNSUPPORTED, "Fake GPU 0 has no hardware counters");
    fake_profiling_support(true);
    fake_fail("cuptiRangeProfilerEnable", CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED, 0);
    assert_refused("default", PROF_ERR_UNSUPPORTED, "Turing or later");
    assert_refused("dram__byts_read.sum", PROF_ERR_INVALID, "the nearest: " BYTES_READ);
}

static void pm_samples_become_ticks(UNUSED_STATE)
{
    ticks_listen();
    assert_ok(prof_sample_every("pm", 1));
    FILE *table = fopen(PM_SAMPLES, "r");
    const prof_sample *tick = NULL;
    long index = 0;
    for (recorded_row row; read_row(table, &row);) {
        for (; index < strtol(row.range, NULL, 10); index++)
            tick = next_tick_with("gpu0." BYTES_READ);
        char counter[sizeof "gpu0." + sizeof row.metric];
        snprintf(counter, sizeof counter, "gpu0.%s", row.metric);
        /* Sample 0 covers an unknown time, and is left out. The duration is not asked for. */
        if (tick && strcmp(row.metric, "gpu__time_duration.sum") != 0)
            assert_as_recorded(tick, counter, row.value);
    }
    assert_true(feof(table) && index > 1);
    fclose(table);
    assert_ok(prof_sample_every(NULL, 0));
    AWAIT(!fake_profiling_holds_hardware());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nothing_is_loaded_until_it_is_asked_for),
        TEST(a_region_gets_each_metric_in_its_proper_type),
        TEST(regions_get_every_value_that_the_recording_machine_got),
        TEST(a_copy_is_judged_memory_bound),
        TEST(a_region_with_no_kernel_has_no_verdict),
        TEST(a_larger_set_gives_its_values_with_the_last_pass),
        TEST(only_the_first_chosen_region_to_open_is_measured),
        TEST(a_capture_is_not_measured_and_a_reset_is_survived),
        TEST(regions_take_turns_through_the_passes),
        TEST(tracing_resumes_when_a_measured_region_stops_during_a_capture),
        TEST(a_measurements_counter_runs_are_marked_and_cannot_deadlock),
        TEST(a_measurement_that_reads_does_not_deadlock_against_an_init),
        TEST(a_measurement_fails_if_its_run_ends_during_a_pass),
        TEST(chosen_kernels_are_measured_one_by_one),
        TEST(a_measurement_reruns_for_its_counters_and_gives_the_hardware_back),
        TEST(a_measurement_inside_a_measured_region_says_what_is_wrong),
        TEST(each_refusal_has_its_own_error_and_timing_goes_on),
        TEST(pm_samples_become_ticks),
    };
    fake_use_device(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
