#include "gpu.h"

#include "fake_gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static fake_stream stream;
static fake_executable executable;

void gpu_start(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *symbol = library ? dlsym(library, "InitializeInjection") : NULL;
    int (*initialize)(void);
    memcpy(&initialize, &symbol, sizeof symbol);
    if (path && (!symbol || !initialize()))
        errx(99, "nothing was injected");
    fake_use_device(0);
    stream = fake_stream_create();
}

int gpu_kernel(uint64_t ns)
{
    fake_use_device(0);
    fake_kernel(stream, "kernel", ns);
    return 0;
}

int gpu_copy(uint64_t ns)
{
    fake_operation copy = {.kind = FAKE_MEMCPY, .ns = ns, .bytes = 4096};
    fake_launch(&(fake_call){"cuMemcpyDtoDAsync_v2", stream, &copy, .count = 1});
    return 0;
}

static void sleep_briefly(void)
{
    usleep(1000);
}

int gpu_wait(void)
{
    fake_launch(&(fake_call){"cuStreamSynchronize", .before_return = sleep_briefly});
    return 0;
}

void gpu_begin_capture(void)
{
    fake_capture_begin(stream);
}

void gpu_end_capture(void)
{
    fake_graph graph = fake_capture_end(stream), clone = fake_graph_clone(graph);
    executable = fake_graph_instantiate(clone);
    fake_graph_destroy(graph);
    fake_graph_destroy(clone);
}

void gpu_replay(void)
{
    fake_graph_launch(executable, stream, 0);
}

static void *launch_once(void *ns)
{
    gpu_kernel(*(uint64_t *)ns);
    return NULL;
}

void gpu_kernel_elsewhere(uint64_t ns)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, launch_once, &ns) || pthread_join(thread, NULL))
        errx(99, "the system refused a thread");
}

void gpu_launch_for_ever(void)
{
    for (;; usleep(20))
        gpu_kernel(1);
}

static void wait_to_be_killed(void)
{
    for (;;)
        pause();
}

void gpu_hang(void)
{
    fake_stream_hold(stream);
    gpu_kernel(1000);
    puts("hanging");
    fflush(stdout);
    fake_launch(&(fake_call){"cuStreamSynchronize", .before_return = wait_to_be_killed});
}
