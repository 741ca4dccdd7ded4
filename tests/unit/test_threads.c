/* Many threads, full pools and subscribers, under the real clock. */
#include "checks.h"

#include "runtime/lifecycle.h"

#include <sys/syscall.h>
#include <unistd.h>

#define THREADS 8
#define REGIONS_EACH 50000

static atomic_bool done;
static _Atomic uint64_t failures;

static void expect(bool condition)
{
    failures += !condition;
}

static void in_threads(size_t count, void *(*body)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    done = false;
    failures = 0;
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, NULL), 0);
    if (meanwhile)
        meanwhile();
    done = true;
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures, 0);
}

static void nested_regions(int count)
{
    for (int i = 0; i < count; i++) {
        expect(!prof_start("outer", PROF_NO_STREAM) && !prof_start("inner", PROF_NO_STREAM));
        expect(!prof_record_uint("items", 2));
        expect(!prof_stop());
        expect(!prof_stop());
    }
}

static void *record_many(void *unused)
{
    nested_regions(REGIONS_EACH);
    return unused;
}

static void read_repeatedly(void)
{
    uint64_t before = 0;
    for (int i = 0; i < 200; i++) {
        uint64_t calls = uint_of(totals_of("outer"), "calls");
        assert_true(calls >= before);
        before = calls;
        report_as(PROF_REPORT_JSON);
    }
}

static void host_time_is_in_nanoseconds(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    uint64_t before = profi_real_ns();
    assert_ok(prof_start("sleep", PROF_NO_STREAM));
    sleep_ms(20);
    assert_ok(prof_stop());
    uint64_t around = profi_real_ns() - before;
    assert_in_range(uint_of(last_of("sleep"), "host_ns"), 20 * MS, around + around / 100);
    assert_in_range(prof_sample_timestamp(last_of("sleep")), before - MS, before + around);
    assert_int_equal(uint_of(last_of("sleep"), "thread"), syscall(SYS_gettid));
}

static void a_small_pool_loses_nothing_while_others_read(UNUSED_STATE)
{
    INIT(HOST_ONLY, .log_bytes = 64 << 10);
    nested_regions(1);
    in_threads(THREADS, record_many, read_repeatedly);
    assert_int_equal(uint_of(totals_of("outer"), "calls"), THREADS * REGIONS_EACH + 1);
    assert_int_equal(uint_of(totals_of("inner"), "items.total"), 2 * (THREADS * REGIONS_EACH + 1));
    assert_int_equal(health_of("lost"), 0);
    assert_true(health_of("memory.log_bytes") <=
                (64 << 10) + (THREADS + 1) * PROFI_LOG_BUFFER_BYTES);
}

static void *leave_one_open(void *unused)
{
    nested_regions(1);
    expect(!prof_start("unfinished", PROF_NO_STREAM));
    return unused;
}

static void ended_threads_return_their_logs(UNUSED_STATE)
{
    INIT(HOST_ONLY, .log_bytes = 64 << 10);
    for (int round = 0; round < 50; round++)
        in_threads(THREADS, leave_one_open, NULL);
    assert_int_equal(uint_of(totals_of("outer"), "calls"), 50 * THREADS);
    assert_int_equal(uint_of(totals_of("unfinished"), "calls"), 0);
    assert_int_equal(health_of("lost.unfinished"), 50 * THREADS);
    assert_int_equal(health_of("lost"), 50 * THREADS);
}

static void stall_collector_and_overflow(prof_full_policy policy)
{
    INIT(HOST_ONLY, .log_bytes = 64 << 10, .when_full = policy);
    failures = 0;
    assert_ok(prof_start("around", PROF_NO_STREAM));
    profi_run *run = profi_run_acquire_existing();
    profi_run_lock(run);
    nested_regions(10000);
    profi_run_unlock(run);
    profi_run_release(run);

    assert_in_range(uint_of(totals_of("outer"), "calls"), 100, 9000);
    assert_true(health_of("lost.log_full") > 0);
    uint64_t calls = uint_of(totals_of("outer"), "calls");
    nested_regions(10);
    assert_ok(prof_record_uint("late", 1));
    assert_ok(prof_stop());
    assert_int_equal(failures, 0);
    const prof_sample *around = child_named(read_with(prof_read_tree), "around");
    assert_int_equal(uint_of(around, "calls"), 1);
    assert_null(prof_sample_find(around, "late.total")); /* earlier values may have been dropped */
    assert_int_equal(uint_of(child_named(around, "outer"), "calls"), calls + 10);
}

static void a_full_pool_drops_and_counts_and_recovers(UNUSED_STATE)
{
    stall_collector_and_overflow(PROF_FULL_DROP);
}

static void a_full_pool_is_awaited_only_once(UNUSED_STATE)
{
    stall_collector_and_overflow(PROF_FULL_WAIT);
}

static void count_items(const prof_sample *instance, void *sum)
{
    uint64_t items = 0;
    prof_counter_uint(prof_sample_find(instance, "items"), &items);
    *(_Atomic uint64_t *)sum += items;
}

static void subscribers_get_every_region_from_then_on(UNUSED_STATE)
{
    _Atomic uint64_t first = 0, second = 0;
    INIT(HOST_ONLY);
    nested_regions(5);
    assert_ok(prof_subscribe(count_items, (void *)&first));
    assert_fails(prof_subscribe(count_items, (void *)&first), PROF_ERR_STATE, "already");
    nested_regions(10000);
    assert_ok(prof_subscribe(count_items, (void *)&second));
    nested_regions(1);
    assert_ok(prof_flush(NULL));
    assert_ok(prof_unsubscribe(count_items, (void *)&first));
    assert_fails(prof_unsubscribe(count_items, (void *)&first), PROF_ERR_NOT_FOUND,
                 "not subscribed");
    nested_regions(1);
    assert_ok(prof_shutdown());
    assert_int_equal(first, 2 * 10001);
    assert_int_equal(second, 2 * 2);
}

static void call_back_in(const prof_sample *instance, void *calls)
{
    prof_sample *totals;
    expect(prof_read(prof_sample_name(instance), &totals) == PROF_OK);
    prof_sample_free(totals);
    expect(prof_flush(NULL) == PROF_PENDING && prof_shutdown() == PROF_ERR_STATE);
    expect(prof_unsubscribe(call_back_in, calls) == PROF_OK);
    ++*(int *)calls;
}

static void a_subscriber_may_read_and_unsubscribe(UNUSED_STATE)
{
    int calls = 0;
    failures = 0;
    INIT(HOST_ONLY);
    assert_ok(prof_subscribe(call_back_in, &calls));
    nested_regions(3);
    assert_ok(prof_flush(NULL));
    assert_int_equal(calls, 1);
    assert_int_equal(failures, 0);
}

static void stall(const prof_sample *instance, void *stalled)
{
    (void)instance;
    *(atomic_bool *)stalled = true;
    while (!done)
        sleep_ms(1);
    *(atomic_bool *)stalled = false;
}

static void a_stalled_subscriber_costs_neither_the_totals_nor_the_shutdown(UNUSED_STATE)
{
    static atomic_bool stalled;
    done = false;
    INIT(HOST_ONLY, .wait_ms = 50);
    assert_ok(prof_subscribe(stall, (void *)&stalled));
    nested_regions(100000);
    assert_fails(prof_flush(NULL), PROF_PENDING, "subscriber");
    assert_int_equal(uint_of(totals_of("inner"), "calls"), 100000);
    assert_in_range(health_of("lost.subscriber"), 1, 199999);
    while (!stalled)
        sleep_ms(1);
    assert_ok(prof_shutdown());
    for (done = true; stalled;)
        sleep_ms(1);
}

static void *do_everything(void *unused)
{
    while (!done) {
        prof_sample *sample;
        nested_regions(20);
        expect(prof_flush(NULL) == PROF_OK);
        prof_status status = prof_read_last("inner", &sample);
        expect(status == PROF_OK || status == PROF_ERR_NOT_FOUND);
        prof_sample_free(sample);
    }
    return unused;
}

static void restart_repeatedly(void)
{
    for (int i = 0; i < 100; i++) {
        INIT(HOST_ONLY);
        assert_ok(prof_start("mine", PROF_NO_STREAM));
        assert_ok(prof_stop());
        assert_int_equal(uint_of(totals_of("mine"), "calls"), 1);
        /* The second undoes an automatic start by another thread. */
        assert_ok(prof_shutdown());
        assert_ok(prof_shutdown());
    }
}

static void runs_restart_under_recording_threads(UNUSED_STATE)
{
    in_threads(3, do_everything, restart_repeatedly);
}

static void *join_with_trace(void *path)
{
    expect(!prof_init(&(prof_options){sizeof(prof_options), HOST_ONLY, .output = path}));
    done = true;
    return NULL;
}

#define STUCK_FOLDER "/tmp/gpuprof-stuck-"

static atomic_bool open_is_stuck, disk_answers;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_open(const char *path, int flags, mode_t mode);
int __wrap_open(const char *path, int flags, mode_t mode);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    for (; !strncmp(path, STUCK_FOLDER, strlen(STUCK_FOLDER)) && !disk_answers; sleep_ms(1))
        open_is_stuck = true;
    return __real_open(path, flags, mode);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void an_init_that_is_stuck_on_a_file_holds_up_no_other_call(UNUSED_STATE)
{
    char folder[] = STUCK_FOLDER "XXXXXX", trace[64];
    assert_non_null(mkdtemp(folder));
    snprintf(trace, sizeof trace, "%s/joined.gpuprof", folder);
    INIT(HOST_ONLY);
    done = false;
    failures = 0;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, join_with_trace, trace), 0);
    AWAIT(open_is_stuck);

    const prof_name *name;
    nested_regions(3);
    assert_int_equal(uint_of(totals_of("outer"), "calls"), 3);
    assert_ok(prof_name_register("late", &name));
    assert_ok(prof_flush(NULL));
    assert_false(done);

    disk_answers = true;
    pthread_join(thread, NULL);
    assert_int_equal(failures, 0);
    assert_ok(prof_shutdown());
    assert_ok(prof_shutdown());
    assert_int_equal(unlink(trace) | rmdir(folder), 0);
}

static _Atomic uint64_t handled_sum, destroyed;

static void handle_when_done(void *unused, void *item)
{
    (void)unused;
    while (!done)
        sleep_ms(1);
    handled_sum += *(uint64_t *)item;
}

static void count_destruction(void *unused)
{
    (void)unused;
    destroyed++;
}

static void a_stuck_worker_is_bounded_given_up_and_cleans_up_after_itself(UNUSED_STATE)
{
    static profi_worker worker = {.handle = handle_when_done,
                                  .destroy = count_destruction,
                                  .queue_bytes = 1500,
                                  .patience_ns = MS};
    done = false;
    assert_true(profi_worker_start(&worker, "stuck"));
    for (uint64_t item = 1; item <= 4; item++)
        assert_int_equal(profi_worker_post(&worker, &item, sizeof item, 1000, 0), item <= 2);
    assert_true(profi_worker_post(&worker, &(uint64_t){10}, 8, 1000, PROFI_POST_ALWAYS));
    assert_false(profi_worker_stop(&worker));
    profi_worker_release(&worker);
    assert_int_equal(destroyed, 0);

    done = true;
    AWAIT(destroyed == 1);
    assert_int_equal(handled_sum, 1 + 2 + 10);
    assert_int_equal(worker.done, 3);
    assert_int_equal(worker.dropped, 2);
    assert_int_equal(worker.bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(host_time_is_in_nanoseconds),
        TEST(a_small_pool_loses_nothing_while_others_read),
        TEST(ended_threads_return_their_logs),
        TEST(a_full_pool_drops_and_counts_and_recovers),
        TEST(a_full_pool_is_awaited_only_once),
        TEST(subscribers_get_every_region_from_then_on),
        TEST(a_subscriber_may_read_and_unsubscribe),
        TEST(a_stalled_subscriber_costs_neither_the_totals_nor_the_shutdown),
        TEST(runs_restart_under_recording_threads),
        TEST(an_init_that_is_stuck_on_a_file_holds_up_no_other_call),
        TEST(a_stuck_worker_is_bounded_given_up_and_cleans_up_after_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
