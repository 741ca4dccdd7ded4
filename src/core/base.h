/* What every internal file needs: small macros, errors, and safe floating point. */
#pragma once

#include <gpuprof.h>

#include <errno.h>
#include <fenv.h>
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

/* For an array that is swept in order, and is too large for the cache. */
PROFI_INLINE void profi_prefetch_ahead(const void *item, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PROFI_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)item + PROFI_KIB + at), 1);
}

/* ---- Errors ---- */

#define PROFI_MESSAGE_BYTES 1024

/* Sets this thread's last error. The arguments may point into the text of the previous error. */
void profi_set_error(const char *format, ...) PROFI_PRINTF(1);

/* Does what prof_last_error() does. That name may resolve to another copy of the library. */
const char *profi_last_error(void);

#define PROFI_FAIL(status, ...) (profi_set_error(__VA_ARGS__), (prof_status)(status))
#define PROFI_FAIL_NO_MEMORY() PROFI_FAIL(PROF_ERR_NO_MEMORY, "out of memory")
#define PROFI_FAIL_NULL(argument) PROFI_FAIL(PROF_ERR_INVALID, "the %s is NULL", argument)

static inline void profi_errno_restore(const int *callers)
{
    errno = *callers;
}

/* Gives errno its present value back at the end of the enclosing braces. It is for every way into
 * the library. */
#define PROFI_KEEP_ERRNO()                                                                         \
    __attribute__((cleanup(profi_errno_restore), unused)) const int callers_errno_kept = errno

/* ---- Floating-point traps ----
 *
 * The library uses NaN for an absent figure. Computing with it would kill a program that traps
 * invalid arithmetic, as Fortran programs often do. */

static inline fenv_t profi_float_traps_hold(void)
{
    fenv_t callers;
    feholdexcept(&callers);
    return callers;
}

/* Gives the caller its own traps and flags back. */
static inline void profi_float_traps_restore(const fenv_t *callers)
{
    fesetenv(callers);
}

/* Switches the traps off until the end of the enclosing braces. */
#define PROFI_HOLD_FLOAT_TRAPS()                                                                   \
    __attribute__((cleanup(profi_float_traps_restore), unused)) fenv_t callers_traps =             \
        profi_float_traps_hold()
