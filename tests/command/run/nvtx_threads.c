/* Starts NVTX ranges on one thread and ends them on another. */
#include <nvtx3/nvToolsExt.h>

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int handover[2];
static long count;

static void *start_ranges(void *unused)
{
    for (long i = 0; i <= count; i++) {
        nvtxRangeId_t id = nvtxRangeStartA(i < count ? "handed over" : "outlives its thread");
        if (write(handover[1], &id, sizeof id) != sizeof id)
            err(1, "write");
    }
    return unused;
}

static void end_next_range(void)
{
    nvtxRangeId_t id;
    if (read(handover[0], &id, sizeof id) != sizeof id)
        err(1, "read");
    nvtxRangeEnd(id);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: nvtx_threads COUNT");
    count = strtol(argv[1], NULL, 10);
    nvtxRangePushA("main");
    pthread_t starter;
    if (pipe(handover) || pthread_create(&starter, NULL, start_ranges, NULL))
        errx(1, "no pipe or no thread");
    for (long i = 0; i < count; i++)
        end_next_range();
    pthread_join(starter, NULL);
    usleep(100000);
    end_next_range();
    nvtxRangePop();
    return 0;
}
