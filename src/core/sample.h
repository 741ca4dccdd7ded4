/* Building samples. A function that adds to a sample accepts a NULL sample, and if it runs out of
 * memory it marks the sample. So a caller needs to check only profi_sample_finish(). */
#pragma once

#include "core/containers.h"
#include "core/text.h"

typedef union {
    int64_t i;
    uint64_t u;
    double d;
} profi_value;

struct prof_counter {
    const char *name;
    profi_value value;
    prof_counter_type type;
    /* The name is not one of the library's fixed names, and so says nothing about the unit. It
     * comes from the program, a device or CUPTI. */
    bool custom;
};

struct prof_sample {
    uint64_t timestamp_ns;
    prof_source source;
    bool out_of_memory;
    profi_vector counters;     /* prof_counter */
    profi_vector children;     /* prof_sample * */
    profi_vector custom_names; /* char *, which the custom counters point to */
    const char *detail;
    char *verdict; /* or NULL */
    char name[];
};

static inline bool profi_type_is_real(prof_counter_type type)
{
    return type == PROF_COUNTER_DOUBLE || type == PROF_COUNTER_PERCENT;
}

static inline double profi_value_as_double(prof_counter_type type, profi_value value)
{
    if (profi_type_is_real(type))
        return value.d;
    return type == PROF_COUNTER_INT ? (double)value.i : (double)value.u;
}

/* Chooses the unit from the counter's type and name. A NULL counter gives "-". */
profi_figure profi_figure_of(const prof_counter *counter);

prof_sample *profi_sample_create(prof_source source, uint64_t timestamp_ns, const char *name,
                                 const char *detail);

/* Creates a child with the parent's timestamp. */
prof_sample *profi_sample_add_child(prof_sample *parent, prof_source source, const char *name,
                                    const char *detail);

/* Adds a counter with one of the library's fixed names. The name is not copied. */
void profi_sample_add(prof_sample *sample, const char *name, prof_counter_type type,
                      profi_value value);
void profi_sample_add_uint(prof_sample *sample, const char *name, uint64_t value);

/* Adds nothing if no time has passed. */
void profi_sample_add_throughput(prof_sample *sample, const char *name, uint64_t bytes,
                                 uint64_t ns);

/* Adds a custom counter, whose name is a copy of `name` followed by `suffix`. */
void profi_sample_add_named(prof_sample *sample, const char *name, const char *suffix,
                            prof_counter_type type, profi_value value);

void profi_sample_set_verdict(prof_sample *sample, const char *verdict);

/* Notes that part of the sample could not be made. */
static inline void profi_sample_spoil(prof_sample *sample)
{
    if (sample)
        sample->out_of_memory = true;
}

/* Hands the sample over, or frees it and fails if any part of it is missing. */
prof_status profi_sample_finish(prof_sample *sample, prof_sample **result);

/* The value of an unsigned counter, or 0 if it is absent. */
uint64_t profi_sample_uint(const prof_sample *sample, const char *name);
