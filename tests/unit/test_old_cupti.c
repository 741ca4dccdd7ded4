/* Asking for counters with a CUPTI that has no Range Profiler. */
#include "checks.h"
#include "fake_gpu.h"

#define REMEDY "too old for hardware counters; install CUPTI 12.6"

static int one_kernel(prof_stream stream, void *unused)
{
    (void)unused;
    fake_kernel(stream, "kernel", MS);
    return 0;
}

static void the_remedy_is_given_and_timing_goes_on(UNUSED_STATE)
{
    fake_use_device(0);
    INIT(.metrics = "default");
    assert_ok(prof_start("work", NULL));
    one_kernel(NULL, NULL);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), MS);
    assert_int_equal(uint_of(last_of("work"), "event_ns"), MS);
    assert_contains(prof_sample_detail(source_named("counters")), REMEDY);
    assert_contains(report_as(PROF_REPORT_TEXT), REMEDY);

    uint32_t passes;
    assert_fails(prof_passes_left("work", &passes), PROF_ERR_UNAVAILABLE, REMEDY);
    prof_sample *result;
    prof_measurement wanted = {sizeof wanted, .launch = one_kernel, .metrics = "default",
                               .max_ms = 1};
    assert_fails(prof_measure(&wanted, &result), PROF_ERR_UNAVAILABLE, REMEDY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(the_remedy_is_given_and_timing_goes_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
