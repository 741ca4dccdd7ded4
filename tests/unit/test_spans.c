/* Regions that cross threads, against the fakes. */
#include "checks.h"
#include "fake_gpu.h"
#include "puppets.h"
#include "runtime/api.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static prof_span begin(const char *name)
{
    prof_span span;
    assert_ok(prof_span_begin(name, &span));
    return span;
}

static void kernel(uint64_t ns)
{
    fake_use_device(0);
    fake_kernel(NULL, "kernel", ns);
}

static void serve(void *span)
{
    assert_ok(prof_span_enter(*(prof_span *)span));
    kernel(10);
    assert_ok(prof_record_uint("tokens", 3));
    assert_ok(prof_start("decode", PROF_NO_STREAM));
    kernel(100);
    assert_ok(prof_stop());
    assert_ok(prof_span_leave());
}

static void enter(void *span)
{
    assert_ok(prof_span_enter(*(prof_span *)span));
}

static void work_and_leave(void *unused)
{
    (void)unused;
    kernel(10);
    assert_ok(prof_record_uint("tokens", 3));
    assert_ok(prof_span_leave());
}

static void end(void *span)
{
    assert_ok(prof_span_end(*(prof_span *)span));
}

static void a_span_owns_what_each_thread_does_in_it(UNUSED_STATE)
{
    assert_ok(prof_start("accept", PROF_NO_STREAM));
    prof_span span = begin("request");
    kernel(5000);
    assert_ok(prof_stop());
    puppet_do(0, serve, &span);
    puppets_end();
    sleep_ms(5);
    puppet_do(1, serve, &span);
    assert_int_equal(uint_of(totals_of("request"), "calls"), 0);
    puppet_do(2, end, &span);
    puppets_end();

    const prof_sample *last = last_of("request");
    assert_int_equal(uint_of(last, "gpu_ns"), 220);
    assert_int_equal(uint_of(last, "tokens"), 6);
    assert_true(uint_of(last, "host_ns") >= 4 * MS);
    const prof_sample *place = child_named(read_with(prof_read_tree), "request");
    assert_int_equal(uint_of(place, "calls"), 1);
    assert_int_equal(uint_of(place, "gpu_ns.total"), 220);
    assert_int_equal(uint_of(child_named(place, "decode"), "calls"), 2);
    assert_int_equal(health_of("lost"), 0);
}

static void the_regions_around_an_entry_own_its_work_too(UNUSED_STATE)
{
    prof_span span = begin("request");
    assert_ok(prof_start("worker", PROF_NO_STREAM));
    serve(&span);
    enter(&span);
    fake_launch(&(fake_call){.function = "cuStreamSynchronize"});
    assert_ok(prof_span_leave());
    kernel(1000);
    assert_ok(prof_stop());
    end(&span);
    assert_int_equal(uint_of(last_of("worker"), "gpu_ns"), 1110);
    assert_int_equal(uint_of(last_of("worker"), "tokens"), ABSENT);
    assert_int_equal(uint_of(last_of("worker"), "sync_ns"), uint_of(last_of("request"), "sync_ns"));
    assert_int_equal(uint_of(totals_of("worker"), "gpu_ns.total"), 1110);
    assert_int_equal(prof_sample_child_count(kernels_of("worker")), 1);
    const prof_sample *tree = read_with(prof_read_tree);
    const prof_sample *place = child_named(child_named(tree, "worker"), "request");
    assert_int_equal(prof_sample_child_count(tree), 1);
    assert_int_equal(uint_of(place, "calls"), 1);
    assert_int_equal(uint_of(place, "gpu_ns.total"), 110);
}

static void a_batch_counts_for_each_span_and_once_for_each_name(UNUSED_STATE)
{
    const char *names[] = {"chat", "embed", "embed", "chat", "chat"};
    prof_span spans[5];
    for (size_t i = 0; i < 5; i++) {
        spans[i] = begin(names[i]);
        enter(&spans[i]);
    }
    kernel(100);
    for (size_t i = 0; i < 5; i++) {
        assert_ok(prof_span_leave());
        end(&spans[i]);
    }
    for (size_t i = 0; i < 2; i++) {
        const prof_sample *totals = totals_of(names[i]);
        assert_int_equal(uint_of(totals, "gpu_ns.total"), 100);
        assert_int_equal(uint_of(totals, "gpu_ns.count"), 3 - i);
        assert_int_equal(uint_of(totals, "gpu_ns.min"), 100);
        assert_int_equal(uint_of(totals, "gpu_ns.max"), 100);
    }
}

static void a_region_between_two_spans_of_one_name_keeps_its_total(UNUSED_STATE)
{
    prof_span outer = begin("request"), inner = begin("request");
    enter(&outer);
    assert_ok(prof_start("batch", PROF_NO_STREAM));
    serve(&inner);
    assert_ok(prof_stop());
    assert_ok(prof_span_leave());
    end(&outer);
    end(&inner);
    assert_int_equal(uint_of(totals_of("batch"), "gpu_ns.total"), 110);
    assert_int_equal(uint_of(totals_of("request"), "gpu_ns.total"), 110);
    assert_int_equal(uint_of(totals_of("request"), "gpu_ns.min"), 110);
}

static void a_span_that_is_ended_early_waits_for_the_threads_in_it(UNUSED_STATE)
{
    prof_span span = begin("request");
    puppet_do(0, enter, &span);
    end(&span);
    assert_int_equal(uint_of(totals_of("request"), "calls"), 0);
    puppet_do(0, work_and_leave, NULL);
    puppets_end();
    assert_int_equal(uint_of(totals_of("request"), "tokens.total"), 3);
    assert_int_equal(uint_of(last_of("request"), "gpu_ns"), 10);
}

static void a_thread_that_ends_in_a_span_does_not_hold_it_open(UNUSED_STATE)
{
    prof_span span = begin("request");
    puppet_do(0, enter, &span);
    puppets_end();
    end(&span);
    assert_int_equal(uint_of(totals_of("request"), "calls"), 1);
    assert_int_equal(health_of("lost.unfinished"), 1);
}

static void a_span_that_is_left_open_counts_once(UNUSED_STATE)
{
    prof_span span = begin("request");
    puppet_do(0, enter, &span);
    puppet_do(1, enter, &span);
    puppets_end();
    assert_int_equal(uint_of(totals_of("request"), "calls"), 0);
    assert_int_equal(health_of("lost.unfinished"), 1);
}

static void a_region_and_a_pushed_range_may_cross(UNUSED_STATE)
{
    fake_use_device(0);
    for (uint64_t round = 1; round <= 300; round++) {
        assert_ok(prof_start("first", NULL));
        kernel(1);
        assert_ok(profi_range_push("range", round));
        kernel(10);
        assert_ok(prof_stop());
        assert_ok(prof_start("last", NULL));
        assert_ok(prof_record_uint("tokens", 1));
        assert_ok(prof_start("inner", PROF_NO_STREAM));
        kernel(100);
        assert_ok(profi_range_pop(round));
        kernel(1000);
        assert_ok(prof_stop());
        assert_ok(prof_record_uint("tokens", 2));
        kernel(10000);
        assert_ok(prof_stop());
    }
    assert_int_equal(uint_of(last_of("last"), "gpu_ns"), 11100);
    assert_int_equal(uint_of(totals_of("first"), "gpu_ns.total"), 300 * 11);
    assert_int_equal(uint_of(totals_of("range"), "gpu_ns.total"), 300 * 110);
    assert_int_equal(uint_of(totals_of("inner"), "gpu_ns.total"), 300 * 1100);
    assert_int_equal(uint_of(totals_of("last"), "gpu_ns.total"), 300 * 11100);
    assert_int_equal(uint_of(totals_of("last"), "calls"), 300);
    assert_int_equal(uint_of(totals_of("last"), "tokens.total"), 900);
    assert_int_equal(uint_of(totals_of("last"), "event_ns.count"),
                     uint_of(totals_of("first"), "event_ns.count"));
    assert_int_equal(health_of("lost"), 0);
}

static void a_span_and_a_pushed_range_may_cross(UNUSED_STATE)
{
    prof_span span = begin("request");
    assert_ok(profi_range_push("before", 1));
    enter(&span);
    kernel(1);
    assert_ok(profi_range_pop(1));
    assert_ok(profi_range_push("after", 2));
    work_and_leave(NULL);
    kernel(100);
    assert_ok(profi_range_pop(2));
    end(&span);
    assert_int_equal(uint_of(last_of("before"), "gpu_ns"), 1);
    assert_int_equal(uint_of(last_of("request"), "gpu_ns"), 11);
    assert_int_equal(uint_of(last_of("after"), "gpu_ns"), 110);
    assert_int_equal(health_of("lost"), 0);
}

static void push_while_paused(uint64_t number)
{
    assert_ok(prof_pause());
    assert_ok(profi_range_push("unseen", number));
    assert_ok(prof_resume());
}

static void a_stop_inside_a_skipped_range_takes_effect_at_once(UNUSED_STATE)
{
    assert_ok(prof_start("outer", PROF_NO_STREAM));
    assert_ok(prof_start("region", PROF_NO_STREAM));
    kernel(1);
    push_while_paused(1);
    assert_ok(prof_stop());
    kernel(10);
    assert_ok(profi_range_pop(1));
    kernel(100);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("region"), "gpu_ns"), 1);
    assert_int_equal(uint_of(last_of("outer"), "gpu_ns"), 111);
    assert_int_equal(prof_stop(), PROF_ERR_STATE);
    assert_int_equal(health_of("lost"), 0);
}

static void the_values_of_a_skipped_range_go_to_no_region(UNUSED_STATE)
{
    push_while_paused(1);
    assert_ok(prof_record_uint("tokens", 1));
    assert_ok(prof_start("outer", PROF_NO_STREAM));
    assert_ok(profi_range_push("range", 2));
    push_while_paused(3);
    assert_ok(prof_record_uint("tokens", 2));
    assert_ok(profi_range_pop(2));
    assert_ok(prof_record_uint("tokens", 4));
    assert_ok(prof_start("inner", PROF_NO_STREAM));
    assert_ok(prof_record_uint("tokens", 8));
    assert_ok(prof_stop());
    assert_ok(profi_range_pop(3));
    assert_ok(prof_record_uint("tokens", 16));
    assert_ok(prof_stop());
    assert_ok(profi_range_pop(1));
    assert_int_equal(prof_record_uint("tokens", 32), PROF_ERR_STATE);
    assert_int_equal(uint_of(last_of("range"), "tokens"), ABSENT);
    assert_int_equal(uint_of(last_of("inner"), "tokens"), 8);
    assert_int_equal(uint_of(last_of("outer"), "tokens"), 16);
}

static void a_range_of_an_earlier_run_takes_no_stop(UNUSED_STATE)
{
    INIT();
    assert_ok(prof_start("earlier", PROF_NO_STREAM));
    assert_ok(profi_range_push("range", 1));
    assert_ok(prof_shutdown());
    assert_ok(prof_start("later", PROF_NO_STREAM));
    assert_ok(profi_range_pop(1));
    kernel(1);
    assert_ok(prof_stop());
    assert_ok(prof_stop());
    assert_int_equal(prof_stop(), PROF_ERR_STATE);
    assert_int_equal(prof_record_uint("tokens", 1), PROF_ERR_STATE);
    assert_int_equal(uint_of(last_of("later"), "gpu_ns"), 1);
}

static void a_stray_stop_leaves_a_pushed_range_open(UNUSED_STATE)
{
    for (uint64_t round = 1; round <= 2; round++) {
        assert_ok(profi_range_push("range", round));
        assert_int_equal(prof_stop(), PROF_ERR_STATE);
        kernel(10);
        assert_ok(profi_range_pop(round));
    }
    assert_int_equal(uint_of(totals_of("range"), "gpu_ns.total"), 20);
}

static void mistakes_are_named_and_later_regions_are_right(UNUSED_STATE)
{
    prof_span span = 1;
    assert_fails(prof_span_begin(NULL, &span), PROF_ERR_INVALID, "name");
    assert_int_equal(span, 0);
    assert_fails(prof_span_begin("request", NULL), PROF_ERR_INVALID, "NULL");
    assert_fails(prof_span_leave(), PROF_ERR_STATE, "no span");
    span = begin("request");
    enter(&span);
    assert_fails(prof_stop(), PROF_ERR_STATE, "prof_span_leave");
    assert_ok(prof_start("inner", PROF_NO_STREAM));
    assert_fails(prof_span_leave(), PROF_ERR_STATE, "prof_stop");
    assert_ok(prof_stop());
    assert_ok(prof_span_leave());
    end(&span);

    end(&span);
    serve(&span);
    assert_int_equal(health_of("lost.refused"), 3);
    assert_int_equal(uint_of(totals_of("request"), "calls"), 1);
    assert_int_equal(uint_of(child_named(read_with(prof_read_tree), "decode"), "gpu_ns.total"),
                     100);
    assert_int_equal(uint_of(child_named(read_with(prof_read_tree), "(no region)"), "gpu_ns.total"),
                     10);
}

static void a_batch_of_any_size_is_one_level(UNUSED_STATE)
{
    static prof_span spans[1000];
    for (size_t i = 0; i < 1000; i++) {
        spans[i] = begin("request");
        enter(&spans[i]);
    }
    serve(spans);
    for (size_t i = 0; i < 1000; i++) {
        assert_ok(prof_span_leave());
        end(&spans[i]);
    }
    assert_int_equal(uint_of(totals_of("request"), "gpu_ns.total"), 110);
    assert_int_equal(uint_of(totals_of("request"), "gpu_ns.count"), 1000);
    assert_int_equal(uint_of(totals_of("request"), "gpu_ns.min"), 110);
    assert_int_equal(uint_of(totals_of("request"), "gpu_ns.max"), 110);
    assert_int_equal(health_of("lost"), 0);
}

static void a_span_that_is_refused_entry_has_no_gpu_time_and_harms_no_other(UNUSED_STATE)
{
    prof_span refused = begin("refused"), other = begin("other");
    serve(&other);
    for (int depth = 0; depth < PROF_MAX_DEPTH; depth++)
        assert_ok(prof_start("deep", PROF_NO_STREAM));
    assert_fails(prof_span_enter(refused), PROF_ERR_LIMIT, "256");
    kernel(10);
    assert_ok(prof_span_leave());
    end(&refused);
    end(&other);
    assert_int_equal(uint_of(last_of("refused"), "gpu_ns"), ABSENT);
    assert_int_equal(uint_of(last_of("other"), "gpu_ns"), 110);
}

static void flood(void *unused)
{
    (void)unused;
    for (int i = 0; i < 300000; i++) {
        prof_start("burst", PROF_NO_STREAM);
        prof_record_uint("value", 1);
        prof_stop();
    }
}

static void spans_are_whole_again_after_a_thread_has_dropped_and_gone_idle(UNUSED_STATE)
{
    INIT(.when_full = PROF_FULL_DROP, .log_bytes = 64 << 10);
    do {
        puppet_do(0, flood, NULL);
    } while (!health_of("lost.log_full"));
    sleep_ms(1);
    prof_span span = begin("request");
    serve(&span);
    assert_ok(prof_flush(NULL));
    end(&span);
    assert_int_equal(uint_of(last_of("request"), "tokens"), 3);
    puppets_end();
}

static void a_span_begun_while_paused_is_harmless(UNUSED_STATE)
{
    assert_ok(prof_pause());
    prof_span span = begin("request");
    assert_ok(prof_resume());
    assert_int_equal(span, 0);
    serve(&span);
    end(&span);
    assert_int_equal(uint_of(totals_of("decode"), "calls"), 1);
    assert_int_equal(health_of("lost"), 0);
}

static void abandoned_spans_give_way_to_new_ones(UNUSED_STATE)
{
    prof_span session = begin("session"), entered = begin("leaked");
    enter(&entered);
    for (int i = 0; i < 65536 + 8; i++)
        begin("leaked");
    work_and_leave(NULL);
    prof_span served = begin("served");
    serve(&served);
    end(&served);
    end(&session);
    assert_int_equal(uint_of(last_of("served"), "gpu_ns"), 110);
    assert_int_equal(uint_of(totals_of("session"), "calls"), 1);
    assert_int_equal(uint_of(totals_of("leaked"), "calls"), 0);
    assert_int_equal(health_of("lost.unfinished"), 11);
    assert_int_equal(health_of("lost"), 11);
}

#define HANDOVERS 20000

static _Atomic prof_span mailbox;

static void *take_spans(void *unused)
{
    for (int i = 0; i < HANDOVERS; i++) {
        prof_span span;
        while (!(span = atomic_exchange(&mailbox, 0)))
            sched_yield();
        prof_span_enter(span);
        prof_record_uint("tokens", 1);
        prof_span_leave();
        prof_span_end(span);
    }
    return unused;
}

static void spans_handed_over_at_once_are_all_whole(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    pthread_t taker;
    assert_int_equal(pthread_create(&taker, NULL, take_spans, NULL), 0);
    for (int i = 0; i < HANDOVERS; i++) {
        while (atomic_load(&mailbox))
            sched_yield();
        atomic_store(&mailbox, begin("request"));
    }
    pthread_join(taker, NULL);
    assert_int_equal(uint_of(totals_of("request"), "tokens.total"), HANDOVERS);
    assert_int_equal(health_of("lost"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_span_owns_what_each_thread_does_in_it),
        TEST(the_regions_around_an_entry_own_its_work_too),
        TEST(a_batch_counts_for_each_span_and_once_for_each_name),
        TEST(a_region_between_two_spans_of_one_name_keeps_its_total),
        TEST(a_span_that_is_ended_early_waits_for_the_threads_in_it),
        TEST(a_thread_that_ends_in_a_span_does_not_hold_it_open),
        TEST(a_span_that_is_left_open_counts_once),
        TEST(a_region_and_a_pushed_range_may_cross),
        TEST(a_span_and_a_pushed_range_may_cross),
        TEST(a_stop_inside_a_skipped_range_takes_effect_at_once),
        TEST(the_values_of_a_skipped_range_go_to_no_region),
        TEST(a_range_of_an_earlier_run_takes_no_stop),
        TEST(a_stray_stop_leaves_a_pushed_range_open),
        TEST(mistakes_are_named_and_later_regions_are_right),
        TEST(a_batch_of_any_size_is_one_level),
        TEST(a_span_that_is_refused_entry_has_no_gpu_time_and_harms_no_other),
        TEST(spans_are_whole_again_after_a_thread_has_dropped_and_gone_idle),
        TEST(a_span_begun_while_paused_is_harmless),
        TEST(abandoned_spans_give_way_to_new_ones),
        TEST(spans_handed_over_at_once_are_all_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
