// What the library and the fakes assume about CUDA and CUPTI, checked without the library.
#include "bare_cupti.cuh"

#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace
{

struct call {
    pid_t thread;
    int newest_buffer_at_return;
    int records;
    bool made_graph_node;
    std::string symbol;
};

struct buffer {
    int number;
    pid_t thread;
};

// Small, so that one launch spans several.
constexpr size_t buffer_bytes = 4096;

struct {
    std::mutex lock;
    std::map<uint32_t, call> calls;
    std::map<uint8_t *, buffer> buffers;
    int requested, completed, completed_on_caller;
    int records, unmatched, misnamed, reserved_late, in_foreign_buffer;
    int nested_same_id, nested_other_id;
    uint32_t last_stream;
} seen;

thread_local uint32_t runtime_id, driver_id;

void CUPTIAPI on_callback(void *, CUpti_CallbackDomain domain, CUpti_CallbackId, const void *data)
{
    std::lock_guard<std::mutex> hold(seen.lock);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        if (driver_id)
            seen.calls[driver_id].made_graph_node = true;
        return;
    }
    const auto *info = static_cast<const CUpti_CallbackData *>(data);
    bool entering = info->callbackSite == CUPTI_API_ENTER;
    (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_id : driver_id) =
        entering ? info->correlationId : 0;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
        return;
    if (entering && runtime_id)
        ++(runtime_id == driver_id ? seen.nested_same_id : seen.nested_other_id);
    if (entering && strstr(info->functionName, "Kernel") && info->context && info->symbolName)
        seen.calls[info->correlationId].symbol = info->symbolName;
    seen.calls[info->correlationId].thread = gettid();
    seen.calls[info->correlationId].newest_buffer_at_return = entering ? INT32_MAX : seen.requested;
}

void CUPTIAPI on_request(uint8_t **data, size_t *size, size_t *max_records)
{
    std::lock_guard<std::mutex> hold(seen.lock);
    *data = static_cast<uint8_t *>(calloc(1, buffer_bytes));
    *size = buffer_bytes;
    *max_records = 0;
    seen.buffers[*data] = {++seen.requested, gettid()};
}

void CUPTIAPI on_complete(CUcontext, uint32_t, uint8_t *data, size_t, size_t used)
{
    std::lock_guard<std::mutex> hold(seen.lock);
    seen.completed++;
    seen.completed_on_caller += gettid() == getpid();
    for_each_record(data, used, [&](const bare_record &record) {
        seen.records++;
        seen.last_stream = record.stream;
        auto launch = seen.calls.find(record.correlation);
        if (launch == seen.calls.end()) {
            seen.unmatched++;
            return;
        }
        launch->second.records++;
        seen.misnamed += record.name && launch->second.symbol != record.name;
        seen.reserved_late += seen.buffers[data].number > launch->second.newest_buffer_at_return;
        seen.in_foreign_buffer += seen.buffers[data].thread != launch->second.thread;
    });
    free(data);
}

CUpti_SubscriberHandle attach()
{
    return attach_bare_cupti(on_callback, on_request, on_complete);
}

void run_mixed_work()
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = instantiate(mixed_graph(stream, 50));
    auto work = [&] {
        kernels::spin<<<1, 1, 0, stream>>>(ms);
        OK(cudaGraphLaunch(graph, stream));
    };
    work();
    std::thread(work).join();
    std::thread(work).join(); // likely with the same pthread_t
    OK(cudaDeviceSynchronize());
    OK(cuptiActivityFlushAll(0));
    REQUIRE_EQUAL(seen.records, 3 * 53);
}

void callback_ids()
{
    attach();
    run_mixed_work();
    REQUIRE_EQUAL(seen.unmatched, 0);
    puts("driver callbacks alone give the ids that the records carry");
}

void nested_ids()
{
    OK(cuptiEnableDomain(1, attach(), CUPTI_CB_DOMAIN_RUNTIME_API));
    run_mixed_work();
    REQUIRE(seen.nested_same_id > 0);
    REQUIRE_EQUAL(seen.nested_other_id, 0);
    puts("a runtime call and its driver call share one id");
}

void stream_ids()
{
    attach();
    for (int round = 1; round <= 2; round++) {
        cudaStream_t stream = new_stream();
        uint32_t id;
        OK(cuptiGetStreamIdEx(nullptr, stream, 0, &id));
        kernels::empty<<<1, 1, 0, stream>>>();
        OK(cudaDeviceSynchronize());
        OK(cuptiActivityFlushAll(0));
        REQUIRE_EQUAL(seen.records, round);
        REQUIRE_EQUAL(seen.last_stream, id);
    }
    puts("CUPTI gives a stream's id without a context, as its records carry it");
}

void default_stream_ids()
{
    attach();
    OK(cudaFree(nullptr));
    CUcontext context;
    OK(driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&context));
    for (CUstream stream : {CUstream(nullptr), CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
        uint32_t id;
        OK(cuptiGetStreamIdEx(context, stream, stream == CU_STREAM_PER_THREAD, &id));
        seen.last_stream = UINT32_MAX;
        kernels::empty<<<1, 1, 0, stream>>>();
        OK(cudaDeviceSynchronize());
        OK(cuptiActivityFlushAll(0));
        REQUIRE_EQUAL(seen.last_stream, id);
    }
    puts("given the context, CUPTI gives each default stream's id as its records carry it");
}

void completion_thread()
{
    attach();
    run_mixed_work();
    REQUIRE_EQUAL(seen.completed, seen.requested);
    printf("a flush waits for its buffers; %d of %d completed on its thread\n",
           seen.completed_on_caller, seen.completed);
}

void reservation()
{
    attach();
    uint8_t per_thread = 0;
    size_t size = sizeof per_thread;
    cuptiActivityGetAttribute(static_cast<CUpti_ActivityAttribute>(9), &size, &per_thread);
    run_mixed_work();
    REQUIRE_EQUAL(seen.reserved_late, 0);
    REQUIRE(!per_thread || seen.in_foreign_buffer == 0);
    printf("records are reserved before a launch returns, in %s buffers\n",
           per_thread ? "its thread's" : "shared");
}

void held_back()
{
    attach();
    persistent_kernel persistent;
    cudaStream_t other = new_stream();
    persistent.launch(new_stream());
    for (int i = 0; i < 100; i++)
        kernels::empty<<<1, 1, 0, other>>>();
    OK(cudaStreamSynchronize(other));
    OK(cuptiActivityFlushAll(0));
    int unforced = seen.records;
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    int forced = seen.records;
    persistent.release();
    REQUIRE_EQUAL(forced, 101);
    printf("behind a running kernel, a flush gives %d of 100 records; a forced one all\n",
           unforced);
}

void captured_launch()
{
    OK(cuptiEnableCallback(1, attach(), CUPTI_CB_DOMAIN_RESOURCE,
                           CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED));
    run_mixed_work();
    for (const auto &[id, launch] : seen.calls)
        REQUIRE_EQUAL(launch.made_graph_node, launch.records == 0);
    puts("a launch makes a graph node if and only if it is captured");
}

cudaEvent_t exit_event;
bool worked_in_late_handler;

void exit_order()
{
    attach();
    atexit([] {
        float elapsed;
        bool works = driver_function<decltype(cuEventElapsedTime)>("cuEventElapsedTime")(
                         &elapsed, exit_event, exit_event) == CUDA_SUCCESS;
        REQUIRE(worked_in_late_handler);
        printf("at exit the driver works in handlers added after cuInit, %s in earlier ones\n",
               works ? "and" : "but not");
    });
    OK(cudaEventCreate(&exit_event));
    OK(cudaEventRecord(exit_event));
    kernels::empty<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    atexit([] { worked_in_late_handler = !cuptiActivityFlushAll(0) && seen.records == 1; });
}

void relaxed_polling()
{
    attach();
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event));
    OK(cudaDeviceSynchronize());
    cudaStream_t stream = new_stream();
    capture(stream, [&] {
        kernels::empty<<<1, 1, 0, stream>>>();
        std::thread([&] {
            OK(cuptiActivityFlushAll(0));
            cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
            OK(cudaThreadExchangeStreamCaptureMode(&mode));
            OK(cudaEventQuery(event));
        }).join();
    });
    puts("a flush, and a query in relaxed mode, leave a global capture valid");
}

template <int Number> __global__ void unloaded() {}

// Each form launches a kernel twice, and the first launch loads it.
void symbol_names()
{
    OK(cuptiEnableCallback(1, attach(), CUPTI_CB_DOMAIN_DRIVER_API,
                           CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel));
    cudaLaunchConfig_t shape = {};
    shape.gridDim = shape.blockDim = dim3(1);
    for (int i = 0; i < 2; i++) {
        unloaded<0><<<1, 1>>>();
        OK(cudaLaunchKernelEx(&shape, unloaded<1>));
        OK(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(unloaded<2>), 1, 1, nullptr));
    }
    OK(cudaDeviceSynchronize());
    OK(cuptiActivityFlushAll(0));
    REQUIRE_EQUAL(seen.records, 6);
    REQUIRE_EQUAL(seen.unmatched, 0);
    REQUIRE_EQUAL(seen.misnamed, 0);
    puts("on entry to each form of launch, symbolName is the name that the record gets");
}

struct {
    std::map<const char *, std::string> names; // by address, since the last unload
    int unloads, launches, changed;
} symbols;

void CUPTIAPI note_symbol(void *, CUpti_CallbackDomain domain, CUpti_CallbackId, const void *data)
{
    const auto *call = static_cast<const CUpti_CallbackData *>(data);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        symbols.unloads++;
        symbols.names.clear();
    } else if (call->callbackSite == CUPTI_API_ENTER) {
        symbols.launches++;
        auto known = symbols.names.emplace(call->symbolName, call->symbolName).first;
        symbols.changed += known->second != call->symbolName;
    }
}

// Each round loads new kernels, as a module or a library, launches them twice and unloads them.
void symbol_addresses()
{
    constexpr int rounds = 20;
    OK(cudaFree(nullptr));
    OK(cuptiEnableCallback(1, follow_launches(note_symbol), CUPTI_CB_DOMAIN_RESOURCE,
                           CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING));
    auto launch = driver_function<decltype(cuLaunchKernel)>("cuLaunchKernel");
    for (int round = 0; round < rounds; round++) {
        std::string names[] = {"a" + std::to_string(round), "b" + std::to_string(round)};
        std::string code = ".version 7.0\n.target sm_52\n.address_size 64\n";
        for (const std::string &name : names)
            code += ".visible .entry " + name + "() { ret; }\n";
        bool as_library = round % 2;
        void *loaded, *function;
        if (as_library)
            OK(driver_function<decltype(cuLibraryLoadData)>("cuLibraryLoadData")(
                reinterpret_cast<CUlibrary *>(&loaded), code.c_str(), nullptr, nullptr, 0, nullptr,
                nullptr, 0));
        else
            OK(driver_function<CUresult(void **, const char *)>("cuModuleLoadData")(&loaded,
                                                                                    code.c_str()));
        for (int i = 0; i < 4; i++) {
            OK(driver_function<CUresult(void **, void *, const char *)>(
                as_library ? "cuLibraryGetKernel" : "cuModuleGetFunction")(&function, loaded,
                                                                           names[i % 2].c_str()));
            OK(launch(CUfunction(function), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        }
        OK(cudaDeviceSynchronize());
        printf("%zu addresses\n", symbols.names.size());
        OK(driver_function<CUresult(void *)>(as_library ? "cuLibraryUnload"
                                                        : "cuModuleUnload")(loaded));
    }
    REQUIRE_EQUAL(symbols.launches, 4 * rounds);
    REQUIRE_EQUAL(symbols.changed, 0);
    REQUIRE_EQUAL(symbols.unloads, rounds);
    puts("an address of symbolName holds one name until CUPTI announces an unload");
}

// Either answer passes. graph_regions/whole-long tests that the library copes with it.
void whole_graph_reservation()
{
    attach();
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph =
        instantiate(capture(stream, [&] { kernels::spin<<<1, 1, 0, stream>>>(500 * ms); }));
    OK(cuptiActivityFlushAll(0));
    OK(cudaGraphLaunch(graph, stream));
    OK(cuptiActivityFlushAll(0));
    OK(cudaStreamSynchronize(stream));
    OK(cuptiActivityFlushAll(0));
    REQUIRE_EQUAL(seen.records, 1);
    REQUIRE_EQUAL(seen.unmatched, 0);
    printf("a whole graph's record is reserved %s its launch returns\n",
           seen.reserved_late ? "after" : "before");
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv,
                      {{"callback-ids", callback_ids},
                       {"nested-ids", nested_ids},
                       {"stream-ids", stream_ids},
                       {"default-stream-ids", default_stream_ids},
                       {"symbol-names", symbol_names},
                       {"symbol-addresses", symbol_addresses},
                       {"whole-graph-reservation", whole_graph_reservation},
                       {"completion-thread", completion_thread},
                       {"exit-order", exit_order},
                       {"relaxed-polling", relaxed_polling},
                       {"reservation", reservation},
                       {"held-back", held_back},
                       {"captured-launch", captured_launch}});
}
