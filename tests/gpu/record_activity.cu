// Writes CUPTI's callbacks and raw buffers for a small program to DIR/activity.txt, with the totals
// that they should give. tests/recordings/README.md describes the file.
#include "bare_cupti.cuh"

#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace
{

constexpr size_t buffer_bytes = 8192;

struct totals {
    uint64_t operations, ns;
};

std::mutex lock;
FILE *out;
std::map<uint8_t *, int> buffer_numbers;
std::map<uint32_t, std::vector<const char *>> regions_of_launch;
std::map<std::string, totals> expected;
thread_local int thread_number;
thread_local std::vector<const char *> open_regions;

template <typename Body> void region(const char *name, Body body)
{
    fprintf(out, "%d start %s\n", thread_number, name);
    open_regions.push_back(name);
    body();
    open_regions.pop_back();
    fprintf(out, "%d stop\n", thread_number);
}

void CUPTIAPI on_callback(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void *data)
{
    std::lock_guard<std::mutex> hold(lock);
    const auto *call = static_cast<const CUpti_CallbackData *>(data);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        fprintf(out, "%d node\n", thread_number);
    } else if (call->callbackSite == CUPTI_API_ENTER) {
        fprintf(out, "%d enter %u %u\n", thread_number, id, call->correlationId);
        regions_of_launch[call->correlationId] = open_regions;
    } else {
        fprintf(out, "%d exit %u %u %d\n", thread_number, id, call->correlationId,
                *static_cast<const CUresult *>(call->functionReturnValue));
    }
}

void CUPTIAPI on_request(uint8_t **data, size_t *size, size_t *max_records)
{
    static int requested;
    std::lock_guard<std::mutex> hold(lock);
    *data = static_cast<uint8_t *>(calloc(1, buffer_bytes));
    *size = buffer_bytes;
    *max_records = 0;
    fprintf(out, "%d request %d\n", thread_number, buffer_numbers[*data] = requested++);
}

void CUPTIAPI on_complete(CUcontext, uint32_t, uint8_t *data, size_t, size_t used)
{
    std::lock_guard<std::mutex> hold(lock);
    std::map<const void *, const char *> names;
    for_each_record(data, used, [&](const bare_record &record) {
        if (record.name)
            names[record.name] = record.name;
        for (const char *name : regions_of_launch.at(record.correlation)) {
            expected[name].operations++;
            expected[name].ns += record.end - record.start;
        }
    });
    for (const auto &[address, name] : names)
        fprintf(out, "0 name %p %s\n", address, name);
    std::string hex(2 * used + 1, '\0');
    for (size_t i = 0; i < used; i++)
        snprintf(&hex[2 * i], 3, "%02x", data[i]);
    fprintf(out, "0 complete %d %s\n", buffer_numbers[data], hex.c_str());
    free(data);
}

void work(int number, cudaGraphExec_t graph)
{
    thread_number = number;
    cudaStream_t stream = new_stream();
    char *memory = device_memory(1 << 20);
    std::vector<char> host(1 << 16);
    for (int step = 0; step < 3; step++) {
        region(number == 1 ? "first" : "second", [&] {
            region("copy", [&] {
                OK(cudaMemcpyAsync(memory, host.data(), host.size(), cudaMemcpyDefault, stream));
                OK(cudaMemsetAsync(memory, 1, 1 << 20, stream));
            });
            kernels::spin<<<dim3(2, 3), 64, 0, stream>>>(100 * us * number);
            kernels::empty<<<1, 5000, 0, stream>>>(); // fails: too many threads
            REQUIRE(cudaGetLastError() != cudaSuccess);
            if (number == 1)
                region("graph", [&] { OK(cudaGraphLaunch(graph, stream)); });
        });
    }
    OK(cudaStreamSynchronize(stream));
}

void record()
{
    std::string path = std::string(*check_arguments ? *check_arguments : ".") + "/activity.txt";
    out = fopen(path.c_str(), "w");
    REQUIRE(out);
    uint32_t version;
    OK(cuptiGetVersion(&version));
    fprintf(out, "0 cupti %u\n", version);
    OK(cuptiEnableCallback(1, attach_bare_cupti(on_callback, on_request, on_complete),
                           CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED));

    cudaGraph_t graph;
    region("capture", [&] { graph = mixed_graph(new_stream(), 10); });
    cudaGraphExec_t executable = instantiate(graph);
    std::thread first(work, 1, executable), second(work, 2, executable);
    first.join();
    second.join();
    OK(cuptiActivityFlushAll(0));

    REQUIRE_EQUAL(expected["graph"].operations, 3 * 12);
    for (const auto &[name, sum] : expected)
        fprintf(out, "0 expect %s %lu %lu\n", name.c_str(), sum.operations, sum.ns);
    OK(fclose(out));
    puts("wrote activity.txt");
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv, {{"activity", record}});
}
