/* prof_read_value, which is made of the other public reads. */
#include "core/sample.h"

#include <string.h>

/* Returns the data source that measures a counter, or NULL if that is the host. */
static const char *source_of(const char *counter)
{
    static const char *const rows[][2] = {
        {"event_ns", "events"}, {"gpu_", "kernels"},   {"operations", "kernels"},
        {"kernels", "kernels"}, {"memcpy", "kernels"}, {"memset", "kernels"},
        {"sync_ns", "kernels"},
    };
    for (size_t i = 0; i < PROFI_COUNT(rows); i++)
        if (!strncmp(counter, rows[i][0], strlen(rows[i][0])))
            return rows[i][1];
    return NULL;
}

/* Copies the reason why the source is off, and returns whether it is. */
static bool is_off(const char *source, char reason[PROFI_MESSAGE_BYTES])
{
    prof_sample *health = NULL;
    bool off = false;
    const prof_sample *row;
    if (source)
        prof_read_health(&health);
    for (size_t i = 0; source && !off && (row = prof_sample_child(health, i)); i++)
        if ((off = !strcmp(row->name, source) && !profi_sample_uint(row, "on")))
            snprintf(reason, PROFI_MESSAGE_BYTES, "the source %s is off: %s", source, row->detail);
    prof_sample_free(health);
    return off;
}

static void list_counters(const prof_sample *totals, char list[PROFI_MESSAGE_BYTES])
{
    size_t length = (size_t)sprintf(list, "it has");
    const prof_counter *each;
    for (size_t i = 0; length < PROFI_MESSAGE_BYTES && (each = prof_sample_counter(totals, i)); i++)
        length += (size_t)snprintf(list + length, PROFI_MESSAGE_BYTES - length, "%s %s",
                                   i ? "," : "", profi_label_of(each->name).text);
}

static prof_status fail_absent(const prof_sample *totals, const char *counter, bool pending)
{
    char cause[PROFI_MESSAGE_BYTES] = "its GPU work has not finished";
    if (!is_off(source_of(counter), cause) && !(pending && source_of(counter)))
        list_counters(totals, cause);
    return PROFI_FAIL(PROF_ERR_NOT_FOUND, "the region \"%s\" has no \"%s\"; %s",
                      profi_label_of(totals->name).text, profi_label_of(counter).text, cause);
}

prof_status prof_read_value(const char *region, const char *counter, double *value)
{
    PROFI_HOLD_FLOAT_TRAPS();
    if (!counter || !value)
        return PROFI_FAIL_NULL(counter ? "result pointer" : "counter's name");
    prof_sample *totals;
    prof_status status = prof_read(region, &totals);
    const prof_counter *found = prof_sample_find(totals, counter);
    if (found)
        *value = profi_value_as_double(found->type, found->value);
    else if (totals)
        status = fail_absent(totals, counter, status == PROF_PENDING);
    prof_sample_free(totals);
    return status;
}
