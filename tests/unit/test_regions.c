/* Regions and user counters on the host, under the test clock. */
#include "checks.h"
#include "puppets.h"
#include "test_clock.h"

#include "core/base.h"

#include <math.h>

static void start(const char *name)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
}

static void stop_after(uint64_t ns)
{
    test_clock_advance(ns);
    assert_ok(prof_stop());
}

static void region(const char *name, uint64_t ns)
{
    start(name);
    stop_after(ns);
}

static void totals_cover_a_name_wherever_it_nests(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    region("leaf", 100);
    start("outer");
    region("leaf", 20);
    region("leaf", 33);
    stop_after(1);

    const prof_sample *leaf = totals_of("leaf");
    assert_int_equal(uint_of(leaf, "calls"), 3);
    assert_int_equal(uint_of(leaf, "host_ns.total"), 153);
    assert_int_equal(uint_of(leaf, "host_ns.min"), 20);
    assert_int_equal(uint_of(leaf, "host_ns.mean"), 51);
    assert_int_equal(uint_of(leaf, "host_ns.p50"), 33);
    assert_int_equal(uint_of(leaf, "gpu_ns.total"), ABSENT);
    assert_int_equal(uint_of(leaf, "event_ns.total"), ABSENT);
    const prof_sample *tree = read_with(prof_read_tree);
    assert_int_equal(uint_of(child_named(child_named(tree, "outer"), "leaf"), "host_ns.total"), 53);
    assert_int_equal(uint_of(tree, "kernels"), ABSENT);
}

static void a_region_inside_its_own_name_counts_its_time_once(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    start("recursive");
    start("between");
    region("recursive", 10);
    stop_after(0);
    stop_after(5);
    assert_int_equal(uint_of(totals_of("recursive"), "calls"), 2);
    assert_int_equal(uint_of(totals_of("recursive"), "host_ns.total"), 15);
}

static void names_are_copied_and_registered_names_outlive_runs(UNUSED_STATE)
{
    char name[] = "one";
    const prof_name *handle;
    assert_ok(prof_name_register(name, &handle));
    for (int run = 0; run < 2; run++) {
        INIT(HOST_ONLY);
        region(strcpy(name, "one"), 1);
        region(strcpy(name, "two"), 1);
        for (int i = 0; i < 3; i++) {
            assert_ok(prof_start_registered(handle, PROF_NO_STREAM));
            stop_after(1);
        }
        assert_int_equal(uint_of(totals_of("one"), "calls"), 4);
        assert_int_equal(uint_of(totals_of("two"), "calls"), 1);
        assert_ok(prof_shutdown());
    }
}

static void many_names_keep_their_own_times_in_any_order(UNUSED_STATE)
{
    static const unsigned strides[] = {1, 1, 2, 7, 1};
    const unsigned count = 2003; /* a prime, so that each stride visits them all */
    char name[16];
    INIT(HOST_ONLY);
    for (size_t round = 0; round < PROFI_COUNT(strides); round++) {
        for (unsigned i = 0; i < count; i++) {
            snprintf(name, sizeof name, "%u", i * strides[round] % count);
            region(name, 1 + i * strides[round] % count);
        }
    }
    for (unsigned i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%u", i);
        prof_sample *totals;
        assert_ok(prof_read(name, &totals));
        assert_int_equal(uint_of(totals, "host_ns.total"), PROFI_COUNT(strides) * (1 + i));
        prof_sample_free(totals);
    }
}

static void refused_starts_still_pair_with_their_stops(UNUSED_STATE)
{
    static char long_name[PROF_MAX_NAME_BYTES + 2];
    memset(long_name, 'n', PROF_MAX_NAME_BYTES + 1);
    INIT(HOST_ONLY);
    assert_fails(prof_stop(), PROF_ERR_STATE, "no region open");
    start("outer");
    assert_fails(prof_start(long_name, PROF_NO_STREAM), PROF_ERR_LIMIT, "65536");
    region(long_name + 1, 1);
    assert_fails(prof_start(NULL, PROF_NO_STREAM), PROF_ERR_INVALID, "NULL");
    assert_fails(prof_start_registered(NULL, PROF_NO_STREAM), PROF_ERR_INVALID, "NULL");
    for (int depth = 1; depth < PROF_MAX_DEPTH; depth++)
        start("deep");
    assert_fails(prof_start("deep", PROF_NO_STREAM), PROF_ERR_LIMIT, "256");
    for (int stops = 0; stops < PROF_MAX_DEPTH + 3; stops++)
        stop_after(0);
    stop_after(7);
    assert_fails(prof_stop(), PROF_ERR_STATE, "no region open");

    assert_int_equal(uint_of(totals_of("outer"), "host_ns.total"), 8);
    assert_int_equal(uint_of(totals_of("deep"), "calls"), PROF_MAX_DEPTH - 1);
    assert_int_equal(uint_of(totals_of(long_name + 1), "calls"), 1);
    assert_int_equal(health_of("lost.refused"), 4);
}

static void regions_pair_up_across_a_pause(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    start("before");
    assert_ok(prof_pause());
    start("during");
    assert_ok((prof_start)("during", PROF_NO_STREAM)); /* as a binding calls it */
    assert_ok((prof_stop)());
    assert_ok(prof_resume());
    assert_ok(prof_record_uint("ignored", 1));
    region("after", 2);
    stop_after(3);
    assert_ok(prof_pause());
    stop_after(4);

    prof_sample *none;
    assert_fails(prof_read("during", &none), PROF_ERR_NOT_FOUND, "\"during\"");
    assert_null(none);
    assert_int_equal(uint_of(totals_of("after"), "host_ns.total"), 2);
    assert_int_equal(uint_of(totals_of("before"), "host_ns.total"), 9);
    assert_int_equal(uint_of(totals_of("before"), "ignored.total"), ABSENT);
    assert_int_equal(health_of("lost"), 0);
}

static void values_are_summed_in_an_instance_and_keep_their_types(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    for (int i = 1; i <= 2; i++) {
        start("work");
        assert_ok(prof_record_percent("hits", 20));
        assert_ok(prof_record_percent("hits", 40 * i));
        assert_ok(prof_record_int("delta", -i));
        assert_ok(prof_record_double("loss", 0.5 * i));
        assert_ok(prof_record_uint("bytes", 10));
        assert_ok(prof_record_uint("bytes", (uint64_t)i));
        stop_after(1);
    }
    const prof_sample *work = totals_of("work");
    int64_t delta;
    assert_ok(prof_counter_int(prof_sample_find(work, "delta.total"), &delta));
    assert_int_equal(delta, -3);
    assert_int_equal(uint_of(work, "bytes.total"), 23);
    assert_int_equal(uint_of(work, "bytes.count"), 2);
    assert_true(double_of(work, "bytes.mean") == 11.5 && double_of(work, "loss.max") == 1);
    assert_true(double_of(work, "hits.mean") == 40 && double_of(last_of("work"), "hits") == 50);
    assert_int_equal(prof_counter_type_of(prof_sample_find(work, "hits.p50")),
                     PROF_COUNTER_PERCENT);
}

static void bad_values_are_refused_with_the_cause(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    assert_fails(prof_record_uint("bytes", 1), PROF_ERR_STATE, "needs a region");
    start("work");
    assert_ok(prof_record_uint("bytes", 1));
    assert_fails(prof_record_double("bytes", 1), PROF_ERR_TYPE, "first recorded as UnsignedInt");
    assert_fails(prof_record_uint("gpu_ns", 1), PROF_ERR_INVALID, "built-in");
    assert_fails(prof_record_uint("", 1), PROF_ERR_INVALID, "empty");
    stop_after(1);
    assert_int_equal(uint_of(totals_of("work"), "bytes.total"), 1);
}

static void extreme_values_never_give_a_wrong_number(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    for (int i = 0; i < 4; i++) {
        start("work");
        assert_ok(prof_record_uint("flops", UINT64_C(1) << 63));
        assert_ok(prof_record_double("loss", i ? i : (double)NAN));
        assert_ok(prof_record_int("overflowing", INT64_MAX));
        assert_ok(prof_record_int("overflowing", 1));
        stop_after(1);
    }
    const prof_sample *work = totals_of("work");
    assert_true(double_of(work, "flops.total") == 0x1p65);
    assert_true(isnan(double_of(work, "loss.total")) && double_of(work, "loss.min") == 1);
    assert_null(prof_sample_find(work, "overflowing.total"));
    assert_int_equal(health_of("lost.invalid"), 4);
}

static void shared_region(void *ns)
{
    region("shared", *(uint64_t *)ns);
}

static void the_last_instance_prefers_the_calling_thread(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    puppet_do(0, shared_region, &(uint64_t){10});
    puppet_do(1, shared_region, &(uint64_t){20});
    assert_int_equal(uint_of(last_of("shared"), "host_ns"), 20);
    puppets_end();
    assert_int_equal(uint_of(last_of("shared"), "host_ns"), 20);

    uint64_t began = test_clock_now();
    region("shared", 30);
    puppet_do(0, shared_region, &(uint64_t){40});
    puppets_end();
    assert_int_equal(uint_of(last_of("shared"), "host_ns"), 30);
    assert_int_equal(prof_sample_timestamp(last_of("shared")), began);

    prof_sample *none;
    start("open");
    assert_fails(prof_read_last("open", &none), PROF_ERR_NOT_FOUND, "finished");
    assert_int_equal(uint_of(totals_of("open"), "calls"), 0);
}

static const prof_sample *read_interval(prof_interval *interval)
{
    prof_sample *sample;
    assert_ok(prof_interval_read(interval, &sample));
    return keep(sample);
}

static void intervals_disturb_no_other_reader(UNUSED_STATE)
{
    prof_interval *often, *seldom;
    INIT(HOST_ONLY);
    assert_ok(prof_interval_create("step", &seldom));
    region("step", 1000);
    assert_ok(prof_interval_create("step", &often));
    region("step", 10);
    assert_int_equal(uint_of(read_interval(often), "host_ns.total"), 10);
    region("step", 3);
    region("step", 5);
    const prof_sample *second = read_interval(often);
    assert_int_equal(uint_of(second, "host_ns.max"), 5);
    assert_int_equal(uint_of(second, "interval_ns"), 8);
    assert_int_equal(uint_of(read_interval(often), "host_ns.total"), ABSENT);
    prof_interval_destroy(often);
    assert_int_equal(uint_of(read_interval(seldom), "host_ns.total"), 1018);
    assert_int_equal(uint_of(totals_of("step"), "calls"), 4);

    prof_sample *none;
    assert_ok(prof_shutdown());
    assert_fails(prof_interval_read(seldom, &none), PROF_ERR_STATE, "ended");
    prof_interval_destroy(seldom);
}

static void flush_gives_the_bytes_since_the_last_flush(UNUSED_STATE)
{
    uint64_t first, second, third;
    INIT(HOST_ONLY);
    assert_ok(prof_flush(&first));
    assert_int_equal(first, 0);
    region("work", 1);
    totals_of("work");
    assert_ok(prof_flush(&first));
    assert_ok(prof_flush(&second));
    region("work", 1);
    assert_ok(prof_flush(&third));
    assert_true(first > 0 && second == 0 && third == first);
    assert_int_equal(health_of("flush.bytes"), first + third);
}

static void shutdown_is_counted_against_init(UNUSED_STATE)
{
    prof_sample *none;
    INIT(HOST_ONLY);
    INIT(HOST_ONLY);
    region("work", 1);
    start("across");
    assert_ok(prof_shutdown());
    assert_int_equal(uint_of(totals_of("work"), "calls"), 1);
    assert_ok(prof_shutdown());

    INIT(HOST_ONLY);
    region("fresh", 1);
    assert_ok(prof_stop());
    assert_int_equal(prof_read("work", &none), PROF_ERR_NOT_FOUND);
    assert_int_equal(prof_sample_child_count(read_with(prof_read_tree)), 1);
}

static void numbered_regions(int count)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %d", i);
        region(name, 1 + (uint64_t)i);
    }
}

static void the_default_budget_holds_65536_regions(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    numbered_regions(65536);
    assert_int_equal(uint_of(totals_of("request 65535"), "host_ns.max"), 65536);
    assert_int_equal(health_of("folded"), 0);
    assert_true(health_of("memory.table_bytes") < 128 << 20);
}

static void past_the_budget_names_fold_into_one_counted_entry(UNUSED_STATE)
{
    INIT(HOST_ONLY, .table_bytes = 1 << 20);
    start("outer");
    numbered_regions(20000);
    stop_after(0);
    const prof_sample *outer = child_named(read_with(prof_read_tree), "outer");
    uint64_t folded = uint_of(totals_of("(other)"), "calls");
    assert_int_equal(folded + prof_sample_child_count(outer) - 1, 20000);
    assert_int_equal(health_of("folded"), folded);
    assert_true(health_of("memory.table_bytes") <= 1 << 20);
    assert_int_equal(health_of("lost"), 0);
    assert_contains(report_as(PROF_REPORT_TEXT), "raise table_bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(totals_cover_a_name_wherever_it_nests),
        TEST(a_region_inside_its_own_name_counts_its_time_once),
        TEST(names_are_copied_and_registered_names_outlive_runs),
        TEST(many_names_keep_their_own_times_in_any_order),
        TEST(refused_starts_still_pair_with_their_stops),
        TEST(regions_pair_up_across_a_pause),
        TEST(values_are_summed_in_an_instance_and_keep_their_types),
        TEST(bad_values_are_refused_with_the_cause),
        TEST(extreme_values_never_give_a_wrong_number),
        TEST(the_last_instance_prefers_the_calling_thread),
        TEST(intervals_disturb_no_other_reader),
        TEST(flush_gives_the_bytes_since_the_last_flush),
        TEST(shutdown_is_counted_against_init),
        TEST(the_default_budget_holds_65536_regions),
        TEST(past_the_budget_names_fold_into_one_counted_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
