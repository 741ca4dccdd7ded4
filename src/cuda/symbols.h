#ifndef PROFI_SYMBOLS_H
#define PROFI_SYMBOLS_H

#include <dlfcn.h>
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

#endif
