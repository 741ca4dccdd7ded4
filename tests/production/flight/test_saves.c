/* What a saved flight record holds, and where it goes. */
#include "saved_files.h"

#include "fake_gpu.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static void nothing_is_written_until_a_save_which_has_the_gpu_work(UNUSED_STATE)
{
    INIT(.flight_output = "f.gpuprof");
    fake_use_device(0);
    assert_ok(prof_start("step", NULL));
    fake_kernel(NULL, "gemm", 700);
    assert_ok(prof_stop());
    assert_ok(prof_flush(NULL));
    assert_int_equal(count_files("*"), 0);

    assert_ok(prof_start("step", NULL));
    fake_kernel(NULL, "gemm", 300);
    assert_ok(prof_stop());
    assert_ok(prof_flight_save(NULL));
    assert_whole("f.gpuprof");
    assert_int_equal(saved_calls("f.gpuprof", "step"), 2);
    assert_int_equal(uint_of(saved_totals("f.gpuprof", "step"), "gpu_ns.total"), 1000);
    assert_int_equal(health_of("flight.saves"), 1);
    assert_contains(prof_sample_detail(source_named("flight")), "/f.gpuprof");
    assert_ok(prof_shutdown());
    assert_int_equal(count_files("*"), 1);
}

static void a_save_covers_the_window_and_only_its_losses(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_ms = 200);
    region("old");
    assert_int_equal(prof_record_int("outside", 1), PROF_ERR_STATE);
    prof_start(NULL, PROF_NO_STREAM);
    prof_stop();
    assert_ok(prof_flush(NULL));
    assert_int_not_equal(health_of("lost"), 0);
    sleep_ms(300);
    assert_ok(prof_flight_save("idle.gpuprof"));
    assert_whole("idle.gpuprof");
    assert_int_equal(saved_calls("idle.gpuprof", "old"), 0);
    assert_int_equal(uint_of(saved_tree("idle.gpuprof"), "run_ns"), 200 * MS);
}

static void losses_within_the_window_are_in_the_file(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof");
    prof_start(NULL, PROF_NO_STREAM);
    prof_stop();
    assert_ok(prof_flight_save(NULL));
    assert_int_equal(uint_of(saved_health("f.gpuprof"), "lost.refused"), 1);
}

static void memory_stays_within_the_budget_and_holds_the_newest(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_bytes = MIB, .flight_ms = 3600000);
    for (int round = 0; round < 30; round++) {
        serve(100);
        assert_ok(prof_flush(NULL));
        assert_in_range(health_of("memory.flight_bytes"), 1, MIB);
    }
    assert_ok(prof_flight_save(NULL));
    assert_in_range(bytes_in("f.gpuprof"), MIB * 3 / 4, MIB);
    assert_whole("f.gpuprof");
    const prof_sample *totals = saved_totals("f.gpuprof", "request");
    assert_int_equal(uint_of(totals, "serial.max"), 3000);
    assert_int_equal(uint_of(totals, "serial.min"), 3001 - uint_of(totals, "calls"));
}

static void saves_that_overlap_each_other_and_the_trace_count_once(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "t.gpuprof", .flight_output = "f.gpuprof", .flight_ms = 3600000);
    for (int round = 0; round < 3; round++) {
        serve(5);
        assert_ok(prof_flight_save(NULL));
    }
    serve(1);
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("f.1.gpuprof", "request"), 10);
    assert_int_equal(saved_calls("f*", "request"), 15);
    assert_int_equal(saved_calls("*", "request"), 16);
    assert_whole("*");
}

static void no_file_is_overwritten_wherever_the_program_goes(UNUSED_STATE)
{
    write_text("f.gpuprof", "precious");
    write_text("named.gpuprof", "also precious");
    INIT(HOST_ONLY, .flight_output = "f.gpuprof");
    assert_ok(prof_flight_save("named.gpuprof"));
    assert_int_equal(mkdir("elsewhere", 0777) || chdir("elsewhere"), 0);
    assert_ok(prof_flight_save(NULL));
    assert_ok(prof_flight_save(""));
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(bytes_in("f.gpuprof"), strlen("precious"));
    assert_int_equal(bytes_in("named.gpuprof.1"), strlen("also precious"));
    assert_whole("{named.gpuprof,f.[12].gpuprof}");
    assert_int_equal(count_files("*"), 6);
}

static void the_oldest_saves_give_way_to_the_disk_budget(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .output_bytes = MIB, .flight_ms = 3600000);
    serve(10);
    assert_ok(prof_flight_save(NULL));
    assert_ok(prof_flight_save("mine"));
    write_text("f.gpuprof", "replaced by the user");
    for (int round = 0; round < 6; round++) {
        serve(250);
        assert_ok(prof_flight_save(NULL));
        assert_in_range(bytes_in("f.*.gpuprof"), 1, MIB);
    }
    assert_int_equal(health_of("flight.deleted"), 6 - count_files("f.*.gpuprof"));
    assert_int_equal(count_files("f.gpuprof") + count_files("mine"), 2);
    assert_int_equal(uint_of(saved_totals("f.6.gpuprof", "request"), "serial.max"), 1510);
    assert_whole("f.6.gpuprof");
}

static void the_saves_of_earlier_runs_give_way_too(UNUSED_STATE)
{
    for (int run = 0; run < 5; run++) {
        INIT(HOST_ONLY, .flight_output = "f.gpuprof", .output_bytes = MIB);
        serve(400);
        assert_ok(prof_flight_save(NULL));
        if (!run)
            assert_ok(prof_flight_save("f.2027.gpuprof"));
        assert_ok(prof_shutdown());
        if (!run)
            assert_int_equal(rename("f.gpuprof", "f.20270102.gpuprof"), 0);
        assert_in_range(bytes_in("f*") - bytes_in("f.2027*"), run > 0, MIB);
    }
    assert_int_equal(count_files("f.2027*"), 2);
    assert_in_range(count_files("f*"), 3, 5);
}

static void small_saves_are_limited_in_number(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_ms = 1);
    for (int i = 0; i < 260; i++)
        assert_ok(prof_flight_save(NULL));
    assert_int_equal(count_files("*"), 256);
    assert_int_equal(count_files("f.259.gpuprof"), 1);
}

static void a_failed_save_is_named_and_counted_and_leaves_nothing(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof");
    region("work");
    disk_is_full = true;
    assert_fails(prof_flight_save(NULL), PROF_ERR_IO, "f.gpuprof cannot be written: No space");
    assert_fails(prof_flight_save("named"), PROF_ERR_IO, "named cannot be written: No space");
    disk_is_full = false;
    assert_fails(prof_flight_save("%q"), PROF_ERR_INVALID, "unknown pattern");
    assert_fails(prof_flight_save("absent/f"), PROF_ERR_IO, "No such file");
    assert_int_equal(count_files("*"), 0);
    assert_int_equal(health_of("flight.failed"), 4);
    assert_contains(report_as(PROF_REPORT_TEXT), "absent/f cannot be written");

    assert_ok(prof_flight_save(NULL));
    assert_int_equal(saved_calls("f.gpuprof", "work"), 1);
    assert_int_equal(uint_of(source_named("flight"), "warning"), 0);
}

static void a_stalled_trace_file_does_not_hold_up_the_record(UNUSED_STATE)
{
    assert_int_equal(mkfifo("pipe", 0666), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    INIT(HOST_ONLY, .output = "pipe", .flight_output = "f.gpuprof", .flight_ms = 3600000);
    for (int round = 0; round < 3; round++) {
        serve(100);
        assert_ok(prof_flight_save(NULL));
    }
    assert_int_equal(saved_calls("f.2.gpuprof", "request"), 300);
    close(reader);
}

static void a_save_with_unfinished_work_says_so(UNUSED_STATE)
{
    INIT(.flight_output = "f.gpuprof", .wait_ms = PROF_NEVER_WAIT);
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    fake_stream_hold(stream);
    region("done");
    assert_ok(prof_start("stuck", stream));
    fake_kernel(stream, "spin", 10);
    assert_ok(prof_stop());
    assert_int_equal(prof_flight_save(NULL), PROF_PENDING);
    assert_int_equal(saved_calls("f.gpuprof", "done"), 1);
    fake_stream_release(stream);
}

static void a_bad_path_starts_nothing(UNUSED_STATE)
{
    assert_fails(TRY_INIT(.flight_output = "absent/f", .output = "t"), PROF_ERR_IO,
                 "absent/f cannot be written: No such file");
    assert_fails(TRY_INIT(.flight_output = "."), PROF_ERR_IO, "is a folder");
    assert_fails(TRY_INIT(.flight_output = "%z"), PROF_ERR_INVALID, "unknown pattern");
    INIT(HOST_ONLY);
    assert_fails(TRY_INIT(HOST_ONLY, .flight_output = "f", .output = "absent/t"), PROF_ERR_IO,
                 "absent/t");
    assert_fails(prof_flight_save("f"), PROF_ERR_STATE, "flight_output");
    assert_int_equal(count_files("*"), 0);
}

static void a_run_that_starts_by_itself_keeps_the_cause(UNUSED_STATE)
{
    setenv("GPUPROF_FLIGHT_OUTPUT", "absent/f", 1);
    prof_start("work", PROF_NO_STREAM);
    unsetenv("GPUPROF_FLIGHT_OUTPUT");
    assert_ok(prof_stop());
    assert_int_equal(uint_of(totals_of("work"), "calls"), 1);
    assert_int_equal(uint_of(source_named("flight"), "on"), 0);
    assert_fails(prof_flight_save(NULL), PROF_ERR_STATE, "absent/f cannot be written");
}

static void the_record_and_the_trace_can_each_join_the_other(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "first");
    serve(1);
    assert_ok(prof_flush(NULL));
    INIT(HOST_ONLY, .flight_output = "second");
    serve(2);
    assert_ok(prof_flight_save(NULL));
    end_test(NULL);
    assert_int_equal(saved_calls("first", "request"), 3);
    assert_int_equal(saved_calls("second", "request"), 2);

    INIT(HOST_ONLY, .flight_output = "third");
    serve(4);
    assert_ok(prof_flush(NULL));
    INIT(HOST_ONLY, .output = "fourth");
    serve(8);
    end_test(NULL);
    assert_int_equal(saved_calls("fourth", "request"), 8);
    assert_whole("first");
    assert_whole("second");
    assert_whole("fourth");
}

static void *record_and_save(void *failures)
{
    for (int i = 0; i < 10; i++) {
        prof_start("work", PROF_NO_STREAM);
        prof_stop();
        *(atomic_int *)failures += prof_flight_save(NULL) != PROF_OK;
    }
    return NULL;
}

static void threads_and_triggers_save_at_once(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_when = "work > 0ns", .flight_gap_ms = 1,
         .flight_ms = 3600000);
    pthread_t threads[4];
    atomic_int failures = 0;
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_and_save, &failures), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_ok(prof_shutdown());
    assert_int_equal(failures, 0);
    assert_in_range(count_files("*.gpuprof"), 41, 80);
    assert_int_equal(saved_calls("*", "work"), 40);
    assert_whole("*");
}

/* The fields of version 0.1 ended in `reserved`, and whatever lay behind them is not an option. */
static void options_of_the_first_release_still_work(UNUSED_STATE)
{
    enum {
        RELEASED_SIZE = 136
    };
    assert_int_equal(offsetof(prof_options, graphs) + sizeof(uint32_t), RELEASED_SIZE);
    prof_options options = {.size = RELEASED_SIZE, HOST_ONLY, .output = "t.gpuprof"};
    memset((char *)&options + RELEASED_SIZE, 0xff, sizeof options - RELEASED_SIZE);
    assert_ok(prof_init(&options));
    region("work");
    assert_fails(prof_flight_save(NULL), PROF_ERR_STATE, "flight_output");
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("*", "work"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(nothing_is_written_until_a_save_which_has_the_gpu_work),
        TEST_IN_FOLDER(a_save_covers_the_window_and_only_its_losses),
        TEST_IN_FOLDER(losses_within_the_window_are_in_the_file),
        TEST_IN_FOLDER(memory_stays_within_the_budget_and_holds_the_newest),
        TEST_IN_FOLDER(saves_that_overlap_each_other_and_the_trace_count_once),
        TEST_IN_FOLDER(no_file_is_overwritten_wherever_the_program_goes),
        TEST_IN_FOLDER(the_oldest_saves_give_way_to_the_disk_budget),
        TEST_IN_FOLDER(the_saves_of_earlier_runs_give_way_too),
        TEST_IN_FOLDER(small_saves_are_limited_in_number),
        TEST_IN_FOLDER(a_failed_save_is_named_and_counted_and_leaves_nothing),
        TEST_IN_FOLDER(a_stalled_trace_file_does_not_hold_up_the_record),
        TEST_IN_FOLDER(a_save_with_unfinished_work_says_so),
        TEST_IN_FOLDER(a_bad_path_starts_nothing),
        TEST_IN_FOLDER(a_run_that_starts_by_itself_keeps_the_cause),
        TEST_IN_FOLDER(the_record_and_the_trace_can_each_join_the_other),
        TEST_IN_FOLDER(threads_and_triggers_save_at_once),
        TEST_IN_FOLDER(options_of_the_first_release_still_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
