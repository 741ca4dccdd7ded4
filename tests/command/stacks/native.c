/* A program that knows nothing of the library. Its first argument says what it does. */
#include "gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile int returns;

static inline __attribute__((always_inline)) void inlined(void)
{
    LAUNCH(300);
}

static NOINLINE void around_inlined(void)
{
    inlined();
    returns++;
}

static NOINLINE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        LAUNCH(5000);
    returns++;
}

static int compare(const void *a, const void *b)
{
    LAUNCH(70);
    return *(const int *)a - *(const int *)b;
}

static void *on_thread(void *unused)
{
    for (int i = 0; i < 100; i++)
        LAUNCH(11);
    return unused;
}

static void run_threads(void)
{
    const char *sanitizers = getenv("SANITIZE");
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)(sanitizers && *sanitizers ? 2048 : 32) << 10);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        if (pthread_create(&threads[i], &small, on_thread, NULL))
            errx(99, "the system refused a thread");
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static NOINLINE void call_plugin(const char *path, uint64_t ns)
{
    void *library = dlopen(path, RTLD_NOW),
         *symbol = library ? dlsym(library, "plugin_work") : NULL;
    void (*work)(uint64_t);
    memcpy(&work, &symbol, sizeof symbol);
    if (!symbol)
        errx(99, "%s", dlerror());
    work(ns);
    dlclose(library);
    returns++;
}

/* Every descriptor that the unwinder may have opened becomes one of the program's own. */
static void replace_descriptors(void)
{
    around_inlined();
    int file = open("own", O_RDWR | O_CREAT, 0600);
    for (int number = 3; number < 32; number++)
        dup2(file, number);
    run_threads();
    for (int number = 3; number < 32; number++)
        if (lseek(number, 0, SEEK_END) != 0)
            errx(99, "descriptor %d was closed or written to", number);
}

int main(int argc, char **argv)
{
    gpu_start();
    if (argc > 1 && !strcmp(argv[1], "plugins")) {
        for (int i = 2; i < argc; i++)
            call_plugin(argv[i], 100 * (uint64_t)i);
        return 0;
    }
    if (argc > 1 && !strcmp(argv[1], "descriptors"))
        replace_descriptors();
    LAUNCH(1000);
    for (int i = 0; i < 3; i++)
        around_inlined();
    recurse(500);
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    run_threads();
    return 0;
}
