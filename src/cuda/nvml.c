/* A toolkit may lack nvml.h, so the little that is needed of it is written out. */
#include "cuda/gauges.h"

#include "cuda/device.h"
#include "cuda/process.h"

#define SM_CLOCK 1
#define MEMORY_CLOCK 2
#define ESSENTIAL_SYMBOLS 2
#define FUNCTION_NOT_FOUND 13
/* NVIDIA retires functions, and a missing one costs only its own gauges. */
#define CALL(function, ...) (nvml.function ? nvml.function(__VA_ARGS__) : FUNCTION_NOT_FOUND)
/* Power cap, hardware slowdown, and the thermal and power-brake slowdowns; not idleness. */
#define SLOWING_REASONS 0xecU

const prof_counter_info profi_nvml_gauges[PROFI_NVML_GAUGES] = {
    {"utilization", PROF_COUNTER_PERCENT, "%", "share of recent time in which a kernel ran",
     "nvml"},
    {"memory_utilization", PROF_COUNTER_PERCENT, "%",
     "share of recent time in which memory was used", "nvml"},
    {"power_w", PROF_COUNTER_DOUBLE, "W", "power of the board, averaged over up to a second",
     "nvml"},
    {"energy_j", PROF_COUNTER_DOUBLE, "J", "energy of the board since the driver was loaded",
     "nvml"},
    {"sm_clock_mhz", PROF_COUNTER_UNSIGNED_INT, "MHz", "clock of the multiprocessors", "nvml"},
    {"memory_clock_mhz", PROF_COUNTER_UNSIGNED_INT, "MHz", "clock of the memory", "nvml"},
    {"temperature_c", PROF_COUNTER_UNSIGNED_INT, "C", "temperature of the chip", "nvml"},
    {"memory_used_bytes", PROF_COUNTER_UNSIGNED_INT, "bytes", "memory in use by all processes",
     "nvml"},
    {"throttle_reasons", PROF_COUNTER_UNSIGNED_INT, "bits",
     "NVML's reasons for slowing the clocks, or 0", "nvml"},
};

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} memory_info;

typedef struct {
    int (*init)(void);
    int (*device_by_uuid)(const char *, void **);
    int (*utilization)(void *, unsigned *two_rates);
    int (*power)(void *, unsigned *);
    int (*energy)(void *, unsigned long long *);
    int (*clock)(void *, int, unsigned *);
    int (*temperature)(void *, int, unsigned *);
    int (*memory)(void *, memory_info *);
    int (*throttle_reasons)(void *, unsigned long long *);
} nvml_api;

static nvml_api nvml;
static atomic_bool loaded;

prof_status profi_nvml_load(void)
{
#define SYMBOL(name, field)                                                                        \
    {                                                                                              \
        name, offsetof(nvml_api, field)                                                            \
    }
    static const profi_symbol symbols[] = {
        SYMBOL("nvmlInit_v2", init),
        SYMBOL("nvmlDeviceGetHandleByUUID", device_by_uuid),
        SYMBOL("nvmlDeviceGetUtilizationRates", utilization),
        SYMBOL("nvmlDeviceGetPowerUsage", power),
        SYMBOL("nvmlDeviceGetTotalEnergyConsumption", energy),
        SYMBOL("nvmlDeviceGetClockInfo", clock),
        SYMBOL("nvmlDeviceGetTemperature", temperature),
        SYMBOL("nvmlDeviceGetMemoryInfo_v2", memory),
        SYMBOL("nvmlDeviceGetCurrentClocksThrottleReasons", throttle_reasons),
    };
    if (atomic_load(&loaded))
        return PROF_OK;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE,
                          "NVML, which comes with the driver, is missing (%s)", dlerror());
    nvml_api api = {0};
    for (size_t i = 0; i < PROFI_COUNT(symbols); i++)
        if (profi_symbols_resolve(library, &symbols[i], 1, &api) && i < ESSENTIAL_SYMBOLS)
            return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "NVML lacks %s", symbols[i].name);
    int result = api.init();
    if (result)
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE,
                          "NVML failed to start, with error %d; check that nvidia-smi works",
                          result);
    profi_symbols_publish(&loaded, &nvml, &api, sizeof api);
    return PROF_OK;
}

/* NVML numbers the devices in its own way, so they are found by UUID. */
static void *handle_of(uint32_t device)
{
    static _Atomic(void *) handles[PROFI_MAX_DEVICES];
    void *handle = atomic_load(&handles[device]);
    if (handle)
        return handle;
    profi_device_identity identity = profi_device_identify(device);
    if (nvml.device_by_uuid(identity.uuid, &handle) != 0) {
        memcpy(identity.uuid, (char[]){'M', 'I', 'G'}, 3);
        if (nvml.device_by_uuid(identity.uuid, &handle) != 0)
            return NULL;
    }
    atomic_store(&handles[device], handle);
    return handle;
}

static int read_raw(void *handle, profi_nvml_gauge gauge, unsigned long long *wide)
{
    unsigned narrow[2] = {0};
    memory_info memory = {.version = sizeof memory | 2U << 24};
    int result;
    switch (gauge) {
    case PROFI_NVML_ENERGY:
        return CALL(energy, handle, wide);
    case PROFI_NVML_THROTTLE_REASONS:
        result = CALL(throttle_reasons, handle, wide);
        *wide &= SLOWING_REASONS;
        return result;
    case PROFI_NVML_MEMORY_USED:
        result = CALL(memory, handle, &memory);
        *wide = memory.used;
        return result;
    case PROFI_NVML_POWER:
        result = CALL(power, handle, narrow);
        break;
    case PROFI_NVML_SM_CLOCK:
    case PROFI_NVML_MEMORY_CLOCK:
        result =
            CALL(clock, handle, gauge == PROFI_NVML_SM_CLOCK ? SM_CLOCK : MEMORY_CLOCK, narrow);
        break;
    case PROFI_NVML_TEMPERATURE:
        result = CALL(temperature, handle, 0, narrow);
        break;
    default:
        result = CALL(utilization, handle, narrow);
    }
    *wide = narrow[gauge == PROFI_NVML_MEMORY_UTILIZATION];
    return result;
}

bool profi_nvml_read(uint32_t device, profi_nvml_gauge gauge, profi_value *value)
{
    unsigned long long raw = 0;
    void *handle = atomic_load(&loaded) && device < PROFI_MAX_DEVICES ? handle_of(device) : NULL;
    if (!handle || read_raw(handle, gauge, &raw) != 0)
        return false;
    prof_counter_type type = profi_nvml_gauges[gauge].type;
    if (profi_type_is_real(type))
        value->d = (double)raw / (type == PROF_COUNTER_DOUBLE ? 1000 : 1); /* from mW and mJ */
    else
        value->u = raw;
    return true;
}
