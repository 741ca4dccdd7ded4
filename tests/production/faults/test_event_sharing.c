/* What an event-timed region asks of the driver, and when it shares an event, under the test clock.
 */
#include "gpu_test.h"
#include "puppets.h"
#include "test_clock.h"

#include "cuda/tracing.h"

#define LEGACY ((fake_stream)0x1)
#define REGIONS UINT64_C(2000)

static void launch(fake_stream on, uint64_t ns)
{
    fake_kernel(on, "kernel", ns);
    test_clock_advance(2 * US);
}

static void timed_kernel(const char *name, fake_stream on, uint64_t ns)
{
    assert_ok(prof_start(name, on));
    launch(on, ns);
    assert_ok(prof_stop());
}

typedef struct {
    double calls, events;
} cost;

static cost cost_of_loop(fake_stream on, uint64_t gap_ns)
{
    static int loops;
    char name[32];
    snprintf(name, sizeof name, "loop %d", ++loops);
    launch(on, 1);
    assert_ok(prof_flush(NULL)); /* the devices are described once */
    uint64_t calls = fake_driver_calls(), events = fake_events_recorded_on(on);
    for (uint64_t i = 0; i < REGIONS; i++) {
        timed_kernel(name, on, (1 + i % 2) * US);
        test_clock_advance(gap_ns);
    }
    const prof_sample *totals = totals_of(name);
    assert_int_equal(uint_of(totals, "event_ns.count"), REGIONS);
    assert_int_equal(uint_of(totals, "event_ns.total"), REGIONS * 1500);
    cost each = {(double)(fake_driver_calls() - calls) / REGIONS,
                 (double)(fake_events_recorded_on(on) - events) / REGIONS};
    print_message("%.2f driver calls and %.2f events a region\n", each.calls, each.events);
    return each;
}

/* Leaves enough pairs in the pool, with both their events, for any later loop. */
static void create_events(void)
{
    fake_stream_hold(stream);
    for (uint64_t i = 0; i < REGIONS + 10; i++) {
        timed_kernel("warm-up", stream, US);
        test_clock_advance(2 * US);
    }
    fake_stream_release(stream);
}

/* The first loop is on a new device, so it pays for creating its events too. */
static void assert_loops_cost(int device, double most_calls)
{
    fake_use_device(device);
    stream = fake_stream_create();
    cost first = cost_of_loop(stream, 100);
    create_events();
    cost own = cost_of_loop(stream, 100), legacy = cost_of_loop(LEGACY, 100);
    assert_true(first.calls <= most_calls && first.events <= 1.1);
    assert_true(own.calls <= most_calls && own.events <= 1.1);
    assert_true(legacy.calls <= most_calls && legacy.events <= 1.1);
}

static void a_region_in_a_loop_takes_four_calls_and_one_event(UNUSED_STATE)
{
    INIT();
    assert_loops_cost(1, 4);
    cost apart = cost_of_loop(stream, 2 * US);
    assert_true(apart.calls <= 4 && apart.events == 2);
}

/* On a GPU, a wait for an event returns sooner than the clock can tell from no call at all. */
static void without_kernels_a_wait_between_two_regions_is_in_neither(UNUSED_STATE)
{
    INIT(.kernels = PROF_OFF);
    create_events();
    fake_stream slow = fake_stream_create();
    launch(slow, 1000 * MS);
    fake_stream_hold(stream);
    timed_kernel("work", stream, US);
    fake_stream_wait(stream, slow);
    timed_kernel("work", stream, US);
    fake_stream_release(stream);
    assert_int_equal(uint_of(totals_of("work"), "event_ns.max"), US);
    cost each = cost_of_loop(stream, 100);
    assert_true(each.calls <= 11 && each.events == 2);
}

static void nested_regions_share_events_and_keep_their_own_times(UNUSED_STATE)
{
    create_events(); /* a region that creates an event shares none */
    assert_ok(prof_flush(NULL));
    uint64_t before = fake_events_recorded_on(stream);
    fake_stream_hold(stream); /* or an event could be given back just before it is to be shared */
    for (int i = 0; i < 100; i++) {
        assert_ok(prof_start("outer", stream));
        timed_kernel("first", stream, US);
        timed_kernel("empty", fake_stream_create(), 0);
        timed_kernel("second", stream, 2 * US);
        timed_kernel("third", stream, 4 * US);
        assert_ok(prof_stop());
    }
    fake_stream_release(stream);
    assert_int_equal(fake_events_recorded_on(stream) - before, 1 + 100 * 4);
    assert_int_equal(uint_of(totals_of("outer"), "event_ns.total"), 700 * US);
    assert_int_equal(uint_of(totals_of("first"), "event_ns.total"), 100 * US);
    assert_int_equal(uint_of(totals_of("third"), "event_ns.total"), 400 * US);
}

static void launch_in_no_time(void *unused)
{
    (void)unused;
    fake_kernel(stream, "between", MS);
}

/* The clock stands still here, so only the callbacks can show that the stream has changed. */
static void work_between_two_regions_is_in_neither(UNUSED_STATE)
{
    fake_stream slow = fake_stream_create();
    launch(slow, 1000 * MS);
    timed_kernel("work", stream, US);
    launch_in_no_time(NULL);
    timed_kernel("work", stream, US);
    puppet_do(0, launch_in_no_time, NULL);
    puppets_end();
    timed_kernel("work", stream, US);
    fake_stream_wait(stream, slow);
    timed_kernel("work", stream, US);
    assert_int_equal(uint_of(totals_of("work"), "event_ns.count"), 4);
    assert_int_equal(uint_of(totals_of("work"), "event_ns.max"), US);
}

static void a_change_of_device_between_regions_is_noticed(UNUSED_STATE)
{
    for (int i = 0; i < 6; i++) {
        fake_use_device(i % 2);
        timed_kernel("work", LEGACY, US);
    }
    assert_ok(prof_start("work", LEGACY));
    launch(LEGACY, US);
    fake_use_device(0);
    launch(LEGACY, MS);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(totals_of("work"), "event_ns.count"), 7);
    assert_int_equal(uint_of(totals_of("work"), "event_ns.total"), 7 * US);
}

/* The fake aborts if an event enters the capture. */
static void a_stream_that_joins_an_unseen_capture_gets_no_event(UNUSED_STATE)
{
    fake_stream origin = fake_stream_create();
    fake_capture_begin(origin);
    timed_kernel("before", stream, US);
    assert_ok(prof_start("across", stream));
    fake_stream_wait(stream, origin);
    assert_ok(prof_stop());
    assert_ok(prof_start("inside", stream));
    assert_ok(prof_stop());
    fake_graph_destroy(fake_capture_end(origin));
    assert_int_equal(uint_of(last_of("before"), "event_ns"), US);
    assert_int_equal(uint_of(last_of("across"), "event_ns"), ABSENT);
    assert_int_equal(uint_of(last_of("inside"), "event_ns"), ABSENT);
}

static void each_way_to_end_a_context_spares_its_events(UNUSED_STATE)
{
    static const char *const functions[] = {"cuCtxDestroy_v2", "cuDevicePrimaryCtxReset_v2",
                                            "cuDevicePrimaryCtxRelease_v2", "cuCtxDetach",
                                            "cuGreenCtxDestroy"};
    for (uint64_t i = 0; i < PROFI_COUNT(functions); i++) {
        fake_use_device(40);
        timed_kernel("before", LEGACY, US);
        assert_ok(prof_start("across", LEGACY));
        fake_end_context(functions[i]);
        fake_use_device(40);
        assert_ok(prof_stop());
        assert_int_equal(uint_of(totals_of("before"), "event_ns.count"), i + 1);
        assert_int_equal(health_of("lost.events"), i + 1);
    }
}

static int teardowns;

static void count_teardown(void)
{
    teardowns++;
}

static void release_context(void *unused)
{
    (void)unused;
    fake_use_device(41);
    fake_release_context();
}

static void only_a_release_that_may_be_the_last_waits(UNUSED_STATE)
{
    static const profi_tracing_hooks hooks = {.before_teardown = count_teardown};
    INIT();
    profi_tracing_set_hooks(&hooks);
    fake_retain_context(41);
    for (int i = 0; i < 100; i++) {
        fake_retain_context(41);
        fake_retain_context(41);
        timed_kernel("transfer", LEGACY, US);
        fake_release_context();
        fake_release_context();
    }
    assert_int_equal(teardowns, 0);
    fake_release_context();
    assert_int_equal(teardowns, 1);

    fake_retain_context(41); /* this creates it */
    fake_release_context();
    assert_int_equal(teardowns, 2);

    fake_retain_context(41);
    fake_retain_context(41);
    puppet_do(0, release_context, NULL); /* the other holder leaves first */
    puppets_end();
    fake_release_context();
    assert_int_equal(teardowns, 4);
    profi_tracing_set_hooks(NULL);
    assert_int_equal(uint_of(totals_of("transfer"), "event_ns.count"), 100);
}

/* On an idle stream, whatever the host does after the first event counts in the region's time. */
static void a_region_whose_start_creates_events_records_a_new_one(UNUSED_STATE)
{
    INIT();
    fake_use_device(42);
    stream = fake_stream_create();
    fake_stream_hold(stream);
    int with_creation = 0, with_both = 0;
    for (int i = 0; i < 100; i++) {
        uint64_t created = fake_events_created(), recorded = fake_events_recorded_on(stream);
        timed_kernel("work", stream, US);
        with_creation += fake_events_created() > created;
        with_both +=
            fake_events_created() > created && fake_events_recorded_on(stream) == recorded + 2;
    }
    fake_stream_release(stream);
    assert_in_range(with_creation, 2, 10);
    assert_int_equal(with_both, with_creation);
}

static void finished_regions_are_timed_while_later_ones_wait(UNUSED_STATE)
{
    INIT(.wait_ms = 60000, .kernels = PROF_OFF);
    for (int round = 1; round < 40; round += 7) {
        for (int i = 0; i < round; i++)
            timed_kernel("finished", stream, US);
        fake_stream_hold(stream);
        for (int i = 0; i < 40 - round; i++)
            timed_kernel("waiting", stream, 2 * US);
        assert_int_equal(uint_of(totals_of("finished"), "event_ns.max"), US);
        fake_stream_release(stream);
    }
    assert_int_equal(uint_of(totals_of("finished"), "event_ns.count"), 111);
    assert_int_equal(uint_of(totals_of("waiting"), "event_ns.total"), 129 * (2 * US));
}

static void a_hundred_streams_are_all_timed(UNUSED_STATE)
{
    for (int i = 0; i < 100; i++)
        timed_kernel("work", fake_stream_create(), US);
    assert_int_equal(uint_of(totals_of("work"), "event_ns.total"), 100 * US);
}

/* Its event has gone back to the pool by the second start, though no time has passed. */
static void an_event_that_was_given_back_is_not_shared(UNUSED_STATE)
{
    timed_kernel("work", stream, US);
    assert_ok(prof_flush(NULL));
    timed_kernel("work", stream, 3 * US);
    assert_int_equal(uint_of(last_of("work"), "event_ns"), 3 * US);
    assert_int_equal(fake_events_recorded_on(stream), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GPU_TEST(a_region_in_a_loop_takes_four_calls_and_one_event),
        GPU_TEST(without_kernels_a_wait_between_two_regions_is_in_neither),
        GPU_TEST(nested_regions_share_events_and_keep_their_own_times),
        GPU_TEST(work_between_two_regions_is_in_neither),
        GPU_TEST(a_change_of_device_between_regions_is_noticed),
        GPU_TEST(a_stream_that_joins_an_unseen_capture_gets_no_event),
        GPU_TEST(each_way_to_end_a_context_spares_its_events),
        GPU_TEST(only_a_release_that_may_be_the_last_waits),
        GPU_TEST(a_region_whose_start_creates_events_records_a_new_one),
        GPU_TEST(finished_regions_are_timed_while_later_ones_wait),
        GPU_TEST(a_hundred_streams_are_all_timed),
        GPU_TEST(an_event_that_was_given_back_is_not_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
