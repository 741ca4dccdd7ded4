/* Timing one instance in N, switching kernel tracing, and detaching, against the fakes. */
#include "gpu_test.h"

#include <pthread.h>
#include <stdatomic.h>

#define ANOTHER_SUBSCRIBER 39

static void timed_kernel(const char *region, uint64_t ns)
{
    assert_ok(prof_start(region, stream));
    fake_kernel(stream, "kernel", ns);
    assert_ok(prof_stop());
}

static void one_instance_of_each_name_in_n_gets_events(UNUSED_STATE)
{
    INIT(.events_every = 10);
    timed_kernel("rare", US);
    for (uint64_t i = 0; i < 1000; i++) {
        timed_kernel("layer", (i % 10 + 1) * US);
        timed_kernel("other", US);
    }
    const prof_sample *layer = totals_of("layer");
    assert_int_equal(uint_of(layer, "calls"), 1000);
    assert_int_equal(uint_of(layer, "gpu_ns.count"), 1000);
    assert_int_equal(uint_of(layer, "event_ns.count"), 100);
    assert_in_range(uint_of(layer, "event_ns.mean"), 5200, 5800); /* not always the same layer */
    assert_int_equal(uint_of(totals_of("other"), "event_ns.count"), 100);
    assert_int_equal(uint_of(totals_of("rare"), "event_ns.count"), 1);
    assert_in_range(fake_events_recorded_on(stream), 201, 2 * 201); /* neighbours may share one */
    assert_contains(report_as(PROF_REPORT_TEXT), "timed");
    assert_null(strstr(report_as(PROF_REPORT_TEXT), " 100 ns "));
    assert_int_equal(health_of("lost"), 0);
}

static void tracing_switches_off_and_on(UNUSED_STATE)
{
    timed_kernel("work", 10);
    assert_ok(prof_start("across", PROF_NO_STREAM));
    assert_ok(prof_switch_kernels(PROF_OFF));
    assert_ok(prof_switch_kernels(PROF_OFF));
    assert_false(fake_cupti_slows_launches());
    assert_contains(prof_sample_detail(source_named("kernels")), "switched off");
    timed_kernel("work", 1000);
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), ABSENT);
    assert_int_equal(uint_of(last_of("work"), "event_ns"), 1000);
    assert_ok(prof_switch_kernels(PROF_ON));
    assert_ok(prof_switch_kernels(PROF_ON));
    timed_kernel("work", 20);
    assert_ok(prof_stop());

    assert_int_equal(uint_of(totals_of("work"), "calls"), 3);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.count"), 2);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), 30);
    assert_int_equal(uint_of(last_of("across"), "gpu_ns"), ABSENT);
    assert_int_equal(health_of("lost"), 0);
    assert_ok(prof_switch_kernels(PROF_OFF));
    assert_ok(prof_shutdown());
    assert_false(fake_cupti_is_subscribed());
}

static bool has_utilization(void)
{
    return prof_sample_find(prof_sample_child(read_with(prof_read_devices), 0), "utilization");
}

/* On a new stream, since a fake stream's time stands still between its kernels. */
static void kernel_now(void)
{
    sleep_ms(2);
    fake_kernel(fake_stream_create(), "kernel", 10);
    sleep_ms(2);
}

static void time_that_was_not_recorded_is_not_called_idle(UNUSED_STATE)
{
    assert_ok(prof_pause());
    kernel_now();
    assert_ok(prof_resume());
    kernel_now();
    assert_ok(prof_pause());
    kernel_now();
    assert_true(has_utilization());
    assert_ok(prof_resume());
    kernel_now();
    assert_false(has_utilization());
    assert_ok(prof_shutdown());

    INIT();
    kernel_now();
    assert_ok(prof_switch_kernels(PROF_OFF));
    assert_true(has_utilization());
    assert_ok(prof_switch_kernels(PROF_ON));
    kernel_now();
    assert_contains(report_as(PROF_REPORT_TEXT), "idle time is unknown");
}

static void a_run_without_tracing_can_begin_it(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    assert_fails(prof_switch_kernels(PROF_SWITCH_DEFAULT), PROF_ERR_INVALID, "PROF_ON");
    fake_fail("cuptiSubscribe", ANOTHER_SUBSCRIBER, 0);
    assert_fails(prof_switch_kernels(PROF_ON), PROF_ERR_UNAVAILABLE, "another tool");
    assert_ok(prof_switch_kernels(PROF_ON));
    timed_kernel("work", 10);
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), 10);
}

static void switching_off_gives_up_unfinished_work_and_says_so(UNUSED_STATE)
{
    INIT(.wait_ms = 20, .events = PROF_OFF);
    fake_stream_hold(stream);
    timed_kernel("work", 10);
    assert_int_equal(prof_switch_kernels(PROF_OFF), PROF_PENDING);
    fake_stream_release(stream);
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), ABSENT);
    assert_int_equal(health_of("lost"), 1);
}

static atomic_bool finished;

static void *launch_until_finished(void *unused)
{
    while (!atomic_load(&finished)) {
        prof_start("work", PROF_NO_STREAM);
        for (int i = 0; i < 3; i++)
            fake_kernel(stream, "kernel", 10);
        prof_stop();
    }
    return unused;
}

static void under_load_each_instance_is_right_or_has_no_gpu_time(UNUSED_STATE)
{
    INIT(.wait_ms = 60000);
    timed_kernel("work", 30);
    pthread_t launcher;
    assert_int_equal(pthread_create(&launcher, NULL, launch_until_finished, NULL), 0);
    for (int i = 0; i < 60; i++) {
        assert_ok(prof_switch_kernels(i % 2 ? PROF_ON : PROF_OFF));
        sleep_ms(1);
    }
    atomic_store(&finished, true);
    pthread_join(launcher, NULL);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.min"), 30);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.max"), 30);
}

static void detaching_takes_cupti_out_and_events_go_on(UNUSED_STATE)
{
    timed_kernel("work", 10);
    assert_ok(prof_detach());
    assert_false(fake_cupti_is_in_process());
    assert_ok(prof_detach());
    assert_false(fake_cupti_is_in_process());
    assert_contains(prof_sample_detail(source_named("kernels")), "detached");
    INIT();
    assert_false(fake_cupti_is_subscribed());
    timed_kernel("work", 1000);
    assert_int_equal(uint_of(last_of("work"), "event_ns"), 1000);

    assert_ok(prof_switch_kernels(PROF_ON));
    timed_kernel("work", 20);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), 30);
    assert_int_equal(health_of("lost"), 0);
}

static void detaching_after_a_run_spares_another_tool(UNUSED_STATE)
{
    timed_kernel("work", 10);
    assert_ok(prof_shutdown());
    fake_fail("cuptiSubscribe", ANOTHER_SUBSCRIBER, 0);
    assert_ok(prof_detach());
    assert_true(fake_cupti_is_in_process());
    assert_ok(prof_detach());
    assert_false(fake_cupti_is_in_process());
}

static void detaching_ends_the_memory_figures(UNUSED_STATE)
{
    assert_int_equal(uint_of(gauges_now("memory", NULL), "device_memory.held_bytes"), 0);
    assert_ok(prof_start("across", PROF_NO_STREAM));
    assert_ok(prof_detach());
    fake_free("cuMemFree_v2", fake_allocate("cuMemAlloc_v2", 100));
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("across"), "device_memory.allocated_bytes"), ABSENT);
}

static void detaching_waits_for_no_kernel_and_breaks_no_capture(UNUSED_STATE)
{
    INIT(.wait_ms = 20);
    fake_stream_hold(stream);
    timed_kernel("work", 10);
    assert_int_equal(prof_detach(), PROF_PENDING);
    fake_stream_release(stream);
    fake_capture_begin(stream);
    assert_fails(prof_detach(), PROF_ERR_STATE, "capture");
    fake_capture_end(stream);
    INIT(.wait_ms = 60000);
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GPU_TEST(one_instance_of_each_name_in_n_gets_events),
        GPU_TEST(tracing_switches_off_and_on),
        GPU_TEST(time_that_was_not_recorded_is_not_called_idle),
        GPU_TEST(a_run_without_tracing_can_begin_it),
        GPU_TEST(switching_off_gives_up_unfinished_work_and_says_so),
        GPU_TEST(under_load_each_instance_is_right_or_has_no_gpu_time),
        GPU_TEST(detaching_takes_cupti_out_and_events_go_on),
        GPU_TEST(detaching_after_a_run_spares_another_tool),
        GPU_TEST(detaching_ends_the_memory_figures),
        GPU_TEST(detaching_waits_for_no_kernel_and_breaks_no_capture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
