#include "checks.h"

#include <math.h>
#include <time.h>

#define MAX_KEPT 65536

static prof_sample *kept[MAX_KEPT];
static size_t kept_count;
static char *report_text;

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part))
        fail_msg("%s:%d: \"%s\" is not in \"%s\"", file, line, part, text);
}

void check_close(double value, double expected, const char *file, int line)
{
    if (!(fabs(value - expected) <= 1e-9 * fabs(expected)))
        fail_msg("%s:%d: %.12g is not %.12g", file, line, value, expected);
}

int end_test(void **state)
{
    (void)state;
    while (prof_stop() == PROF_OK)
        ;
    for (int users = 0; users < 4; users++)
        prof_shutdown();
    while (kept_count)
        prof_sample_free(kept[--kept_count]);
    free(report_text);
    report_text = NULL;
    return 0;
}

const prof_sample *keep(prof_sample *sample)
{
    assert_non_null(sample);
    assert_true(kept_count < MAX_KEPT);
    return kept[kept_count++] = sample;
}

static const prof_sample *read_named(prof_status (*read)(const char *, prof_sample **),
                                     const char *region, prof_status status)
{
    prof_sample *sample;
    assert_int_equal(read(region, &sample), status);
    return keep(sample);
}

const prof_sample *totals_of(const char *region)
{
    return read_named(prof_read, region, PROF_OK);
}

const prof_sample *pending_totals_of(const char *region)
{
    return read_named(prof_read, region, PROF_PENDING);
}

const prof_sample *last_of(const char *region)
{
    return read_named(prof_read_last, region, PROF_OK);
}

const prof_sample *kernels_of(const char *region)
{
    return read_named(prof_read_kernels, region, PROF_OK);
}

const prof_sample *read_with(prof_status (*read)(prof_sample **))
{
    prof_sample *sample;
    assert_ok(read(&sample));
    return keep(sample);
}

const prof_sample *gauges_now(const char *which, const prof_sample *since)
{
    prof_sample *sample;
    assert_ok(prof_read_gauges(which, since, &sample));
    return keep(sample);
}

const char *report_as(prof_report_format format)
{
    size_t size;
    free(report_text);
    FILE *out = open_memstream(&report_text, &size);
    assert_in_range(prof_report(format, out), PROF_OK, PROF_PENDING);
    fclose(out);
    return report_text;
}

uint64_t uint_of(const prof_sample *sample, const char *counter)
{
    uint64_t value = ABSENT;
    if (prof_sample_find(sample, counter))
        assert_ok(prof_counter_uint(prof_sample_find(sample, counter), &value));
    return value;
}

double double_of(const prof_sample *sample, const char *counter)
{
    double value = 0;
    assert_ok(prof_counter_double(prof_sample_find(sample, counter), &value));
    return value;
}

prof_counter_type type_in(const prof_sample *sample, const char *counter)
{
    return prof_counter_type_of(prof_sample_find(sample, counter));
}

uint64_t health_of(const char *counter)
{
    return uint_of(read_with(prof_read_health), counter);
}

const prof_sample *child_named(const prof_sample *parent, const char *name)
{
    const prof_sample *child;
    for (size_t i = 0; (child = prof_sample_child(parent, i)); i++)
        if (!strcmp(prof_sample_name(child), name))
            return child;
    fail_msg("no row is named \"%s\"", name);
    return NULL;
}

const prof_sample *source_named(const char *name)
{
    return child_named(read_with(prof_read_health), name);
}

prof_counter_info directory_entry(const char *name)
{
    prof_counter_info info;
    for (size_t i = 0; prof_counter_describe(i, &info) == PROF_OK; i++)
        if (!strcmp(info.name, name))
            return info;
    fail_msg("no counter is named \"%s\"", name);
    return (prof_counter_info){0};
}

void sleep_ms(unsigned ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
}
