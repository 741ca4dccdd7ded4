/* A region that was only partly measured is in no minimum, mean or rate. */
#include "saved_files.h"

#include "fake_gpu.h"
#include "puppets.h"
#include "runtime/api.h"

int cuCtxSynchronize(void);

static void start(const char *name)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
}

static void kernel(void *unused)
{
    (void)unused;
    fake_use_device(0);
    fake_kernel(NULL, "kernel", 1000);
}

static void record_flops(void *unused)
{
    (void)unused;
    assert_ok(prof_record_uint("flops", 1000));
}

static void synchronise(void *unused)
{
    (void)unused;
    assert_int_equal(cuCtxSynchronize(), 0);
}

static void kernel_on_another_thread(void *unused)
{
    puppet_do(0, kernel, unused);
}

/* One whole step, and then one in which this happens during a pause. */
static const prof_sample *steps_paused_for(void (*act)(void *))
{
    INIT(.events = PROF_OFF);
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        start("step");
        start("inner");
        kernel(NULL);
        record_flops(NULL);
        assert_ok(is_cut ? prof_pause() : prof_resume());
        act(NULL);
        assert_ok(prof_resume());
        assert_ok(prof_stop());
        assert_ok(prof_stop());
    }
    assert_int_equal(uint_of(totals_of("step"), "calls"), 2);
    assert_int_equal(uint_of(totals_of("step"), "host_ns.count"), 2);
    assert_int_equal(health_of("lost"), 0);
    return totals_of("step");
}

static void a_launch_in_a_pause_cuts_the_regions_around_it(UNUSED_STATE)
{
    const prof_sample *step = steps_paused_for(kernel);
    assert_int_equal(uint_of(step, "gpu_ns.count"), 1);
    assert_int_equal(uint_of(step, "gpu_ns.min"), 2000);
    assert_int_equal(uint_of(step, "gpu_ns.total"), 3000);
    assert_close(double_of(totals_of("inner"), "flops_per_second"), 5e8);
}

static void a_value_in_a_pause_cuts_its_region(UNUSED_STATE)
{
    steps_paused_for(record_flops);
    assert_int_equal(uint_of(totals_of("inner"), "flops.min"), 2000);
}

static void a_wait_in_a_pause_cuts_its_region(UNUSED_STATE)
{
    steps_paused_for(synchronise);
    assert_int_equal(uint_of(last_of("step"), "sync_ns"), ABSENT);
}

static void a_launch_in_a_pause_cuts_other_threads_work(UNUSED_STATE)
{
    const prof_sample *step = steps_paused_for(kernel_on_another_thread);
    assert_int_equal(uint_of(step, "gpu_ns.count"), 2);
    assert_int_equal(uint_of(step, "other_threads_gpu_ns.min"), 1000);
    puppets_end();
}

static void a_launch_in_a_pause_cuts_spans_and_ranges(UNUSED_STATE)
{
    INIT(.events = PROF_OFF);
    prof_span span;
    uint64_t range;
    assert_ok(profi_range_start("range", &range));
    assert_ok(prof_span_begin("span", &span));
    assert_ok(prof_pause());
    assert_ok(prof_span_enter(span));
    kernel(NULL);
    assert_ok(prof_span_leave());
    assert_ok(prof_resume());
    assert_ok(prof_span_end(span));
    assert_ok(profi_range_end(range));
    assert_int_equal(uint_of(last_of("span"), "gpu_ns"), ABSENT);
    assert_int_equal(uint_of(last_of("range"), "gpu_ns"), ABSENT);
}

static const prof_sample *step_in_tree(void)
{
    return child_named(read_with(prof_read_tree), "step");
}

static void an_unfinished_instance_spoils_no_mean_and_no_self_time(UNUSED_STATE)
{
    INIT(.events = PROF_OFF);
    start("step");
    kernel_on_another_thread(NULL);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(step_in_tree(), "all_threads_gpu_ns.mean"), 1000);
    uint64_t host_ns = uint_of(step_in_tree(), "self_ns");
    assert_int_equal(uint_of(totals_of("step"), "host_ns.total"), host_ns);

    start("step");
    region("inner");
    kernel_on_another_thread(NULL);
    sleep_ms((unsigned)(host_ns / MS / 50 + 1));
    assert_int_equal(uint_of(step_in_tree(), "all_threads_gpu_ns.total"), 2000);
    assert_int_equal(uint_of(step_in_tree(), "all_threads_gpu_ns.mean"), ABSENT);
    assert_int_equal(uint_of(step_in_tree(), "self_ns"), ABSENT);
    assert_ok(prof_pause());
    kernel(NULL);
    assert_ok(prof_resume());
    assert_ok(prof_stop());
    assert_int_equal(uint_of(step_in_tree(), "all_threads_gpu_ns.mean"), ABSENT);
    assert_int_not_equal(uint_of(step_in_tree(), "self_ns"), ABSENT);
    puppets_end();
}

static void the_region_that_starts_a_delayed_run_is_not_recorded(UNUSED_STATE)
{
    setenv("GPUPROF_DELAY_MS", "3600000", 1);
    region("cold");
    unsetenv("GPUPROF_DELAY_MS");
    assert_int_equal(prof_sample_child_count(read_with(prof_read_tree)), 0);
}

static uint64_t run_ns(void)
{
    sleep_ms(2);
    uint64_t ns = uint_of(read_with(prof_read_tree), "run_ns");
    sleep_ms(2);
    return ns;
}

static void a_window_counts_the_regions_that_it_cuts_only_in_totals(UNUSED_STATE)
{
    INIT(.events = PROF_OFF, .output = "t.gpuprof");
    uint64_t middles[4];
    start("all");
    for (int step = 0; step < 4; step++) {
        start("step");
        kernel(NULL);
        middles[step] = run_ns();
        kernel(NULL);
        record_flops(NULL);
        assert_ok(prof_stop());
    }
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());

    prof_trace *trace;
    prof_sample *step, *all;
    prof_window window = {middles[1], middles[3]};
    assert_ok(prof_trace_open(&(const char *){"t.gpuprof"}, 1, &window, &trace));
    assert_ok(prof_trace_read(trace, "step", &step));
    assert_ok(prof_trace_read(trace, "all", &all));
    prof_trace_close(trace);
    assert_int_equal(uint_of(keep(step), "calls"), 3);
    assert_int_equal(uint_of(step, "gpu_ns.total"), 4000);
    assert_int_equal(uint_of(step, "gpu_ns.count"), 1);
    assert_int_equal(uint_of(step, "host_ns.count"), 1);
    assert_int_equal(uint_of(step, "flops.count"), 1);
    assert_int_equal(uint_of(keep(all), "calls"), 1);
    assert_int_equal(uint_of(all, "host_ns.total"), window.to_ns - window.from_ns);
    assert_int_equal(uint_of(all, "host_ns.mean"), ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_launch_in_a_pause_cuts_the_regions_around_it),
        TEST_IN_FOLDER(a_value_in_a_pause_cuts_its_region),
        TEST_IN_FOLDER(a_wait_in_a_pause_cuts_its_region),
        TEST_IN_FOLDER(a_launch_in_a_pause_cuts_other_threads_work),
        TEST_IN_FOLDER(a_launch_in_a_pause_cuts_spans_and_ranges),
        TEST_IN_FOLDER(an_unfinished_instance_spoils_no_mean_and_no_self_time),
        TEST_IN_FOLDER(the_region_that_starts_a_delayed_run_is_not_recorded),
        TEST_IN_FOLDER(a_window_counts_the_regions_that_it_cuts_only_in_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
