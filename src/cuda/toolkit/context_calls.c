/* The driver's calls that can end a context. Releasing a primary context ends it only if nobody
 * else holds it, and UCX retains and releases one around each transfer. So a release costs nothing
 * here if its thread retained the context while somebody else was holding it. */
#include "cuda/toolkit/toolkit.h"

#include "cuda/poller.h"
#include "cuda/watch.h"

typedef struct {
    CUcontext *context;
    CUdevice device;
} retaining_parameters;

/* How often this thread has retained a device's primary context since the mark was taken. A retain
 * that has to create the context touches the watch. */
static PROFI_THREAD_LOCAL struct {
    CUdevice device;
    uint32_t count;
    uint64_t mark; /* of profi_context_watch; 0 until the entry of a retain has been seen */
} retained;

static bool retains_still_count(CUdevice device)
{
    return retained.mark && retained.count && retained.device == device &&
           profi_contexts_are_unchanged(retained.mark);
}

void profi_on_context_retain(const CUpti_CallbackData *call)
{
    CUdevice device = ((const retaining_parameters *)call->functionParams)->device;
    if (call->callbackSite == CUPTI_API_EXIT) {
        retained.count += *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS;
    } else if (!retains_still_count(device)) {
        retained.device = device;
        retained.count = 0;
        retained.mark = profi_watch_mark(&profi_context_watch);
    }
}

void profi_on_context_release(const CUpti_CallbackData *call, const profi_tracing_hooks *hooks)
{
    static PROFI_THREAD_LOCAL bool context_survives;
    if (call->callbackSite == CUPTI_API_ENTER) {
        context_survives = retains_still_count(*(const CUdevice *)call->functionParams);
        retained.count -= context_survives;
    }
    if (!context_survives)
        profi_on_context_teardown(call, hooks);
}

void profi_on_context_teardown(const CUpti_CallbackData *call, const profi_tracing_hooks *hooks)
{
    bool entering = call->callbackSite == CUPTI_API_ENTER;
    profi_watches_note_teardown(entering);
    if (!entering)
        return;
    profi_poller_catch_up();
    if (hooks)
        hooks->before_teardown();
}
