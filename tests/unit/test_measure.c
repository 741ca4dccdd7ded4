/* prof_measure on the fake GPU, whose operations take exactly as long as a test says. */
#include "checks.h"
#include "fake_gpu.h"
#include "fake_nvml.h"

#include <time.h>

#define LONG_MS 600000 /* so that only a stable median ends the timing */
#define WANTED(...) (&(prof_measurement){.size = sizeof(prof_measurement), __VA_ARGS__})

typedef struct {
    unsigned launches, restores;
} tally;

static const prof_sample *measured(const prof_measurement *wanted)
{
    prof_sample *result;
    assert_ok(prof_measure(wanted, &result));
    return keep(result);
}

static void assert_refused(const prof_measurement *wanted, prof_status status, const char *words)
{
    prof_sample *result = (prof_sample *)&result;
    assert_fails(prof_measure(wanted, &result), status, words);
    assert_null(result);
}

static int steady(prof_stream stream, void *unused)
{
    (void)unused;
    fake_kernel(stream, "steady", 250 * US);
    prof_record_double("flops", 1e9);
    prof_record_uint("bytes", 1000000);
    return 0;
}

/* The first run loads the kernel, and every tenth is disturbed. */
static int with_outliers(prof_stream stream, void *context)
{
    unsigned run = ((tally *)context)->launches++;
    fake_kernel(stream, "kernel", !run ? 20 * MS : run % 10 ? 100 * US : 900 * US);
    return 0;
}

static void the_median_ignores_the_first_run_and_outliers(UNUSED_STATE)
{
    tally count = {0};
    const prof_sample *result = measured(
        WANTED(.name = "tile", .launch = with_outliers, .context = &count, .max_ms = LONG_MS));
    assert_int_equal(prof_sample_source(result), PROF_SOURCE_MEASUREMENT);
    assert_string_equal(prof_sample_name(result), "tile");
    assert_int_equal(uint_of(result, "median_ns"), 100 * US);
    assert_int_equal(uint_of(result, "time_ns.max"), 900 * US);
    assert_int_equal(uint_of(result, "stable"), 1);
    assert_close(double_of(result, "noise"), 0);
    assert_int_equal(uint_of(result, "method"), PROF_METHOD_KERNELS);
    assert_in_range(uint_of(result, "time_ns.count"), 20, count.launches - 1);
    assert_int_equal(uint_of(child_named(result, "kernel"), "calls"),
                     uint_of(result, "time_ns.count"));
    assert_int_equal(uint_of(totals_of("tile"), "calls"), count.launches);
}

static int ever_slower(prof_stream stream, void *context)
{
    fake_kernel(stream, "kernel", MS * ++((tally *)context)->launches);
    return 0;
}

static void when_time_is_up_the_result_says_that_it_is_not_stable(UNUSED_STATE)
{
    const prof_sample *result =
        measured(WANTED(.launch = ever_slower, .context = &(tally){0}, .max_ms = 1));
    assert_int_equal(uint_of(result, "stable"), 0);
    assert_true(uint_of(result, "time_ns.count") >= 3);
    assert_true(double_of(result, "noise") > 1);
}

static int restore(prof_stream stream, void *context)
{
    tally *count = context;
    fake_kernel(stream, "restore", 5 * MS);
    return count->restores++ != count->launches;
}

static int after_restore(prof_stream stream, void *context)
{
    tally *count = context;
    return steady(stream, NULL) || ++count->launches != count->restores;
}

static void restoring_and_flushing_are_not_timed_by_either_method(UNUSED_STATE)
{
    for (uint64_t method = PROF_METHOD_KERNELS; method <= PROF_METHOD_EVENTS; method++) {
        INIT(.kernels = method == PROF_METHOD_KERNELS ? PROF_ON : PROF_OFF);
        tally count = {0};
        const prof_sample *result =
            measured(WANTED(.flush_l2 = 1, .launch = after_restore, .restore = restore,
                            .context = &count, .stream = fake_stream_create(), .max_ms = 10));
        assert_int_equal(uint_of(result, "method"), method);
        assert_int_equal(uint_of(result, "time_ns.min"), 250 * US);
        assert_int_equal(uint_of(result, "time_ns.max"), 250 * US);
        assert_close(double_of(result, "flops_per_second"), 1e9 / 250e-6);
        assert_close((double)uint_of(result, "bandwidth"), 1e6 / 250e-6);
        assert_int_equal(prof_sample_child_count(result), method == PROF_METHOD_KERNELS);
        assert_int_equal(fake_allocations(), 0);
        if (method == PROF_METHOD_KERNELS)
            assert_int_equal(uint_of(kernels_of(NULL), "memsets"), count.launches);
        assert_ok(prof_shutdown());
    }
}

static int overlapping(prof_stream stream, void *unused)
{
    (void)unused;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t at = (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
    const fake_operation operations[] = {
        {FAKE_KERNEL, "first", .has_times = true, at, at + 300},
        {FAKE_KERNEL, "beside it", .has_times = true, at + 200, at + 500},
        {FAKE_MEMCPY, .has_times = true, at + 800, at + 900},
    };
    fake_launch(&(fake_call){"cuGraphLaunch", stream, operations, .count = 3});
    return 0;
}

static void the_time_is_the_union_of_the_operations(UNUSED_STATE)
{
    const prof_sample *result = measured(WANTED(.launch = overlapping, .max_ms = LONG_MS));
    assert_int_equal(uint_of(result, "median_ns"), 500 + 100);
    assert_int_equal(prof_sample_child_count(result), 2);
}

static void throttling_is_reported_but_idleness_is_not(UNUSED_STATE)
{
    fake_nvml_set(0,
                  (fake_board){.throttle_reasons = FAKE_THROTTLE_IDLE | FAKE_THROTTLE_POWER_CAP});
    assert_int_equal(uint_of(measured(WANTED(.launch = steady, .max_ms = 1)), "throttle_reasons"),
                     FAKE_THROTTLE_POWER_CAP);
}

static int nothing(prof_stream stream, void *unused)
{
    (void)stream, (void)unused;
    return 0;
}

static int half_launched(prof_stream stream, void *unused)
{
    fake_launch(&(fake_call){"cuLaunchKernel", stream, .result = 1});
    return steady(stream, unused);
}

static int returns_error(prof_stream stream, void *unused)
{
    (void)unused;
    fake_kernel(stream, "kernel", 1);
    /* So that the library's own thread takes the record while the measurement is ending. */
    sleep_ms(150);
    return 9;
}

static void broken_work_never_gets_a_time(UNUSED_STATE)
{
    assert_refused(WANTED(.launch = returns_error), PROF_ERR_LAUNCH, "launch function returned 9");
    assert_refused(WANTED(.launch = steady, .restore = returns_error), PROF_ERR_LAUNCH,
                   "restore function returned 9");
    assert_refused(WANTED(.launch = half_launched), PROF_ERR_LAUNCH, "a launch failed");
    assert_refused(WANTED(.launch = nothing), PROF_ERR_LAUNCH, "no work");
    fake_fail("cuCtxSynchronize", 700, 5);
    assert_refused(WANTED(.flush_l2 = 1, .launch = steady), PROF_ERR_LAUNCH, "CUDA error 700");
    fake_fail("cuMemAlloc_v2", 2, 0);
    assert_refused(WANTED(.flush_l2 = 1, .launch = steady), PROF_ERR_UNAVAILABLE, "L2");
    assert_int_equal(fake_allocations(), 0);
    assert_int_equal(uint_of(measured(WANTED(.launch = steady, .max_ms = 1)), "median_ns"),
                     250 * US);
}

static int measures_again(prof_stream stream, void *unused)
{
    assert_refused(WANTED(.launch = steady), PROF_ERR_STATE, "inside a measurement");
    return steady(stream, unused);
}

static void bad_arguments_and_moments_are_refused(UNUSED_STATE)
{
    assert_refused(NULL, PROF_ERR_INVALID, "is NULL");
    assert_refused(&(prof_measurement){.launch = steady}, PROF_ERR_INVALID, "size is 0");
    struct {
        prof_measurement known;
        uint64_t later_field;
    } newer = {{.size = sizeof newer, .launch = steady, .max_ms = 1}, 1};
    assert_refused(&newer.known, PROF_ERR_INVALID, "upgrade");
    newer.later_field = 0;
    prof_sample *result;
    assert_ok(prof_measure(&newer.known, &result));
    prof_sample_free(result);
    assert_refused(WANTED(.launch = NULL), PROF_ERR_INVALID, "a launch function");
    assert_refused(WANTED(.launch = steady, .stream = PROF_NO_STREAM), PROF_ERR_INVALID, "stream");
    assert_fails(prof_measure(WANTED(.launch = steady), NULL), PROF_ERR_INVALID, "result");
    measured(WANTED(.launch = measures_again, .max_ms = 1));

    fake_stream stream = fake_stream_create();
    fake_capture_begin(stream);
    assert_refused(WANTED(.launch = steady, .stream = stream), PROF_ERR_STATE, "capture");
    fake_capture_end(stream);
}

int main(void)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    const struct CMUnitTest tests[] = {
        TEST(the_median_ignores_the_first_run_and_outliers),
        TEST(when_time_is_up_the_result_says_that_it_is_not_stable),
        TEST(restoring_and_flushing_are_not_timed_by_either_method),
        TEST(the_time_is_the_union_of_the_operations),
        TEST(throttling_is_reported_but_idleness_is_not),
        TEST(broken_work_never_gets_a_time),
        TEST(bad_arguments_and_moments_are_refused),
    };
    fake_use_device(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
