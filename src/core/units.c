#include "core/text.h"

#include <math.h>
#include <string.h>

#define WHOLE_NUMBERS_BELOW 1e9

static profi_figure scaled(double value, const char *const *units, size_t unit_count)
{
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < unit_count; unit++)
        value /= 1000;
    int decimals = !unit || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    profi_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

#define SCALED(value, ...)                                                                         \
    scaled((double)(value), (const char *const[]){__VA_ARGS__},                                    \
           PROFI_COUNT(((const char *const[]){__VA_ARGS__})))

profi_figure profi_figure_ns(uint64_t ns)
{
    return SCALED(ns, "ns", "us", "ms", "s");
}

profi_figure profi_figure_bytes(uint64_t bytes)
{
    return SCALED(bytes, "B", "kB", "MB", "GB", "TB", "PB", "EB");
}

profi_figure profi_figure_of(const prof_counter *counter)
{
    profi_figure figure = {"-"};
    if (!counter)
        return figure;
    profi_value value = counter->value;
    if (counter->type == PROF_COUNTER_THROUGHPUT)
        return SCALED(value.u, "B/s", "kB/s", "MB/s", "GB/s", "TB/s", "PB/s");
    if (!counter->owns_name && strstr(counter->name, "_ns") && !strstr(counter->name, ".count"))
        return profi_figure_ns(value.u);

    if (!counter->owns_name && strstr(counter->name, "bytes"))
        return profi_figure_bytes(value.u);

    double real = profi_value_as_double(counter->type, value);
    if (counter->type == PROF_COUNTER_PERCENT)
        snprintf(figure.text, sizeof figure.text, "%.3g%%", real);
    else if (fabs(real) < WHOLE_NUMBERS_BELOW && (fabs(real) >= 1000 || real == (double)(int)real))
        snprintf(figure.text, sizeof figure.text, "%.0f", real);
    else
        snprintf(figure.text, sizeof figure.text, "%.4g", real);
    return figure;
}
