/* A full table switches nothing off for good. */
#include "saved_files.h"

#include "fake_gpu.h"
#include "runtime/api.h"

/* Each region has a name of its own, and so many counters. */
static void flood(int counters)
{
    for (int i = 0; i < 2000; i++) {
        char name[32];
        snprintf(name, sizeof name, "item %d", i);
        assert_ok(prof_start(name, PROF_NO_STREAM));
        for (int counter = 0; counter < counters; counter++)
            assert_ok(prof_record_uint(&"abcdefghijkl"[counter], 1));
        assert_ok(prof_stop());
    }
    assert_true(health_of("folded") > 0);
}

static void new_kernels_and_counters_keep_their_names(UNUSED_STATE)
{
    INIT(.events = PROF_OFF, .table_bytes = MIB);
    region("step");
    flood(12);
    fake_use_device(0);
    assert_ok(prof_start("step", PROF_NO_STREAM));
    fake_kernel(NULL, "late_kernel", 7);
    assert_ok(prof_record_uint("late_counter", 5));
    assert_ok(prof_stop());
    assert_int_equal(uint_of(child_named(kernels_of("step"), "late_kernel"), "gpu_ns.total"), 7);
    assert_int_equal(uint_of(totals_of("step"), "late_counter.total"), 5);
}

static void a_trigger_applies_to_a_region_whose_name_found_no_room(UNUSED_STATE)
{
    INIT(HOST_ONLY, .table_bytes = MIB, .flight_output = "f.gpuprof",
         .flight_when = "r* > 1h, request [0-9]* > 1ms, * > 2h");
    flood(0);
    assert_ok(prof_start("request 17", PROF_NO_STREAM));
    sleep_ms(3);
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());
    assert_contains(saved_reason("f.gpuprof", "flight"), "because \"request [0-9]*\"");
}

static void abandoned_ranges_give_way_to_new_ones(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    uint64_t session, range;
    assert_ok(profi_range_start("session", &session));
    for (int i = 0; i < 65536 + 5; i++)
        assert_ok(profi_range_start("leaked", &range));
    assert_ok(profi_range_start("served", &range));
    assert_ok(profi_range_end(range));
    assert_ok(profi_range_end(session));
    assert_int_equal(uint_of(totals_of("served"), "calls"), 1);
    assert_int_equal(uint_of(totals_of("session"), "calls"), 1);
    assert_int_equal(health_of("lost.unfinished"), 7);
}

static void leaked_ranges_stop_owning_launches(UNUSED_STATE)
{
    INIT(.events = PROF_OFF);
    fake_use_device(0);
    uint64_t session, old = 0, range;
    assert_ok(profi_range_start("session", &session));
    for (int i = 0; i < 1100; i++) {
        assert_ok(profi_range_start(i == 20 ? "old" : "leaked", i == 20 ? &old : &range));
        fake_kernel(NULL, "kernel", 1);
    }
    assert_ok(profi_range_start("served", &range));
    fake_kernel(NULL, "kernel", 7);
    assert_ok(profi_range_end(range));
    assert_ok(profi_range_end(old));
    assert_ok(profi_range_end(session));
    assert_int_equal(uint_of(last_of("served"), "gpu_ns"), 7);
    assert_int_equal(uint_of(last_of("session"), "gpu_ns"), 1107);
    assert_int_equal(uint_of(last_of("old"), "gpu_ns"), ABSENT);
    assert_int_equal(uint_of(totals_of("old"), "host_ns.count"), 1);
    assert_int_equal(health_of("lost.refused"), 1102 - 1024);
}

/* No record comes until the end, so each launch keeps its list of ranges. */
static void a_burst_of_leaked_ranges_keeps_the_lists_short(UNUSED_STATE)
{
    INIT(.events = PROF_OFF);
    fake_use_device(0);
    uint64_t session, range;
    assert_ok(profi_range_start("session", &session));
    fake_stream stream = fake_stream_create();
    fake_stream_hold(stream);
    for (int i = 0; i < 6000; i++) {
        assert_ok(profi_range_start("leaked", &range));
        fake_kernel(stream, "kernel", 1);
    }
    assert_true(health_of("lost.refused") > 0); /* this reads the log */
    fake_stream_release(stream);
    assert_ok(profi_range_end(range));
    assert_ok(profi_range_end(session));
    assert_int_equal(uint_of(last_of("leaked"), "gpu_ns"), 1);
    assert_int_equal(uint_of(last_of("session"), "gpu_ns"), 6000);
    assert_int_equal(health_of("lost.refused"), 6001 - 64);
}

static void percentiles_that_find_no_room_are_a_counted_loss(UNUSED_STATE)
{
    INIT(HOST_ONLY, .table_bytes = 64 * KIB);
    double value = 1e-200;
    for (int i = 0; i < 8000; i++) {
        assert_ok(prof_start("step", PROF_NO_STREAM));
        assert_ok(prof_record_double("spread", value *= 1.1));
        assert_ok(prof_stop());
    }
    assert_null(prof_sample_find(totals_of("step"), "spread.p50"));
    assert_true(health_of("lost.no_room") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(new_kernels_and_counters_keep_their_names),
        TEST_IN_FOLDER(a_trigger_applies_to_a_region_whose_name_found_no_room),
        TEST_IN_FOLDER(abandoned_ranges_give_way_to_new_ones),
        TEST_IN_FOLDER(leaked_ranges_stop_owning_launches),
        TEST_IN_FOLDER(a_burst_of_leaked_ranges_keeps_the_lists_short),
        TEST_IN_FOLDER(percentiles_that_find_no_room_are_a_counted_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
