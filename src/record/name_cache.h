/* One thread's cache from a caller's pointer to the interned name. Each key may use two
 * neighbouring slots. With one, two names of a loop could keep displacing each other. */
#pragma once

#include "core/names.h"

#include <string.h>

typedef struct {
    const void *key;
    prof_name *name;
} profi_cached_name;

/* The key's two slots, in a cache of 2^bits. */
PROFI_INLINE profi_cached_name *profi_cache_pair(profi_cached_name *cache, int bits,
                                                 const void *key)
{
    return &cache[((uintptr_t)key * PROFI_GOLDEN_RATIO >> (65 - bits)) * 2];
}

PROFI_INLINE prof_name *profi_cache_find(const profi_cached_name *pair, const void *key)
{
    const profi_cached_name *slot = pair + (pair->key != key);
    return slot->key == key ? slot->name : NULL;
}

/* The memory may hold another name by now, so the text is compared each time. */
PROFI_INLINE prof_name *profi_cache_find_text(const profi_cached_name *pair, const char *text)
{
    prof_name *name = profi_cache_find(pair, text);
    return name && !strcmp(text, name->text) ? name : NULL;
}

static inline void profi_cache_put(profi_cached_name *pair, const void *key, prof_name *name)
{
    if (pair->key != key)
        pair[1] = pair[0];
    pair[0] = (profi_cached_name){key, name};
}
