#include "core/sample.h"

#include <stdlib.h>
#include <string.h>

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

static bool append(prof_sample *sample, prof_counter counter)
{
    if (!sample)
        return false;
    prof_counter *slot = counter.name ? profi_vector_push(&sample->counters, sizeof counter) : NULL;
    if (slot)
        *slot = counter;
    else
        sample->out_of_memory = true;
    return slot != NULL;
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
    if (joined)
        stpcpy(stpcpy(joined, name), suffix);
    if (!append(sample, (prof_counter){joined, value, type, true}))
        free(joined);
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
        if (!strcmp(counters[i].name, name))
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
        if (counter->owns_name)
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
    const prof_counter *counters = sample->counters.items;
    for (size_t i = 0; i < sample->counters.count; i++)
        if (counters[i].owns_name)
            free((void *)counters[i].name);
    for (size_t i = 0; i < sample->children.count; i++)
        prof_sample_free(profi_vector_pointer(&sample->children, i));
    profi_vector_free(&sample->counters);
    profi_vector_free(&sample->children);
    free(sample->verdict);
    free(sample);
}
