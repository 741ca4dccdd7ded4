/* What the quickstart does without a GPU: it times work on the host. */
#include <gpuprof.h>

#include <inttypes.h>
#include <stdlib.h>

#define COUNT (1 << 20)

int run_host_example(void);

static void saxpy(float a, const float *x, float *y)
{
    for (size_t i = 0; i < COUNT; i++)
        y[i] += a * x[i];
}

int run_host_example(void)
{
    static float x[COUNT], y[COUNT];
    prof_start("fill", PROF_NO_STREAM);
    for (size_t i = 0; i < COUNT; i++)
        x[i] = (float)(i % 7);
    prof_stop();

    for (int step = 0; step < 100; step++) {
        prof_start("saxpy", PROF_NO_STREAM);
        saxpy(0.5F, x, y);
        prof_record_uint("flops", UINT64_C(2) * COUNT);
        prof_stop();
    }

    prof_sample *totals;
    uint64_t ns, flops;
    if (prof_read("saxpy", &totals) != PROF_OK ||
        prof_counter_uint(prof_sample_find(totals, "host_ns.total"), &ns) != PROF_OK ||
        prof_counter_uint(prof_sample_find(totals, "flops.total"), &flops) != PROF_OK) {
        fprintf(stderr, "gpuprof: %s\n", prof_last_error());
        return EXIT_FAILURE;
    }
    printf("No GPU is in use, so this timed the host; the end of the report says why.\n");
    printf("saxpy: %" PRIu64 " ns on the host, %.1f GFLOP/s, y[6] = %.0f\n\n", ns,
           (double)flops / (double)ns, (double)y[6]);
    prof_sample_free(totals);
    return prof_report(PROF_REPORT_TEXT, stdout) == PROF_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

#ifdef HOST_ONLY
int main(void)
{
    return run_host_example();
}
#endif
