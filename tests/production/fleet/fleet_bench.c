/* The processor time that it takes to make a metrics file, and the longest hold of the run's lock.
 * The kernels come from the fakes. */
#include "fake_gpu.h"

#include "export/prometheus.h"
#include "runtime/lifecycle.h"
#include "services/calls.h"

#include <err.h>
#include <stdlib.h>
#include <time.h>

#define MANY 50000

static double processor_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void make_file(const char *title, profi_roster *roster)
{
    profi_run *run = profi_run_acquire_existing();
    profi_digest digest;
    profi_digest_begin(&digest, roster);
    double longest_ms = 0, start_ms = processor_ms();
    for (bool whole = false; !whole;) {
        double before_ms = processor_ms();
        whole = profi_fleet_take_turn(run, &digest);
        longest_ms = PROFI_MAX(longest_ms, processor_ms() - before_ms);
    }
    char *text;
    size_t size;
    profi_live_process process = {"app", .rank = PROFI_NO_RANK};
    if (profi_digest_describe(&digest) ||
        profi_prometheus_live_text(&digest, &process, &text, &size))
        errx(1, "%s", prof_last_error());
    free(text);
    profi_digest_free(&digest);
    profi_run_release(run);
    printf("%-16s %7.2f ms in all, longest turn %5.2f ms, %4zu kB\n", title,
           processor_ms() - start_ms, longest_ms, size / 1000);
}

static void measure(const char *title, int regions, int kernels, prof_stream timed_on)
{
    static char names[MANY][16];
    profi_roster roster = {0};
    prof_init(NULL);
    for (int file = 0; file < 3; file++) {
        for (int i = 0; i < MANY; i++) {
            snprintf(names[i], sizeof *names, "name %d", i);
            prof_start(names[i % regions], timed_on);
            fake_kernel(NULL, names[i % kernels], 1000 + (uint64_t)i);
            prof_stop();
        }
        prof_flush(NULL);
        make_file(title, &roster);
    }
    profi_roster_free(&roster);
    prof_shutdown();
}

int main(void)
{
    fake_use_device(0);
    measure("20 regions", 20, 20, NULL);
    measure("50,000 kernels", 1, MANY, PROF_NO_STREAM);
    measure("50,000 regions", MANY, 1, PROF_NO_STREAM);
    return 0;
}
