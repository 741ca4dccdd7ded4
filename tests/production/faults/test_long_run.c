/* Long runs under the default options lose nothing, in memory that is small and flat.
 * Usage: test_long_run MILLION_REGIONS MILLION_OPERATIONS [paced]
 *
 * The fake GPU never makes the host wait, so on a busy machine records pile up as they would not
 * behind a real one. "paced" flushes every 100,000 operations to rule that out. */
#include "checks.h"
#include "child.h"
#include "fake_gpu.h"

#include "core/thread.h"

#include <inttypes.h>
#include <malloc.h>
#include <time.h>

#define MILLION UINT64_C(1000000)
#define MOST_KIB (96 << 10)
#define MOST_GROWTH (2 << 20)
#define PARTS 10
#define PACE 100000
#define GRAPH_NODES 50
#define PLAIN_LAUNCHES 50

static uint64_t regions, operations;
static bool paced;

static uint64_t peak_kib(void)
{
    char line[128];
    uint64_t kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %" SCNu64, &kib) != 1)
        ;
    fclose(status);
    return kib;
}

static void show_memory(uint64_t done)
{
    const prof_sample *health = read_with(prof_read_health);
    print_message(
        "%10" PRIu64 ": peak %5.1f MiB; logs %.1f, activity %.1f, tables %.1f, working %.1f\n",
        done, (double)peak_kib() / 1024, (double)uint_of(health, "memory.log_bytes") / PROFI_MIB,
        (double)uint_of(health, "memory.activity_bytes") / PROFI_MIB,
        (double)uint_of(health, "memory.table_bytes") / PROFI_MIB,
        (double)uint_of(health, "memory.working_bytes") / PROFI_MIB);
}

/* The pools are left out: their size is that of the longest backlog so far, within a budget. */
static int64_t settled_heap_bytes(void)
{
    assert_ok(prof_flush(NULL));
    uint64_t pools = health_of("memory.log_bytes") + health_of("memory.activity_bytes");
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd - pools);
}

static void repeat(void (*step)(void), uint64_t count, uint64_t each_step)
{
    uint64_t began_ns = profi_real_ns();
    int64_t halfway = 0;
    for (uint64_t part = 1; part <= PARTS; part++) {
        for (uint64_t done = 0; done < count / PARTS; done += each_step) {
            step();
            if (paced && done % PACE == 0)
                assert_ok(prof_flush(NULL));
        }
        show_memory(part * count / PARTS);
        if (part == PARTS / 2)
            halfway = settled_heap_bytes();
    }
    int64_t growth = settled_heap_bytes() - halfway;
    print_message("%.1f million a second; the heap grew by %" PRId64 " KiB in the second half\n",
                  1e3 * (double)count / (double)(profi_real_ns() - began_ns), growth / 1024);
    assert_true(growth < MOST_GROWTH);
    assert_int_equal(health_of("lost"), 0);
    assert_in_range(peak_kib(), 1, MOST_KIB);
}

static void host_step(void)
{
    prof_start("request", PROF_NO_STREAM);
    prof_start("decode", PROF_NO_STREAM);
    prof_record_uint("tokens", 3);
    prof_stop();
    prof_stop();
}

static void record_regions(void)
{
    repeat(host_step, regions, 2);
    assert_int_equal(uint_of(totals_of("request"), "calls"), regions / 2);
    assert_int_equal(uint_of(totals_of("decode"), "tokens.total"), regions / 2 * 3);
}

static fake_stream stream;

/* With a gap after each, which is the worst case for the device's busy time. */
static fake_operation next_operation(fake_kind kind)
{
    static uint64_t now_ns;
    now_ns = (now_ns ? now_ns : (uint64_t)time(NULL) * PROFI_SECOND) + 100;
    return (fake_operation){kind, "kernel", .has_times = true, now_ns, now_ns + 10};
}

static void gpu_step(void)
{
    fake_operation nodes[GRAPH_NODES];
    prof_start("step", stream);
    for (int i = 0; i < PLAIN_LAUNCHES; i++) {
        nodes[0] = next_operation(FAKE_KERNEL);
        fake_launch(&(fake_call){"cuLaunchKernel", stream, nodes, .count = 1});
    }
    for (int i = 0; i < GRAPH_NODES; i++)
        nodes[i] = next_operation(i % 10 ? FAKE_KERNEL : FAKE_MEMSET);
    fake_launch(&(fake_call){"cuGraphLaunch", stream, nodes, .count = GRAPH_NODES});
    prof_stop();
}

/* The table of launches grows to hold the longest backlog. So the longest that pacing allows comes
 * first, and not whenever the machine happens to be busy. */
static void gpu_step_with_early_backlog(void)
{
    static uint64_t step;
    if (step == 1)
        fake_stream_hold(stream);
    gpu_step();
    if (step++ == PACE / (PLAIN_LAUNCHES + GRAPH_NODES))
        fake_stream_release(stream);
}

static void launch_operations(void)
{
    uint64_t steps = operations / (PLAIN_LAUNCHES + GRAPH_NODES);
    fake_use_device(0);
    stream = fake_stream_create();
    repeat(gpu_step_with_early_backlog, operations, PLAIN_LAUNCHES + GRAPH_NODES);
    const prof_sample *totals = totals_of("step");
    assert_int_equal(uint_of(totals, "operations"), operations);
    assert_int_equal(uint_of(totals, "gpu_ns.total"), 10 * operations);
    assert_int_equal(uint_of(totals, "gpu_ns.count"), steps);
    assert_int_equal(uint_of(totals, "event_ns.count"), steps);
}

static void regions_are_all_counted_in_flat_memory(UNUSED_STATE)
{
    assert_int_equal(child_wait(child_start(record_regions)), 0);
}

static void operations_are_all_counted_in_flat_memory(UNUSED_STATE)
{
    assert_int_equal(child_wait(child_start(launch_operations)), 0);
}

int main(int argc, char **argv)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    paced = argc == 4 && !strcmp(argv[3], "paced");
    if (argc != 3 + paced || !(regions = strtoull(argv[1], NULL, 10) * MILLION) ||
        !(operations = strtoull(argv[2], NULL, 10) * MILLION)) {
        fputs("usage: test_long_run MILLION_REGIONS MILLION_OPERATIONS [paced]\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_are_all_counted_in_flat_memory),
        cmocka_unit_test(operations_are_all_counted_in_flat_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
