#ifndef PROFI_SYMBOLS_H
#define PROFI_SYMBOLS_H

#include "core/base.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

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

/* Several threads may load a library at once, each into a table of its own. The first
 * one's stands. */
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

#endif
