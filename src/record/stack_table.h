/* A run's sites and stacks, each stored once. Any thread may use the table. A lookup by key takes
 * no lock, and adding something takes one. */
#pragma once

#include "core/stacks.h"

#define PROFI_CACHE_WAYS 3

/* A slot holds its key mixed with its value, so a reader that sees half of a write finds nothing.
 */
typedef struct {
    _Alignas(PROFI_CACHE_LINE) struct {
        _Atomic uint64_t check, value;
    } slots[PROFI_CACHE_WAYS];
    _Atomic uint64_t next; /* the set in which a thread last found its stack after this one */
} profi_cache_set;

typedef struct profi_stack_table {
    atomic_bool python, native; /* the kinds of frame that are wanted */
    profi_cache_set *cache;
    uint64_t set_mask;

    profi_names *names;
    uint64_t allowance; /* of the budget, so that stacks cannot crowd out regions and kernels */
    _Atomic uint64_t spent;
    profi_stack unknown; /* stands for the stacks of which nothing had room */

    pthread_mutex_t lock; /* for the rest */
    profi_map sites, stacks;
    profi_arena stack_memory; /* a trace's encoder walks along stacks, for each block and draft */
    profi_vector unnamed;     /* profi_site *: the native sites that nobody has looked up yet */
} profi_stack_table;

/* NULL without memory. */
profi_stack_table *profi_stack_table_create(profi_names *names);
void profi_stack_table_destroy(profi_stack_table *table);

static inline size_t profi_stack_table_cache_bytes(const profi_stack_table *table)
{
    return (table->set_mask + 1) * sizeof *table->cache;
}

/* Adds a frame's two words to the key of a stack. The frames' products do not wait for each other.
 * Finish with profi_key_add(). */
PROFI_INLINE uint64_t profi_key_add_frame(uint64_t key, uint64_t first, uint64_t second)
{
    return 5 * key + profi_key_add(0, first, second);
}

/* The site or stack that was remembered under the key, or NULL. The cache may forget any. */
PROFI_INLINE const void *profi_stack_table_recall(const profi_stack_table *table, uint64_t key)
{
    const profi_cache_set *set = &table->cache[key & table->set_mask];
    for (size_t way = 0; way < PROFI_CACHE_WAYS; way++) {
        /* What the value points to was complete before the value was stored. */
        uint64_t value = atomic_load_explicit(&set->slots[way].value, memory_order_acquire);
        if ((atomic_load_explicit(&set->slots[way].check, memory_order_relaxed) ^ value) == key)
            return (const void *)(uintptr_t)value;
    }
    return NULL;
}

void profi_stack_table_remember(profi_stack_table *table, uint64_t key, const void *value);

/* These two return NULL if there is no room. Only the stored fields of `wanted` count. */
const prof_name *profi_stack_table_name(profi_stack_table *table, const char *text, size_t length);
const profi_site *profi_stack_table_site(profi_stack_table *table, const profi_site *wanted);

/* The sites of one stack, innermost first. NULL stands for frames that are missing. */
typedef struct {
    size_t count;
    const profi_site *items[2 * (PROFI_MOST_FRAMES + 1)];
} profi_site_list;

/* Never fails. A stack that has no room is folded, and counted: only its line is kept. */
const profi_stack *profi_stack_table_stack(profi_stack_table *table, const profi_site_list *sites);

bool profi_stack_table_has_unnamed(profi_stack_table *table);

/* Moves `unnamed` to the caller. */
profi_vector profi_stack_table_take_unnamed(profi_stack_table *table);
