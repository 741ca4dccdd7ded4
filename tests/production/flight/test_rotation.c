/* A continuous trace within a disk budget. */
#include "saved_files.h"

#include "fake_gpu.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROTATING .output = "t.gpuprof", .output_bytes = MIB

static void lose_one(void)
{
    prof_start(NULL, PROF_NO_STREAM);
    prof_stop();
}

/* Three rounds fit in no segment. */
static void rounds(int count)
{
    for (int i = 0; i < count; i++) {
        serve(50);
        assert_ok(prof_flush(NULL));
    }
}

static void segments_open_alone_and_add_up_to_the_run(UNUSED_STATE)
{
    INIT(ROTATING);
    fake_use_device(0);
    for (int i = 0; i < 12; i++) {
        lose_one();
        assert_ok(prof_start("step", NULL));
        fake_kernel(NULL, "gemm", 100);
        assert_ok(prof_stop());
        rounds(1);
    }
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("*", "request"), 600);
    assert_int_equal(uint_of(saved_totals("*", "step"), "gpu_ns.total"), 1200);
    assert_int_equal(uint_of(saved_health("*"), "lost"), 12);
    assert_string_equal(saved_reason("*", "trace"), "");

    size_t parts = count_files("t.part*.gpuprof");
    assert_true(parts >= 3);
    uint64_t calls = 0, lost = 0;
    for (size_t i = 0; i <= parts; i++) {
        char name[48] = "t.gpuprof";
        if (i)
            snprintf(name, sizeof name, "t.part%06zu.gpuprof", i);
        assert_string_equal(saved_reason(name, "trace"), "");
        assert_true(uint_of(saved_tree(name), "run_ns") < uint_of(saved_tree("*"), "run_ns"));
        calls += saved_calls(name, "request");
        lost += uint_of(saved_health(name), "lost");
    }
    assert_int_equal(calls, 600);
    assert_int_equal(lost, 12);
}

static void the_newest_records_stay_within_the_budget_and_other_files_stay_too(UNUSED_STATE)
{
    write_text("t.part000002.gpuprof", "not a segment");
    INIT(HOST_ONLY, ROTATING);
    assert_int_equal(mkdir("elsewhere", 0777) || chdir("elsewhere"), 0);
    rounds(4);
    write_text("../t.part000001.gpuprof", "no longer one");
    for (int i = 0; i < 12; i++) {
        serve(300);
        assert_ok(prof_flush(NULL));
        assert_in_range(bytes_in("../t*"), 1, MIB + 26);
    }
    assert_ok(prof_shutdown());
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(bytes_in("t.part00000[12].gpuprof"), 26);
    assert_int_equal(unlink("t.part000001.gpuprof") || unlink("t.part000002.gpuprof"), 0);
    assert_in_range(bytes_in("t*"), MIB * 3 / 4, MIB);
    assert_whole("t*");
    const prof_sample *totals = saved_totals("t*", "request");
    assert_int_equal(uint_of(totals, "serial.max"), 3800);
    assert_int_equal(uint_of(totals, "serial.min"), 3801 - uint_of(totals, "calls"));
}

static void a_segment_that_is_left_out_or_damaged_is_missed(UNUSED_STATE)
{
    INIT(HOST_ONLY, ROTATING);
    rounds(9);
    assert_ok(prof_shutdown());
    uint64_t left_out = saved_calls("t.part000002.gpuprof", "request");
    assert_int_equal(truncate("t.part000002.gpuprof", 1000), 0);
    for (int pass = 0; pass < 2; pass++) {
        assert_int_equal(saved_calls("*", "request"), 450 - left_out);
        assert_int_equal(uint_of(saved_health("*"), "lost.trace"), left_out);
        assert_contains(saved_reason("*", "trace"), "has gaps");
        unlink("t.part000002.gpuprof");
    }
}

static void a_full_disk_costs_only_the_records_meanwhile(UNUSED_STATE)
{
    INIT(HOST_ONLY, ROTATING);
    rounds(2);
    disk_is_full = true;
    rounds(3);
    disk_is_full = false;
    rounds(4);
    assert_int_equal(health_of("lost.trace"), 150);
    assert_contains(prof_sample_detail(source_named("trace")), "No space left");
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("*", "request"), 300);
    assert_int_equal(uint_of(saved_health("*"), "lost"), 150);
}

static void writing_goes_on_after_the_files_are_removed(UNUSED_STATE)
{
    INIT(HOST_ONLY, ROTATING);
    rounds(1);
    assert_int_equal(unlink("t.gpuprof"), 0);
    rounds(5);
    assert_ok(prof_shutdown());
    assert_int_equal(uint_of(saved_totals("*", "request"), "serial.max"), 300);
    assert_whole("*");
}

static void a_rerun_moves_the_earlier_segments_aside(UNUSED_STATE)
{
    for (int run = 0; run < 2; run++) {
        INIT(HOST_ONLY, ROTATING);
        rounds(7 - run);
        assert_ok(prof_shutdown());
    }
    INIT(HOST_ONLY, .output = "t.gpuprof");
    rounds(1);
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("*.gpuprof", "request"), 50);
    assert_int_equal(saved_calls("*.gpuprof.1", "request"), 350);
    assert_int_equal(saved_calls("*.gpuprof.2", "request"), 300);
    assert_whole("*");
}

static void the_budget_covers_earlier_runs_and_nothing_else(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "t.gpuprof");
    assert_ok(prof_shutdown());
    assert_int_equal(rename("t.gpuprof", "t.gpuprof.77"), 0); /* written without a budget */
    write_text("t.gpuprof.78", "the user's");
    for (int run = 0; run < 4; run++) {
        INIT(HOST_ONLY, ROTATING);
        rounds(12);
        assert_ok(prof_shutdown());
        assert_in_range(bytes_in("t*") - bytes_in("t.gpuprof.7?"), 1, MIB);
    }
    assert_int_equal(saved_calls("*.gpuprof", "request"), 600);
    assert_int_equal(count_files("t.gpuprof.7?"), 2);
}

static void the_files_of_other_pids_count_once_their_writers_have_ended(UNUSED_STATE)
{
    /* No process can have the first two pids, and one always has the third. */
    static const char *const names[] = {"t.9999998.gpuprof", "t.9999999.gpuprof", "t.1.gpuprof"};
    for (size_t i = 0; i < 3; i++) {
        INIT(HOST_ONLY, .output = names[i], .output_bytes = MIB);
        assert_ok(prof_shutdown());
        assert_int_equal(truncate(names[i], MIB), 0);
    }
    int writer = open(names[1], O_RDONLY); /* as in another container */
    assert_int_equal(flock(writer, LOCK_EX), 0);
    INIT(HOST_ONLY, .output = "t.%p.gpuprof", .output_bytes = MIB);
    assert_ok(prof_shutdown());
    close(writer);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(count_files(names[i]), i > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(segments_open_alone_and_add_up_to_the_run),
        TEST_IN_FOLDER(the_newest_records_stay_within_the_budget_and_other_files_stay_too),
        TEST_IN_FOLDER(a_segment_that_is_left_out_or_damaged_is_missed),
        TEST_IN_FOLDER(a_full_disk_costs_only_the_records_meanwhile),
        TEST_IN_FOLDER(writing_goes_on_after_the_files_are_removed),
        TEST_IN_FOLDER(the_budget_covers_earlier_runs_and_nothing_else),
        TEST_IN_FOLDER(the_files_of_other_pids_count_once_their_writers_have_ended),
        TEST_IN_FOLDER(a_rerun_moves_the_earlier_segments_aside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
