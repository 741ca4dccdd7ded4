/* Occupancy, rates and verdicts on the fake H100. */
#include "checks.h"
#include "fake_gpu.h"

#include "analysis/totals/counters.h"
#include "cuda/metrics.h"

#include <time.h>

#define PEAK_BANDWIDTH (2 * 2619e6 * 5120 / 8)

/* An SM holds 64 warps, 32 blocks, 65536 registers and 228 KiB, of which each block reserves 1. */
static void occupancy_names_its_limit(UNUSED_STATE)
{
    static const struct {
        const char *name;
        int32_t threads;
        uint16_t registers;
        int32_t shared_bytes;
        unsigned warps, limit;
    } cases[] = {
        {"full", 256, 16, 0, 64, PROF_LIMIT_WARPS},
        {"odd block", 737, 16, 0, 2 * 24, PROF_LIMIT_WARPS},
        {"tiny blocks", 32, 16, 0, 32, PROF_LIMIT_BLOCKS},
        {"many registers", 256, 128, 0, 2 * 8, PROF_LIMIT_REGISTERS},
        {"registers rounded up", 128, 33, 0, 12 * 4, PROF_LIMIT_REGISTERS},
        {"four fit", 128, 32, 56 << 10, 4 * 4, PROF_LIMIT_SHARED_MEMORY},
        {"a byte more", 128, 32, (56 << 10) + 1, 3 * 4, PROF_LIMIT_SHARED_MEMORY},
    };
    assert_ok(prof_init(NULL));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        fake_operation kernel = {.name = cases[i].name,
                                 .ns = US,
                                 .grid = {1, 1, 1},
                                 .block = {1, cases[i].threads, 1},
                                 .registers = cases[i].registers,
                                 .shared_bytes = cases[i].shared_bytes};
        fake_launch(&(fake_call){"cuLaunchKernel", NULL, &kernel, .count = 1});
        const prof_sample *row = child_named(kernels_of(NULL), cases[i].name);
        assert_close(double_of(row, "occupancy"), 100.0 * cases[i].warps / 64);
        assert_int_equal(uint_of(row, "occupancy_limit"), cases[i].limit);
    }
}

static void work(const char *region, uint64_t ns, double flops, uint64_t bytes)
{
    assert_ok(prof_start(region, NULL));
    fake_kernel(NULL, "kernel", ns);
    assert_ok(prof_record_double("flops", flops));
    assert_ok(prof_record_uint("bytes", bytes));
    assert_ok(prof_stop());
}

static void rates_cover_only_the_instances_that_gave_amounts(UNUSED_STATE)
{
    work("stream", MS, 1e9, 2000000000);
    work("stream", 3 * MS, 7e9, 10000000000);
    assert_ok(prof_start("stream", NULL));
    fake_kernel(NULL, "kernel", 100 * MS);
    assert_ok(prof_stop());

    const prof_sample *totals = totals_of("stream");
    assert_close(double_of(totals, "flops_per_second"), 8e9 / 4e-3);
    assert_int_equal(type_in(totals, "bandwidth"), PROF_COUNTER_THROUGHPUT);
    assert_close((double)uint_of(totals, "bandwidth"), 12e9 / 4e-3);
    assert_close(double_of(totals, "bandwidth_of_peak"), 100 * 3e12 / PEAK_BANDWIDTH);
    assert_int_equal(uint_of(totals, "memory_utilization"), 9);
    assert_string_equal(prof_sample_verdict(totals), "memory-bound: 89% of peak bandwidth");
    assert_contains(report_as(PROF_REPORT_TEXT), "stream: memory-bound: 89%");
}

static void low_bandwidth_alone_gives_no_verdict(UNUSED_STATE)
{
    work("gemm", MS, 1e12, 1000);
    assert_int_equal(uint_of(totals_of("gemm"), "memory_utilization"), 0);
    assert_int_equal(uint_of(totals_of("gemm"), "compute_utilization"), ABSENT);
    assert_string_equal(prof_sample_verdict(totals_of("gemm")), "");
}

static void without_kernel_records_rates_come_from_events(UNUSED_STATE)
{
    INIT(.kernels = PROF_OFF);
    work("timed", 2 * MS, 1e9, 4000);
    assert_close(double_of(totals_of("timed"), "flops_per_second"), 1e9 / 2e-3);
    assert_int_equal(uint_of(totals_of("timed"), "bandwidth"), 2000000);
}

static void short_kernels_far_apart_are_launch_bound(UNUSED_STATE)
{
    uint64_t at = (uint64_t)time(NULL) * 1000 * MS;
    assert_ok(prof_start("loop", NULL));
    for (int i = 0; i < 3; i++, at += 11 * US) {
        fake_operation kernel = {FAKE_KERNEL, "tiny", .has_times = true, at, at + 2 * US};
        fake_launch(&(fake_call){"cuLaunchKernel", NULL, &kernel, .count = 1});
    }
    assert_ok(prof_record_uint("bytes", 1000));
    assert_ok(prof_stop());
    assert_string_equal(prof_sample_verdict(totals_of("loop")),
                        "launch-bound: operations of 2.0 us keep the GPU busy 25% of the time");
}

/* The shares are as the hardware gives them: `dram` and `busy` of the whole range, and `issue` of
 * the time in which kernels ran. The recordings hold no such ranges, so these are made up. */
static const char *verdict_of(double busy, double dram, double issue)
{
    const struct {
        const char *name;
        double value;
    } metrics[] = {
        {"sm__cycles_elapsed.max", 100},
        {"sm__cycles_active.max", busy},
        {"sm__cycles_active" PROFI_OF_ELAPSED, busy},
        {"dram__throughput" PROFI_OF_ELAPSED, dram},
        {"smsp__issue_active" PROFI_OF_ACTIVE, issue},
    };
    prof_sample *sample = profi_sample_create(PROF_SOURCE_MEASUREMENT, 0, "", "");
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
        profi_sample_add(sample, metrics[i].name, PROF_COUNTER_DOUBLE,
                         (profi_value){.d = metrics[i].value});
    profi_derive(sample, "", NULL, &(profi_device_identity){0});
    return prof_sample_verdict(keep(sample));
}

static void hardware_verdicts_leave_out_the_gaps_around_kernels(UNUSED_STATE)
{
    assert_string_equal(verdict_of(50, 45, 10),
                        "memory-bound: memory at 90% and compute at 10% of peak");
    assert_string_equal(verdict_of(50, 5, 80),
                        "compute-bound: memory at 10% and compute at 80% of peak");
    assert_string_equal(verdict_of(100, 20, 30),
                        "latency-bound: memory at 20% and compute at 30% of peak");
}

static void the_traffic_of_copies_is_not_put_down_to_a_short_kernel(UNUSED_STATE)
{
    assert_contains(verdict_of(1, 80, 10), "memory-bound: memory at 80% ");
    assert_string_equal(verdict_of(0, 80, 0), "memory-bound: 80% of peak bandwidth");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(occupancy_names_its_limit),
        TEST(rates_cover_only_the_instances_that_gave_amounts),
        TEST(low_bandwidth_alone_gives_no_verdict),
        TEST(without_kernel_records_rates_come_from_events),
        TEST(short_kernels_far_apart_are_launch_bound),
        TEST(hardware_verdicts_leave_out_the_gaps_around_kernels),
        TEST(the_traffic_of_copies_is_not_put_down_to_a_short_kernel),
    };
    fake_use_device(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
