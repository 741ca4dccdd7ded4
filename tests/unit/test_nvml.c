/* The devices' gauges and the energy of regions, through the fake NVML and under the test clock. */
#include "checks.h"
#include "fake_gpu.h"
#include "fake_nvml.h"
#include "test_clock.h"
#include "ticks.h"

#include "cuda/gauges.h"

#define WATTS 300
#define METERED 2 /* the device */

/* This one runs first, while the driver and NVML are untouched. */
static void gauges_wait_for_cuda_and_explain_a_broken_nvml(UNUSED_STATE)
{
    prof_sample *now;
    assert_fails(prof_read_gauges("nvml", NULL, &now), PROF_ERR_NOT_FOUND, "once CUDA is init");
    assert_false(fake_driver_is_initialised());
    fake_use_device(0);
    fake_fail("nvmlInit_v2", 9, 0);
    assert_fails(prof_read_gauges("nvml", NULL, &now), PROF_ERR_UNAVAILABLE, "nvidia-smi");
}

static void each_gauge_has_its_devices_value_in_its_unit(UNUSED_STATE)
{
    fake_nvml_set(1,
                  (fake_board){97, 41, 312500, 1980, 2619, 66, UINT64_C(70) << 30,
                               .throttle_reasons = FAKE_THROTTLE_IDLE | FAKE_THROTTLE_POWER_CAP});
    const prof_sample *now = gauges_now("gpu1.*", NULL);
    assert_int_equal(type_in(now, "gpu1.utilization"), PROF_COUNTER_PERCENT);
    assert_close(double_of(now, "gpu1.utilization"), 97);
    assert_close(double_of(now, "gpu1.memory_utilization"), 41);
    assert_close(double_of(now, "gpu1.power_w"), 312.5);
    assert_int_equal(uint_of(now, "gpu1.sm_clock_mhz"), 1980);
    assert_int_equal(uint_of(now, "gpu1.memory_clock_mhz"), 2619);
    assert_int_equal(uint_of(now, "gpu1.temperature_c"), 66);
    assert_int_equal(uint_of(now, "gpu1.memory_used_bytes"), UINT64_C(70) << 30);
    assert_int_equal(uint_of(now, "gpu1.throttle_reasons"), FAKE_THROTTLE_POWER_CAP);
    assert_null(prof_sample_find(now, "gpu1.energy_j")); /* this board has no meter */
    assert_null(prof_sample_find(now, "gpu0.power_w"));

    fake_nvml_set(1, (fake_board){.milliwatts = 100000});
    const prof_sample *later = gauges_now("power_w", now);
    assert_close(double_of(later, "gpu1.power_w.delta"), -212.5);
    assert_int_equal(prof_sample_counter_count(later), FAKE_DEVICES + 1);
}

/* Only a reading moves the clock, so each one is exact. */
static uint64_t steady_meter(void)
{
    uint64_t millijoules = test_clock_now() / MS * WATTS;
    test_clock_advance(100 * MS);
    return millijoules;
}

static void start_metering(void)
{
    fake_use_device(METERED);
    fake_nvml_set(METERED, (fake_board){.millijoules = steady_meter});
    ticks_listen();
    assert_ok(prof_sample_every("energy_j", 1));
    assert_ok(prof_sample_every("power_w", 1)); /* another user, whose ticks have no energy */
    next_tick_with("gpu2.energy_j");
}

static void kernel_in(const char *region, uint64_t ns)
{
    assert_ok(prof_start(region, PROF_NO_STREAM));
    uint64_t start = test_clock_wall(test_clock_now()) + 30 * MS;
    fake_operation kernel = {FAKE_KERNEL, "kernel", .has_times = true, start, start + ns, METERED};
    fake_launch(&(fake_call){"cuLaunchKernel", NULL, &kernel, .count = 1});
    assert_ok(prof_stop());
}

static void only_a_long_region_gets_its_energy(UNUSED_STATE)
{
    INIT(.wait_ms = 60000);
    start_metering();
    kernel_in("long", 2550 * MS);
    kernel_in("short", 500 * MS);
    assert_close(double_of(last_of("long"), "energy_j"), 2.55 * WATTS);
    assert_close(double_of(totals_of("long"), "energy_j.total"), 2.55 * WATTS);
    assert_null(prof_sample_find(last_of("short"), "energy_j"));
}

static void a_meter_that_fails_holds_no_region_back(UNUSED_STATE)
{
    start_metering();
    fake_nvml_set(METERED, (fake_board){0});
    kernel_in("long", 2000 * MS);
    assert_int_equal(uint_of(last_of("long"), "gpu_ns"), 2000 * MS);
    assert_null(prof_sample_find(last_of("long"), "energy_j"));
}

/* Directly, since the sampler would take minutes. The power rises by a watt each hour. */
static void a_region_of_a_whole_day_still_has_its_energy(UNUSED_STATE)
{
    const uint64_t hour = 3600000 * MS;
    for (uint64_t ns = 0; ns <= 26 * hour; ns += 100 * MS) {
        double seconds = (double)ns / 1e9;
        profi_energy_add(0, ns, seconds * seconds / 7200);
    }
    double joules = 0;
    assert_ok(profi_energy_between(0, hour, 25 * hour, &joules));
    const uint64_t exact = (25 * 25 - 1) * UINT64_C(1800);
    assert_in_range((uint64_t)joules, exact - exact / 1000, exact + exact / 1000);
    profi_energy_set_period(0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gauges_wait_for_cuda_and_explain_a_broken_nvml),
        TEST(each_gauge_has_its_devices_value_in_its_unit),
        TEST(only_a_long_region_gets_its_energy),
        TEST(a_meter_that_fails_holds_no_region_back),
        TEST(a_region_of_a_whole_day_still_has_its_energy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
