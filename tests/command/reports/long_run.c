/* Writes a trace of any length through the fakes. Each step launches 10 regions of 10 kernels, and
 * then waits 7 us for them. Halfway, the host stalls for a second. */
#include "fake_gpu.h"
#include "random.h"
#include "test_clock.h"

#include <gpuprof.h>

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#define LAYERS 10
#define KERNELS 10
#define SYNC_NS 7000
#define STALL_NS 1000000000
#define STEPS_A_FLUSH 500

static char layers[LAYERS][16], kernels[LAYERS][KERNELS][16];

/* Takes the place of the C library's, so that a test can have several hosts. */
int gethostname(char *name, size_t size)
{
    const char *host = getenv("TEST_HOST");
    snprintf(name, size, "%s", host ? host : "host");
    return 0;
}

static void launch(const char *name, uint64_t *seed)
{
    uint64_t start = test_clock_wall(test_clock_now()) + 2000 + random_below(seed, 1000);
    fake_operation kernel = {FAKE_KERNEL,
                             name,
                             .has_times = true,
                             .start = start,
                             .end = start + 2000 + random_below(seed, 1000),
                             .grid = {1 + (int32_t)random_below(seed, 4), 1, 1},
                             .block = {128, 1, 1}};
    fake_launch(&(fake_call){"cuLaunchKernel", .operations = &kernel, .count = 1});
    test_clock_advance(5000);
}

static void wait_for_gpu(void)
{
    uint32_t synchronise = fake_cupti_callback_id("cuStreamSynchronize");
    fake_cupti_call(synchronise, true, 0, 0);
    test_clock_advance(SYNC_NS);
    fake_cupti_call(synchronise, false, 0, 0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: long_run STEPS OUT.gpuprof");
    for (int layer = 0; layer < LAYERS; layer++) {
        snprintf(layers[layer], sizeof layers[layer], "layer %d", layer);
        for (int i = 0; i < KERNELS; i++)
            snprintf(kernels[layer][i], sizeof kernels[layer][i], "kernel_%d_%d", layer, i);
    }
    if (prof_init(&(prof_options){.size = sizeof(prof_options), .output = argv[2]}))
        errx(1, "%s", prof_last_error());
    fake_use_device(0);
    uint64_t seed = 1, steps = strtoull(argv[1], NULL, 10);
    for (uint64_t step = 0; step < steps; step++) {
        if (step == steps / 2) {
            prof_start("stall", PROF_NO_STREAM);
            test_clock_advance(STALL_NS);
            prof_stop();
        }
        prof_start("step", PROF_NO_STREAM);
        for (int layer = 0; layer < LAYERS; layer++) {
            prof_start(layers[layer], PROF_NO_STREAM);
            for (int i = 0; i < KERNELS; i++)
                launch(kernels[layer][i], &seed);
            prof_stop();
        }
        wait_for_gpu();
        prof_stop();
        if (step % STEPS_A_FLUSH == 0)
            prof_flush(NULL);
    }
    return prof_shutdown() != PROF_OK;
}
