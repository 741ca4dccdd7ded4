/* Exits, forks, unloading, restarts and stalled consumers, with kernels traced to a file. Each case
 * has a process of its own. */
#include "checks.h"
#include "child.h"
#include "fake_gpu.h"

#include "core/containers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXIT_CODE 3
#define STEPS_BEFORE 100
#define FORKS 20

static void run_in_child(void (*run)(void), int exit_code)
{
    scratch_clear();
    assert_int_equal(child_wait(child_start(run)), exit_code);
}

static void start_tracing(void)
{
    fake_use_device(0);
    INIT(.output = scratch_path("run.gpuprof"), .wait_ms = 60000);
}

static void step(const char *name)
{
    prof_start(name, NULL);
    fake_kernel(NULL, "kernel", MS);
    prof_stop();
}

/* Fails unless the trace was ended and has no gaps. Gives NULL if it has no such region. */
static const prof_sample *totals_in_whole_trace(const char *path, const char *region)
{
    prof_trace *trace;
    prof_sample *health, *totals;
    assert_ok(prof_trace_open(&path, 1, NULL, &trace));
    assert_ok(prof_trace_read_health(trace, &health));
    prof_trace_read(trace, region, &totals);
    prof_trace_close(trace);
    assert_int_equal(uint_of(keep(health), "lost.trace"), 0);
    for (size_t i = 0; i < prof_sample_child_count(health); i++)
        assert_null(strstr(prof_sample_detail(prof_sample_child(health, i)), "cut short"));
    return totals ? keep(totals) : NULL;
}

static atomic_int rounds;
static atomic_bool done;
static pthread_t busy_threads[2];

static void *keep_busy(void *flushes)
{
    fake_use_device(0);
    for (prof_sample *sample; !done; rounds++) {
        step("busy");
        fake_free("cuMemFree_v2", fake_allocate("cuMemAlloc_v2", 64));
        prof_gauge *gauge;
        const prof_name *name;
        prof_gauge_register(&(prof_counter_info){"depth", .type = PROF_COUNTER_INT}, &gauge);
        prof_name_register("registered", &name);
        if (!flushes) {
            sleep_ms(rounds % 16 == 0);
            continue;
        }
        prof_flush(NULL);
        prof_read_gauges("*memory.*, depth", NULL, &sample);
        prof_sample_free(sample);
    }
    return NULL;
}

static void start_busy_run(void)
{
    start_tracing();
    for (int i = 0; i < STEPS_BEFORE; i++)
        step("before");
    for (uintptr_t i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&busy_threads[i], NULL, keep_busy, (void *)i), 0);
    AWAIT(rounds > 50);
}

static void exit_from_main(void)
{
    start_busy_run();
    exit(EXIT_CODE);
}

static void *exit_now(void *unused)
{
    (void)unused;
    exit(EXIT_CODE);
}

static void exit_from_another_thread(void)
{
    pthread_t thread;
    start_busy_run();
    assert_int_equal(pthread_create(&thread, NULL, exit_now, NULL), 0);
    for (;;)
        prof_flush(NULL);
}

static void exit_in_call(const prof_sample *sample, void *unused)
{
    (void)sample;
    exit_now(unused);
}

static void exit_from_a_subscriber(void)
{
    start_busy_run();
    assert_ok(prof_flush(NULL));
    assert_ok(prof_subscribe(exit_in_call, NULL));
    for (;;)
        pause();
}

static void exit_during_a_shutdown(void)
{
    pthread_t thread;
    start_busy_run();
    assert_ok(prof_init(NULL));
    assert_ok(prof_shutdown());
    assert_int_equal(pthread_create(&thread, NULL, exit_now, NULL), 0);
    prof_shutdown();
    for (;;)
        pause();
}

static void an_exit_among_busy_threads_keeps_the_code_and_ends_the_trace(UNUSED_STATE)
{
    static void (*const exits[])(void) = {exit_from_main, exit_from_another_thread,
                                          exit_from_a_subscriber, exit_during_a_shutdown};
    for (size_t i = 0; i < 2 * PROFI_COUNT(exits); i++) {
        run_in_child(exits[i % PROFI_COUNT(exits)], EXIT_CODE);
        const prof_sample *before = totals_in_whole_trace(scratch_path("run.gpuprof"), "before");
        assert_int_equal(uint_of(before, "gpu_ns.total"), STEPS_BEFORE * MS);
    }
}

/* The fakes abort on any call to CUDA or CUPTI from here. */
static void use_everything_in_child(void)
{
    prof_timer *timer;
    prof_gauge *gauge;
    prof_sample *sample;
    const prof_name *name;
    assert_ok(prof_name_register("child", &name));
    assert_ok(prof_start_registered(name, NULL));
    assert_ok(prof_stop());
    assert_ok(prof_stop()); /* of the region that the parent had open */
    assert_ok(prof_flush(NULL));
    assert_ok(prof_gauge_register(&(prof_counter_info){"new", .type = PROF_COUNTER_INT}, &gauge));
    assert_ok(prof_read_gauges("*", NULL, &sample));
    prof_sample_free(sample);
    assert_fails(prof_switch_kernels(PROF_ON), PROF_ERR_UNAVAILABLE, "forked");
    assert_ok(prof_detach());
    assert_ok(prof_timer_create(&timer));
    assert_fails(prof_timer_start(timer, NULL), PROF_ERR_UNAVAILABLE, "forked");
    prof_timer_destroy(timer);
}

static void exec_in_child(void)
{
    execl("/bin/true", "true", (char *)NULL);
    abort();
}

static void do_nothing(void) {}

static void fork_among_busy_threads(void)
{
    start_busy_run();
    for (int i = 0; i < FORKS; i++) {
        assert_ok(prof_start("around", PROF_NO_STREAM));
        assert_int_equal(child_wait(child_start(use_everything_in_child)), 0);
        assert_int_equal(child_wait(child_start(i % 2 ? exec_in_child : do_nothing)), 0);
        assert_ok(prof_stop());
    }
    done = true;
    for (size_t i = 0; i < PROFI_COUNT(busy_threads); i++)
        pthread_join(busy_threads[i], NULL);
}

static void children_forked_among_busy_threads_have_their_own_traces(UNUSED_STATE)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    skip(); /* their own locks stay held in the child */
#endif
    run_in_child(fork_among_busy_threads, 0);
    const char *parents = scratch_path("run.gpuprof");
    assert_int_equal(uint_of(totals_in_whole_trace(parents, "around"), "calls"), FORKS);
    assert_null(totals_in_whole_trace(parents, "child"));
    glob_t children;
    assert_int_equal(glob(scratch_path("run.*.gpuprof"), 0, NULL, &children), 0);
    assert_int_equal(children.gl_pathc, FORKS);
    for (size_t i = 0; i < FORKS; i++) {
        assert_int_equal(uint_of(totals_in_whole_trace(children.gl_pathv[i], "child"), "calls"), 1);
        assert_null(totals_in_whole_trace(children.gl_pathv[i], "before"));
    }
    globfree(&children);
}

static void *shared_library;
static sem_t recorded, unloaded;
static bool shuts_down_first;

/* For the functions that take no arguments, and those that take a name and a stream. */
static void call_shared(const char *function, const char *name)
{
    void *address = dlsym(shared_library, function);
    prof_status (*with_name)(const char *, prof_stream);
    prof_status (*without)(void);
    memcpy(&with_name, &address, sizeof address);
    memcpy(&without, &address, sizeof address);
    assert_ok(name ? with_name(name, NULL) : without());
}

static void *record_and_outlive(void *unused)
{
    fake_use_device(0);
    call_shared("prof_start", "loaded");
    fake_kernel(NULL, "kernel", MS);
    call_shared("prof_stop", NULL);
    sem_post(&recorded);
    sem_wait(&unloaded);
    fake_kernel(NULL, "kernel", MS);
    return unused;
}

static void unload(void)
{
    pthread_t thread;
    setenv("GPUPROF_OUTPUT", scratch_path("run.gpuprof"), 1);
    assert_true(!sem_init(&recorded, 0, 0) && !sem_init(&unloaded, 0, 0));
    assert_non_null(shared_library = dlopen(SHARED_LIBRARY, RTLD_NOW));
    assert_int_equal(pthread_create(&thread, NULL, record_and_outlive, NULL), 0);
    sem_wait(&recorded);
    if (shuts_down_first)
        call_shared("prof_shutdown", NULL);
    assert_int_equal(dlclose(shared_library), 0);
    sem_post(&unloaded);
    pthread_join(thread, NULL);
    fake_use_device(0);
    fake_kernel(NULL, "kernel", MS);
    fake_reset_device();
}

static void cuda_and_threads_go_on_after_the_library_is_closed(UNUSED_STATE)
{
    for (int way = 0; way < 2; way++) {
        shuts_down_first = way;
        run_in_child(unload, 0);
        const prof_sample *loaded = totals_in_whole_trace(scratch_path("run.gpuprof"), "loaded");
        assert_int_equal(uint_of(loaded, "gpu_ns.total"), MS);
    }
}

static void restart(void)
{
    for (uint64_t run = 1; run <= 100; run++) {
        start_tracing();
        for (uint64_t i = 0; i < run; i++)
            step("work");
        assert_ok(prof_shutdown());
        const prof_sample *work = totals_in_whole_trace(scratch_path("run.gpuprof"), "work");
        assert_int_equal(uint_of(work, "calls"), run);
        assert_int_equal(uint_of(work, "gpu_ns.total"), run * MS);
        assert_int_equal(uint_of(work, "event_ns.total"), run * MS);
        assert_int_equal(uint_of(work, "lost"), 0);
    }
}

static void a_hundred_restarts_each_give_a_whole_trace(UNUSED_STATE)
{
    run_in_child(restart, 0);
}

static void stop_after_a_million(void)
{
    static fake_operation nodes[1000];
    for (size_t i = 0; i < PROFI_COUNT(nodes); i++)
        nodes[i] = (fake_operation){.name = "node", .ns = 1};
    start_tracing();
    for (int i = 0; i < 1000; i++) {
        prof_start("replay", NULL);
        fake_launch(&(fake_call){"cuGraphLaunch", NULL, nodes, .count = PROFI_COUNT(nodes)});
        prof_stop();
        if (i % 100 == 0) /* a real GPU would not let the host run further ahead */
            assert_ok(prof_flush(NULL));
    }
    /* Its own time, which a busy machine does not stretch. */
    struct timespec before, after;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &before);
    assert_ok(prof_shutdown());
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &after);
    double seconds =
        (double)(after.tv_sec - before.tv_sec) + (double)(after.tv_nsec - before.tv_nsec) / 1e9;
    print_message("the shutdown took %.0f ms of processor time\n", 1000 * seconds);
    assert_true(seconds < 1);
    assert_int_equal(
        uint_of(totals_in_whole_trace(scratch_path("run.gpuprof"), "replay"), "kernels"), 1000000);
}

static void a_stop_after_a_million_operations_is_prompt(UNUSED_STATE)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* it would time the sanitizer */
#endif
    run_in_child(stop_after_a_million, 0);
}

/* Large records, which fill a queue soon. */
static uint64_t record_until_lost(const char *cause)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    uint64_t calls = 0;
    prof_sample *health = NULL;
    do {
        for (int i = 0; i < 5000; i++, calls++) {
            prof_start("work", PROF_NO_STREAM);
            for (size_t n = 0; n < PROFI_COUNT(names); n++)
                prof_record_uint(names[n], (calls + n) * PROFI_GOLDEN_RATIO >> 1);
            prof_stop();
        }
        prof_sample_free(health);
        assert_ok(prof_read_health(&health));
    } while (!uint_of(health, cause));
    prof_sample_free(health);
    return calls;
}

static void stall_the_disk(void)
{
    const char *path = scratch_path("pipe");
    assert_int_equal(mkfifo(path, 0600), 0);
    int unread = open(path, O_RDONLY | O_NONBLOCK);
    INIT(HOST_ONLY, .output = path, .wait_ms = 20);
    uint64_t calls = record_until_lost("lost.trace");
    assert_int_equal(uint_of(totals_of("work"), "calls"), calls);
    /* On a busy machine, the queue for compression fills too, until it has caught up. */
    assert_in_range(health_of("memory.working_bytes"), 0, 2 * (40 << 20));
    AWAIT(health_of("memory.working_bytes") <= 40 << 20);
    assert_fails(prof_flush(NULL), PROF_PENDING, "trace file");
    assert_ok(prof_shutdown());
    close(unread);
    AWAIT(!library_thread_count());
}

static void a_disk_that_blocks_costs_only_the_trace(UNUSED_STATE)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* it takes too long to fill the queue */
#endif
    run_in_child(stall_the_disk, 0);
}

static void wait_until_done(const prof_sample *sample, void *calls)
{
    (void)sample;
    AWAIT(done);
    ++*(uint64_t *)calls;
}

static void stall_a_subscriber(void)
{
    uint64_t delivered = 0;
    INIT(HOST_ONLY, .wait_ms = 60000);
    assert_ok(prof_subscribe(wait_until_done, &delivered));
    uint64_t calls = record_until_lost("lost.subscriber");
    assert_in_range(health_of("memory.working_bytes"), 0, 17 << 20);
    done = true;
    assert_ok(prof_flush(NULL));
    assert_int_equal(uint_of(totals_of("work"), "calls"), calls);
    assert_int_equal(delivered + health_of("lost"), calls);
    assert_ok(prof_shutdown());
}

static void a_subscriber_that_blocks_misses_exactly_what_is_counted(UNUSED_STATE)
{
    run_in_child(stall_a_subscriber, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exit_among_busy_threads_keeps_the_code_and_ends_the_trace),
        cmocka_unit_test(children_forked_among_busy_threads_have_their_own_traces),
        cmocka_unit_test(cuda_and_threads_go_on_after_the_library_is_closed),
        cmocka_unit_test(a_hundred_restarts_each_give_a_whole_trace),
        cmocka_unit_test(a_stop_after_a_million_operations_is_prompt),
        cmocka_unit_test(a_disk_that_blocks_costs_only_the_trace),
        cmocka_unit_test(a_subscriber_that_blocks_misses_exactly_what_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
