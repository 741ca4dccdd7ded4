/* What every internal file needs. */
#ifndef PROFI_BASE_H
#define PROFI_BASE_H

#include <gpuprof.h>

#include <stdatomic.h>
#include <stdbool.h>

#define PROFI_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PROFI_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PROFI_NOINLINE __attribute__((noinline))
#define PROFI_INLINE static inline __attribute__((always_inline))
#define PROFI_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
/* Tells the compiler that a variable needs no load through the GOT. */
#define PROFI_HIDDEN __attribute__((visibility("hidden")))
#define PROFI_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define PROFI_COUNT(array) (sizeof(array) / sizeof *(array))
#define PROFI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PROFI_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PROFI_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define PROFI_KIB ((uint64_t)1 << 10)
#define PROFI_MIB ((uint64_t)1 << 20)
#define PROFI_US ((uint64_t)1000)
#define PROFI_MS ((uint64_t)1000000)
#define PROFI_SECOND ((uint64_t)1000000000)

#define PROFI_CACHE_LINE 64

/* For an array that is changed in order. The processor's own prefetch stops at each page. */
PROFI_INLINE void profi_prefetch_ahead(const void *place)
{
    __builtin_prefetch((const void *)((uintptr_t)place + 16 * (uintptr_t)PROFI_CACHE_LINE), 1);
}

#endif
