/* What NVTX tells besides its ranges: the titles of threads and streams, and NCCL's calls. */
#include "cuda/tracing.h"
#include "runtime/api.h"
#include "runtime/nesting.h"
#include "runtime/recording.h"

static prof_status give_title(profi_title_owner owner, uint32_t id, const char *text)
{
    profi_log *log = profi_gate_join();
    size_t length;
    prof_status status = profi_name_check(text, &length);
    if (!log || status != PROF_OK)
        return status;
    const prof_name *name = profi_names_intern(&log->recorder->names, text, length);
    if (name && profi_log_reserve(log))
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_TITLE, name, profi_map_key(owner, id)));
    return PROF_OK;
}

prof_status profi_title_thread(uint32_t thread, const char *text)
{
    return give_title(PROFI_TITLE_OF_THREAD, thread, text);
}

prof_status profi_title_stream(prof_stream stream, const char *text)
{
    uint32_t id;
    return profi_tracing_stream_id(stream, &id) ? give_title(PROFI_TITLE_OF_STREAM, id, text)
                                                : PROF_OK;
}

prof_status profi_collective(const profi_collective_call *call)
{
    profi_log *log = profi_current_log();
    if (!log || profi_innermost_is_skipped(log) || !profi_log_reserve(log))
        return PROF_OK;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_ARGUMENT, NULL, call->id));
    if (profi_log_reserve(log))
        profi_log_write(log,
                        profi_entry_of_number(PROFI_ENTRY_COLLECTIVE,
                                              profi_map_key(call->kind, call->ranks), call->bytes));
    return PROF_OK;
}
