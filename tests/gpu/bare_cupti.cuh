// A CUPTI client of the tests' own, with the library's activity kinds.
#pragma once

#include "harness.cuh"

#include <cupti.h>

inline CUpti_SubscriberHandle follow_launches(CUpti_CallbackFunc callback)
{
    CUpti_SubscriberHandle subscriber;
    OK(cuptiSubscribe(&subscriber, callback, nullptr));
    for (CUpti_CallbackId id :
         {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
          CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync,
          CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async})
        OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
    return subscriber;
}

inline void enable_records(CUpti_BuffersCallbackRequestFunc request,
                           CUpti_BuffersCallbackCompleteFunc complete)
{
    uint8_t zeroed = 1;
    size_t size = sizeof zeroed;
    OK(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed));
    OK(cuptiActivityRegisterCallbacks(request, complete));
    for (CUpti_ActivityKind kind :
         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
          CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
        OK(cuptiActivityEnable(kind));
}

inline CUpti_SubscriberHandle attach_bare_cupti(CUpti_CallbackFunc callback,
                                                CUpti_BuffersCallbackRequestFunc request,
                                                CUpti_BuffersCallbackCompleteFunc complete)
{
    CUpti_SubscriberHandle subscriber = follow_launches(callback);
    enable_records(request, complete);
    return subscriber;
}

struct bare_record {
    uint32_t correlation, stream;
    uint64_t start, end;
    const char *name; // of a kernel
};

template <typename Record> bare_record bare_record_of(const CUpti_Activity *activity)
{
    const auto *record = reinterpret_cast<const Record *>(activity);
    return {record->correlationId, record->streamId, record->start, record->end, nullptr};
}

template <typename Visit> void for_each_record(uint8_t *buffer, size_t used, Visit visit)
{
    CUpti_Activity *activity = nullptr;
    while (cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            bare_record record = bare_record_of<CUpti_ActivityKernel9>(activity);
            record.name = reinterpret_cast<const CUpti_ActivityKernel9 *>(activity)->name;
            visit(record);
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
            visit(bare_record_of<CUpti_ActivityMemcpy5>(activity));
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            visit(bare_record_of<CUpti_ActivityMemset4>(activity));
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) {
            visit(bare_record_of<CUpti_ActivityGraphTrace>(activity));
        }
    }
}

// A graph of kernels, then one set and one copy.
inline cudaGraph_t mixed_graph(cudaStream_t stream, int kernel_count)
{
    char *memory = device_memory(8192);
    return capture(stream, [&] {
        for (int i = 0; i < kernel_count; i++)
            kernels::spin<<<1, 1, 0, stream>>>(10 * us);
        OK(cudaMemsetAsync(memory, 0, 4096, stream));
        OK(cudaMemcpyAsync(memory + 4096, memory, 4096, cudaMemcpyDefault, stream));
    });
}
