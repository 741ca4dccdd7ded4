/* Each operation in buffers, and a region's kernels by launch shape: live, and from a trace. */
#include "gpu_test.h"

#include <stdatomic.h>
#include <unistd.h>

#define MOST_KEPT 512

typedef struct {
    prof_buffer *buffers[MOST_KEPT];
    size_t count, operations;
    bool copies;
} kept;

static void keep_buffer(prof_buffer *operations, void *context)
{
    kept *into = context;
    into->operations += prof_operations_count(operations);
    if (into->count == MOST_KEPT || prof_buffer_create(&into->buffers[into->count]) != PROF_OK)
        abort();
    prof_buffer *own = into->buffers[into->count++];
    if ((into->copies ? prof_buffer_copy(own, operations) : prof_buffer_move(own, operations)))
        abort();
}

static void free_kept(kept *all)
{
    while (all->count)
        prof_buffer_destroy(all->buffers[--all->count]);
}

static prof_operation operation_lasting(const kept *all, uint64_t ns)
{
    prof_operation operation = {0};
    for (size_t at = 0; at < all->count; at++)
        for (size_t i = 0; i < prof_operations_count(all->buffers[at]); i++) {
            assert_ok(prof_operations_get(all->buffers[at], i, &operation, sizeof operation));
            if (operation.duration_ns == ns)
                return operation;
        }
    fail_msg("no operation lasted %lu ns", ns);
    return operation;
}

static void launch(const char *name, int32_t block, uint64_t ns)
{
    fake_operation kernel = {
        FAKE_KERNEL,        name, ns, .grid = {7, 2, 1}, .block = {block, 1, 1}, .registers = 40,
        .shared_bytes = 512};
    fake_launch(&(fake_call){"cuLaunchKernel", stream, &kernel, .count = 1});
}

static char path[64];

static void begin_trace(void)
{
    snprintf(path, sizeof path, P_tmpdir "/gpuprof-operations-%d.gpuprof", getpid());
    INIT(.output = path);
}

static prof_trace *end_trace(void)
{
    prof_trace *trace;
    assert_ok(prof_shutdown());
    assert_ok(prof_trace_open(&(const char *){path}, 1, NULL, &trace));
    return trace;
}

static void close_trace(prof_trace *trace)
{
    prof_trace_close(trace);
    unlink(path);
}

static void check_kept(const kept *all, uint64_t launch_ns)
{
    assert_int_equal(all->operations, 3003);
    prof_operation kernel = operation_lasting(all, 4001), copy = operation_lasting(all, 4002);
    assert_string_equal(kernel.name, "scale(float*)");
    assert_string_equal(kernel.symbol, "_Z5scalePf");
    assert_string_equal(kernel.region, "inner");
    assert_int_equal(kernel.kind, PROF_OPERATION_KERNEL);
    assert_memory_equal(kernel.grid, ((uint32_t[]){7, 2, 1, 128, 1, 1, 40, 512}), 32);
    assert_int_equal(kernel.thread, gettid());
    assert_in_range(kernel.launch_ns, launch_ns, launch_ns + 60000 * MS);
    assert_int_equal(copy.kind, PROF_OPERATION_MEMCPY);
    assert_int_equal(copy.bytes, 99);
    assert_string_equal(copy.region, "outer");
    assert_int_equal(copy.stream, kernel.stream);
    assert_true(copy.start_ns >= kernel.start_ns + kernel.duration_ns);
    assert_string_equal(operation_lasting(all, 4003).region, "");
    assert_string_equal(operation_lasting(all, 3000).name, "many");
    assert_int_equal(prof_operations_lost(all->buffers[0]), 0);
}

static void operations_outlast_their_run_and_equal_the_trace_s(UNUSED_STATE)
{
    kept moved = {0}, copied = {.copies = true}, saved = {0};
    begin_trace();
    assert_ok(prof_subscribe_operations(keep_buffer, &moved));
    assert_ok(prof_subscribe_operations(keep_buffer, &copied));
    assert_fails(prof_subscribe_operations(keep_buffer, &moved), PROF_ERR_STATE, "already");
    prof_start("outer", PROF_NO_STREAM);
    prof_start("inner", PROF_NO_STREAM);
    launch("_Z5scalePf", 128, 4001);
    prof_stop();
    fake_launch(&(fake_call){"cuMemcpyHtoDAsync_v2", stream,
                             &(fake_operation){FAKE_MEMCPY, .ns = 4002, .bytes = 99}, .count = 1});
    prof_stop();
    launch("alone", 1, 4003);
    for (uint64_t ns = 1; ns <= 3000; ns++)
        launch("many", 1, ns);
    uint64_t began_ns = prof_sample_timestamp(last_of("outer"));
    assert_ok(prof_flush(NULL));
    assert_ok(prof_unsubscribe_operations(keep_buffer, &copied));
    assert_int_equal(copied.operations, 3003);

    prof_trace *trace = end_trace();
    assert_ok(prof_trace_replay_operations(trace, keep_buffer, &saved));
    close_trace(trace);
    kept *each[] = {&moved, &copied, &saved};
    for (size_t i = 0; i < 3; i++) {
        check_kept(each[i], began_ns);
        assert_int_equal(operation_lasting(each[i], 77).start_ns,
                         operation_lasting(&saved, 77).start_ns);
        free_kept(each[i]);
    }
}

static void other_bytes_are_not_taken_for_operations(UNUSED_STATE)
{
    kept all = {0};
    assert_ok(prof_subscribe_operations(keep_buffer, &all));
    launch("one", 1, 5);
    assert_ok(prof_shutdown());
    prof_buffer *buffer = all.buffers[0];
    struct {
        prof_operation known;
        uint64_t later_field;
    } newer = {.later_field = 1};
    assert_ok(prof_operations_get(buffer, 0, &newer.known, sizeof newer));
    assert_int_equal(newer.later_field, 0);
    prof_operation operation;
    assert_fails(prof_operations_get(buffer, 1, &operation, sizeof operation), PROF_ERR_NOT_FOUND,
                 "holds 1");
    assert_fails(prof_operations_get(buffer, 0, &operation, 8), PROF_ERR_INVALID, "size");

    unsigned char *bytes = prof_buffer_data(buffer);
    size_t size = prof_buffer_size(buffer);
    for (size_t at = 0; at < size; at++) {
        bytes[at] ^= 0xff;
        if (prof_operations_get(buffer, 0, &operation, sizeof operation) == PROF_OK)
            assert_true(strlen(operation.name) + strlen(operation.region) < size);
        bytes[at] ^= 0xff;
    }
    assert_ok(prof_buffer_assign(buffer, bytes, size / 2));
    assert_int_equal(prof_operations_count(buffer), 0);
    assert_int_equal(prof_operations_count(NULL), 0);
    free_kept(&all);
}

static atomic_bool is_held;
static _Atomic uint64_t delivered, last_lost;

static void count_when_released(prof_buffer *operations, void *context)
{
    (void)context;
    while (is_held)
        sleep_ms(1);
    delivered += prof_operations_count(operations);
    last_lost = prof_operations_lost(operations);
}

static void a_slow_subscriber_s_loss_is_counted_by_the_operation(UNUSED_STATE)
{
    enum {
        KERNELS = 160000 /* more than the queue holds */
    };
    INIT(.wait_ms = 60000);
    is_held = true;
    assert_ok(prof_subscribe_operations(count_when_released, NULL));
    for (int i = 0; i < KERNELS; i++)
        fake_kernel(stream, "short", 1);
    uint64_t kernels = uint_of(read_with(prof_read_devices), "kernels");
    is_held = false;
    assert_ok(prof_flush(NULL));
    assert_int_equal(kernels, KERNELS);
    assert_true(last_lost > 0);
    assert_int_equal(health_of("lost.subscriber"), last_lost);
    assert_int_equal(delivered + last_lost, kernels);
}

static void check_shapes(const prof_sample *table)
{
    const uint64_t expected[][5] = {
        {64, 3, 900, 200, 400}, {256, 1, 500, 500, 500}, {128, 2, 250, 100, 150}};
    static const char *const counters[] = {"block_x", "calls", "gpu_ns.total", "gpu_ns.min",
                                           "gpu_ns.max"};
    assert_int_equal(prof_sample_child_count(table), 3);
    for (size_t row = 0; row < 3; row++)
        for (size_t i = 0; i < 5; i++)
            assert_int_equal(uint_of(prof_sample_child(table, row), counters[i]), expected[row][i]);
    assert_string_equal(prof_sample_name(prof_sample_child(table, 1)), "other");
    assert_true(double_of(prof_sample_child(table, 0), "occupancy") > 0);
}

static void a_region_s_kernels_are_read_by_shape(UNUSED_STATE)
{
    begin_trace();
    launch("tuned", 64, 9999);
    prof_start("tune", PROF_NO_STREAM);
    launch("tuned", 64, 200);
    launch("tuned", 64, 400);
    launch("tuned", 128, 100);
    prof_start("inner", PROF_NO_STREAM);
    launch("tuned", 128, 150);
    launch("other", 256, 500);
    prof_stop();
    launch("tuned", 64, 300);
    prof_stop();
    prof_sample *table;
    assert_ok(prof_read_shapes("tune", &table));
    check_shapes(keep(table));
    assert_fails(prof_read_shapes("never", &table), PROF_ERR_NOT_FOUND, "never");

    prof_trace *trace = end_trace();
    assert_ok(prof_trace_read_shapes(trace, "tune", &table));
    check_shapes(keep(table));
    close_trace(trace);
}

static void shapes_past_the_limit_share_a_row(UNUSED_STATE)
{
    prof_start("tune", PROF_NO_STREAM);
    for (int32_t block = 1; block <= 1100; block++)
        launch("tuned", block, 10);
    prof_stop();
    prof_sample *table;
    assert_ok(prof_read_shapes("tune", &table));
    const prof_sample *rest = prof_sample_child(keep(table), 0);
    assert_int_equal(prof_sample_child_count(table), 1025);
    assert_int_equal(uint_of(rest, "gpu_ns.total"), 760);
    assert_int_equal(uint_of(rest, "grid_x"), ABSENT);
    assert_int_equal(health_of("lost"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GPU_TEST(operations_outlast_their_run_and_equal_the_trace_s),
        GPU_TEST(other_bytes_are_not_taken_for_operations),
        GPU_TEST(a_slow_subscriber_s_loss_is_counted_by_the_operation),
        GPU_TEST(a_region_s_kernels_are_read_by_shape),
        GPU_TEST(shapes_past_the_limit_share_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
