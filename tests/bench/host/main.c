/* Times one job, checks that nothing was lost, and prints the cost as JSON. The library takes its
 * options from the environment. */
#include "fake_gpu.h"
#include "job.h"
#include "random.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

job_settings settings;
char **region_names;
FILE *discarded;

char **make_names(uint64_t count, size_t shortest, size_t longest)
{
    uint64_t random = random_seed(longest);
    char **names = calloc(count, sizeof *names);
    for (uint64_t i = 0; i < count; i++) {
        size_t length = shortest + random_below(&random, longest - shortest + 1);
        char letters[LONGEST_NAME];
        for (size_t j = 0; j < length; j++)
            letters[j] = (char)('a' + random_below(&random, 26));
        if (!names || asprintf(&names[i], "%.*s%" PRIu64, (int)length, letters, i) < 0)
            err(1, "names");
    }
    return names;
}

static const job *find_job(const char *name)
{
    const job *const lists[] = {recording_jobs, launching_jobs, reading_jobs, offline_jobs, NULL};
    for (const job *const *list = lists; *list; list++)
        for (const job *candidate = *list; candidate->name; candidate++)
            if (!strcmp(candidate->name, name))
                return candidate;
    errx(2, "there is no job \"%s\"", name);
}

/* Of the command that the job ran, if any. For this process, getrusage() would give the parent's
 * size if that were larger. */
static long peak_kib(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    long kib = children.ru_maxrss;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        err(1, "/proc/self/status");
    while (!kib && fgets(line, sizeof line, status))
        if (!strncmp(line, "VmHWM:", strlen("VmHWM:")))
            kib = strtol(line + strlen("VmHWM:"), NULL, 10);
    fclose(status);
    return kib;
}

static void require_no_loss(void)
{
    prof_sample *health;
    must(prof_read_health(&health));
    for (size_t i = 0; i < prof_sample_counter_count(health); i++) {
        const char *name = prof_counter_name(prof_sample_counter(health, i));
        if ((strstr(name, "lost.") || !strcmp(name, "folded")) && counter_of(health, name))
            errx(1, "%s is %" PRIu64, name, counter_of(health, name));
    }
    prof_sample_free(health);
}

static void require_total(const char *counter, uint64_t wanted)
{
    uint64_t total = 0;
    for (uint64_t i = 0; i < settings.names; i++) {
        prof_sample *totals;
        if (prof_read(region_names[i], &totals) == PROF_OK)
            total += counter_of(totals, counter);
        prof_sample_free(totals);
    }
    if (total != wanted)
        errx(1, "%s is %" PRIu64 ", not %" PRIu64, counter, total, wanted);
}

int main(int argc, char **argv)
{
    uint64_t *const numbers[] = {&settings.count,
                                 &settings.threads,
                                 &settings.names,
                                 &settings.depth,
                                 &settings.launches_in_region,
                                 &settings.history};
    const int number_count = sizeof numbers / sizeof *numbers;
    if (argc < 2 + number_count)
        errx(2, "usage: %s JOB COUNT THREADS NAMES DEPTH IN_REGION HISTORY [ARGUMENT]...", *argv);
    for (int i = 0; i < number_count; i++)
        if (!(*numbers[i] = strtoull(argv[2 + i], NULL, 10)))
            errx(2, "\"%s\" is not a positive number", argv[2 + i]);
    settings.arguments = argv + 2 + number_count;
    const job *chosen = find_job(argv[1]);
    region_names = make_names(settings.names, 6, 30);
    if (!(discarded = fopen("/dev/null", "w")))
        err(1, "/dev/null");

    if (!chosen->no_run)
        must(prof_init(NULL));
    if (chosen->prepare)
        chosen->prepare();
    uint64_t done = 0, earlier_calls = fake_driver_calls();
    job_cost cost = time_job(chosen, &done);
    long kib = peak_kib();
    if (!chosen->no_run)
        require_no_loss();
    if (chosen->counter)
        require_total(chosen->counter, done);
    printf("{\"ns\": %g, \"floor_ns\": %g, \"clock_ns\": %g, \"collector_ns\": %g, "
           "\"background_ns\": %g, \"driver_calls\": %g, \"events\": %g, "
           "\"peak_kib\": %ld}\n",
           cost.ns, cost.floor_ns, cost.clock_ns, cost.collector_ns, cost.background_ns,
           (double)(fake_driver_calls() - earlier_calls) / (double)done,
           (double)events_on_stream() / (double)done, kib);
    return 0;
}
