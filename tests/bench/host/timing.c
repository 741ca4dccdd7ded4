#include "job.h"

#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define MOST_THREADS 256
#define MOST_FLOOR_COUNT 500000
#define LEAST_FLOOR_COUNT 20000

typedef struct {
    const job *job;
    uint64_t count;
    pthread_barrier_t *start;
    pthread_t thread;
    double began, ended, timed_ns, floor_ns, processor_ns;
} player;

static double ns_by(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double collector_processor_ns(void)
{
    glob_t threads;
    double ns = 0;
    if (glob("/proc/self/task/*", 0, NULL, &threads))
        errx(1, "cannot list the threads");
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char path[64], name[32];
        snprintf(path, sizeof path, "%s/comm", threads.gl_pathv[i]);
        FILE *file = fopen(path, "r");
        if (!file)
            continue; /* it has just ended */
        /* Linux makes the id of a thread's clock from the thread's. */
        unsigned long id = strtoul(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
        if (fgets(name, sizeof name, file) && !strcmp(name, "gpuprof-collect\n"))
            ns += ns_by((clockid_t)(~id << 3 | 6));
        fclose(file);
    }
    globfree(&threads);
    return ns;
}

static double time_step(job_step *step, uint64_t count)
{
    if (!step)
        return 0;
    double began = ns_by(CLOCK_MONOTONIC);
    step(count);
    return ns_by(CLOCK_MONOTONIC) - began;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* A job with its own floor counts by its median batch: it is judged by a small difference, which
 * one interruption would swamp. */
static void play_batches(player *self)
{
    const job *played = self->job;
    size_t batches = 0, room = played->batch ? self->count / played->batch + 1 : 1;
    double *times = calloc(2 * room, sizeof *times), *floors = times + room;
    if (!times)
        err(1, "batches");
    for (uint64_t left = self->count, count; left; left -= count, batches++) {
        count = played->batch ? MIN(played->batch, left) : left;
        floors[batches] = time_step(played->floor, count) / (double)count;
        time_step(played->before, count);
        double ns = time_step(played->timed, count);
        time_step(played->after, count);
        times[batches] = ns / (double)count;
        self->timed_ns += ns;
    }
    if (played->floor) {
        self->timed_ns = median(times, batches) * (double)self->count;
        self->floor_ns = median(floors, batches) * (double)self->count;
    }
    free(times);
}

static void *play(void *argument)
{
    player *self = argument;
    double processor_ns = ns_by(CLOCK_THREAD_CPUTIME_ID);
    uint64_t outer_regions = self->job->no_run ? 0 : settings.depth - 1;
    for (uint64_t i = 0; i < outer_regions; i++)
        must(prof_start("outer", PROF_NO_STREAM));
    pthread_barrier_wait(self->start);
    self->began = ns_by(CLOCK_MONOTONIC);
    play_batches(self);
    self->ended = ns_by(CLOCK_MONOTONIC);
    for (uint64_t i = 0; i < outer_regions; i++)
        must(prof_stop());
    self->processor_ns = ns_by(CLOCK_THREAD_CPUTIME_ID) - processor_ns;
    return NULL;
}

static uint64_t cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        err(1, "sched_getaffinity");
    return (uint64_t)CPU_COUNT(&allowed);
}

/* Shares the operations among the threads, of which the caller is one, and sums what they took. */
static player play_together(const job *played, uint64_t count, uint64_t threads)
{
    if (threads > MOST_THREADS)
        errx(2, "at most %d threads", MOST_THREADS);
    player players[MOST_THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)threads);
    for (uint64_t i = 1; i < threads; i++) {
        players[i] = (player){played, (count + i) / threads, .start = &start};
        if (pthread_create(&players[i].thread, NULL, play, &players[i]))
            errx(1, "the system refused a thread");
    }
    player all = {played, count / threads, .start = &start};
    play(&all);
    for (uint64_t i = 1; i < threads; i++) {
        pthread_join(players[i].thread, NULL);
        all.began = MIN(all.began, players[i].began);
        all.ended = MAX(all.ended, players[i].ended);
        all.timed_ns += players[i].timed_ns;
        all.floor_ns += players[i].floor_ns;
        all.processor_ns += players[i].processor_ns;
    }
    pthread_barrier_destroy(&start);
    all.start = NULL;
    /* Threads that share a core would each count the others' turns. */
    if (threads > 1 && !played->batch)
        all.timed_ns = (all.ended - all.began) * (double)MIN(threads, cores());
    return all;
}

#ifdef __x86_64__
REPEATED(read_clock_twice, __builtin_ia32_rdtsc(); __builtin_ia32_rdtsc())
#else
REPEATED(read_clock_twice, ns_by(CLOCK_MONOTONIC); ns_by(CLOCK_MONOTONIC))
#endif

static double clock_floor_ns(void)
{
    static const job clock_job = {.timed = read_clock_twice, .no_run = true};
    uint64_t count = MAX(LEAST_FLOOR_COUNT, MIN(settings.count, MOST_FLOOR_COUNT));
    return play_together(&clock_job, count, settings.threads).timed_ns / (double)count;
}

/* The processor time that it takes on this thread. */
static double flush(const job *timed)
{
    double began = ns_by(CLOCK_THREAD_CPUTIME_ID);
    if (!timed->no_run)
        must(prof_flush(NULL));
    return ns_by(CLOCK_THREAD_CPUTIME_ID) - began;
}

/* The clock's floor comes before and after, not between batches, where it would let the collector
 * catch up. */
job_cost time_job(const job *timed, uint64_t *done)
{
    uint64_t warm_up = timed->once ? 0 : MIN(settings.count, MAX(settings.names, timed->batch));
    play_together(timed, warm_up, 1);
    flush(timed);
    double clock_ns = clock_floor_ns();

    double collector_ns = -collector_processor_ns();
    double background_ns = -ns_by(CLOCK_PROCESS_CPUTIME_ID);
    player all = play_together(timed, settings.count, settings.threads);
    collector_ns += flush(timed);
    background_ns += ns_by(CLOCK_PROCESS_CPUTIME_ID) - all.processor_ns;
    collector_ns += collector_processor_ns();

    clock_ns = (clock_ns + clock_floor_ns()) / 2;
    *done += warm_up + settings.count;
    double count = (double)settings.count;
    return (job_cost){timed->own_ns ? timed->own_ns() : all.timed_ns / count,
                      timed->floor ? all.floor_ns / count : clock_ns, clock_ns,
                      collector_ns / count, background_ns / count};
}
