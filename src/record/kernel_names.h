/* The kernels of a thread's latest launches. A kernel's record names it only once it has finished,
 * so this is the only source for one that hangs. It lies beside the log, so that the collector pays
 * for it only when it takes a snapshot. */
#pragma once

#include "record/log.h"

/* CUDA blocks a thread that has about half as many launches queued on a stream. */
#define PROFI_KERNEL_NAMES_KEPT 2048
#define PROFI_KERNEL_CACHE_BITS 9

typedef struct profi_kernel_names {
    _Atomic(const prof_name *)
        of_launch[PROFI_KERNEL_NAMES_KEPT]; /* by the log's count of launches */
    const prof_name *by_address[1 << PROFI_KERNEL_CACHE_BITS];
} profi_kernel_names;

/* For the writer, before it counts the launch of a kernel. `text` may be NULL. */
void profi_kernel_names_note(profi_log *log, const char *text);

/* For the reader: the kernel of the launch that came after so many others. NULL if it is unknown.
 */
const prof_name *profi_kernel_names_find(const profi_log *log, uint32_t launch);
