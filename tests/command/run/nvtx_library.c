/* Uses NVTX on the fake GPU as libraries do. usage: nvtx_library SCENE [ARGUMENT] */
#include "fake_gpu.h"
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS UINT64_C(1000000)

static nvtxDomainHandle_t domain;

static void push(const char *name, const nvtxPayloadData_t *payload)
{
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = sizeof event,
                                   .payloadType = payload ? NVTX_PAYLOAD_TYPE_EXT : 0,
                                   .reserved0 = payload != NULL,
                                   .payload.ullValue = (uintptr_t)payload,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
    nvtxDomainRangePushEx(domain, &event);
}

static void cross_domains(void)
{
    nvtxRangePushA("job");
    nvtxRangePushA("load");
    fake_kernel(NULL, "k", 1);
    push("stream", NULL);
    push("chunk", NULL);
    fake_kernel(NULL, "k", 10);
    printf("%d\n", nvtxRangePop());
    fake_kernel(NULL, "k", 100);
    nvtxDomainRangePop(domain);
    fake_kernel(NULL, "k", 1000);
    nvtxDomainRangePop(domain);

    /* Each range outlives the one before it, for longer than regions can nest. */
    push("io", NULL);
    for (int step = 0; step < 300; step++) {
        nvtxRangePushA("step");
        nvtxDomainRangePop(domain);
        fake_kernel(NULL, "k", 20);
        push("io", NULL);
        fake_kernel(NULL, "k", 5);
        nvtxRangePop();
    }
    nvtxDomainRangePop(domain);
    nvtxRangePop();
}

static uint64_t register_schema(const char *name, const nvtxPayloadSchemaEntry_t *fields,
                                size_t count)
{
    /* The mask's bits are those of the name, the type, the fields and their count. */
    nvtxPayloadSchemaAttr_t schema = {.fieldMask = 0x36,
                                      .name = name,
                                      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                      .entries = fields,
                                      .numEntries = count};
    return nvtxPayloadSchemaRegister(domain, &schema);
}

static void use_payloads(void)
{
    nvtxPayloadSchemaEntry_t fields[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT16},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE}};
    struct {
        uint16_t number;
        const char *text;
    } pointing = {1, "pointed to"};
    struct {
        uint16_t number;
        char text[4], more[4];
    } holding = {1, {'h', 'e', 'l', 'd'}, "xyz"};
    nvtxPayloadData_t by_schema = {register_schema("schema", fields, 1), sizeof pointing,
                                   &pointing};
    nvtxPayloadData_t by_pointer = {register_schema("a", fields, 2), sizeof pointing, &pointing};
    fields[1].arrayOrUnionDetail = sizeof holding.text;
    nvtxPayloadData_t by_array = {register_schema("b", fields, 2), sizeof holding, &holding};
    nvtxPayloadData_t raw = {NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof holding, &holding};

    push("core", NULL);
    printf("%d ", nvtxRangePushPayload(domain, &by_pointer, 1));
    nvtxMarkPayload(domain, &by_array, 1);
    nvtxMarkPayload(domain, &raw, 1);
    nvtxDomainRangePop(domain);
    printf("%d ", nvtxRangePopPayload(domain, &raw, 1));
    printf("%d\n", nvtxRangePopPayload(domain, NULL, 0));
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &by_schema, 1), &raw, 1);
    nvtxDomainRangeEnd(domain, nvtxRangeStartPayload(domain, &by_schema, 1));
}

static void *name_thread(void *way)
{
    bool late = !strcmp(way, "late");
    if (!late)
        pthread_setname_np(pthread_self(), "system");
    nvtxMarkA(way);
    if (late)
        pthread_setname_np(pthread_self(), "renamed");
    if (!strcmp(way, "nvtx"))
        nvtxNameOsThreadW((uint32_t)gettid(), L"loader");
    return NULL;
}

static void give_names(void)
{
    static char ways[][8] = {"early", "late", "nvtx"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, name_thread, ways[i]);
        pthread_join(thread, NULL);
    }
    fake_stream stream = fake_stream_create();
    fake_kernel(stream, "on a named stream", 1000);
    fake_kernel(NULL, "on the default stream", 1000);
    nvtxNameCuStreamA(stream, "copies");
    nvtxNameCuStreamA(NULL, "default");
    nvtxNameOsThreadA((uint32_t)gettid(), "main \"loop\"");
    nvtxMarkA("main");
}

/* NCCL's schemas have fixed ids. */
enum {
    INIT = 1 << 24,
    ALL_GATHER = INIT + 4,
    ALL_REDUCE,
    SEND = INIT + 9,
    RECEIVE,
    SPLIT = INIT + 13
};
enum {
    WORLD = 0x1234,
    PAIR = 0x5678
};

static void nccl_call(const char *name, uint64_t schema, uint64_t communicator, uint64_t bytes,
                      uint64_t kernel_ns)
{
    uint64_t fields[3] = {communicator, bytes};
    push(name,
         schema ? &(nvtxPayloadData_t){schema, schema == ALL_GATHER ? 16 : 24, fields} : NULL);
    if (kernel_ns)
        fake_kernel(NULL, "ncclDevKernel_Generic", kernel_ns);
    nvtxDomainRangePop(domain);
}

/* Of four ranks, rank 2 comes 3 ms late to each all-reduce. Pairs of ranks gather as well. */
static void be_nccl(int rank)
{
    struct {
        uint64_t hash;
        int ranks, rank, device;
    } world = {WORLD, 4, rank, 0};
    struct {
        uint64_t hash, parent;
        int ranks, rank, device, color, key;
    } pair = {PAIR + (uint64_t)rank / 2, WORLD, 2, rank % 2, 0, 0, 0};
    push("ncclCommInitRank", NULL);
    nvtxRangePopPayload(domain, &(nvtxPayloadData_t){INIT, sizeof world, &world}, 1);
    push("ncclCommSplit", NULL);
    nvtxRangePopPayload(domain, &(nvtxPayloadData_t){SPLIT, sizeof pair, &pair}, 1);
    for (uint64_t step = 0; step < 3; step++) {
        /* With --cuda-profiler, rank 0 misses the first step. */
        if (step == (rank ? 0 : 1))
            fake_launch(&(fake_call){.function = "cuProfilerStart"});
        nccl_call("ncclAllReduce", ALL_REDUCE, WORLD, 8000000,
                  (1 + step + (rank == 2 ? 0 : 3)) * MS);
        if (rank < 2) {
            nccl_call("ncclGroupStart", 0, 0, 0, 0);
            nccl_call("ncclSend", SEND, WORLD, 1000, 0);
            nccl_call("ncclRecv", RECEIVE, WORLD, 1000, 0);
            nccl_call("ncclGroupEnd", 0, 0, 0, 1000);
        }
        for (int depth = 0; depth < 2; depth++) {
            nccl_call("ncclGroupStart", 0, 0, 0, 0);
            nccl_call("ncclAllGather", ALL_GATHER, pair.hash, 500000, 0);
        }
        nccl_call("ncclGroupEnd", 0, 0, 0, 0);
        nccl_call("ncclGroupEnd", 0, 0, 0, MS / 10);
    }
}

/* Before 2.25, a payload begins with the bytes. */
static void be_old_nccl(void)
{
    uint64_t fields[2] = {4096};
    push("ncclAllReduce", &(nvtxPayloadData_t){ALL_REDUCE, sizeof fields, fields});
    fake_kernel(NULL, "ncclKernel_AllReduce", 1000);
    nvtxDomainRangePop(domain);
}

int main(int argc, char **argv)
{
    int (*initialize)(void);
    void *symbol = dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection");
    memcpy(&initialize, &symbol, sizeof symbol);
    if (argc < 2 || !initialize())
        return 99;
    fake_use_device(0);
    domain = nvtxDomainCreateA(strstr(argv[1], "nccl") ? "NCCL" : "lib");
    if (!strcmp(argv[1], "domains"))
        cross_domains();
    else if (!strcmp(argv[1], "payloads"))
        use_payloads();
    else if (!strcmp(argv[1], "names"))
        give_names();
    else if (!strcmp(argv[1], "old-nccl"))
        be_old_nccl();
    else
        be_nccl((int)strtol(argv[2], NULL, 10));
    return 0;
}
