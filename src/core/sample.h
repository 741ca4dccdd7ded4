/* Building samples. The builders take NULL and note a lack of memory in the sample, so that only
 * profi_sample_finish() has to be checked. */
#ifndef PROFI_SAMPLE_H
#define PROFI_SAMPLE_H

#include "core/containers.h"

typedef union {
    int64_t i;
    uint64_t u;
    double d;
} profi_value;

struct prof_counter {
    const char *name;
    profi_value value;
    prof_counter_type type;
    bool owns_name;
};

struct prof_sample {
    uint64_t timestamp_ns;
    prof_source source;
    bool out_of_memory;
    profi_vector counters; /* prof_counter */
    profi_vector children; /* prof_sample * */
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

prof_sample *profi_sample_create(prof_source source, uint64_t timestamp_ns, const char *name,
                                 const char *detail);

/* Creates a child with the parent's timestamp. */
prof_sample *profi_sample_add_child(prof_sample *parent, prof_source source, const char *name,
                                    const char *detail);

/* `name` must be a literal. */
void profi_sample_add(prof_sample *sample, const char *name, prof_counter_type type,
                      profi_value value);
void profi_sample_add_uint(prof_sample *sample, const char *name, uint64_t value);

/* Adds nothing if no time has passed. */
void profi_sample_add_throughput(prof_sample *sample, const char *name, uint64_t bytes,
                                 uint64_t ns);

/* For a name that has to be copied, with a suffix. */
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

#endif
