#pragma once

#include "core/base.h"

#define PROFI_NO_RANK (-1)

typedef struct {
    char host[72];
    char boot[40]; /* processes with the same one share the monotonic clock */
    char program[64];
    uint32_t pid;
    int32_t rank;
    int64_t wall_offset_ns;
} profi_process_info;

profi_process_info profi_process_info_now(void);

/* This process's rank under torchrun, Open MPI, MPICH or Slurm, if it is one of several. */
int32_t profi_rank(void);
