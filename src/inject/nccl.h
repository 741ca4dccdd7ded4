/* What NCCL tells through the ranges of its domain: its communicators, and each call's bytes. */
#pragma once

#include "core/annotations.h"
#include "inject/nvtx.h"

/* One thread's calls since ncclGroupStart. All zero is a thread outside any group. */
typedef struct {
    uint32_t depth;
    uint64_t communicator;
    uint64_t received_bytes;
    profi_collective_call sum;
} profi_nccl_group;

/* Called just after the range has opened. `payload` may be NULL. */
void profi_nccl_on_push(profi_nccl_group *group, const char *function,
                        const profi_nvtx_payload *payload);

void profi_nccl_on_pop(const profi_nvtx_payload *payload);
