/* Awkward GPUs, clocks and other tools, through the fakes and under the test clock. */
#include "gpu_test.h"
#include "test_clock.h"

#include "core/base.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define THREADS 8
#define LAUNCHES_EACH 3000 /* several buffers' worth */
#define HOUR_NS (3600000 * MS)

static void launch_in(const char *region, const char *function, fake_operation operation)
{
    assert_ok(prof_start(region, PROF_NO_STREAM));
    fake_launch(&(fake_call){function, stream, &operation, .count = 1});
    assert_ok(prof_stop());
}

static void kernel_in(const char *region, fake_stream on, uint64_t ns)
{
    assert_ok(prof_start(region, on));
    fake_kernel(on, "kernel", ns);
    assert_ok(prof_stop());
}

static fake_operation kernel_at(uint64_t start_ns, uint64_t end_ns)
{
    return (fake_operation){.name = "kernel", .has_times = true, .start = start_ns, .end = end_ns};
}

static void every_form_of_launch_is_attributed(UNUSED_STATE)
{
    static const char *const forms[] = {"cuLaunchKernel",
                                        "cuLaunchKernel_ptsz",
                                        "cuLaunchKernelEx",
                                        "cuLaunchKernelEx_ptsz",
                                        "cuLaunchCooperativeKernel",
                                        "cuLaunchCooperativeKernel_ptsz",
                                        "cuLaunchCooperativeKernelMultiDevice",
                                        "cuLaunch",
                                        "cuLaunchGrid",
                                        "cuLaunchGridAsync",
                                        "cuGraphLaunch",
                                        "cuGraphLaunch_ptsz",
                                        "cuMemcpy_ptds",
                                        "cuMemcpyAsync_ptsz",
                                        "cuMemcpy2DUnaligned_v2",
                                        "cuMemcpy3DPeerAsync_ptsz",
                                        "cuMemsetD2D16Async_ptsz"};
    for (size_t i = 0; i < PROFI_COUNT(forms); i++) {
        fake_kind kind = strstr(forms[i], "Memcpy")   ? FAKE_MEMCPY
                         : strstr(forms[i], "Memset") ? FAKE_MEMSET
                                                      : FAKE_KERNEL;
        launch_in(forms[i], forms[i], (fake_operation){kind, "work", .ns = 1 + i});
    }
    for (size_t i = 0; i < PROFI_COUNT(forms); i++)
        assert_int_equal(uint_of(last_of(forms[i]), "gpu_ns"), 1 + i);
    assert_int_equal(health_of("lost"), 0);
}

typedef struct {
    pthread_t thread;
    char name[2];
    uint64_t ns, id;
    atomic_int misplaced, instances;
} launcher;

static pthread_barrier_t all_ready;

static void *launch_many(void *argument)
{
    launcher *self = argument;
    self->id = (uint64_t)gettid();
    fake_use_device(0);
    fake_stream own = fake_stream_create();
    pthread_barrier_wait(&all_ready);
    for (int i = 0; i < LAUNCHES_EACH; i++) {
        prof_start(self->name, own);
        fake_kernel(own, self->name, self->ns);
        prof_stop();
    }
    return NULL;
}

static void check_instance(const prof_sample *instance, void *launchers)
{
    launcher *owner = (launcher *)launchers + (*prof_sample_name(instance) - 'a');
    owner->instances++;
    owner->misplaced +=
        uint_of(instance, "thread") != owner->id || uint_of(instance, "gpu_ns") != owner->ns;
}

static void eight_threads_each_own_their_launches(UNUSED_STATE)
{
    for (int shared = 0; shared < 2; shared++) {
        launcher launchers[THREADS] = {0};
        fake_cupti_behave((fake_cupti_behaviour){.shared_buffers = shared});
        INIT(.wait_ms = 60000);
        assert_ok(prof_subscribe(check_instance, launchers));
        pthread_barrier_init(&all_ready, NULL, THREADS);
        for (launcher *each = launchers; each < launchers + THREADS; each++) {
            each->ns = 1 + (uint64_t)(each - launchers);
            each->name[0] = (char)('a' + (each - launchers));
            assert_int_equal(pthread_create(&each->thread, NULL, launch_many, each), 0);
        }
        for (launcher *each = launchers; each < launchers + THREADS; each++)
            pthread_join(each->thread, NULL);
        pthread_barrier_destroy(&all_ready);
        assert_ok(prof_flush(NULL));
        for (launcher *each = launchers; each < launchers + THREADS; each++) {
            const prof_sample *table = kernels_of(each->name);
            assert_int_equal(prof_sample_child_count(table), 1);
            assert_int_equal(uint_of(child_named(table, each->name), "calls"), LAUNCHES_EACH);
            assert_int_equal(each->instances, LAUNCHES_EACH);
            assert_int_equal(each->misplaced, 0);
        }
        assert_int_equal(health_of("lost"), 0);
        assert_ok(prof_shutdown());
    }
}

static void taken_buffers_are_noticed_and_give_no_zero(UNUSED_STATE)
{
    static const struct {
        const char *function;
        fake_kind kind;
    } first_after[] = {{"cuLaunchKernel", FAKE_KERNEL},
                       {"cuGraphLaunch", FAKE_KERNEL},
                       {"cuMemcpyAsync", FAKE_MEMCPY},
                       {"cuMemsetD8Async", FAKE_MEMSET}};
    for (size_t i = 0; i < PROFI_COUNT(first_after); i++) {
        kernel_in("before", stream, 5);
        assert_ok(prof_flush(NULL));
        fake_cupti_take_buffers();
        for (int round = 0; round < 100; round++)
            launch_in("after", first_after[i].function,
                      (fake_operation){first_after[i].kind, "work", .ns = 7});
        test_clock_advance(10000 * MS); /* the wait for their records runs out */

        assert_int_equal(uint_of(totals_of("after"), "gpu_ns.total"), ABSENT);
        assert_int_equal(uint_of(totals_of("before"), "gpu_ns.total"), 5);
        assert_int_equal(uint_of(source_named("kernels"), "warning"), 1);
        assert_contains(report_as(PROF_REPORT_TEXT), "another tool may have taken its buffers");
        assert_ok(prof_shutdown());
    }
}

static void no_call_outwaits_its_deadline_for_a_kernel_that_never_ends(UNUSED_STATE)
{
    prof_interval *interval;
    prof_sample *sample;
    INIT(.wait_ms = 20);
    assert_ok(prof_interval_create("endless", &interval));
    fake_stream_hold(stream);
    kernel_in("endless", stream, 1);

    assert_int_equal(uint_of(pending_totals_of("endless"), "gpu_ns.total"), ABSENT);
    assert_fails(prof_flush(NULL), PROF_PENDING, "has not finished");
    assert_int_equal(prof_read_last("endless", &sample), PROF_PENDING);
    assert_int_equal(uint_of(keep(sample), "gpu_ns"), ABSENT);
    assert_int_equal(prof_read_kernels(NULL, &sample), PROF_PENDING);
    assert_int_equal(uint_of(keep(sample), "kernel_ns"), ABSENT);
    assert_int_equal(prof_interval_read(interval, &sample), PROF_PENDING);
    assert_int_equal(uint_of(keep(sample), "calls"), 1);
    assert_contains(report_as(PROF_REPORT_JSON), "\"pending\": true");
    assert_int_equal(prof_detach(), PROF_PENDING);
    prof_interval_destroy(interval);
    assert_ok(prof_shutdown());

    kernel_in("next run", fake_stream_create(), 3);
    assert_int_equal(uint_of(last_of("next run"), "gpu_ns"), 3);
    fake_stream_release(stream);
}

static void a_kernel_that_seems_to_precede_its_launch_keeps_its_region(UNUSED_STATE)
{
    assert_ok(prof_init(NULL));
    static const uint64_t leads[] = {1, 50 * US, 500 * MS};
    for (size_t i = 0; i < PROFI_COUNT(leads); i++) {
        uint64_t start = test_clock_wall(test_clock_now()) - leads[i];
        launch_in("early", "cuLaunchKernel", kernel_at(start, start + 9));
        assert_int_equal(uint_of(last_of("early"), "gpu_ns"), 9);
    }
    assert_int_equal(
        uint_of(prof_sample_child(read_with(prof_read_devices), 0), "launch_delay_ns.max"), 0);
    assert_int_equal(health_of("lost"), 0);
}

static void durations_stay_right_when_the_wall_clock_steps_back(UNUSED_STATE)
{
    assert_ok(prof_init(NULL));
    for (int step = 0; step < 3; step++) {
        uint64_t start = test_clock_wall(test_clock_now()) + US;
        launch_in("work", "cuLaunchKernel", kernel_at(start, start + MS));
        test_clock_advance(10 * MS);
        assert_ok(prof_flush(NULL));
        test_clock_step_wall(-(int64_t)HOUR_NS);
        health_of("lost");
        test_clock_advance(10 * MS);
    }
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), 3 * MS);
    assert_int_equal(uint_of(prof_sample_child(read_with(prof_read_devices), 0), "span_ns"),
                     41 * MS);
}

static void *release_later(void *held)
{
    sleep_ms(50);
    fake_stream_release(held);
    return NULL;
}

static void reads_wait_for_another_device_and_touch_no_other(UNUSED_STATE)
{
    pthread_t releaser;
    INIT(.wait_ms = 60000);
    fake_use_device(2);
    fake_stream on_third = fake_stream_create();
    fake_stream_hold(on_third);
    kernel_in("work", on_third, MS);
    fake_use_device(1);
    kernel_in("work", NULL, MS);
    assert_int_equal(pthread_create(&releaser, NULL, release_later, on_third), 0);
    const prof_sample *work = totals_of("work"), *devices = read_with(prof_read_devices);
    pthread_join(releaser, NULL);

    assert_int_equal(uint_of(work, "gpu_ns.total"), 2 * MS);
    assert_int_equal(uint_of(work, "event_ns.total"), 2 * MS);
    assert_int_equal(prof_sample_child_count(devices), 2);
    assert_int_equal(uint_of(child_named(devices, "Fake GPU 1"), "kernel_ns"), MS);
    assert_int_equal(uint_of(child_named(devices, "Fake GPU 2"), "kernel_ns"), MS);
    assert_int_equal(fake_current_device(), 1);
}

static void regions_after_a_device_reset_are_whole(UNUSED_STATE)
{
    prof_timer *timer;
    assert_ok(prof_timer_create(&timer));
    for (uint64_t round = 1; round <= 3; round++) {
        fake_use_device(3);
        fake_stream own = fake_stream_create();
        kernel_in("work", own, MS);
        assert_int_equal(uint_of(totals_of("work"), "event_ns.total"), round * MS);
        assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), round * MS);
        assert_ok(prof_timer_start(timer, own));
        fake_reset_device();
        assert_fails(prof_timer_stop(timer, NULL, NULL), PROF_ERR_UNAVAILABLE, "is gone");
    }
    prof_timer_destroy(timer);
}

int main(void)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    const struct CMUnitTest tests[] = {
        GPU_TEST(every_form_of_launch_is_attributed),
        GPU_TEST(eight_threads_each_own_their_launches),
        GPU_TEST(taken_buffers_are_noticed_and_give_no_zero),
        GPU_TEST(no_call_outwaits_its_deadline_for_a_kernel_that_never_ends),
        GPU_TEST(a_kernel_that_seems_to_precede_its_launch_keeps_its_region),
        GPU_TEST(durations_stay_right_when_the_wall_clock_steps_back),
        GPU_TEST(reads_wait_for_another_device_and_touch_no_other),
        GPU_TEST(regions_after_a_device_reset_are_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
