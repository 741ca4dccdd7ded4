#include "record/kernel_names.h"

#include <stdlib.h>

profi_kernel_names *profi_kernel_names_create(profi_log *log)
{
    PROFI_KEEP_ERRNO();
    profi_kernel_names *names = calloc(1, sizeof *names);
    atomic_store(&log->kernel_names, names);
    return names;
}

const prof_name *profi_kernel_names_find(const profi_log *log, uint32_t launch)
{
    const profi_kernel_names *names = log ? atomic_load(&log->kernel_names) : NULL;
    const prof_name *name =
        names ? atomic_load(&names->of_launch[launch % PROFI_KERNEL_NAMES_KEPT]) : NULL;
    return name && atomic_load(&log->launches) - launch < PROFI_KERNEL_NAMES_KEPT ? name : NULL;
}
