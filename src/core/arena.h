/* Memory for many small objects that are all freed together. Those that are made one after another
 * lie side by side, so a walk over them misses the cache far less than it would on the heap. */
#pragma once

#include "core/base.h"

/* For one thread at a time. A zeroed arena is empty. */
typedef struct {
    struct profi_arena_chunk *chunks;
    char *unused;
    size_t unused_bytes, chunk_bytes;
} profi_arena;

/* Returns zeroed memory, or NULL if there is none. `alignment` is a power of two, up to a cache
 * line. */
void *profi_arena_take(profi_arena *arena, size_t bytes, size_t alignment);
void profi_arena_free(profi_arena *arena);

#define PROFI_ARENA_NEW(arena, type) ((type *)profi_arena_take(arena, sizeof(type), _Alignof(type)))
