/* Reading a live run that has a history, and a run's start and end. */
#include "job.h"

#define PENDING_LAUNCHES 100

static prof_interval *interval;
static prof_sample *totals;

static void follow_region(void)
{
    must(prof_interval_create(*region_names, &interval));
    record_history();
}

static void keep_totals(void)
{
    record_history();
    must(prof_read(*region_names, &totals));
}

static void launch_some(uint64_t count)
{
    (void)count;
    record_launches(PENDING_LAUNCHES);
}

static void start_with_history(void)
{
    must(prof_init(NULL));
    record_history();
}

REPEATED_READ(read_region, prof_read(region_names[at], &sample))
REPEATED_READ(read_last, prof_read_last(region_names[at], &sample))
REPEATED_READ(read_tree, prof_read_tree(&sample))
REPEATED_READ(read_kernels, prof_read_kernels(NULL, &sample))
REPEATED_READ(read_findings, prof_read_findings(&sample))
REPEATED_READ(read_open, prof_read_open(&sample))
REPEATED_READ(read_devices, prof_read_devices(&sample))
REPEATED_READ(read_health, prof_read_health(&sample))
REPEATED_READ(read_interval, prof_interval_read(interval, &sample))
REPEATED_READ(copy_sample, prof_sample_copy(totals, &sample))
REPEATED(find_counter, counter_of(totals, "gpu_ns.total"))
REPEATED(describe_counter, prof_counter_info info; must(prof_counter_describe(at, &info)))
REPEATED(create_interval, must(prof_interval_create(region_names[at], &interval));
         prof_interval_destroy(interval))
REPEATED(flush, must(prof_flush(NULL)))
REPEATED(report_text, must(prof_report(PROF_REPORT_TEXT, discarded)))
REPEATED(report_json, must(prof_report(PROF_REPORT_JSON, discarded)))
REPEATED(save_flight, must(prof_flight_save(NULL)))
REPEATED(start_run, must(prof_init(NULL)))
REPEATED(end_run, must(prof_shutdown()))

const job reading_jobs[] = {
    {"read", read_region, .prepare = record_history},
    {"read_last", read_last, .prepare = record_history},
    {"read_tree", read_tree, .prepare = record_history, .once = true},
    {"read_kernels", read_kernels, .prepare = record_history, .once = true},
    {"read_findings", read_findings, .prepare = record_history, .once = true},
    {"read_open", read_open, .prepare = record_history, .once = true},
    {"read_devices", read_devices, .prepare = record_history},
    {"read_health", read_health, .prepare = record_history},
    {"read_interval", read_interval, .prepare = follow_region, .batch = 1, .before = launch_some},
    {"create_interval", create_interval, .prepare = record_history},
    {"copy_sample", copy_sample, .prepare = keep_totals},
    {"find_counter", find_counter, .prepare = keep_totals},
    {"describe_counter", .timed = describe_counter},
    {"flush", flush, .prepare = record_history},
    {"flush_pending", flush, .prepare = record_history, .batch = 1, .before = launch_some},
    {"report_text", report_text, .prepare = record_history, .once = true},
    {"report_json", report_json, .prepare = record_history, .once = true},
    {"save_flight", save_flight, .prepare = record_history, .once = true},
    {"start_run", start_run, .no_run = true, .once = true},
    {"end_run", end_run, .prepare = start_with_history, .no_run = true, .once = true},
    {0},
};
