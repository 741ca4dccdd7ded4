#include "core/sample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Counters ---- */

const char *prof_counter_name(const prof_counter *counter)
{
    return counter ? counter->name : "";
}

prof_counter_type prof_counter_type_of(const prof_counter *counter)
{
    return counter ? counter->type : PROF_COUNTER_NONE;
}

const char *prof_counter_type_name(prof_counter_type type)
{
    static const char *const names[] = {
        [PROF_COUNTER_NONE] = "",
        [PROF_COUNTER_INT] = "Int",
        [PROF_COUNTER_UNSIGNED_INT] = "UnsignedInt",
        [PROF_COUNTER_DOUBLE] = "Double",
        [PROF_COUNTER_PERCENT] = "Percent",
        [PROF_COUNTER_THROUGHPUT] = "Throughput",
        [PROF_COUNTER_UTILIZATION_LEVEL] = "UtilizationLevel",
    };
    return (size_t)type < PROFI_COUNT(names) ? names[type] : "";
}

int prof_counter_compare(const prof_counter *a, const prof_counter *b)
{
    return strcmp(prof_counter_name(a), prof_counter_name(b));
}

typedef enum {
    GET_INT,
    GET_UINT,
    GET_DOUBLE
} getter;

static getter getter_for(prof_counter_type type)
{
    if (profi_type_is_real(type))
        return GET_DOUBLE;
    return type == PROF_COUNTER_INT ? GET_INT : GET_UINT;
}

static prof_status get(const prof_counter *counter, getter called, void *value)
{
    static const char *const getter_names[] = {"prof_counter_int", "prof_counter_uint",
                                               "prof_counter_double"};
    if (!counter)
        return PROFI_FAIL(PROF_ERR_NOT_FOUND, "the counter is absent: its name is misspelt, or it "
                                              "was not measured (prof_read_health says why)");
    if (!value)
        return PROFI_FAIL_NULL("result pointer");
    if (called != getter_for(counter->type))
        return PROFI_FAIL(PROF_ERR_TYPE, "the counter \"%s\" has the type %s: read it with %s",
                          profi_label_of(counter->name).text, prof_counter_type_name(counter->type),
                          getter_names[getter_for(counter->type)]);
    memcpy(value, &counter->value, sizeof counter->value);
    return PROF_OK;
}

prof_status prof_counter_int(const prof_counter *counter, int64_t *value)
{
    return get(counter, GET_INT, value);
}

prof_status prof_counter_uint(const prof_counter *counter, uint64_t *value)
{
    return get(counter, GET_UINT, value);
}

prof_status prof_counter_double(const prof_counter *counter, double *value)
{
    return get(counter, GET_DOUBLE, value);
}

#define WHOLE_NUMBERS_BELOW 1e9

profi_figure profi_figure_of(const prof_counter *counter)
{
    profi_figure figure = {"-"};
    if (!counter)
        return figure;
    profi_value value = counter->value;
    if (counter->type == PROF_COUNTER_THROUGHPUT)
        return profi_figure_rate(value.u);
    if (!counter->custom && strstr(counter->name, "_ns") && !strstr(counter->name, ".count"))
        return profi_figure_ns(value.u);

    if (!counter->custom && strstr(counter->name, "bytes"))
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

/* ---- Samples ---- */

#define USUAL_COUNTERS 16

prof_sample *profi_sample_create(prof_source source, uint64_t timestamp_ns, const char *name,
                                 const char *detail)
{
    size_t name_bytes = strlen(name) + 1;
    size_t detail_bytes = strlen(detail) + 1;
    prof_sample *sample = malloc(sizeof *sample + name_bytes + detail_bytes);
    if (!sample)
        return NULL;
    *sample = (prof_sample){.timestamp_ns = timestamp_ns, .source = source};
    memcpy(sample->name, name, name_bytes);
    sample->detail = memcpy(sample->name + name_bytes, detail, detail_bytes);
    if (source != PROF_SOURCE_LINE) /* frames are many, and most have one counter */
        profi_vector_reserve(&sample->counters, sizeof(prof_counter), USUAL_COUNTERS);
    return sample;
}

prof_sample *profi_sample_add_child(prof_sample *parent, prof_source source, const char *name,
                                    const char *detail)
{
    if (!parent)
        return NULL;
    prof_sample *child = profi_sample_create(source, parent->timestamp_ns, name, detail);
    if (child && profi_vector_push_pointer(&parent->children, child))
        return child;
    prof_sample_free(child);
    parent->out_of_memory = true;
    return NULL;
}

static void append(prof_sample *sample, prof_counter counter)
{
    prof_counter *slot = sample ? profi_vector_push(&sample->counters, sizeof counter) : NULL;
    if (slot)
        *slot = counter;
    else
        profi_sample_spoil(sample);
}

void profi_sample_add(prof_sample *sample, const char *name, prof_counter_type type,
                      profi_value value)
{
    append(sample, (prof_counter){name, value, type, false});
}

void profi_sample_add_uint(prof_sample *sample, const char *name, uint64_t value)
{
    profi_sample_add(sample, name, PROF_COUNTER_UNSIGNED_INT, (profi_value){.u = value});
}

void profi_sample_add_throughput(prof_sample *sample, const char *name, uint64_t bytes, uint64_t ns)
{
    double rate = (double)bytes / (double)ns * 1e9 + 0.5;
    if (ns && rate < 0x1p64)
        profi_sample_add(sample, name, PROF_COUNTER_THROUGHPUT, (profi_value){.u = (uint64_t)rate});
}

void profi_sample_add_named(prof_sample *sample, const char *name, const char *suffix,
                            prof_counter_type type, profi_value value)
{
    char *joined = malloc(strlen(name) + strlen(suffix) + 1);
    if (sample && joined && profi_vector_push_pointer(&sample->custom_names, joined)) {
        stpcpy(stpcpy(joined, name), suffix);
        append(sample, (prof_counter){joined, value, type, true});
    } else {
        free(joined);
        profi_sample_spoil(sample);
    }
}

void profi_sample_set_verdict(prof_sample *sample, const char *verdict)
{
    if (sample && !(sample->verdict = strdup(verdict)))
        sample->out_of_memory = true;
}

static bool is_complete(const prof_sample *sample)
{
    for (size_t i = 0; i < prof_sample_child_count(sample); i++)
        if (!is_complete(prof_sample_child(sample, i)))
            return false;
    return sample && !sample->out_of_memory;
}

prof_status profi_sample_finish(prof_sample *sample, prof_sample **result)
{
    *result = is_complete(sample) ? sample : NULL;
    if (*result)
        return PROF_OK;
    prof_sample_free(sample);
    return PROFI_FAIL_NO_MEMORY();
}

uint64_t profi_sample_uint(const prof_sample *sample, const char *name)
{
    const prof_counter *counter = prof_sample_find(sample, name);
    return counter ? counter->value.u : 0;
}

prof_source prof_sample_source(const prof_sample *sample)
{
    return sample ? sample->source : PROF_SOURCE_NONE;
}

uint64_t prof_sample_timestamp(const prof_sample *sample)
{
    return sample ? sample->timestamp_ns : 0;
}

const char *prof_sample_name(const prof_sample *sample)
{
    return sample ? sample->name : "";
}

const char *prof_sample_detail(const prof_sample *sample)
{
    return sample ? sample->detail : "";
}

const char *prof_sample_verdict(const prof_sample *sample)
{
    return sample && sample->verdict ? sample->verdict : "";
}

size_t prof_sample_counter_count(const prof_sample *sample)
{
    return sample ? sample->counters.count : 0;
}

const prof_counter *prof_sample_counter(const prof_sample *sample, size_t index)
{
    if (!sample || index >= sample->counters.count)
        return NULL;
    return (const prof_counter *)sample->counters.items + index;
}

const prof_counter *prof_sample_find(const prof_sample *sample, const char *name)
{
    const prof_counter *counters = sample && name ? sample->counters.items : NULL;
    for (size_t i = 0; counters && i < sample->counters.count; i++)
        if (*counters[i].name == *name && !strcmp(counters[i].name, name))
            return &counters[i];
    return NULL;
}

size_t prof_sample_child_count(const prof_sample *sample)
{
    return sample ? sample->children.count : 0;
}

const prof_sample *prof_sample_child(const prof_sample *sample, size_t index)
{
    if (!sample || index >= sample->children.count)
        return NULL;
    return profi_vector_pointer(&sample->children, index);
}

static void copy_contents(prof_sample *copy, const prof_sample *sample)
{
    if (sample->verdict)
        profi_sample_set_verdict(copy, sample->verdict);
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(sample, i)); i++) {
        if (counter->custom)
            profi_sample_add_named(copy, counter->name, "", counter->type, counter->value);
        else
            append(copy, *counter);
    }
    const prof_sample *child;
    for (size_t i = 0; (child = prof_sample_child(sample, i)); i++)
        copy_contents(profi_sample_add_child(copy, child->source, child->name, child->detail),
                      child);
}

prof_status prof_sample_copy(const prof_sample *sample, prof_sample **copy)
{
    PROFI_KEEP_ERRNO();
    if (!copy)
        return PROFI_FAIL_NULL("result pointer");
    *copy = NULL;
    if (!sample)
        return PROFI_FAIL_NULL("sample");
    prof_sample *fresh =
        profi_sample_create(sample->source, sample->timestamp_ns, sample->name, sample->detail);
    copy_contents(fresh, sample);
    return profi_sample_finish(fresh, copy);
}

void prof_sample_free(prof_sample *sample)
{
    if (!sample)
        return;
    for (size_t i = 0; i < sample->custom_names.count; i++)
        free(profi_vector_pointer(&sample->custom_names, i));
    for (size_t i = 0; i < sample->children.count; i++)
        prof_sample_free(profi_vector_pointer(&sample->children, i));
    profi_vector_free(&sample->counters);
    profi_vector_free(&sample->children);
    profi_vector_free(&sample->custom_names);
    free(sample->verdict);
    free(sample);
}
