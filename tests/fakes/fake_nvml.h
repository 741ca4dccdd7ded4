/* Controls for the stand-in for libnvidia-ml. fake_fail() also takes its functions. */
#ifndef FAKE_NVML_H
#define FAKE_NVML_H

#include <stdint.h>

#define FAKE_THROTTLE_IDLE 0x1
#define FAKE_THROTTLE_POWER_CAP 0x4

typedef struct {
    unsigned utilization, memory_utilization, milliwatts, sm_mhz, memory_mhz, celsius;
    uint64_t used_bytes, throttle_reasons;
    uint64_t (*millijoules)(void); /* NULL if the board has no meter */
} fake_board;

void fake_nvml_set(int device, fake_board board);

#endif
