/* Device memory, as CUPTI's callbacks tell of it. */
#include "checks.h"
#include "fake_gpu.h"
#include "puppets.h"
#include "random.h"

#include "analysis/totals/counters.h"

static uint64_t held(const char *gauge)
{
    return uint_of(gauges_now(PROFI_MEMORY_CATEGORY, NULL), gauge);
}

static void track(void)
{
    fake_use_device(0);
    assert_int_equal(held(PROFI_HELD_BYTES), 0);
}

static void it_is_off_until_asked_for(UNUSED_STATE)
{
    fake_use_device(0);
    assert_ok(prof_start("unasked", PROF_NO_STREAM));
    uint64_t earlier = fake_allocate("cuMemAlloc_v2", 1000);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("unasked"), "device_memory.allocated_bytes"), ABSENT);
    track();
    fake_free("cuMemFree_v2", earlier);
    assert_int_equal(held(PROFI_HELD_BYTES), 0);
}

static void a_region_has_its_peak_and_what_it_allocated_and_freed(UNUSED_STATE)
{
    track();
    fake_allocate("cuMemAlloc_v2", 1000);
    assert_ok(prof_start("outer", PROF_NO_STREAM));
    assert_ok(prof_start("inner", PROF_NO_STREAM));
    fake_free("cuMemFreeAsync", fake_allocate("cuMemAllocAsync", 200));
    assert_ok(prof_stop());
    fake_allocate("cuMemAllocManaged", 30);
    assert_ok(prof_stop());

    const prof_sample *inner = last_of("inner"), *outer = last_of("outer");
    assert_int_equal(uint_of(inner, "device_memory.peak_bytes"), 1200);
    assert_int_equal(uint_of(inner, "device_memory.managed_bytes"), 0);
    assert_int_equal(uint_of(outer, "device_memory.peak_bytes"), 1200);
    assert_int_equal(uint_of(outer, "device_memory.allocated_bytes"), 230);
    assert_int_equal(uint_of(outer, "device_memory.freed_bytes"), 200);
    assert_int_equal(uint_of(outer, "device_memory.managed_bytes"), 30);
    assert_int_equal(held(PROFI_HELD_BYTES), 1030);
    assert_int_equal(held(PROFI_HELD_MANAGED_BYTES), 30);
}

static void allocate_for_a_moment(void *unused)
{
    (void)unused;
    fake_use_device(0);
    fake_free("cuMemFree_v2", fake_allocate("cuMemAlloc_v2", 5000));
}

static void another_thread_raises_the_peak_but_owns_its_bytes(UNUSED_STATE)
{
    track();
    assert_ok(prof_start("waiting", PROF_NO_STREAM));
    puppet_do(0, allocate_for_a_moment, NULL);
    puppets_end();
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("waiting"), "device_memory.peak_bytes"), 5000);
    assert_int_equal(uint_of(last_of("waiting"), "device_memory.allocated_bytes"), 0);
}

static void padding_counts_and_a_failure_does_not(UNUSED_STATE)
{
    track();
    uint64_t address = 1;
    size_t pitch = 512;
    struct {
        uint64_t *address;
        size_t *pitch, width, height;
    } pitched = {&address, &pitch, 100, 3};
    fake_launch(&(fake_call){"cuMemAllocPitch_v2", .result = 2, .parameters = &pitched});
    assert_int_equal(held(PROFI_HELD_BYTES), 0);
    fake_launch(&(fake_call){"cuMemAllocPitch_v2", .parameters = &pitched});
    assert_int_equal(held(PROFI_HELD_BYTES), 3 * pitch);
}

static void a_reset_frees_only_what_its_context_held(UNUSED_STATE)
{
    track();
    fake_allocate("cuMemAlloc_v2", 1000);
    fake_use_device(1);
    uint64_t handle = fake_allocate("cuMemCreate", 200);
    for (int i = 0; i < 500; i++)
        fake_allocate("cuMemAlloc_v2", 1);
    fake_reset_device();
    assert_int_equal(held(PROFI_HELD_BYTES), 1200);
    fake_free("cuMemRelease", handle);
    assert_int_equal(held(PROFI_HELD_BYTES), 1000);
}

/* Scattered addresses collide in the table, so that each removal moves others. */
static void a_reset_frees_every_allocation_wherever_it_lies(UNUSED_STATE)
{
    track();
    uint64_t random = random_seed(1), kept = 0;
    for (int i = 0; i < 3000; i++) {
        int device = (int)(random_next(&random) % 4 != 0);
        fake_use_device(device);
        uint64_t address = random_next(&random) << 9;
        struct {
            const uint64_t *address;
            size_t bytes;
        } parameters = {&address, 1};
        fake_launch(&(fake_call){"cuMemAlloc_v2", .parameters = &parameters});
        kept += device == 0;
    }
    fake_use_device(1);
    fake_reset_device();
    assert_int_equal(held(PROFI_HELD_BYTES), kept);
}

static void without_cupti_the_reason_is_given(UNUSED_STATE)
{
    INIT(.kernels = PROF_OFF);
    prof_sample *now;
    assert_fails(prof_read_gauges(PROFI_HELD_BYTES, NULL, &now), PROF_ERR_UNAVAILABLE,
                 "`kernels` is off");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_is_off_until_asked_for),
        TEST(a_region_has_its_peak_and_what_it_allocated_and_freed),
        TEST(another_thread_raises_the_peak_but_owns_its_bytes),
        TEST(padding_counts_and_a_failure_does_not),
        TEST(a_reset_frees_only_what_its_context_held),
        TEST(a_reset_frees_every_allocation_wherever_it_lies),
        TEST(without_cupti_the_reason_is_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
