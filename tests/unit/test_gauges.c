/* The counter directory, gauges and periodic samples. */
#include "checks.h"
#include "ticks.h"

#include <pthread.h>
#include <unistd.h>

#define THREADS 4
#define NAMES 200
#define ADDS 50

static prof_gauge *gauge_of(const char *name, prof_counter_type type, const char *category)
{
    prof_gauge *gauge;
    assert_ok(prof_gauge_register(&(prof_counter_info){name, type, .category = category}, &gauge));
    return gauge;
}

static int64_t int_of(const prof_sample *sample, const char *counter)
{
    int64_t value = 0;
    assert_ok(prof_counter_int(prof_sample_find(sample, counter), &value));
    return value;
}

static void gauges_are_read_absolute_and_as_deltas(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    prof_gauge *queued = gauge_of("queued", PROF_COUNTER_UNSIGNED_INT, "server");
    prof_gauge *load = gauge_of("load", PROF_COUNTER_PERCENT, "server");
    prof_gauge *balance = gauge_of("balance", PROF_COUNTER_INT, NULL);
    assert_ok(prof_gauge_set(queued, 10));
    assert_ok(prof_gauge_add(queued, 5));
    assert_ok(prof_gauge_set_double(load, 50));
    const prof_sample *before = gauges_now("server", NULL);
    assert_int_equal(prof_sample_counter_count(before), 2);
    assert_int_equal(uint_of(before, "queued"), 15);
    assert_int_equal(type_in(before, "load"), PROF_COUNTER_PERCENT);

    assert_ok(prof_gauge_add(queued, -12));
    assert_ok(prof_gauge_add_double(load, -0.5));
    assert_ok(prof_gauge_add(balance, -7));
    const prof_sample *after = gauges_now("server, bal*", before);
    assert_int_equal(uint_of(after, "queued"), 3);
    assert_int_equal(int_of(after, "queued.delta"), -12);
    assert_close(double_of(after, "load"), 49.5);
    assert_close(double_of(after, "load.delta"), -0.5);
    assert_int_equal(int_of(after, "balance"), -7);
    assert_null(prof_sample_find(after, "balance.delta"));

    prof_sample *none;
    assert_fails(prof_read_gauges("sevrer", NULL, &none), PROF_ERR_NOT_FOUND, "sevrer");
    assert_null(none);
}

static void a_refused_change_leaves_the_value(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    prof_gauge *count = gauge_of("count", PROF_COUNTER_UNSIGNED_INT, "limits");
    prof_gauge *level = gauge_of("level", PROF_COUNTER_UTILIZATION_LEVEL, "limits");
    prof_gauge *low = gauge_of("low", PROF_COUNTER_INT, "limits");
    assert_ok(prof_gauge_set(count, 1));
    assert_ok(prof_gauge_set(level, 10));
    assert_ok(prof_gauge_set(low, INT64_MIN));
    assert_fails(prof_gauge_add(count, -2), PROF_ERR_LIMIT, "range of UnsignedInt");
    assert_fails(prof_gauge_set(count, -1), PROF_ERR_LIMIT, "range of UnsignedInt");
    assert_fails(prof_gauge_add(level, 1), PROF_ERR_LIMIT, "range of UtilizationLevel");
    assert_fails(prof_gauge_add(low, -1), PROF_ERR_LIMIT, "range of Int");
    assert_fails(prof_gauge_set_double(count, 2), PROF_ERR_TYPE, "without _double");
    assert_fails(prof_gauge_add(gauge_of("real", PROF_COUNTER_DOUBLE, NULL), 1), PROF_ERR_TYPE,
                 "with _double");
    assert_fails(prof_gauge_set(NULL, 1), PROF_ERR_INVALID, "gauge");
    const prof_sample *now = gauges_now("limits", NULL);
    assert_int_equal(uint_of(now, "count"), 1);
    assert_int_equal(uint_of(now, "level"), 10);
    assert_int_equal(int_of(now, "low"), INT64_MIN);
}

static void the_directory_lists_copies_beside_the_built_in_counters(UNUSED_STATE)
{
    char unit[] = "tokens";
    prof_gauge *gauge, *refused;
    prof_counter_info info = {"cached", PROF_COUNTER_INT, unit, "in the cache", NULL};
    assert_ok(prof_gauge_register(&info, &gauge));
    unit[0] = '\0';
    assert_ptr_equal(gauge_of("cached", PROF_COUNTER_INT, NULL), gauge);
    assert_string_equal(directory_entry("cached").unit, "tokens");
    assert_string_equal(directory_entry("cached").description, "in the cache");
    assert_string_equal(directory_entry("cached").category, "user");
    assert_string_equal(directory_entry("gpu_ns").unit, "ns");
    assert_string_equal(directory_entry("power_w").category, "nvml");

    info.type = PROF_COUNTER_DOUBLE;
    assert_fails(prof_gauge_register(&info, &refused), PROF_ERR_TYPE, "registered as Int");
    assert_null(refused);
    info.name = "gpu_ns";
    assert_fails(prof_gauge_register(&info, &refused), PROF_ERR_INVALID, "built-in");
    info = (prof_counter_info){.name = "untyped"};
    assert_fails(prof_gauge_register(&info, &refused), PROF_ERR_INVALID, "needs a type");
    assert_fails(prof_counter_describe(SIZE_MAX, &info), PROF_ERR_NOT_FOUND, "no more");
}

static void *register_and_add(void *unused)
{
    for (int i = 0; i < NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "shared.%d", i / 2);
        prof_counter_info info = {name, PROF_COUNTER_INT, .category = "threads"};
        prof_gauge *whole, *real;
        prof_gauge_register(&info, &whole);
        prof_gauge_register(&(prof_counter_info){"halves", .type = PROF_COUNTER_DOUBLE}, &real);
        for (int add = 0; add < ADDS; add++) {
            prof_gauge_add(whole, 1);
            prof_gauge_add_double(real, 0.5);
        }
    }
    return unused;
}

static void threads_share_gauges_while_they_are_sampled(UNUSED_STATE)
{
    INIT(HOST_ONLY, .sample = "threads", .sample_ms = 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, register_and_add, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    const prof_sample *now = gauges_now("threads", NULL);
    assert_int_equal(prof_sample_counter_count(now), NAMES / 2);
    for (size_t i = 0; i < NAMES / 2; i++)
        assert_int_equal(int_of(now, prof_counter_name(prof_sample_counter(now, i))),
                         2 * THREADS * ADDS);
    assert_close(double_of(gauges_now("halves", NULL), "halves"), 0.5 * THREADS * NAMES * ADDS);
}

static void ticks_follow_the_value_and_the_choice(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    prof_gauge *depth = gauge_of("depth", PROF_COUNTER_INT, NULL);
    gauge_of("width", PROF_COUNTER_INT, NULL);
    ticks_listen();
    assert_ok(prof_gauge_set(depth, 1));
    assert_ok(prof_sample_every("depth", 1));
    const prof_sample *first = next_tick_with("depth"), *later;
    assert_int_equal(int_of(first, "depth"), 1);
    assert_null(prof_sample_find(first, "width"));
    assert_ok(prof_gauge_set(depth, 2));
    AWAIT(int_of(later = next_tick_with("depth"), "depth") == 2);
    assert_true(prof_sample_timestamp(later) > prof_sample_timestamp(first));

    assert_ok(prof_sample_every("width", 1));
    assert_null(prof_sample_find(next_tick_with("width"), "depth"));
    assert_fails(prof_sample_every("width", 0), PROF_ERR_INVALID, "at least 1 ms");
}

static void each_user_s_sampling_lasts_until_it_stops_it(UNUSED_STATE)
{
    gauge_of("depth", PROF_COUNTER_INT, NULL);
    gauge_of("width", PROF_COUNTER_INT, NULL);
    INIT(HOST_ONLY, .sample = "depth", .sample_ms = 1);
    ticks_listen();
    assert_ok(prof_sample_every("width", 2));
    assert_ok(prof_sample_every("width", 2));
    assert_ok(prof_sample_every("depth", 3600000));
    assert_ok(prof_sample_stop("width", 2));
    for (int round = 0; round < 3; round++) {
        next_tick_with("width");
        next_tick_with("depth");
    }
    assert_ok(prof_sample_stop("width", 2));
    assert_fails(prof_sample_stop("width", 2), PROF_ERR_NOT_FOUND, "not being sampled");
    assert_ok(prof_sample_stop("depth", 3600000));
    next_tick_with("depth");
    assert_string_equal(prof_sample_detail(source_named("sampling")), "depth");

    for (uint32_t period = 1; period < 64; period++)
        assert_ok(prof_sample_every("width", 1000 * period));
    assert_fails(prof_sample_every("width", 1), PROF_ERR_LIMIT, "prof_sample_stop");
    assert_ok(prof_sample_every(NULL, 0));
    assert_fails(prof_sample_stop("depth", 1), PROF_ERR_NOT_FOUND, "not being sampled");
}

static void find_tick(const prof_sample *sample, void *context)
{
    const prof_sample **sought = context;
    if (*sought && prof_sample_source(sample) == PROF_SOURCE_TICK &&
        prof_sample_timestamp(sample) == prof_sample_timestamp(*sought) &&
        int_of(sample, "traced") == int_of(*sought, "traced"))
        *sought = NULL;
}

static void a_trace_holds_the_ticks_that_a_subscriber_got(UNUSED_STATE)
{
    char path[] = P_tmpdir "/gpuprof-ticks-XXXXXX";
    close(mkstemp(path));
    unlink(path);
    assert_ok(prof_gauge_set(gauge_of("traced", PROF_COUNTER_INT, NULL), -42));
    INIT(HOST_ONLY, .output = path, .sample = "traced", .sample_ms = 1);
    ticks_listen();
    const prof_sample *sought = next_tick_with("traced");
    assert_ok(prof_shutdown());

    prof_trace *trace;
    assert_ok(prof_trace_open(&(const char *){path}, 1, NULL, &trace));
    assert_ok(prof_trace_replay(trace, find_tick, &sought));
    prof_trace_close(trace);
    unlink(path);
    assert_null(sought);
}

static void the_health_is_that_of_the_present_choice(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    gauge_of("gpu_jobs", PROF_COUNTER_INT, NULL);
    ticks_listen();
    assert_ok(prof_sample_every("gpu_jobs", 1));
    next_tick_with("gpu_jobs");
    next_tick_with("gpu_jobs");
    /* Despite its name it is no device's gauge, so a missing driver does not matter. */
    assert_string_equal(prof_sample_detail(source_named("sampling")), "gpu_jobs");
    assert_ok(prof_sample_every("mistyped", 1));
    assert_contains(prof_sample_detail(source_named("sampling")),
                    "no gauge has matched \"mistyped\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gauges_are_read_absolute_and_as_deltas),
        TEST(a_refused_change_leaves_the_value),
        TEST(the_directory_lists_copies_beside_the_built_in_counters),
        TEST(threads_share_gauges_while_they_are_sampled),
        TEST(ticks_follow_the_value_and_the_choice),
        TEST(each_user_s_sampling_lasts_until_it_stops_it),
        TEST(a_trace_holds_the_ticks_that_a_subscriber_got),
        TEST(the_health_is_that_of_the_present_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
