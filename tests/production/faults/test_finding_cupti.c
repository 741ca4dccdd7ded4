/* Which CUPTI is used, on a machine that has none but those that the test puts there. Each case
 * has a process of its own, since a library that was found stays loaded. */
#include "checks.h"
#include "child.h"
#include "fake_gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define PACKAGES "venv/lib/python3.12/site-packages/nvidia/"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_dlopen(const char *path, int flags);
void *__wrap_dlopen(const char *path, int flags);

void *__wrap_dlopen(const char *path, int flags)
{
    bool hidden = strstr(path, "libcupti") && !strstr(path, "/gpuprof-faults-");
    return __real_dlopen(hidden ? "/nowhere/libcupti.so" : path, flags);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *install(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", scratch_path(name));
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    assert_int_equal(symlink(FAKE_CUPTI, path), 0);
    return scratch_path(name);
}

/* Returns why kernels are traced, or why not. */
static const char *reason_after_work(bool traced)
{
    fake_use_device(0);
    assert_ok(prof_start("work", NULL));
    fake_kernel(NULL, "kernel", MS);
    assert_ok(prof_stop());
    assert_int_equal(uint_of(last_of("work"), "event_ns"), MS);
    assert_int_equal(uint_of(last_of("work"), "gpu_ns"), traced ? MS : ABSENT);
    assert_int_equal(uint_of(source_named("kernels"), "on"), traced);
    return prof_sample_detail(source_named("kernels"));
}

static void with_other_major_versions(void)
{
    install(PACKAGES "cuda_cupti/lib/libcupti.so.11");
    install(PACKAGES "cu14/lib/libcupti.so.14");
    const char *reason = reason_after_work(false);
    assert_contains(reason, "no libcupti.so.13 was found");
    assert_contains(reason, "the library path");
    assert_contains(reason, scratch_path("venv"));
    assert_contains(reason, scratch_path("toolkit"));
    assert_contains(reason, "/usr/local/cuda");
}

static void with_an_older_one_in_python(void)
{
    const char *path = install(PACKAGES "cuda_cupti/lib/libcupti.so.12");
    assert_contains(reason_after_work(true), path);
}

static void with_two_major_versions(void)
{
    install(PACKAGES "cuda_cupti/lib/libcupti.so.12");
    const char *path = install("toolkit/extras/CUPTI/lib64/libcupti.so.13");
    assert_contains(reason_after_work(true), path);
}

static void with_one_loaded(void)
{
    setenv("GPUPROF_CUPTI_PATH", install("toolkit/lib64/libcupti.so.13"), 1);
    const char *path = install("framework/libcupti.so.12");
    assert_non_null(dlopen(path, RTLD_NOW));
    assert_contains(reason_after_work(true), path);
}

static void with_one_newer_than_the_driver(void)
{
    install("toolkit/lib64/libcupti.so.13");
    fake_fail("cuptiSubscribe", 15, 0);
    const char *reason = reason_after_work(false);
    assert_contains(reason, "CUPTI 1");
    assert_contains(reason, "the driver for CUDA 13.0");
}

static void check(void (*machine)(void))
{
    scratch_clear();
    setenv("VIRTUAL_ENV", scratch_path("venv"), 1);
    setenv("CUDA_HOME", scratch_path("toolkit"), 1);
    unsetenv("GPUPROF_CUPTI_PATH");
    assert_int_equal(child_wait(child_start(machine)), 0);
}

static void without_a_usable_cupti_the_places_tried_are_listed(UNUSED_STATE)
{
    check(with_other_major_versions);
}

static void the_newest_cupti_that_suits_the_driver_is_found(UNUSED_STATE)
{
    check(with_an_older_one_in_python);
    check(with_two_major_versions);
}

static void a_loaded_cupti_comes_first(UNUSED_STATE)
{
    check(with_one_loaded);
}

static void a_mismatch_names_both_versions(UNUSED_STATE)
{
    check(with_one_newer_than_the_driver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_usable_cupti_the_places_tried_are_listed),
        cmocka_unit_test(the_newest_cupti_that_suits_the_driver_is_found),
        cmocka_unit_test(a_loaded_cupti_comes_first),
        cmocka_unit_test(a_mismatch_names_both_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
