/* The set-up of a test that plays a GPU through the fakes. */
#ifndef TEST_GPU_TEST_H
#define TEST_GPU_TEST_H

#include "checks.h"
#include "fake_gpu.h"

/* A test that gets a run to itself, a well-behaved CUPTI, and a new `stream` on device 0. */
#define GPU_TEST(function) cmocka_unit_test_setup_teardown(function, begin_gpu_test, end_test)

static fake_stream stream;

static inline int begin_gpu_test(UNUSED_STATE)
{
    fake_cupti_behave((fake_cupti_behaviour){0});
    fake_use_device(0);
    stream = fake_stream_create();
    return 0;
}

#endif
