/* Saves that nobody calls for: slow regions and signals. */
#include "saved_files.h"

#include "fake_gpu.h"
#include "runtime/lifecycle.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOUR_MS 3600000
#define MINUTE (60000 * MS)
#define SAVE_WHEN(list) .flight_output = "f.gpuprof", .flight_when = (list)

static void await_saves(uint64_t saves)
{
    AWAIT(health_of("flight.saves") == saves);
}

static void region_with_kernel(const char *name, fake_stream timed_on, uint64_t ns)
{
    assert_ok(prof_start(name, timed_on));
    fake_kernel(NULL, "kernel", ns);
    assert_ok(prof_stop());
}

/* The run is locked meanwhile. A region that the collector sees open past its limit is saved twice.
 */
static void slow_region(const char *name)
{
    profi_run *run;
    assert_ok(profi_run_enter(&run));
    assert_ok(prof_start(name, PROF_NO_STREAM));
    sleep_ms(3);
    prof_status status = prof_stop();
    profi_run_leave(run);
    assert_ok(status);
}

static void (*handler_of(int number))(int)
{
    struct sigaction now;
    assert_int_equal(sigaction(number, NULL, &now), 0);
    return now.sa_handler;
}

static void own_handler(int number)
{
    (void)number;
}

static void assert_exits_well(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_slow_region_is_saved_once_its_kernels_are_known(UNUSED_STATE)
{
    INIT(SAVE_WHEN("other > 1us , REQ* >10 min"), .events = PROF_OFF, .flight_ms = HOUR_MS);
    fake_use_device(0);
    region_with_kernel("request", PROF_NO_STREAM, MINUTE);
    region_with_kernel("unwatched", PROF_NO_STREAM, 20 * MINUTE);
    assert_ok(prof_flush(NULL));

    fake_stream stream = fake_stream_create();
    fake_stream_hold(stream);
    assert_ok(prof_start("request", PROF_NO_STREAM));
    fake_kernel(stream, "slow", 11 * MINUTE);
    assert_ok(prof_stop());
    sleep_ms(50);
    assert_int_equal(count_files("*"), 0);
    fake_stream_release(stream);
    AWAIT(count_files("f.gpuprof"));
    assert_whole("f.gpuprof");
    assert_int_equal(uint_of(saved_totals("f.gpuprof", "request"), "gpu_ns.total"), 12 * MINUTE);
    assert_contains(saved_reason("f.gpuprof", "flight"), "because \"request\" took");
    assert_int_equal(health_of("flight.suppressed"), 0);
}

static void a_closed_region_whose_kernel_hangs_is_saved_once(UNUSED_STATE)
{
    INIT(SAVE_WHEN("request > 300ms"), .flight_gap_ms = 1);
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    fake_stream_hold(stream);
    for (int i = 0; i < 3; i++) {
        assert_ok(prof_start(i ? "request" : "unwatched", PROF_NO_STREAM));
        fake_kernel(stream, "spin", 1);
        assert_ok(prof_stop());
        sleep_ms(20);
    }
    await_saves(1);
    assert_contains(saved_reason("f.gpuprof", "flight"), "\"request\" still awaited its GPU work");
    sleep_ms(100);
    assert_int_equal(health_of("flight.saves"), 1);
    fake_stream_release(stream);
}

static void event_time_alone_is_enough(UNUSED_STATE)
{
    INIT(SAVE_WHEN("step > 10min"), .kernels = PROF_OFF);
    fake_use_device(0);
    region_with_kernel("step", NULL, 11 * MINUTE);
    await_saves(1);
    assert_int_equal(saved_calls("f.gpuprof", "step"), 1);
}

static void a_save_reaches_back_to_the_start_of_its_cause(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("long > 100ms"), .flight_ms = 20);
    region("before");
    assert_ok(prof_flush(NULL));
    sleep_ms(30);
    assert_ok(prof_start("long", PROF_NO_STREAM));
    region("early");
    assert_ok(prof_flush(NULL));
    sleep_ms(150);
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("f.gpuprof", "early"), 1);
    assert_int_equal(saved_calls("f.gpuprof", "before"), 0);
    assert_true(uint_of(saved_tree("f.gpuprof"), "run_ns") >=
                uint_of(saved_totals("f.gpuprof", "long"), "host_ns.total"));
}

static void a_cause_that_outlasts_the_budget_is_marked(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("long > 1us"), .flight_bytes = MIB);
    assert_ok(prof_start("long", PROF_NO_STREAM));
    serve(2000);
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());
    /* A save made while it was open stays, since it has work that the last one lacks. */
    const char *last = count_files("*") == 1 ? "f.gpuprof" : "f.1.gpuprof";
    assert_int_equal(saved_calls(last, "long"), 1);
    assert_contains(saved_reason(last, "flight"), "early work is left out");

    char *table;
    size_t size;
    FILE *out = open_memstream(&table, &size);
    prof_trace *trace = open_saved(last);
    assert_ok(prof_trace_export(trace, PROF_EXPORT_CSV, out));
    prof_trace_close(trace);
    fclose(out);
    assert_contains(table, "long");
    assert_null(strstr(table, ",18446744")); /* a time before the origin */
    free(table);
}

static void slow_regions_are_rate_limited_and_the_rest_is_not(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("vector<int>>=1ms,usr2"), .flight_gap_ms = HOUR_MS);
    for (int i = 0; i < 5; i++)
        slow_region("vector<int>");
    await_saves(1);
    assert_int_equal(health_of("flight.suppressed"), 4);
    raise(SIGUSR2);
    await_saves(2);
    assert_ok(prof_flight_save(NULL));
    assert_int_equal(count_files("*"), 3);
}

static void after_the_gap_a_slow_region_is_saved_again(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("* > 1ms"), .flight_gap_ms = 2);
    for (uint64_t saves = 1; saves <= 3; saves++) {
        slow_region("work");
        await_saves(saves);
    }
}

static void a_trigger_just_before_the_end_is_saved_under_the_default_name(UNUSED_STATE)
{
    INIT(.flight_when = "last > 10min", .flight_ms = HOUR_MS);
    fake_use_device(0);
    region_with_kernel("last", PROF_NO_STREAM, 11 * MINUTE);
    assert_ok(prof_shutdown());
    assert_int_equal(uint_of(saved_totals("flight.*.gpuprof", "last"), "kernels"), 1);

    INIT(HOST_ONLY, SAVE_WHEN("SIGUSR1"));
    region("work");
    raise(SIGUSR1);
    assert_ok(prof_shutdown());
    assert_int_equal(saved_calls("f.gpuprof", "work"), 1);
    assert_whole("*");
}

static void a_signal_saves_what_came_before_it_even_with_a_stuck_gpu(UNUSED_STATE)
{
    INIT(SAVE_WHEN(" sigRtMin + 1 "), .flight_ms = HOUR_MS);
    fake_use_device(0);
    region_with_kernel("done", NULL, 500);
    assert_ok(prof_flush(NULL));
    fake_stream stream = fake_stream_create();
    fake_stream_hold(stream);
    fake_kernel(stream, "stuck", 1);
    raise(SIGRTMIN + 1);
    await_saves(1);
    fake_stream_release(stream);
    assert_int_equal(uint_of(saved_totals("f.gpuprof", "done"), "gpu_ns.total"), 500);
    assert_string_equal(saved_reason("f.gpuprof", "flight"), "saved on SIGRTMIN+1");
}

static void only_the_named_signals_are_caught_and_only_during_the_run(UNUSED_STATE)
{
    signal(SIGHUP, SIG_IGN);
    INIT(HOST_ONLY, SAVE_WHEN("HUP, 12"));
    assert_true(handler_of(SIGUSR1) == SIG_DFL);
    assert_true(handler_of(SIGUSR2) != SIG_DFL && handler_of(SIGHUP) != SIG_IGN);
    assert_ok(prof_shutdown());
    assert_true(handler_of(SIGUSR2) == SIG_DFL);
    assert_true(signal(SIGHUP, SIG_DFL) == SIG_IGN);
}

static void a_handler_of_the_program_is_never_replaced(UNUSED_STATE)
{
    signal(SIGUSR1, own_handler);
    assert_fails(TRY_INIT(SAVE_WHEN("SIGUSR2, SIGUSR1")), PROF_ERR_INVALID,
                 "SIGUSR1, which the program handles itself");
    assert_true(handler_of(SIGUSR2) == SIG_DFL);
    assert_true(signal(SIGUSR1, SIG_DFL) == own_handler);

    INIT(HOST_ONLY, SAVE_WHEN("SIGUSR1"));
    signal(SIGUSR1, own_handler);
    assert_contains(prof_sample_detail(source_named("flight")), "its own handler on SIGUSR1");
    assert_ok(prof_shutdown());
    assert_true(signal(SIGUSR1, SIG_DFL) == own_handler);
}

static void a_bad_trigger_is_named_with_the_remedy(UNUSED_STATE)
{
    static const char *const cases[][2] = {
        {"request", "\"request > 50ms\""},   {"request < 5ms", "neither a rule"},
        {"request > 50", "with its unit"},   {"request > fast", "with its unit"},
        {"request > -1ms", "with its unit"}, {"a > nan ms", "with its unit"},
        {"a > 1ms b", "with its unit"},      {"a > 50m", "with its unit"},
        {"> 5ms", "names no region"},        {"SIGKILL", "SIGUSR1, SIGUSR2"},
        {"SIGSTOP", "signals that can"},     {"chld", "signals that can"},
        {"SIGTSTP", "signals that can"},     {"9", "signals that can"},
        {"SIG", "signals that can"},         {"SIGRTMIN+99", "signals that can"},
        {"SIGRTMIN-1", "signals that can"},  {"usr1, usr3", "\"usr3\""},
        {"usr1 usr2", "\"usr1 usr2\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(TRY_INIT(SAVE_WHEN(cases[i][0])), PROF_ERR_INVALID, cases[i][1]);
    char many[1024] = "";
    for (int i = 0; i < 33; i++)
        snprintf(many + strlen(many), sizeof many - strlen(many), "r%d>1s,", i);
    assert_fails(TRY_INIT(SAVE_WHEN(many)), PROF_ERR_INVALID, "32 rules");
    memset(many, 'x', sizeof many - 1);
    assert_fails(TRY_INIT(SAVE_WHEN(many)), PROF_ERR_INVALID, "too long");
    assert_true(handler_of(SIGUSR1) == SIG_DFL);
}

static void a_joining_init_adds_its_triggers(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("other > 1ms"));
    slow_region("work");
    for (int i = 0; i < 40; i++) {
        INIT(HOST_ONLY, .flight_when = "work > 1ms, SIGUSR1");
        assert_ok(prof_shutdown());
    }
    slow_region("work");
    await_saves(1);
    raise(SIGUSR1);
    await_saves(2);
    assert_int_equal(count_files("f*.gpuprof"), 2);
    assert_int_equal(health_of("flight.suppressed"), 0);
}

static void a_stalled_disk_holds_up_neither_recording_nor_the_end(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("slow > 1ms"), .flight_gap_ms = 1, .flight_ms = HOUR_MS);
    disk_is_stalled = true;
    slow_region("slow");
    AWAIT(stalled_writes);
    for (int i = 0; i < 3; i++) {
        slow_region("slow");
        serve(100);
        assert_ok(prof_flush(NULL));
    }
    assert_int_equal(health_of("flight.suppressed"), 2);
    assert_int_equal(health_of("lost"), 0);
    disk_is_stalled = false;
    await_saves(2);
    assert_int_equal(saved_calls("f.1.gpuprof", "request"), 300);

    disk_is_stalled = true;
    slow_region("slow");
    assert_ok(prof_shutdown());
    assert_int_equal(count_files("*.gpuprof"), 2);
    disk_is_stalled = false;
    AWAIT(count_files("*.gpuprof") == 3);
}

static void an_overdue_region_that_shares_a_save_counts_once(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("slow > 1ms"), .flight_gap_ms = 1);
    disk_is_stalled = true;
    slow_region("slow");
    AWAIT(stalled_writes);
    slow_region("slow");
    assert_int_equal(health_of("flight.suppressed"), 0);
    assert_ok(prof_start("slow", PROF_NO_STREAM));
    sleep_ms(100);
    assert_ok(prof_stop());
    uint64_t suppressed = health_of("flight.suppressed");
    disk_is_stalled = false;
    assert_int_equal(suppressed, 1);
}

static void a_full_disk_costs_only_that_save(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("SIGUSR1"));
    disk_is_full = true;
    raise(SIGUSR1);
    AWAIT(health_of("flight.failed") == 1);
    assert_contains(prof_sample_detail(source_named("flight")), "No space left");
    disk_is_full = false;
    raise(SIGUSR1);
    await_saves(1);
    assert_int_equal(count_files("*"), 1);
}

/* TSan refuses threads in the child of a process that has some. */
#ifndef __SANITIZE_THREAD__
static void a_forked_child_keeps_and_saves_a_record_of_its_own(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("SIGUSR1"));
    INIT(HOST_ONLY, .flight_when = "slow > 1ms");
    region("parent");
    assert_ok(prof_flush(NULL));
    sleep_ms(20);
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        raise(SIGUSR1);
        slow_region("slow");
        prof_shutdown();
        prof_shutdown();
        _exit(0);
    }
    assert_exits_well(child);
    assert_int_equal(count_files("*"), 1);
    assert_int_equal(saved_calls("f.gpuprof", "slow"), 1);
    assert_int_equal(saved_calls("f.gpuprof", "parent"), 0);
    raise(SIGUSR1);
    await_saves(1);
    assert_int_equal(saved_calls("f.1.gpuprof", "parent"), 1);
}
#endif

static void a_forked_child_that_only_shuts_down_gets_the_signal_back(UNUSED_STATE)
{
    INIT(HOST_ONLY, SAVE_WHEN("SIGUSR1"));
    pid_t child = fork();
    if (!child)
        _exit(prof_shutdown() != PROF_OK || handler_of(SIGUSR1) != SIG_DFL);
    assert_exits_well(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_slow_region_is_saved_once_its_kernels_are_known),
        TEST_IN_FOLDER(a_closed_region_whose_kernel_hangs_is_saved_once),
        TEST_IN_FOLDER(event_time_alone_is_enough),
        TEST_IN_FOLDER(a_save_reaches_back_to_the_start_of_its_cause),
        TEST_IN_FOLDER(a_cause_that_outlasts_the_budget_is_marked),
        TEST_IN_FOLDER(slow_regions_are_rate_limited_and_the_rest_is_not),
        TEST_IN_FOLDER(after_the_gap_a_slow_region_is_saved_again),
        TEST_IN_FOLDER(a_trigger_just_before_the_end_is_saved_under_the_default_name),
        TEST_IN_FOLDER(a_signal_saves_what_came_before_it_even_with_a_stuck_gpu),
        TEST_IN_FOLDER(only_the_named_signals_are_caught_and_only_during_the_run),
        TEST_IN_FOLDER(a_handler_of_the_program_is_never_replaced),
        TEST_IN_FOLDER(a_bad_trigger_is_named_with_the_remedy),
        TEST_IN_FOLDER(a_joining_init_adds_its_triggers),
        TEST_IN_FOLDER(a_stalled_disk_holds_up_neither_recording_nor_the_end),
        TEST_IN_FOLDER(an_overdue_region_that_shares_a_save_counts_once),
        TEST_IN_FOLDER(a_full_disk_costs_only_that_save),
#ifndef __SANITIZE_THREAD__
        TEST_IN_FOLDER(a_forked_child_keeps_and_saves_a_record_of_its_own),
#endif
        TEST_IN_FOLDER(a_forked_child_that_only_shuts_down_gets_the_signal_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
