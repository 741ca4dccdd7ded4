#include "runtime/api.h"
#include "runtime/run.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
prof_status profi_switch_kernels(prof_switch state)
{
    return PROF_ERR_STATE;
}
prof_status profi_detach(void)
{
    return PROF_ERR_STATE;
}
prof_status profi_span_begin(const char *name, prof_span *span)
{
    return PROF_ERR_STATE;
}
prof_status profi_span_enter(prof_span span)
{
    return PROF_ERR_STATE;
}
prof_status profi_span_leave(void)
{
    return PROF_ERR_STATE;
}
prof_status profi_span_end(prof_span span)
{
    return PROF_ERR_STATE;
}
prof_status prof_span_begin(const char *name, prof_span *span)
{
    return PROF_ERR_STATE;
}
prof_status prof_span_enter(prof_span span)
{
    return PROF_ERR_STATE;
}
prof_status prof_span_leave(void)
{
    return PROF_ERR_STATE;
}
prof_status prof_span_end(prof_span span)
{
    return PROF_ERR_STATE;
}
bool profi_collector_replays_pending(const profi_collector *collector, const prof_name *name,
                                     uint64_t ns)
{
    return false;
}
