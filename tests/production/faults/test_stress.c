/* Threads that record, launch, read, flush, switch, shut down and restart, all at once. It is
 * chiefly for ThreadSanitizer. Usage: test_stress [RESTARTS] */
#include "checks.h"
#include "child.h"
#include "fake_gpu.h"

#include "core/base.h"

#include <pthread.h>
#include <signal.h>

#define KERNEL_NS 250000
#define ROUNDS_AT_A_TIME 5

static int restarts = 30;
static atomic_bool done;
static atomic_int threads_started;
/* Rationed, or under a sanitizer the threads would bury the collector. */
static atomic_int rounds_allowed;
static _Atomic prof_span passed_span;
static _Thread_local fake_stream stream;

/* A run may end at any moment, so only what no timing can excuse is an error. */
static void allow(prof_status status)
{
    if (status != PROF_OK && status != PROF_PENDING && status != PROF_ERR_NOT_FOUND &&
        status != PROF_ERR_STATE)
        fail_msg("%s", prof_last_error());
}

static void require_if_present(const prof_sample *sample, const char *counter, uint64_t value)
{
    if (uint_of(sample, counter) != ABSENT && uint_of(sample, counter) != value)
        fail_msg("%s of \"%s\" is %.0f", counter, prof_sample_name(sample),
                 (double)uint_of(sample, counter));
}

static void check(prof_status status, prof_sample **sample)
{
    allow(status);
    require_if_present(*sample, "gpu_ns", KERNEL_NS);
    require_if_present(*sample, "gpu_ns.min", KERNEL_NS);
    require_if_present(*sample, "gpu_ns.max", KERNEL_NS);
    require_if_present(*sample, "event_ns.max", KERNEL_NS);
    prof_sample_free(*sample);
}

static void record(void)
{
    for (int i = 0; i < 20; i++) {
        allow(prof_start("work", stream));
        fake_kernel(stream, "kernel", KERNEL_NS);
        allow(prof_record_uint("items", 1));
        assert_ok(prof_stop());
    }
}

static void *record_and_end(void *shared_stream)
{
    stream = shared_stream;
    record();
    return NULL;
}

static void record_in_a_new_thread(void)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, record_and_end, stream), 0);
    pthread_join(thread, NULL);
}

static void pass_a_span(void)
{
    prof_span span;
    allow(prof_span_begin("request", &span));
    span = atomic_exchange(&passed_span, span);
    allow(prof_span_enter(span));
    record();
    assert_ok(prof_span_leave());
    allow(prof_span_end(span));
}

static void replay_a_graph(void)
{
    fake_capture_begin(stream);
    allow(prof_start("node", stream));
    fake_kernel(stream, "kernel", KERNEL_NS);
    assert_ok(prof_stop());
    fake_graph graph = fake_capture_end(stream);
    fake_executable executable = fake_graph_instantiate(graph);
    fake_graph_destroy(graph);
    fake_graph_launch(executable, stream, 0);
    fake_executable_destroy(executable);
}

static void read_everything(void)
{
    prof_sample *sample;
    prof_interval *interval;
    allow(prof_interval_create("work", &interval));
    check(prof_read("work", &sample), &sample);
    check(prof_read("node", &sample), &sample);
    check(prof_read_last("work", &sample), &sample);
    check(prof_read_kernels(NULL, &sample), &sample);
    check(prof_read_tree(&sample), &sample);
    check(prof_read_health(&sample), &sample);
    check(prof_read_gauges("device_memory.*, depth", NULL, &sample), &sample);
    if (interval)
        check(prof_interval_read(interval, &sample), &sample);
    prof_interval_destroy(interval);
}

static void flush_and_report(void)
{
    FILE *out = fopen("/dev/null", "w");
    allow(prof_flush(NULL));
    allow(prof_report(PROF_REPORT_JSON, out));
    fclose(out);
}

static void save_the_flight_record(void)
{
    sleep_ms(5);
    allow(prof_flight_save(NULL));
}

static void on_sample(const prof_sample *sample, void *calls)
{
    if (!strcmp(prof_sample_name(sample), "work"))
        require_if_present(sample, "gpu_ns", KERNEL_NS);
    ++*(atomic_int *)calls;
}

static void listen(void)
{
    static atomic_int calls;
    allow(prof_subscribe(on_sample, (void *)&calls));
    allow(prof_sample_every("depth", 1));
    fake_free("cuMemFree_v2", fake_allocate("cuMemAlloc_v2", 64));
    sleep_ms(2);
    allow(prof_unsubscribe(on_sample, (void *)&calls));
}

static void switch_tracing(void)
{
    sleep_ms(20);
    allow(prof_switch_kernels(PROF_OFF));
    allow(prof_switch_kernels(PROF_ON));
}

static void *repeat(void *activity)
{
    fake_use_device(0);
    stream = fake_stream_create();
    threads_started++;
    for (int rounds = 0; !done; sleep_ms(1)) {
        if (rounds < rounds_allowed) {
            (*(void (**)(void))activity)();
            rounds = PROFI_MAX(rounds + 1, rounds_allowed - ROUNDS_AT_A_TIME);
        }
    }
    return NULL;
}

/* Detaching is left out, since no other thread may be in a CUDA call meanwhile. */
static void stress(void)
{
    static void (*activities[])(void) = {record,           record_in_a_new_thread, pass_a_span,
                                         pass_a_span,      replay_a_graph,         read_everything,
                                         flush_and_report, save_the_flight_record, listen,
                                         switch_tracing,   switch_tracing};
    pthread_t threads[PROFI_COUNT(activities)];
    prof_gauge *gauge;
    assert_ok(prof_gauge_register(&(prof_counter_info){"depth", .type = PROF_COUNTER_INT}, &gauge));
    for (size_t i = 0; i < PROFI_COUNT(activities); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, repeat, (void *)&activities[i]), 0);
    AWAIT(threads_started == PROFI_COUNT(activities));
    for (int run = 0; run < restarts; run++) {
        rounds_allowed += ROUNDS_AT_A_TIME;
        INIT(.output = scratch_path("run.gpuprof"), .output_bytes = 1 << 20,
             .flight_output = scratch_path("slow.gpuprof"), .flight_when = "own > 5ms, SIGUSR1",
             .flight_gap_ms = 1, .prometheus = scratch_path("run.prom"), .prometheus_ms = 10);
        assert_ok(prof_gauge_add(gauge, 1));
        assert_ok(prof_start("own", PROF_NO_STREAM));
        if (run % 3 == 0)
            raise(SIGUSR1);
        sleep_ms((unsigned)run % 4 * 10);
        assert_ok(prof_stop());
        prof_sample *own;
        allow(prof_read("own", &own));
        assert_int_equal(uint_of(own, "calls"), 1);
        prof_sample_free(own);
        rounds_allowed += ROUNDS_AT_A_TIME;
        /* The second undoes an automatic start by another thread. */
        assert_ok(prof_shutdown());
        assert_ok(prof_shutdown());
    }
    done = true;
    for (size_t i = 0; i < PROFI_COUNT(activities); i++)
        pthread_join(threads[i], NULL);
    assert_ok(prof_shutdown());
    assert_ok(prof_detach());
    assert_false(fake_cupti_is_in_process());
}

static void everything_at_once_gives_no_race_and_no_wrong_time(UNUSED_STATE)
{
    assert_int_equal(child_wait(child_start(stress)), 0);
}

int main(int argc, char **argv)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    if (argc > 1 && (restarts = atoi(argv[1])) < 1) {
        fputs("usage: test_stress [RESTARTS]\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_at_once_gives_no_race_and_no_wrong_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
