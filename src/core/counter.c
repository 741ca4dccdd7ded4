#include "core/sample.h"
#include "core/text.h"

#include <string.h>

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

static const char *getter_for(prof_counter_type type)
{
    if (profi_type_is_real(type))
        return "prof_counter_double";
    return type == PROF_COUNTER_INT ? "prof_counter_int" : "prof_counter_uint";
}

static prof_status get(const prof_counter *counter, const char *getter, void *value)
{
    if (!counter)
        return PROFI_FAIL(PROF_ERR_NOT_FOUND, "the counter is absent: its name is misspelt, or it "
                                              "was not measured (prof_read_health says why)");
    if (!value)
        return PROFI_FAIL_NULL("result pointer");
    if (strcmp(getter, getter_for(counter->type)) != 0)
        return PROFI_FAIL(PROF_ERR_TYPE, "the counter \"%s\" has the type %s: read it with %s",
                          profi_label_of(counter->name).text, prof_counter_type_name(counter->type),
                          getter_for(counter->type));
    memcpy(value, &counter->value, sizeof counter->value);
    return PROF_OK;
}

prof_status prof_counter_int(const prof_counter *counter, int64_t *value)
{
    return get(counter, __func__, value);
}

prof_status prof_counter_uint(const prof_counter *counter, uint64_t *value)
{
    return get(counter, __func__, value);
}

prof_status prof_counter_double(const prof_counter *counter, double *value)
{
    return get(counter, __func__, value);
}
