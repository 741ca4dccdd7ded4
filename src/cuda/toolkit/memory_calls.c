#include "cuda/toolkit/toolkit.h"

#include "cuda/gauges.h"

#include <string.h>

typedef enum {
    ALLOCATES,
    ALLOCATES_PITCHED,
    ALLOCATES_MANAGED,
    ALLOCATES_APART, /* from a pool, or as a handle: it outlives the context */
    FREES,
    NONE
} effect;

/* How the parameters of all these begin. */
typedef struct {
    const unsigned long long *result;
    size_t bytes;
} allocating_parameters;

typedef struct {
    const unsigned long long *result;
    const size_t *pitch;
    size_t width, height;
} pitched_parameters;

static effect effect_of(const char *function)
{
    static const struct {
        const char *prefix;
        effect effect;
    } calls[] = {
        {"cuMemAlloc_v2", ALLOCATES},
        {"cuMemAllocPitch_v2", ALLOCATES_PITCHED},
        {"cuMemAllocManaged", ALLOCATES_MANAGED},
        {"cuMemAllocAsync", ALLOCATES_APART},
        {"cuMemAllocFromPoolAsync", ALLOCATES_APART},
        {"cuMemCreate", ALLOCATES_APART},
        {"cuMemFree_v2", FREES},
        {"cuMemFreeAsync", FREES},
        {"cuMemRelease", FREES},
    };
    for (size_t i = 0; i < PROFI_COUNT(calls); i++)
        if (!strncmp(function, calls[i].prefix, strlen(calls[i].prefix)))
            return calls[i].effect;
    return NONE;
}

bool profi_is_memory_call(const char *function)
{
    return effect_of(function) != NONE;
}

void profi_on_memory_call(const CUpti_CallbackData *call)
{
    effect kind = effect_of(call->functionName);
    /* A free counts on entry: once it is done, another thread may be given the address. */
    if (call->callbackSite == CUPTI_API_ENTER) {
        if (kind == FREES)
            profi_allocation_remove(*(const unsigned long long *)call->functionParams);
        return;
    }
    if (kind == FREES || *(const CUresult *)call->functionReturnValue != CUDA_SUCCESS)
        return;
    const allocating_parameters *plain = call->functionParams;
    const pitched_parameters *pitched = call->functionParams;
    uint64_t bytes = kind == ALLOCATES_PITCHED ? *pitched->pitch * pitched->height : plain->bytes;
    profi_allocation_add(*plain->result, bytes, kind == ALLOCATES_MANAGED,
                         kind == ALLOCATES_APART ? NULL : call->context);
}
