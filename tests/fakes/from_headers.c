/* From 13.3 on, CUPTI does nothing without a real driver. This stands in for the few functions that
 * the fake takes from it, with what that version's headers say. from_headers.sh builds it. */
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

/* The script defines these. The defaults let a linter read this file. */
#ifndef KERNEL
#define KERNEL CUpti_ActivityKernel9
#define MEMCPY CUpti_ActivityMemcpy5
#define MEMSET CUpti_ActivityMemset4
#define PEER_MEMCPY CUpti_ActivityMemcpyPtoP4
#define GRAPH CUpti_ActivityGraphTrace
#define CALLBACK_NAMES [307] = "cuLaunchKernel"
#define RESULT_NAMES "CUPTI_SUCCESS"
#endif

#define UNMOVED(newest, oldest, field)                                                             \
    _Static_assert(offsetof(newest, field) == offsetof(oldest, field), #field " has moved")
#define COMMON_UNMOVED(newest, oldest)                                                             \
    UNMOVED(newest, oldest, start);                                                                \
    UNMOVED(newest, oldest, end);                                                                  \
    UNMOVED(newest, oldest, deviceId);                                                             \
    UNMOVED(newest, oldest, streamId);                                                             \
    UNMOVED(newest, oldest, correlationId)

COMMON_UNMOVED(KERNEL, CUpti_ActivityKernel9);
UNMOVED(KERNEL, CUpti_ActivityKernel9, name);
UNMOVED(KERNEL, CUpti_ActivityKernel9, gridX);
UNMOVED(KERNEL, CUpti_ActivityKernel9, graphNodeId);
COMMON_UNMOVED(MEMCPY, CUpti_ActivityMemcpy5);
UNMOVED(MEMCPY, CUpti_ActivityMemcpy5, graphNodeId);
COMMON_UNMOVED(MEMSET, CUpti_ActivityMemset4);
UNMOVED(MEMSET, CUpti_ActivityMemset4, graphNodeId);
COMMON_UNMOVED(PEER_MEMCPY, CUpti_ActivityMemcpyPtoP4);
COMMON_UNMOVED(GRAPH, CUpti_ActivityGraphTrace);

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    static const char *const names[CUPTI_ERROR_UNKNOWN + 1] = {RESULT_NAMES};
    if (result > CUPTI_ERROR_UNKNOWN || !names[result])
        return CUPTI_ERROR_INVALID_PARAMETER;
    *text = names[result];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    static const char *const names[] = {CALLBACK_NAMES};
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= sizeof names / sizeof *names || !names[id])
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = names[id];
    return CUPTI_SUCCESS;
}

static size_t size_of(const CUpti_Activity *record)
{
    static const size_t sizes[] = {[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = sizeof(KERNEL),
                                   [CUPTI_ACTIVITY_KIND_MEMCPY] = sizeof(MEMCPY),
                                   [CUPTI_ACTIVITY_KIND_MEMSET] = sizeof(MEMSET),
                                   [CUPTI_ACTIVITY_KIND_MEMCPY2] = sizeof(PEER_MEMCPY),
                                   [CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = sizeof(GRAPH)};
    return record->kind < sizeof sizes / sizeof *sizes ? sizes[record->kind] : 0;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + size_of(*record) : buffer;
    if (next >= buffer + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    size_t size = size_of((CUpti_Activity *)next);
    if (!size)
        return CUPTI_ERROR_INVALID_KIND;
    if (next + size > buffer + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}
