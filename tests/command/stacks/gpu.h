/* The fake GPU behind a few plain calls, for programs in C, C++ and Python. */
#ifndef TEST_GPU_H
#define TEST_GPU_H

#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Under `gpuprof run`, this also injects the library, as the driver does. */
void gpu_start(void);

/* These return a result, as CUDA's calls do. */
int gpu_kernel(uint64_t ns);
int gpu_copy(uint64_t ns);
int gpu_wait(void);

void gpu_begin_capture(void);
void gpu_end_capture(void);
void gpu_replay(void);

/* Launches on a new thread, which has no frame of the caller's, and waits for that thread. */
void gpu_kernel_elsewhere(uint64_t ns);

/* Keeps launching until the process ends. */
void gpu_launch_for_ever(void);

/* Launches a kernel that never ends, prints a line, and waits for the kernel. */
void gpu_hang(void);

#ifdef __cplusplus
}
#endif

/* Says which line the test should find, and launches from it. It is no tail call. */
#define LAUNCH(ns)                                                                                 \
    (printf("%s %d %s %llu\n", __FILE__, __LINE__, __func__, (unsigned long long)(ns)),            \
     gpu_kernel(ns), fflush(stdout))

#endif
