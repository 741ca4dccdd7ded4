/* A job is one thing to time. Each process times one, once; bench.py asks for them. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include <gpuprof.h>

#include <err.h>
#include <stdbool.h>

#define LONGEST_NAME 300

typedef void job_step(uint64_t count);

typedef struct {
    const char *name;
    job_step *timed;
    const char *counter; /* summed over the regions, it must equal the operations done */
    void (*prepare)(void);

    /* With a batch, each thread takes these in turn: floor, before, timed, after. */
    uint64_t batch;
    job_step *floor; /* NULL for two reads of the clock */
    job_step *before, *after;

    double (*own_ns)(void); /* gives the figure, if the job times its operations itself */
    bool no_run;            /* it needs no run, or starts its own */
    bool once;              /* it has no warm-up */
} job;

/* Each ends with an empty one. */
extern const job recording_jobs[], launching_jobs[], reading_jobs[], offline_jobs[];

typedef struct {
    uint64_t count; /* of operations, on all threads together */
    uint64_t threads, names, depth;
    uint64_t launches_in_region;
    uint64_t history; /* launches before a read */
    char **arguments;
} job_settings;

extern job_settings settings;
extern char **region_names;
extern FILE *discarded; /* /dev/null */

/* For each operation. The last two are processor time. */
typedef struct {
    double ns, floor_ns, clock_ns;
    double collector_ns;  /* gpuprof-collect, and the closing flush, which does the same work */
    double background_ns; /* that, and every other thread that is not the job's */
} job_cost;

/* Adds the operations done, the warm-up's included, to *done. */
job_cost time_job(const job *timed, uint64_t *done);

/* Distinct names, of lengths and letters that the seed chooses. */
char **make_names(uint64_t count, size_t shortest, size_t longest);

/* Fills the run with `settings.history` launches in regions, and waits for them. */
void record_history(void);
void record_launches(uint64_t count);

uint64_t events_on_stream(void); /* recorded on the one that the jobs use */

/* In launching.c: one launch of the batch that is being timed. */
void launch_next_of_batch(void);

/* In stacks.c. Python's walk ends in a call of launch_and_time(). */
#define STACK_DEPTH 30
void make_stack_shapes(void);
job_step launch_from_each_stack, launch_from_random_stacks;
void launch_and_time(void);
double mean_launch_ns(void);

static inline void must(prof_status status)
{
    if (status != PROF_OK)
        errx(1, "%s: %s", prof_status_text(status), prof_last_error());
}

static inline uint64_t counter_of(const prof_sample *sample, const char *name)
{
    uint64_t value;
    must(prof_counter_uint(prof_sample_find(sample, name), &value));
    return value;
}

/* Defines a job_step that repeats the statements, in which `at` goes round the names. */
#define REPEATED(step, ...)                                                                        \
    static void step(uint64_t count)                                                               \
    {                                                                                              \
        for (uint64_t at = 0, names = settings.names; count--; at = at + 1 < names ? at + 1 : 0) { \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }

/* The same for a call that gives `sample`. */
#define REPEATED_READ(step, call)                                                                  \
    REPEATED(step, prof_sample *sample; must(call); prof_sample_free(sample))

#endif
