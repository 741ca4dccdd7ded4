/* The calls that record the values of the user's counters. */
#include "analysis/totals/counters.h"
#include "core/text.h"
#include "runtime/api.h"
#include "runtime/nesting.h"
#include "runtime/recording.h"

PROFI_INLINE bool has_type(const prof_name *name, prof_counter_type type)
{
    return atomic_load_explicit(&name->counter_type, memory_order_relaxed) == type;
}

static prof_status claim_type(prof_name *name, prof_counter_type type)
{
    if (profi_counter_name_is_reserved(name->text))
        return PROFI_FAIL(PROF_ERR_INVALID, "\"%s\" is a built-in counter; choose another name",
                          name->text);
    uint32_t first = PROF_COUNTER_NONE;
    if (atomic_compare_exchange_strong(&name->counter_type, &first, type) || first == type)
        return PROF_OK;
    return PROFI_FAIL(PROF_ERR_TYPE, "the counter \"%s\" was first recorded as %s, not %s",
                      profi_label_of(name->text).text, prof_counter_type_name(first),
                      prof_counter_type_name(type));
}

PROFI_INLINE prof_status write_value(profi_log *log, const prof_name *name, profi_value value)
{
    if (profi_log_reserve(log))
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_VALUE, name, value.u));
    return PROF_OK;
}

static PROFI_NOINLINE prof_status record_generally(profi_log *log, const char *text,
                                                   prof_counter_type type, profi_value value)
{
    prof_name *name;
    prof_status status = profi_look_up(log, text, NULL, profi_names_essential, &name);
    if (status == PROF_OK && !name)
        status =
            PROFI_FAIL(PROF_ERR_LIMIT, "there is no room for a new counter; raise table_bytes");
    if (status == PROF_OK && !has_type(name, type))
        status = claim_type(name, type);
    if (status == PROF_OK)
        return write_value(log, name, value);
    profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
    return status;
}

prof_status profi_record(const char *text, prof_counter_type type, profi_value value)
{
    profi_log *log = profi_current_log();
    if (profi_innermost_is_skipped(log))
        return PROF_OK;
    if (PROFI_UNLIKELY(profi_gate_now() & PROFI_GATE_PAUSED)) {
        if (log && log->depth && profi_log_reserve(log))
            profi_log_write(log, profi_entry_of_number(PROFI_ENTRY_PAUSED, 1, 0));
        return PROF_OK;
    }
    if (!log || !log->depth)
        return PROFI_FAIL(PROF_ERR_STATE, "a value needs a region; call prof_start on this thread");

    prof_name *name = profi_cached_text(log, text);
    if (PROFI_UNLIKELY(!name || !has_type(name, type)))
        return record_generally(log, text, type, value);
    return write_value(log, name, value);
}

static prof_status record(const char *name, prof_counter_type type, profi_value value)
{
    if (PROFI_LIKELY(profi_this_thread.log)) /* so this copy is the owner */
        return profi_record(name, type, value);
    return profi_relay(profi_owner()->record(name, type, value));
}

prof_status prof_record_int(const char *name, int64_t value)
{
    return record(name, PROF_COUNTER_INT, (profi_value){.i = value});
}

prof_status prof_record_uint(const char *name, uint64_t value)
{
    return record(name, PROF_COUNTER_UNSIGNED_INT, (profi_value){.u = value});
}

prof_status prof_record_double(const char *name, double value)
{
    return record(name, PROF_COUNTER_DOUBLE, (profi_value){.d = value});
}

prof_status prof_record_percent(const char *name, double value)
{
    return record(name, PROF_COUNTER_PERCENT, (profi_value){.d = value});
}
