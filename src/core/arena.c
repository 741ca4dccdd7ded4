#include "core/arena.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_CHUNK_BYTES (4 * PROFI_KIB)
#define HUGE_PAGE_BYTES (2 * PROFI_MIB)

typedef struct profi_arena_chunk {
    struct profi_arena_chunk *earlier;
    _Alignas(PROFI_CACHE_LINE) char room[];
} chunk;

/* Chunks double until each is one huge page, so a small arena stays small. */
static bool add_chunk(profi_arena *arena, size_t needed)
{
    size_t bytes =
        arena->chunks ? PROFI_MIN(2 * arena->chunk_bytes, HUGE_PAGE_BYTES) : FIRST_CHUNK_BYTES;
    while (bytes < sizeof(chunk) + needed)
        bytes *= 2;
    bool is_huge = bytes >= HUGE_PAGE_BYTES;
    chunk *added = aligned_alloc(is_huge ? HUGE_PAGE_BYTES : _Alignof(chunk), bytes);
    if (!added)
        return false;
    if (is_huge)
        madvise(added, bytes, MADV_HUGEPAGE);
    added->earlier = arena->chunks;
    *arena = (profi_arena){added, added->room, bytes - sizeof *added, bytes};
    return true;
}

void *profi_arena_take(profi_arena *arena, size_t bytes, size_t alignment)
{
    size_t padding = (0 - (uintptr_t)arena->unused) & (alignment - 1);
    if (padding + bytes > arena->unused_bytes)
        return add_chunk(arena, bytes) ? profi_arena_take(arena, bytes, alignment) : NULL;
    char *taken = arena->unused + padding;
    arena->unused += padding + bytes;
    arena->unused_bytes -= padding + bytes;
    return memset(taken, 0, bytes);
}

void profi_arena_free(profi_arena *arena)
{
    for (chunk *each = arena->chunks, *earlier; each; each = earlier) {
        earlier = each->earlier;
        free(each);
    }
    *arena = (profi_arena){0};
}
