/* Devices and contexts. Only profi_driver_initialise() initialises CUDA. */
#pragma once

#include "core/records.h"

#define PROFI_MAX_DEVICES 256

/* Returns 0 until the program has initialised the driver. The driver must have been loaded. */
uint32_t profi_device_count(void);

/* Returns all zeros if the device is not known. */
profi_device_identity profi_device_identify(uint32_t device);

typedef struct {
    struct CUctx_st *handle;
    uint64_t id;
    uint32_t device;
} profi_context;

bool profi_context_current(profi_context *context);
bool profi_context_is_alive(profi_context context);
bool profi_stream_is_capturing(prof_stream stream);

/* The functions below return a CUresult. */
int profi_driver_initialise(void);
int profi_context_synchronize(void);

/* Overwrites more memory than the current device's L2 cache holds. If `*memory` is 0, it first
 * allocates that memory, which the caller keeps for later flushes and then frees. */
int profi_cache_flush(uint64_t *memory, prof_stream stream);
void profi_cache_flush_free(uint64_t memory);
