/* The kernels of a thread's latest launches. A kernel's record names it only once it has finished,
 * so this is the only source for one that hangs. It lies beside the log, so that the collector pays
 * for it only when it takes a snapshot. */
#pragma once

#include "record/log.h"

/* CUDA blocks a thread that has about half as many launches queued on a stream. */
#define PROFI_KERNEL_NAMES_KEPT 2048
#define PROFI_KERNEL_CACHE_BITS 10

typedef struct profi_kernel_names {
    _Atomic(const prof_name *)
        of_launch[PROFI_KERNEL_NAMES_KEPT]; /* by the log's count of launches */
    profi_cached_name by_address[1 << PROFI_KERNEL_CACHE_BITS];
} profi_kernel_names;

/* Gives the log its table. NULL without memory. */
profi_kernel_names *profi_kernel_names_create(profi_log *log);

PROFI_INLINE const prof_name *profi_kernel_names_intern(profi_log *log, profi_kernel_names *names,
                                                        const char *text)
{
    profi_cached_name *pair = profi_cache_pair(names->by_address, PROFI_KERNEL_CACHE_BITS, text);
    prof_name *name = profi_cache_find_text(pair, text);
    if (PROFI_UNLIKELY(!name)) {
        name = profi_names_kernel(&log->recorder->names, text, strlen(text));
        profi_cache_put(pair, text, name);
    }
    return name;
}

/* For the writer, before it counts the launch of a kernel. `text` may be NULL. */
PROFI_INLINE void profi_kernel_names_note(profi_log *log, const char *text)
{
    profi_kernel_names *names = atomic_load_explicit(&log->kernel_names, memory_order_relaxed);
    if (PROFI_UNLIKELY(!names) && !(names = profi_kernel_names_create(log)))
        return;
    const prof_name *name = text && *text ? profi_kernel_names_intern(log, names, text) : NULL;
    uint32_t launch = atomic_load_explicit(&log->launches, memory_order_relaxed);
    /* A reader that sees this name also sees that the older launch in its slot is out of reach. */
    atomic_store_explicit(&names->of_launch[launch % PROFI_KERNEL_NAMES_KEPT], name,
                          memory_order_release);
}

/* For the reader: the kernel of the launch that came after so many others. NULL if it is unknown.
 */
const prof_name *profi_kernel_names_find(const profi_log *log, uint32_t launch);
