#include "record/kernel_names.h"

#include <errno.h>
#include <stdlib.h>

static PROFI_NOINLINE profi_kernel_names *create(profi_log *log)
{
    int callers_errno = errno;
    profi_kernel_names *names = calloc(1, sizeof *names);
    errno = callers_errno;
    atomic_store(&log->kernel_names, names);
    return names;
}

/* After a module is unloaded, an address may hold another name, so the text is compared. */
static const prof_name *intern(profi_log *log, profi_kernel_names *names, const char *text)
{
    const prof_name **cached =
        &names->by_address[(uintptr_t)text * PROFI_GOLDEN_RATIO >> (64 - PROFI_KERNEL_CACHE_BITS)];
    if (PROFI_UNLIKELY(!*cached || strcmp(text, (*cached)->text) != 0))
        *cached = profi_names_kernel(&log->recorder->names, text, strlen(text));
    return *cached;
}

void profi_kernel_names_note(profi_log *log, const char *text)
{
    profi_kernel_names *names = atomic_load_explicit(&log->kernel_names, memory_order_relaxed);
    if (PROFI_UNLIKELY(!names) && !(names = create(log)))
        return;
    uint32_t launch = atomic_load_explicit(&log->launches, memory_order_relaxed);
    /* A reader that sees this name also sees that the older launch in its slot is out of reach. */
    atomic_store_explicit(&names->of_launch[launch % PROFI_KERNEL_NAMES_KEPT],
                          text && *text ? intern(log, names, text) : NULL, memory_order_release);
}

const prof_name *profi_kernel_names_find(const profi_log *log, uint32_t launch)
{
    const profi_kernel_names *names = log ? atomic_load(&log->kernel_names) : NULL;
    const prof_name *name =
        names ? atomic_load(&names->of_launch[launch % PROFI_KERNEL_NAMES_KEPT]) : NULL;
    return name && atomic_load(&log->launches) - launch < PROFI_KERNEL_NAMES_KEPT ? name : NULL;
}
