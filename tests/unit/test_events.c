/* Event timing and the timer, against the fake driver. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "checks.h"
#include "fake_gpu.h"
#include "puppets.h"

#define LEGACY ((fake_stream)0x1)
#define PER_THREAD ((fake_stream)0x2)

static fake_stream new_stream(int device)
{
    fake_use_device(device);
    return fake_stream_create();
}

static void timed_kernel(const char *name, fake_stream stream, uint64_t ns)
{
    assert_ok(prof_start(name, stream));
    fake_kernel(stream, "kernel", ns);
    assert_ok(prof_stop());
}

/* This one runs first, while the driver is untouched. */
static void without_a_context_a_region_has_no_event_time_and_starts_nothing(UNUSED_STATE)
{
    prof_timer *timer;
    assert_ok(prof_timer_create(&timer));
    assert_fails(prof_timer_start(timer, NULL), PROF_ERR_UNAVAILABLE, "cudaSetDevice");
    prof_timer_destroy(timer);

    assert_ok(prof_start("early", NULL));
    assert_false(fake_driver_is_initialised());
    fake_use_device(0);
    fake_kernel(NULL, "first", 10);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("early"), "event_ns"), ABSENT);
    assert_int_equal(uint_of(last_of("early"), "gpu_ns"), 10);
    assert_int_equal(health_of("lost"), 0);
}

static void events_time_a_region_on_its_stream_and_are_pooled(UNUSED_STATE)
{
    INIT(.kernels = PROF_OFF);
    fake_stream stream = new_stream(0), other = new_stream(0);
    uint64_t created = fake_events_created();
    for (int i = 0; i < 100; i++) {
        assert_ok(prof_start("work", stream));
        fake_kernel(stream, "mine", 500 * US);
        fake_kernel(other, "not mine", MS);
        assert_ok(prof_stop());
        assert_int_equal(uint_of(last_of("work"), "event_ns"), 500 * US);
    }
    assert_int_equal(uint_of(totals_of("work"), "event_ns.total"), 50 * MS);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), ABSENT);
    assert_true(fake_events_created() - created <= 2);
}

/* Without CUPTI, only the time that a launch takes shows that it came between the two. */
static void a_launch_between_regions_is_in_neither(UNUSED_STATE)
{
    INIT(.kernels = PROF_OFF);
    fake_stream stream = new_stream(0);
    for (int i = 0; i < 1000; i++) {
        timed_kernel("work", stream, US);
        fake_kernel(stream, "between", MS);
    }
    assert_int_equal(uint_of(totals_of("work"), "event_ns.total"), MS);
}

static void stream_zero_follows_the_callers_flags(UNUSED_STATE)
{
    fake_use_device(0);
    uint64_t legacy = fake_events_recorded_on(LEGACY),
             per_thread = fake_events_recorded_on(PER_THREAD);
    timed_kernel("per thread", NULL, 1);
    assert_int_equal(fake_events_recorded_on(PER_THREAD), per_thread + 2);
    assert_ok((prof_start)("legacy", NULL));
    assert_ok(prof_stop());
    assert_int_equal(fake_events_recorded_on(LEGACY), legacy + 2);
}

static void time_without_a_context(void *stream)
{
    timed_kernel("contextless", stream, 250 * US);
    assert_int_equal(fake_current_device(), -1);
}

static void the_current_context_is_left_as_it_was(UNUSED_STATE)
{
    fake_stream on_second = new_stream(1);
    fake_use_device(0);
    timed_kernel("elsewhere", on_second, MS);
    assert_int_equal(fake_current_device(), 0);
    puppet_do(0, time_without_a_context, on_second);
    puppets_end();

    assert_ok(prof_start("switching", NULL));
    fake_kernel(NULL, "kernel", 2 * MS);
    fake_use_device(1);
    assert_ok(prof_stop());
    assert_int_equal(fake_current_device(), 1);
    assert_int_equal(uint_of(last_of("elsewhere"), "event_ns"), MS);
    assert_int_equal(uint_of(last_of("contextless"), "event_ns"), 250 * US);
    assert_int_equal(uint_of(last_of("switching"), "event_ns"), 2 * MS);
}

static void a_read_is_pending_until_the_gpu_is_done(UNUSED_STATE)
{
    INIT(.wait_ms = 300, .kernels = PROF_OFF);
    fake_stream stuck = new_stream(0), running = new_stream(0);
    fake_stream_hold(stuck);
    timed_kernel("stuck", stuck, MS);
    timed_kernel("running", running, MS);
    assert_int_equal(uint_of(totals_of("running"), "event_ns.count"), 1);
    assert_int_equal(uint_of(pending_totals_of("stuck"), "event_ns.total"), ABSENT);
    prof_sample *last;
    assert_fails(prof_read_last("stuck", &last), PROF_PENDING, "wait_ms");
    assert_int_equal(uint_of(keep(last), "calls"), 1);
    fake_stream_release(stuck);
    assert_int_equal(uint_of(totals_of("stuck"), "event_ns.total"), MS);
}

static void beside_a_capture(void *stream)
{
    timed_kernel("beside", stream, MS);
    assert_int_equal(uint_of(totals_of("beside"), "event_ns.total"), MS);
}

/* The fake aborts if an event enters the capture, or is touched outside relaxed mode. */
static void a_capture_is_left_alone(UNUSED_STATE)
{
    INIT(.wait_ms = 60000);
    fake_stream stream = new_stream(0), stuck = new_stream(0);
    fake_stream_hold(stuck);
    timed_kernel("stuck", stuck, 1);
    assert_ok(prof_start("straddling", stream));
    fake_capture_begin(stream);
    assert_ok(prof_stop());
    timed_kernel("captured", stream, MS);
    assert_ok(prof_start("legacy", LEGACY));
    assert_ok(prof_stop());
    pending_totals_of("stuck"); /* at once, since this thread is capturing */
    fake_stream_release(stuck);
    puppet_do(0, beside_a_capture, new_stream(0));
    puppets_end();
    fake_capture_end(stream);

    assert_int_equal(uint_of(totals_of("captured"), "event_ns.total"), ABSENT);
    assert_int_equal(uint_of(totals_of("captured"), "gpu_ns.total"), ABSENT);
    assert_int_equal(uint_of(totals_of("straddling"), "event_ns.total"), ABSENT);
    assert_int_equal(health_of("lost"), 0);
}

static void no_event_is_touched_after_a_device_reset(UNUSED_STATE)
{
    for (int i = 0; i < 3; i++) {
        fake_stream stream = new_stream(2);
        timed_kernel("before", stream, MS);
        assert_ok(prof_start("across", stream));
        fake_reset_device();
        assert_ok(prof_stop());
    }
    assert_int_equal(uint_of(totals_of("before"), "event_ns.total"), 3 * MS);
    assert_int_equal(health_of("lost.events"), 3);
}

static void a_failed_event_call_is_a_counted_loss(UNUSED_STATE)
{
    static const char *const functions[] = {"cuEventCreate", "cuEventRecord", "cuEventElapsedTime",
                                            "cuStreamGetCtx", "cuEventQuery"};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        fake_fail(functions[i], 999, 0);
        timed_kernel("work", new_stream(3), MS);
        assert_int_equal(uint_of(last_of("work"), "event_ns"), ABSENT);
        assert_int_equal(uint_of(last_of("work"), "gpu_ns"), MS);
        assert_int_equal(health_of("lost.events"), i + 1);
    }
}

static void the_timer_waits_and_prints_one_line(UNUSED_STATE)
{
    prof_timer *timer;
    float milliseconds;
    fake_stream stream = new_stream(0);
    assert_ok(prof_timer_create(&timer));
    assert_fails(prof_timer_stop(timer, NULL, NULL), PROF_ERR_STATE, "not running");
    assert_fails(prof_timer_start(timer, PROF_NO_STREAM), PROF_ERR_INVALID, "needs a stream");
    assert_ok(prof_timer_start(timer, stream));
    fake_kernel(stream, "kernel", 1500 * US);

    char line[64] = "";
    FILE *real_stdout = stdout;
    stdout = fmemopen(line, sizeof line, "w");
    prof_status status = prof_timer_stop(timer, "100%s\n", &milliseconds);
    fclose(stdout);
    stdout = real_stdout;
    assert_ok(status);
    assert_true(milliseconds == 1.5F);
    assert_string_equal(line, "100%s\\x0a: 1.500 ms\n");

    fake_capture_begin(stream);
    assert_fails(prof_timer_start(timer, stream), PROF_ERR_STATE, "captured");
    fake_capture_end(stream);
    prof_timer_destroy(timer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(without_a_context_a_region_has_no_event_time_and_starts_nothing),
        TEST(events_time_a_region_on_its_stream_and_are_pooled),
        TEST(a_launch_between_regions_is_in_neither),
        TEST(stream_zero_follows_the_callers_flags),
        TEST(the_current_context_is_left_as_it_was),
        TEST(a_read_is_pending_until_the_gpu_is_done),
        TEST(a_capture_is_left_alone),
        TEST(no_event_is_touched_after_a_device_reset),
        TEST(a_failed_event_call_is_a_counted_loss),
        TEST(the_timer_waits_and_prints_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
