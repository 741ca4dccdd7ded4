/* NVML for the fake driver's devices, each of which reads as a test has set it. */
#include "fake_nvml.h"

#include "machine.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define NOT_SUPPORTED 3
#define NOT_FOUND 6
#define VERSION_MISMATCH 25

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} memory_info;

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, fake_board **board);
int nvmlDeviceGetUtilizationRates(fake_board *board, unsigned rates[2]);
int nvmlDeviceGetPowerUsage(fake_board *board, unsigned *milliwatts);
int nvmlDeviceGetTotalEnergyConsumption(fake_board *board, unsigned long long *millijoules);
int nvmlDeviceGetClockInfo(fake_board *board, int which, unsigned *mhz);
int nvmlDeviceGetTemperature(fake_board *board, int sensor, unsigned *celsius);
int nvmlDeviceGetMemoryInfo_v2(fake_board *board, memory_info *memory);
int nvmlDeviceGetCurrentClocksThrottleReasons(fake_board *board, unsigned long long *reasons);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fake_board boards[FAKE_DEVICES];
static atomic_bool initialised;

void fake_nvml_set(int device, fake_board board)
{
    pthread_mutex_lock(&lock);
    boards[device] = board;
    pthread_mutex_unlock(&lock);
}

static fake_board now(const fake_board *board)
{
    pthread_mutex_lock(&lock);
    fake_board copy = *board;
    pthread_mutex_unlock(&lock);
    return copy;
}

int nvmlInit_v2(void)
{
    int result = fake_enter(__func__);
    initialised = !result;
    return result;
}

/* The fake driver fills a UUID with the byte 0xf0 plus the device's number. */
int nvmlDeviceGetHandleByUUID(const char *uuid, fake_board **board)
{
    fake_require(initialised, "NVML is started before it is used");
    if (strncmp(uuid, "GPU-", strlen("GPU-")) != 0)
        return NOT_FOUND;
    *board = &boards[(uint8_t)(strtoul(uuid + strlen("GPU-"), NULL, 16) - 0xf0)];
    return fake_enter(__func__);
}

int nvmlDeviceGetUtilizationRates(fake_board *board, unsigned rates[2])
{
    rates[0] = now(board).utilization;
    rates[1] = now(board).memory_utilization;
    return fake_enter(__func__);
}

int nvmlDeviceGetPowerUsage(fake_board *board, unsigned *milliwatts)
{
    *milliwatts = now(board).milliwatts;
    return fake_enter(__func__);
}

int nvmlDeviceGetTotalEnergyConsumption(fake_board *board, unsigned long long *millijoules)
{
    uint64_t (*meter)(void) = now(board).millijoules;
    if (!meter)
        return NOT_SUPPORTED;
    *millijoules = meter();
    return fake_enter(__func__);
}

int nvmlDeviceGetClockInfo(fake_board *board, int which, unsigned *mhz)
{
    fake_require(which == 1 || which == 2, "the clocks are NVML_CLOCK_SM and NVML_CLOCK_MEM");
    *mhz = which == 1 ? now(board).sm_mhz : now(board).memory_mhz;
    return fake_enter(__func__);
}

int nvmlDeviceGetTemperature(fake_board *board, int sensor, unsigned *celsius)
{
    fake_require(!sensor, "the only sensor is NVML_TEMPERATURE_GPU");
    *celsius = now(board).celsius;
    return fake_enter(__func__);
}

int nvmlDeviceGetMemoryInfo_v2(fake_board *board, memory_info *memory)
{
    if (memory->version != 0x2000028)
        return VERSION_MISMATCH;
    memory->used = now(board).used_bytes;
    return fake_enter(__func__);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(fake_board *board, unsigned long long *reasons)
{
    *reasons = now(board).throttle_reasons;
    return fake_enter(__func__);
}
