/* Kernels, copies and sets through the fake CUPTI, under the test clock. */
#include "gpu_test.h"
#include "puppets.h"
#include "test_clock.h"

#include "collect/launch_table.h"
#include "cuda/tracing.h"

static void start(const char *name)
{
    test_clock_advance(1);
    assert_ok(prof_start(name, PROF_NO_STREAM));
}

static void stop(void)
{
    test_clock_advance(1);
    assert_ok(prof_stop());
}

static void kernel_in(const char *region, uint64_t ns)
{
    start(region);
    fake_kernel(stream, "kernel", ns);
    stop();
}

static void launch(const char *function, uint32_t correlation, fake_operation operation)
{
    fake_launch(&(fake_call){function, stream, &operation, 1, .correlation = correlation});
}

static fake_operation kernel_at(uint64_t start_ns, uint64_t end_ns)
{
    return (fake_operation){.name = "kernel", .has_times = true, .start = start_ns, .end = end_ns};
}

static void operations_come_with_all_their_details(UNUSED_STATE)
{
    start("work");
    launch("cuLaunchKernelEx_ptsz", 0,
           (fake_operation){.name = "_Z5saxpyIfEvPT_",
                            .ns = 70,
                            .grid = {1, 2, 3},
                            .block = {4, 5, 6},
                            .registers = 32,
                            .shared_bytes = 1000});
    launch("cuMemcpyHtoD_v2", 0, (fake_operation){.kind = FAKE_MEMCPY, .ns = 10, .bytes = 100});
    launch("cuMemcpyPeerAsync", 0,
           (fake_operation){.kind = FAKE_PEER_MEMCPY, .ns = 10, .bytes = 20});
    launch("cuMemsetD32_v2", 0, (fake_operation){.kind = FAKE_MEMSET, .ns = 5, .bytes = 3});
    fake_launch(&(fake_call){"cuMemcpyAsync", stream, .count = 0});
    fake_launch(&(fake_call){"cuLaunchKernel", stream, .result = 1});
    stop();
    fake_kernel(stream, "outside", 9);

    const prof_sample *last = last_of("work");
    assert_int_equal(uint_of(last, "gpu_ns"), 95);
    assert_int_equal(uint_of(last, "memcpys"), 2);
    assert_int_equal(uint_of(last, "memcpy_bytes"), 120);
    assert_int_equal(uint_of(last, "failed_launches"), 1);
    assert_int_equal(prof_sample_child_count(kernels_of("work")), 1);
    const prof_sample *saxpy = child_named(kernels_of(NULL), "void saxpy<float>(float*)");
    assert_string_equal(prof_sample_detail(saxpy), "_Z5saxpyIfEvPT_");
    assert_int_equal(uint_of(saxpy, "grid_z") * 10 + uint_of(saxpy, "block_y"), 35);
    assert_int_equal(uint_of(saxpy, "registers"), 32);
    assert_int_equal(uint_of(saxpy, "shared_bytes"), 1000);
    assert_int_equal(uint_of(child_named(read_with(prof_read_tree), "(no region)"), "gpu_ns.total"),
                     9);

    const prof_sample *device = child_named(read_with(prof_read_devices), "Fake GPU 0");
    assert_string_equal(prof_sample_detail(device), "GPU-f0f0f0f0-f0f0-f0f0-f0f0-f0f0f0f0f0f0");
    assert_int_equal(uint_of(device, "memcpy_throughput"), 6000000000);
    assert_int_equal(uint_of(device, "utilization_level"), 10);
    assert_contains(report_as(PROF_REPORT_TEXT), "70 ns   88.6%  saxpy<float>\n");
    assert_int_equal(health_of("lost"), 0);
}

static void a_kernel_name_is_read_anew_in_each_buffer(UNUSED_STATE)
{
    char name[] = "first";
    assert_ok(prof_init(NULL));
    fake_kernel(stream, name, 2);
    assert_ok(prof_flush(NULL));
    fake_kernel(stream, strcpy(name, "later"), 1);
    assert_int_equal(uint_of(child_named(kernels_of(NULL), "first"), "calls"), 1);
    assert_int_equal(uint_of(child_named(kernels_of(NULL), "later"), "calls"), 1);
}

static void a_graph_across_several_buffers_is_one_whole_instance(UNUSED_STATE)
{
    static fake_operation nodes[5000];
    for (size_t i = 0; i < PROFI_COUNT(nodes); i++)
        nodes[i] = (fake_operation){.name = "node", .ns = 2};
    start("replay");
    fake_launch(&(fake_call){"cuGraphLaunch", stream, nodes, .count = PROFI_COUNT(nodes)});
    stop();
    assert_int_equal(uint_of(last_of("replay"), "gpu_ns"), 10000);
}

static void bad_times_are_counted_and_kept_out(UNUSED_STATE)
{
    const fake_operation kernels[] = {kernel_at(0, 50),
                                      kernel_at(50, 0),
                                      kernel_at(50, 49),
                                      kernel_at(50, 60),
                                      kernel_at(50, test_clock_wall(1)),
                                      kernel_at(test_clock_wall(1), UINT64_MAX),
                                      kernel_at(test_clock_wall(1), test_clock_wall(1))};
    for (size_t i = 0; i < PROFI_COUNT(kernels); i++) {
        start("work");
        launch("cuLaunchKernel", 0, kernels[i]);
        stop();
    }
    assert_int_equal(uint_of(totals_of("work"), "kernels"), 1);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.count"), 1);
    assert_int_equal(uint_of(totals_of("work"), "lost"), 6);
    assert_int_equal(health_of("lost.invalid"), 6);
}

static void an_unmatched_operation_still_counts_for_its_kernel_and_device(UNUSED_STATE)
{
    start("work");
    launch("cuEventRecord", 0, (fake_operation){.name = "stray", .ns = 8});
    fake_kernel(stream, "kernel", 1);
    stop();
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), 1);
    assert_int_equal(uint_of(child_named(kernels_of(NULL), "stray"), "gpu_ns.total"), 8);
    assert_int_equal(health_of("lost.unmatched"), 1);
}

static void ids_may_wrap_and_the_newest_wins(UNUSED_STATE)
{
    static const uint32_t ids[] = {UINT32_MAX, 1, UINT32_MAX};
    for (size_t i = 0; i < PROFI_COUNT(ids); i++) {
        const char name[] = {(char)('a' + i), '\0'};
        start(name);
        launch("cuLaunchKernel", ids[i], (fake_operation){.name = "kernel", .ns = 1 + i});
        stop();
        assert_int_equal(uint_of(totals_of(name), "gpu_ns.total"), 1 + i);
    }
    assert_int_equal(uint_of(totals_of("a"), "gpu_ns.total"), 1);
}

static void launch_long_kernel(void *held)
{
    start("long");
    fake_kernel(held, "long", 5000 * MS);
    stop();
}

static void a_long_kernel_keeps_its_region_however_much_follows(UNUSED_STATE)
{
    fake_stream held = fake_stream_create();
    fake_stream_hold(held);
    puppet_do(0, launch_long_kernel, held);
    puppets_end();
    for (uint32_t i = 0; i < PROFI_LAUNCHES_KEPT + 1000; i++) {
        kernel_in("short", 1);
        if (i % 50000 == 0)
            totals_of("short");
    }
    assert_int_equal(uint_of(totals_of("short"), "gpu_ns.count"), PROFI_LAUNCHES_KEPT + 1000);
    fake_stream_release(held);
    assert_int_equal(uint_of(totals_of("long"), "gpu_ns.total"), 5000 * MS);
    assert_int_equal(health_of("lost"), 0);
}

static void an_endless_kernel_is_given_up_to_free_those_behind_it(UNUSED_STATE)
{
    INIT(.activity_bytes = 2 << 20, .wait_ms = 20000);
    fake_stream held = fake_stream_create();
    fake_stream_hold(held);
    launch_long_kernel(held);
    start("behind");
    /* Enough to fill three quarters of the buffers, whether or not a flush cuts one short. */
    for (int i = 0; i < 9000; i++)
        fake_kernel(stream, "kernel", 1);
    stop();
    assert_int_equal(uint_of(totals_of("behind"), "kernels") + health_of("lost"), 9001);
    assert_int_equal(uint_of(totals_of("long"), "gpu_ns.total"), ABSENT);
    assert_int_equal(health_of("lost.invalid"), 1);
}

static void dropped_records_are_counted_once_and_spoil_their_instances(UNUSED_STATE)
{
    static fake_operation nodes[10000];
    for (size_t i = 0; i < PROFI_COUNT(nodes); i++)
        nodes[i] = (fake_operation){.name = "node", .ns = 1};
    INIT(.activity_bytes = 1 << 20);
    fake_stream_hold(stream);
    start("graph");
    fake_launch(&(fake_call){"cuGraphLaunch", stream, nodes, .count = PROFI_COUNT(nodes)});
    stop();
    kernel_in("starved", 1);
    assert_true(health_of("lost.dropped") > 0); /* though CUPTI may not have been asked yet */
    fake_stream_release(stream);
    assert_ok(prof_flush(NULL));
    /* A flush during the launch gives only the drops so far; the rest come with a later one. */
    AWAIT(uint_of(totals_of("graph"), "kernels") + health_of("lost.dropped") >= 10001);

    assert_int_equal(uint_of(totals_of("graph"), "kernels") + health_of("lost"), 10001);
    assert_int_equal(uint_of(totals_of("graph"), "gpu_ns.count"), 0);
    assert_int_equal(uint_of(totals_of("starved"), "gpu_ns.total"), ABSENT);
    kernel_in("recovered", 4);
    assert_int_equal(uint_of(last_of("recovered"), "gpu_ns"), 4);
}

static void a_silent_cupti_is_reported_and_gives_no_zero(UNUSED_STATE)
{
    fake_cupti_behave((fake_cupti_behaviour){.silent = true});
    start("graph");
    launch("cuGraphLaunch", 0, (fake_operation){.name = "node"});
    stop();
    test_clock_advance(1000 * MS);
    assert_int_equal(uint_of(totals_of("graph"), "gpu_ns.total"), ABSENT);
    assert_int_equal(uint_of(source_named("kernels"), "warning"), 1);
    kernel_in("work", 1);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), ABSENT);
    assert_int_equal(uint_of(read_with(prof_read_tree), "kernel_ns"), ABSENT);
    assert_int_equal(health_of("lost.missing"), 2);
    assert_contains(report_as(PROF_REPORT_TEXT), "CUPTI gives no records");
}

static void a_step_of_the_wall_clock_spoils_only_what_it_falls_in(UNUSED_STATE)
{
    assert_ok(prof_init(NULL));
    fake_stream_hold(stream);
    uint64_t now = test_clock_now(), wall = test_clock_wall(now), hour = 3600000 * MS;
    start("before");
    launch("cuLaunchKernel", 0, kernel_at(wall + 10, wall + 20));
    stop();
    start("across");
    launch("cuLaunchKernel", 0, kernel_at(wall + 20, wall + hour + 5 * MS));
    stop();
    test_clock_advance(10 * MS);
    test_clock_step_wall((int64_t)hour);
    health_of("lost");
    start("after");
    launch("cuLaunchKernel", 0, kernel_at(wall + hour + 11 * MS, wall + hour + 12 * MS));
    stop();
    fake_stream_release(stream);

    assert_int_equal(uint_of(last_of("before"), "gpu_ns"), 10);
    assert_int_equal(uint_of(last_of("across"), "gpu_ns"), ABSENT);
    assert_int_equal(uint_of(last_of("after"), "gpu_ns"), MS);
    assert_int_equal(uint_of(prof_sample_child(read_with(prof_read_devices), 0), "span_ns"),
                     12 * MS - 10);
}

static void work_launched_in_a_pause_is_neither_counted_nor_lost(UNUSED_STATE)
{
    start("work");
    fake_kernel(stream, "kept", 1);
    assert_ok(prof_pause());
    fake_kernel(stream, "ignored", 100);
    assert_ok(prof_resume());
    stop();
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), ABSENT);
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), 1);
    assert_int_equal(uint_of(kernels_of(NULL), "kernel_ns"), 1);
    assert_int_equal(health_of("lost"), 0);
}

static void an_interval_has_only_its_own_gpu_work(UNUSED_STATE)
{
    prof_interval *interval;
    prof_sample *sample;
    kernel_in("step", 100);
    assert_ok(prof_interval_create("step", &interval));
    start("step");
    kernel_in("step", 3);
    stop();
    assert_ok(prof_interval_read(interval, &sample));
    prof_interval_destroy(interval);
    assert_int_equal(uint_of(keep(sample), "calls"), 2);
    assert_int_equal(uint_of(sample, "gpu_ns.total"), 3);
    assert_int_equal(uint_of(sample, "gpu_ns.count"), 1);
}

static void kernels_without_room_fold_and_keep_the_sums(UNUSED_STATE)
{
    static char names[3000][16];
    INIT(.table_bytes = 256 << 10);
    for (size_t i = 0; i < 2 * PROFI_COUNT(names); i++) {
        char *name = names[i % PROFI_COUNT(names)];
        if (!*name)
            snprintf(name, sizeof *names, "k%zu", i);
        start(i < PROFI_COUNT(names) ? "a" : "b");
        fake_kernel(stream, name, 1);
        stop();
        if (i == 0)
            kernel_in("b", 0);
    }
    const char *const tables[] = {NULL, "a"};
    for (size_t t = 0; t < PROFI_COUNT(tables); t++) {
        const prof_sample *table = kernels_of(tables[t]), *row;
        uint64_t ns = 0;
        for (size_t i = 0; (row = prof_sample_child(table, i)); i++)
            ns += uint_of(row, "gpu_ns.total");
        assert_int_equal(ns, (tables[t] ? 1 : 2) * PROFI_COUNT(names));
        assert_string_equal(prof_sample_name(prof_sample_child(table, 0)), "(other)");
    }
}

/* Ten names, nested four deep in every order, make more places than there is room for. */
static void a_full_tree_leaves_the_totals_by_name_exact(UNUSED_STATE)
{
    INIT(.table_bytes = 256 << 10);
    uint64_t containing = 0;
    for (int code = 0; code < 10000; code++) {
        char digits[8];
        snprintf(digits, sizeof digits, "%04d", code);
        for (size_t depth = 0; depth < 4; depth++)
            start((char[]){digits[depth], '\0'});
        fake_kernel(stream, "kernel", 1);
        for (size_t depth = 0; depth < 4; depth++)
            stop();
        containing += strchr(digits, '7') != NULL;
    }
    assert_int_equal(uint_of(totals_of("7"), "calls"), 4000);
    assert_int_equal(uint_of(totals_of("7"), "gpu_ns.total"), containing);
    assert_int_equal(uint_of(totals_of("7"), "gpu_ns.count"), containing);
    child_named(read_with(prof_read_tree), "(other places)");
    assert_int_equal(health_of("lost"), 0);
}

static void *launch_once(void *unused)
{
    fake_kernel(stream, "kernel", 1);
    return unused;
}

static void threads_that_come_and_go_do_not_exhaust_the_buffers(UNUSED_STATE)
{
    assert_ok(prof_init(NULL));
    for (int i = 0; i < 3000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, launch_once, NULL);
        pthread_join(thread, NULL);
    }
    assert_int_equal(uint_of(kernels_of(NULL), "kernels"), 3000);
}

static void waiting_for_the_gpu_is_timed(UNUSED_STATE)
{
    uint32_t id = fake_cupti_callback_id("cuStreamSynchronize");
    start("work");
    fake_cupti_call(id, true, 1, 0);
    test_clock_advance(500);
    fake_cupti_call(id, false, 1, 0);
    stop();
    assert_int_equal(uint_of(last_of("work"), "sync_ns"), 500);
    assert_int_equal(uint_of(read_with(prof_read_tree), "sync_ns"), 500);
}

static void block_for_six_seconds(void)
{
    test_clock_advance(6 * PROFI_SECOND);
}

static void deliver_and_then_block(void)
{
    profi_tracing_flush(false);
    read_with(prof_read_health);
    block_for_six_seconds();
}

static void copies_are_waits_if_synchronous_or_pageable(UNUSED_STATE)
{
    static const char to_pageable[] = "Memcpy DtoH (Device -> Pageable)";
    static const struct {
        const char *function, *label;
        size_t copies;
        void (*during)(void);
        uint64_t seconds;
    } calls[] = {
        {"cuMemcpyDtoHAsync_v2", to_pageable, 1, block_for_six_seconds, 6},
        {"cuMemcpyAsync", to_pageable, 2, deliver_and_then_block, 6},
        {"cuMemcpyAsync", "Memcpy HtoD (Pageable -> Device)", 1, block_for_six_seconds, 6},
        {"cuMemcpyAsync", "Memcpy DtoH (Device -> Pinned)", 1, block_for_six_seconds, 0},
        {"cuMemcpy", to_pageable, 1, block_for_six_seconds, 6},
        {"cuMemcpy", "Memcpy HtoD (Pinned -> Device)", 1, block_for_six_seconds, 6},
    };
    uint64_t total = 0;
    for (size_t i = 0; i < PROFI_COUNT(calls); i++) {
        fake_operation copy = {.kind = FAKE_MEMCPY, .name = calls[i].label, .ns = 1, .bytes = 4};
        start("copy");
        fake_launch(&(fake_call){calls[i].function, stream, (fake_operation[]){copy, copy},
                                 calls[i].copies, .before_return = calls[i].during});
        stop();
        total += calls[i].seconds * PROFI_SECOND;
        assert_int_equal(uint_of(last_of("copy"), "sync_ns"), calls[i].seconds * PROFI_SECOND);
    }
    assert_int_equal(uint_of(read_with(prof_read_tree), "sync_ns"), total);
}

static void capture_can_follow_the_cuda_profiler_calls(UNUSED_STATE)
{
    static const char *const calls[] = {"cuProfilerStart", "cuProfilerStop"};
    INIT(.capture = PROF_CAPTURE_CUDA_PROFILER);
    kernel_in("work", 1);
    for (size_t i = 0; i < PROFI_COUNT(calls); i++) {
        fake_launch(&(fake_call){calls[i], .count = 0});
        kernel_in("work", 10 + i);
    }
    assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), 10);
    assert_int_equal(health_of("lost"), 0);
}

static void the_embedded_preset_leaves_cupti_alone_until_asked(UNUSED_STATE)
{
    INIT(.preset = PROF_PRESET_EMBEDDED);
    start("across");
    fake_kernel(stream, "unseen", 1);
    assert_false(fake_cupti_is_subscribed());
    INIT(.preset = PROF_PRESET_EMBEDDED, .kernels = PROF_ON);
    kernel_in("seen", 5);
    stop();
    while (prof_flush(NULL) == PROF_PENDING)
        sleep_ms(1);
    assert_int_equal(uint_of(last_of("seen"), "gpu_ns"), 5);
    assert_int_equal(uint_of(last_of("across"), "gpu_ns"), ABSENT);
}

static void each_failure_to_attach_is_explained_and_events_go_on(UNUSED_STATE)
{
    static const struct {
        const char *function, *reason;
        int result, after;
    } failures[] = {
        {"cuptiSubscribe", "another tool", 39, 0},
        {"cuptiSubscribe", "NOT_INITIALIZED on the driver for CUDA 13.0", 15, 0},
        {"cuptiEnableCallback", "CUPTI 1", 999, 5},
        {"cuptiActivityRegisterCallbacks", "UNKNOWN", 999, 0},
        {"cuptiActivityEnable", "UNKNOWN", 999, 2},
    };
    for (size_t i = 0; i < PROFI_COUNT(failures); i++) {
        fake_fail(failures[i].function, failures[i].result, failures[i].after);
        assert_ok(prof_start("work", stream));
        fake_kernel(stream, "kernel", MS);
        assert_ok(prof_stop());
        assert_false(fake_cupti_is_subscribed());
        assert_int_equal(uint_of(totals_of("work"), "event_ns.total"), MS);
        assert_int_equal(uint_of(totals_of("work"), "gpu_ns.total"), ABSENT);
        assert_int_equal(uint_of(source_named("kernels"), "on"), 0);
        assert_contains(prof_sample_detail(source_named("kernels")), failures[i].reason);
        assert_ok(prof_shutdown());
    }
}

static void after_a_fatal_error_cupti_is_not_called_again(UNUSED_STATE)
{
    kernel_in("before", 1);
    totals_of("before");
    fake_cupti_fatal_error();
    kernel_in("after", 1);
    assert_int_equal(uint_of(totals_of("after"), "gpu_ns.total"), ABSENT);
    assert_int_equal(uint_of(totals_of("before"), "gpu_ns.total"), 1);
    assert_contains(prof_sample_detail(source_named("kernels")), "fatal");
}

static void a_buffer_that_comes_after_the_shutdown_does_no_harm(UNUSED_STATE)
{
    size_t size;
    assert_ok(prof_init(NULL));
    uint8_t *buffer = fake_cupti_request(&size);
    assert_ok(prof_shutdown());
    fake_operation late = kernel_at(1, 2);
    fake_cupti_complete(buffer, fake_cupti_write_record(buffer, &late, 1));
    for (int run = 0; run < 100; run++) {
        kernel_in("work", 3);
        assert_int_equal(uint_of(kernels_of(NULL), "kernel_ns"), 3);
        assert_int_equal(health_of("lost"), 0);
        assert_ok(prof_shutdown());
    }
}

static void region_with_kernel(const char *name, uint64_t host_ns, uint64_t gpu_ns)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
    fake_kernel(NULL, "kernel", gpu_ns);
    test_clock_advance(host_ns);
    assert_ok(prof_stop());
}

static void the_region_with_most_gpu_time_is_shown_however_short_on_the_host(UNUSED_STATE)
{
    INIT(.kernels = PROF_ON);
    fake_use_device(0);
    for (int i = 0; i < 40; i++) {
        char name[] = {(char)('A' + i), 0};
        region_with_kernel(name, MS, US);
    }
    region_with_kernel("asynchronous", US, 900 * US);
    const char *text = report_as(PROF_REPORT_TEXT);
    assert_contains(text, "1  asynchronous\n");
    assert_contains(text, "... and 16 more\n");
}

int main(void)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    const struct CMUnitTest tests[] = {
        GPU_TEST(operations_come_with_all_their_details),
        GPU_TEST(a_kernel_name_is_read_anew_in_each_buffer),
        GPU_TEST(a_graph_across_several_buffers_is_one_whole_instance),
        GPU_TEST(bad_times_are_counted_and_kept_out),
        GPU_TEST(an_unmatched_operation_still_counts_for_its_kernel_and_device),
        GPU_TEST(ids_may_wrap_and_the_newest_wins),
        GPU_TEST(a_long_kernel_keeps_its_region_however_much_follows),
        GPU_TEST(an_endless_kernel_is_given_up_to_free_those_behind_it),
        GPU_TEST(dropped_records_are_counted_once_and_spoil_their_instances),
        GPU_TEST(a_silent_cupti_is_reported_and_gives_no_zero),
        GPU_TEST(a_step_of_the_wall_clock_spoils_only_what_it_falls_in),
        GPU_TEST(work_launched_in_a_pause_is_neither_counted_nor_lost),
        GPU_TEST(an_interval_has_only_its_own_gpu_work),
        GPU_TEST(kernels_without_room_fold_and_keep_the_sums),
        GPU_TEST(a_full_tree_leaves_the_totals_by_name_exact),
        GPU_TEST(threads_that_come_and_go_do_not_exhaust_the_buffers),
        GPU_TEST(waiting_for_the_gpu_is_timed),
        GPU_TEST(copies_are_waits_if_synchronous_or_pageable),
        GPU_TEST(capture_can_follow_the_cuda_profiler_calls),
        GPU_TEST(the_embedded_preset_leaves_cupti_alone_until_asked),
        GPU_TEST(each_failure_to_attach_is_explained_and_events_go_on),
        GPU_TEST(after_a_fatal_error_cupti_is_not_called_again),
        GPU_TEST(a_buffer_that_comes_after_the_shutdown_does_no_harm),
        TEST(the_region_with_most_gpu_time_is_shown_however_short_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
