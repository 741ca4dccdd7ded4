/* The command, and the calls that read a trace. A job that goes through a whole trace does so once,
 * and its count is the operations in that trace. */
#include "job.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static prof_trace *trace;

/* Not posix_spawn(), whose child would inherit this process's peak of memory. */
static void run_program(char *const *arguments)
{
    pid_t child = fork();
    if (!child) {
        dup2(fileno(discarded), STDOUT_FILENO);
        execvp(*arguments, arguments);
        _exit(127);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "%s", *arguments);
    /* `doctor` exits with 1 where there is no GPU. */
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        errx(1, "%s failed", *arguments);
}

static void run_command(uint64_t count)
{
    (void)count;
    run_program(settings.arguments);
}

REPEATED(repeat_command, run_program(settings.arguments))
REPEATED(repeat_empty_program, run_program((char *[]){(char[]){"true"}, NULL}))

static void open_trace(void)
{
    must(prof_trace_open((const char *const *)settings.arguments, 1, NULL, &trace));
}

static void sum_trace(uint64_t operations)
{
    prof_sample *tree;
    open_trace();
    must(prof_trace_read_tree(trace, &tree));
    if (counter_of(tree, "kernels") + counter_of(tree, "memcpys") != operations ||
        counter_of(tree, "lost"))
        errx(1, "the trace does not hold its %" PRIu64 " operations", operations);
    prof_sample_free(tree);
}

static void sum_history(void)
{
    sum_trace(settings.history);
}

static void count_operations(const prof_sample *instance, void *total)
{
    if (!strcmp(prof_sample_name(instance), "step"))
        *(uint64_t *)total += counter_of(instance, "operations");
}

static void replay_trace(uint64_t operations)
{
    uint64_t total = 0;
    must(prof_trace_replay(trace, count_operations, &total));
    if (total != operations)
        errx(1, "the replay gave %" PRIu64 " operations, not %" PRIu64, total, operations);
}

static void count_in_buffer(prof_buffer *operations, void *total)
{
    *(uint64_t *)total += prof_operations_count(operations);
}

static void replay_operations(uint64_t operations)
{
    uint64_t total = 0;
    must(prof_trace_replay_operations(trace, count_in_buffer, &total));
    if (total != operations)
        errx(1, "the replay gave %" PRIu64 " operations, not %" PRIu64, total, operations);
}

static void export_trace(uint64_t operations)
{
    (void)operations;
    must(prof_trace_export(trace, PROF_EXPORT_PERFETTO, discarded));
}

REPEATED(open_and_close, open_trace(); prof_trace_close(trace))
REPEATED_READ(read_region, prof_trace_read(trace, "step", &sample))
REPEATED_READ(read_tree, prof_trace_read_tree(trace, &sample))
REPEATED_READ(read_kernels, prof_trace_read_kernels(trace, NULL, &sample))
REPEATED_READ(read_devices, prof_trace_read_devices(trace, &sample))
REPEATED_READ(read_health, prof_trace_read_health(trace, &sample))
REPEATED(report, must(prof_trace_report(trace, PROF_REPORT_JSON, discarded)))

/* Defines a job_step that opens the trace, and makes a first read that gives `sample`. */
#define FIRST_READ(step, call)                                                                     \
    static void step(uint64_t operations)                                                          \
    {                                                                                              \
        (void)operations;                                                                          \
        prof_sample *sample;                                                                       \
        open_trace();                                                                              \
        must(call);                                                                                \
        prof_sample_free(sample);                                                                  \
    }

FIRST_READ(first_findings, prof_trace_read_findings(trace, &sample))
FIRST_READ(first_open, prof_trace_read_open(trace, &sample))
FIRST_READ(first_lines, prof_trace_read_lines(trace, NULL, &sample))
FIRST_READ(first_kernels, prof_trace_read_kernels(trace, "step", &sample))

const job offline_jobs[] = {
    {"command", run_command, .no_run = true, .once = true},
    {"short_command", repeat_command, .batch = 1, .floor = repeat_empty_program, .no_run = true},
    {"trace_sum", sum_trace, .no_run = true, .once = true},
    {"trace_findings", first_findings, .no_run = true, .once = true},
    {"trace_open_regions", first_open, .no_run = true, .once = true},
    {"trace_lines", first_lines, .no_run = true, .once = true},
    {"trace_kernels", first_kernels, .no_run = true, .once = true},
    {"trace_replay", replay_trace, .prepare = open_trace, .no_run = true, .once = true},
    {"trace_operations", replay_operations, .prepare = open_trace, .no_run = true, .once = true},
    {"trace_export", export_trace, .prepare = open_trace, .no_run = true, .once = true},
    {"trace_open", open_and_close, .no_run = true},
    {"trace_read", read_region, .prepare = sum_history, .no_run = true},
    {"trace_read_tree", read_tree, .prepare = sum_history, .no_run = true},
    {"trace_read_kernels", read_kernels, .prepare = sum_history, .no_run = true},
    {"trace_read_devices", read_devices, .prepare = sum_history, .no_run = true},
    {"trace_read_health", read_health, .prepare = sum_history, .no_run = true},
    {"trace_report", report, .prepare = sum_history, .no_run = true},
    {0},
};
