/* What the library costs on the host, through the shared library, with the collector running. The
 * launches come from the fake CUPTI, so no figure here is a GPU figure. */
#include "fake_gpu.h"
#include "random.h"

#include <gpuprof.h>

#include <err.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#define ROUNDS 9
#define REGIONS 4000000
#define OPERATIONS 2000000
#define KERNEL_NAMES 100
#define BATCH 1000

static double ns_by(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double now_ns(void)
{
    return ns_by(CLOCK_MONOTONIC);
}

static double other_threads_ns(void)
{
    return ns_by(CLOCK_PROCESS_CPUTIME_ID) - ns_by(CLOCK_THREAD_CPUTIME_ID);
}

static inline uint64_t read_clock(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)now_ns();
#endif
}

/* Nanoseconds for each of `count` runs of the statements. */
#define TIME_EACH(result, count, statements)                                                       \
    do {                                                                                           \
        double began = now_ns();                                                                   \
        for (int i = 0; i < (count); i++) {                                                        \
            statements;                                                                            \
        }                                                                                          \
        (result) = (now_ns() - began) / (count);                                                   \
    } while (0)

static uint64_t counter_of(const char *region, const char *counter)
{
    prof_sample *sample;
    uint64_t value;
    if (prof_read(region, &sample) != PROF_OK ||
        prof_counter_uint(prof_sample_find(sample, counter), &value) != PROF_OK)
        errx(2, "%s", prof_last_error());
    prof_sample_free(sample);
    return value;
}

static void require_count(const char *region, const char *counter, uint64_t wanted)
{
    if (counter_of(region, counter) != wanted || counter_of(region, "lost"))
        errx(2, "%s: records were lost, so the figures mean nothing", region);
}

enum {
    FLOOR,
    BY_NAME,
    RATIO,
    REGISTERED,
    PAUSED,
    VALUE,
    CALLBACK,
    COLLECTOR,
    PIPELINE,
    READ,
    MEASURES
};

static void time_regions(double *figures)
{
    volatile uint64_t sink;
    const prof_name *handle;
    prof_name_register("registered", &handle);
    TIME_EACH(figures[FLOOR], REGIONS, sink = read_clock(); sink = read_clock());
    (void)sink;
    TIME_EACH(figures[BY_NAME], REGIONS, prof_start("decoder.attention", PROF_NO_STREAM);
              prof_stop());
    figures[RATIO] = figures[BY_NAME] / figures[FLOOR];
    require_count("decoder.attention", "calls", REGIONS);
    TIME_EACH(figures[REGISTERED], REGIONS, prof_start_registered(handle, PROF_NO_STREAM);
              prof_stop());
    require_count("registered", "calls", REGIONS);

    prof_start("values", PROF_NO_STREAM);
    TIME_EACH(figures[VALUE], REGIONS, prof_record_uint("flops", 1));
    prof_stop();
    require_count("values", "flops.total", REGIONS);

    prof_pause();
    /* The fences stand for the region's work, or the compiler would cancel start against stop. */
    TIME_EACH(figures[PAUSED], REGIONS, prof_start("decoder.attention", PROF_NO_STREAM);
              atomic_signal_fence(memory_order_seq_cst); prof_stop();
              atomic_signal_fence(memory_order_seq_cst));
    prof_resume();
}

/* Fills and completes one buffer, as CUPTI would for the launches before `correlation`. */
static void deliver_batch(uint32_t correlation, uint8_t *buffer, fake_operation *kernel,
                          uint64_t *seed)
{
    static char names[KERNEL_NAMES][160];
    for (int i = 0; i < KERNEL_NAMES && !names[KERNEL_NAMES - 1][0]; i++)
        snprintf(names[i], sizeof names[i], "%0150d", i);
    uint8_t *at = buffer;
    for (uint32_t id = correlation - BATCH; id != correlation; id++) {
        uint64_t draw = random_next(seed);
        kernel->name = names[draw % KERNEL_NAMES];
        kernel->start = kernel->end + (draw >> 8) % 2048;
        kernel->end = kernel->start + 2000 + (draw >> 24) % 65536;
        at += fake_cupti_write_record(at, kernel, id);
    }
    fake_cupti_complete(buffer, (size_t)(at - buffer));
}

/* This thread launches, makes up the records and decodes them; the collector does the rest. */
static void time_launches(double *figures)
{
    uint32_t launch_id = fake_cupti_callback_id("cuLaunchKernel"), correlation = 1;
    uint64_t seed = (uint64_t)now_ns();
    fake_operation kernel = {.kind = FAKE_KERNEL, .end = (uint64_t)time(NULL) * 1000000000};
    double start = now_ns(), background = other_threads_ns();
    figures[CALLBACK] = 0;
    prof_start("launches", PROF_NO_STREAM);
    for (int batch = 0; batch < OPERATIONS / BATCH; batch++) {
        size_t size;
        uint8_t *buffer;
        while (!(buffer = fake_cupti_request(&size))) /* no GPU could outrun the collector */
            nanosleep(&(struct timespec){0, 100000}, NULL);
        double each;
        prof_start("batch", PROF_NO_STREAM);
        TIME_EACH(each, BATCH, fake_cupti_call(launch_id, true, correlation, 0);
                  fake_cupti_call(launch_id, false, correlation++, 0));
        prof_stop();
        figures[CALLBACK] += each * BATCH / OPERATIONS;
        deliver_batch(correlation, buffer, &kernel, &seed);
    }
    prof_stop();
    require_count("launches", "kernels", OPERATIONS);
    figures[PIPELINE] = OPERATIONS / (now_ns() - start) * 1e3;
    figures[COLLECTOR] = OPERATIONS / (other_threads_ns() - background) * 1e3;
    TIME_EACH(figures[READ], 1000, counter_of("batch", "calls"));
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    static const struct {
        const char *name, *unit;
        double at_most, at_least;
    } measures[MEASURES] = {
        [FLOOR] = {"two rdtsc", "ns", 0, 0},
        [BY_NAME] = {"region, by name", "ns", 0, 0},
        [RATIO] = {"region, by name / two rdtsc", "x", 1.25, 0},
        [REGISTERED] = {"region, registered name", "ns", 0, 0},
        [PAUSED] = {"region, paused", "ns", 2, 0},
        [VALUE] = {"user counter", "ns", 0, 0},
        [CALLBACK] = {"launch callback, entry and exit", "ns", 40, 0},
        [COLLECTOR] = {"collector, by processor time", "M/s", 0, 10},
        [PIPELINE] = {"launch to totals, with the fake", "M/s", 0, 0},
        [READ] = {"prof_read, nothing pending", "ns", 0, 0},
    };
    double by_measure[MEASURES][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double figures[MEASURES];
        if (prof_init(NULL) != PROF_OK)
            errx(2, "%s", prof_last_error());
        time_regions(figures);
        time_launches(figures);
        prof_shutdown();
        for (int i = 0; i < MEASURES; i++)
            by_measure[i][round] = figures[i];
    }

    int missed = 0;
    printf("%-34s %9s %9s %9s\n", "", "median", "least", "most");
    for (int i = 0; i < MEASURES; i++) {
        double *rounds = by_measure[i], target = measures[i].at_most + measures[i].at_least;
        qsort(rounds, ROUNDS, sizeof *rounds, by_value);
        double median = rounds[ROUNDS / 2];
        printf("%-34s %9.2f %9.2f %9.2f %-4s", measures[i].name, median, rounds[0],
               rounds[ROUNDS - 1], measures[i].unit);
        bool met = measures[i].at_most > 0 ? median <= target : median >= target;
        if (target > 0)
            printf(" target %g: %s", target, met ? "met" : "MISSED");
        missed += !met;
        putchar('\n');
    }
    return missed != 0;
}
