#include "real_cupti.h"

#include "machine.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const CUpti_ActivityKind activity_kinds[] = {
    [FAKE_KERNEL] = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    [FAKE_MEMCPY] = CUPTI_ACTIVITY_KIND_MEMCPY,
    [FAKE_PEER_MEMCPY] = CUPTI_ACTIVITY_KIND_MEMCPY2,
    [FAKE_MEMSET] = CUPTI_ACTIVITY_KIND_MEMSET,
    [FAKE_WHOLE_GRAPH] = CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
};

static struct {
    void *library;
    __typeof__(cuptiGetVersion) *version;
    __typeof__(cuptiGetResultString) *result_string;
    __typeof__(cuptiGetCallbackName) *callback_name;
    __typeof__(cuptiActivityGetNextRecord) *next_record;
    uint32_t version_number;
    size_t record_bytes[FAKE_WHOLE_GRAPH + 1];
    const char *callback_names[FAKE_CALLBACK_IDS];
} real;

void fake_find_real(const char *name, void *function)
{
    void *address = dlsym(real.library, name);
    fake_require(address, "the real libcupti must load");
    memcpy(function, &address, sizeof address);
}

/* Each version steps by its own sizes, so they are found by letting it step. */
static size_t measure_record(CUpti_ActivityKind kind)
{
    CUpti_Activity buffer[256];
    for (size_t i = 0; i < sizeof buffer / sizeof *buffer; i++)
        buffer[i].kind = kind;
    CUpti_Activity *record = buffer;
    real.next_record((uint8_t *)buffer, sizeof buffer, &record);
    return (size_t)((char *)record - (char *)buffer);
}

__attribute__((constructor)) static void load(void)
{
    const char *path = getenv("FAKE_REAL_CUPTI");
    real.library = dlopen(path ? path : REAL_CUPTI, RTLD_NOW);
    fake_require(real.library, "the real libcupti must load");
    fake_find_real("cuptiGetVersion", &real.version);
    fake_find_real("cuptiGetResultString", &real.result_string);
    fake_find_real("cuptiGetCallbackName", &real.callback_name);
    fake_find_real("cuptiActivityGetNextRecord", &real.next_record);
    fake_require(real.version(&real.version_number) == CUPTI_SUCCESS,
                 "this libcupti needs a driver; see from_headers.sh");
    for (int kind = 0; kind <= FAKE_WHOLE_GRAPH; kind++)
        real.record_bytes[kind] = measure_record(activity_kinds[kind]);
    for (uint32_t id = 0; id < FAKE_CALLBACK_IDS; id++)
        real.callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &real.callback_names[id]);
}

void fake_cupti_pose_as(uint32_t version)
{
    real.version_number = version;
    if (version >= 130300) {
        real.callback_names[783] = "cuStreamBeginCaptureToCig";
        real.callback_names[815] = "cuStreamEndCaptureToCig";
        real.callback_names[846] = "cuStreamBeginRecaptureToGraph";
    }
}

uint32_t fake_version(void)
{
    return real.version_number;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = real.version_number;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    return real.result_string(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= FAKE_CALLBACK_IDS || !real.callback_names[id])
        return real.callback_name(domain, id, name);
    *name = real.callback_names[id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    return real.next_record(buffer, used, record);
}

bool fake_cupti_knows(const char *function)
{
    for (int id = 0; id < FAKE_CALLBACK_IDS; id++)
        if (real.callback_names[id] && !strcmp(real.callback_names[id], function))
            return true;
    return false;
}

uint32_t fake_cupti_callback_id(const char *function)
{
    static _Thread_local uint32_t id = 1;
    for (int tried = 0; tried < FAKE_CALLBACK_IDS; tried++, id = (id + 1) % FAKE_CALLBACK_IDS)
        if (real.callback_names[id] && !strcmp(real.callback_names[id], function))
            return id;
    fake_breach("a test must name a function of the driver");
}

size_t fake_record_bytes(fake_kind kind)
{
    return real.record_bytes[kind];
}

static uint8_t copy_kind(const char *label)
{
    static const char *const directions[] = {"HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    for (size_t i = 0; label && i < sizeof directions / sizeof *directions; i++)
        if (strstr(label, directions[i]))
            return (uint8_t)(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD + i);
    return CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
}

static uint8_t memory_kind(const char *label, const char *pageable, const char *pinned)
{
    if (label && strstr(label, pageable))
        return CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return label && strstr(label, pinned) ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                          : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
}

/* From a label such as "Memcpy HtoD (Pinned -> Device)". */
#define WRITE_DIRECTION(record, label)                                                             \
    (record)->copyKind = copy_kind(label);                                                         \
    (record)->srcKind = memory_kind(label, "(Pageable", "(Pinned");                                \
    (record)->dstKind = memory_kind(label, "Pageable)", "Pinned)")

#define WRITE_NODE(type)                                                                           \
    WRITE_COMMON(type);                                                                            \
    record->graphNodeId = operation->node

#define WRITE_COMMON(type)                                                                         \
    type *record = (void *)at;                                                                     \
    record->kind = activity_kinds[operation->kind];                                                \
    record->start = operation->start;                                                              \
    record->end = operation->end;                                                                  \
    record->deviceId = operation->device;                                                          \
    record->streamId = operation->stream;                                                          \
    record->correlationId = correlation

size_t fake_cupti_write_record(uint8_t *at, const fake_operation *operation, uint32_t correlation)
{
    if (operation->kind == FAKE_KERNEL) {
        WRITE_NODE(CUpti_ActivityKernel9);
        record->name = operation->name;
        memcpy(at + offsetof(CUpti_ActivityKernel9, gridX), operation->grid,
               sizeof operation->grid);
        memcpy(at + offsetof(CUpti_ActivityKernel9, blockX), operation->block,
               sizeof operation->block);
        record->registersPerThread = operation->registers;
        record->staticSharedMemory = operation->shared_bytes / 3;
        record->dynamicSharedMemory = operation->shared_bytes - record->staticSharedMemory;
    } else if (operation->kind == FAKE_MEMCPY) {
        WRITE_NODE(CUpti_ActivityMemcpy5);
        WRITE_DIRECTION(record, operation->name);
        record->bytes = operation->bytes;
    } else if (operation->kind == FAKE_PEER_MEMCPY) {
        WRITE_NODE(CUpti_ActivityMemcpyPtoP4);
        WRITE_DIRECTION(record, "PtoP");
        record->bytes = operation->bytes;
    } else if (operation->kind == FAKE_WHOLE_GRAPH) {
        WRITE_COMMON(CUpti_ActivityGraphTrace);
    } else {
        WRITE_NODE(CUpti_ActivityMemset4);
        record->memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        record->bytes = operation->bytes;
    }
    return fake_record_bytes(operation->kind);
}
