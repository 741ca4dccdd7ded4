/* What the CUDA layer must know about the process: its exit, its forks, and its libraries. */
#pragma once

#include "core/base.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>

#include <string.h>

typedef enum {
    PROFI_USE_EVENTS,
    PROFI_USE_ACTIVITY,
    PROFI_USE_COUNTERS,
    PROFI_USE_SAMPLING,
    PROFI_USES
} profi_cuda_use;

/* `handler` runs at exit, while the driver and CUPTI still work, if either was in use. */
void profi_cuda_before_exit(void (*handler)(void));

/* Call this once that part of CUDA is seen to be working, which means that it is initialised. */
void profi_cuda_note_use(profi_cuda_use use);
bool profi_cuda_in_use(profi_cuda_use use);

/* Notes that the library has subscribed to CUPTI, though the driver may not be initialised yet. */
void profi_cuda_note_subscribed(void);

void profi_cuda_after_fork(void);

bool profi_process_is_exiting(void);

/* Returns why no CUDA or CUPTI call may be made any more, or NULL if they may. */
const char *profi_cuda_forbidden(void);

/* Chooses the libcupti for every later load, since tracing and counters can be switched on long
 * after the options were read. NULL withdraws the choice. */
void profi_cupti_choose(const char *path);
bool profi_cupti_chosen(char path[PATH_MAX]);

/* ---- Functions of libraries that are loaded at run time ---- */

typedef struct {
    const char *name;
    size_t offset;
} profi_symbol;

/* Fills a table of functions. Returns the name of the first that is missing, or NULL. */
static inline const char *profi_symbols_resolve(void *library, const profi_symbol *symbols,
                                                size_t count, void *table)
{
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return symbols[i].name;
        /* ISO C has no cast from void * to a function pointer. */
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}

/* Several threads may load a library at once, each into a table of its own. The table of the first
 * to finish becomes the shared one. */
static inline void profi_symbols_publish(atomic_bool *published, void *shared, const void *own,
                                         size_t size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!atomic_load(published))
        memcpy(shared, own, size);
    atomic_store(published, true);
    pthread_mutex_unlock(&lock);
}
