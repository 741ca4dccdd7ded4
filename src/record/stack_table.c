#include "record/stack_table.h"

#include "core/clock.h"

#include <stdlib.h>
#include <sys/mman.h>

#define MOST_CACHE_BYTES (2 * PROFI_MIB)
/* Which native frame is the user's shows only once they are named, so a fold keeps several. */
#define FOLDED_NATIVE_FRAMES 8

profi_stack_table *profi_stack_table_create(profi_names *names)
{
    profi_stack_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    uint64_t bytes = MOST_CACHE_BYTES;
    while (bytes > names->budget->limit / 16)
        bytes /= 2;
    *table = (profi_stack_table){.set_mask = bytes / sizeof *table->cache - 1,
                                 .names = names,
                                 .allowance = names->budget->limit / 4,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(table->cache = aligned_alloc(bytes, bytes))) {
        free(table);
        return NULL;
    }
    /* Each launch looks at another page of it, so at full size it is one huge page. */
    madvise(table->cache, bytes, MADV_HUGEPAGE);
    memset(table->cache, 0, bytes);
    return table;
}

void profi_stack_table_destroy(profi_stack_table *table)
{
    if (!table)
        return;
    free(table->cache);
    profi_map_free(&table->sites, profi_site_free);
    profi_map_free(&table->stacks, NULL);
    profi_arena_free(&table->stack_memory);
    profi_vector_free(&table->unnamed);
    free(table);
}

void profi_stack_table_remember(profi_stack_table *table, uint64_t key, const void *value)
{
    profi_cache_set *set = &table->cache[key & table->set_mask];
    size_t way = 0;
    while (way < PROFI_CACHE_WAYS && atomic_load(&set->slots[way].value))
        way++;
    /* The victim varies, or two keys in use could push each other out for ever. */
    if (way == PROFI_CACHE_WAYS)
        way = profi_key_add(key, profi_ticks(), 0) % PROFI_CACHE_WAYS;
    atomic_store_explicit(&set->slots[way].check, key ^ (uintptr_t)value, memory_order_relaxed);
    atomic_store_explicit(&set->slots[way].value, (uintptr_t)value, memory_order_release);
}

static bool spend(profi_stack_table *table, uint64_t bytes, uint64_t limit)
{
    uint64_t spent = atomic_load(&table->spent);
    while (spent + bytes <= limit)
        if (atomic_compare_exchange_weak(&table->spent, &spent, spent + bytes))
            return true;
    return false;
}

const prof_name *profi_stack_table_name(profi_stack_table *table, const char *text, size_t length)
{
    const prof_name *name = profi_names_find(table->names, text, length);
    uint64_t cost = sizeof *name + length + PROFI_ROW_OVERHEAD + table->names->deposit;
    /* Regions and kernels draw on the same share for their names, and must keep most of it. */
    return name || !spend(table, cost, table->allowance * 5 / 8)
               ? name
               : profi_names_intern(table->names, text, length);
}

static bool pay_for(profi_stack_table *table, size_t size, uint64_t limit)
{
    uint64_t cost = size + PROFI_ROW_OVERHEAD;
    return spend(table, cost, limit) &&
           profi_budget_charge(table->names->budget, PROFI_FOR_DETAILS, cost);
}

const profi_site *profi_stack_table_site(profi_stack_table *table, const profi_site *wanted)
{
    uint64_t key = profi_key_add(0, (uintptr_t)wanted->file, (uintptr_t)wanted->function);
    key = profi_key_add(key, (uintptr_t)wanted->build_id, wanted->offset + wanted->line);
    pthread_mutex_lock(&table->lock);
    profi_site *site = profi_map_get(&table->sites, key);
    if (!site && pay_for(table, sizeof *site, table->allowance) &&
        (site = profi_map_emplace(&table->sites, key, sizeof *site))) {
        *site = *wanted;
        site->definition.id = table->sites.count - 1;
        if (!site->function) /* without memory, it merely stays unnamed */
            profi_vector_push_pointer(&table->unnamed, site);
    }
    pthread_mutex_unlock(&table->lock);
    return site;
}

/* Returns NULL if a part of the stack is new and would take the spending past the limit. */
static const profi_stack *add_calls(profi_stack_table *table, const profi_stack *caller,
                                    const profi_site *const *sites, size_t count, uint64_t limit)
{
    while (count--) {
        uint64_t key = profi_map_key(caller ? caller->definition.id + 1 : 0,
                                     sites[count] ? sites[count]->definition.id + 1 : 0);
        profi_stack *stack = key ? profi_map_get(&table->stacks, key) : &table->unknown;
        if (!stack && pay_for(table, sizeof *stack, limit) && profi_map_make_room(&table->stacks) &&
            (stack = PROFI_ARENA_NEW(&table->stack_memory, profi_stack))) {
            profi_map_put(&table->stacks, key, stack);
            *stack = (profi_stack){{table->stacks.count}, caller, sites[count]};
        }
        if (!(caller = stack))
            break;
    }
    return caller;
}

static const profi_stack *fold(profi_stack_table *table, const profi_site_list *sites)
{
    size_t first = 0;
    while (first < sites->count && sites->items[first] && sites->items[first]->installed)
        first++;
    if (first == sites->count || !sites->items[first])
        return &table->unknown;
    size_t kept = sites->items[first]->function ? 1 : FOLDED_NATIVE_FRAMES;
    const profi_stack *line = add_calls(table, &table->unknown, sites->items + first,
                                        PROFI_MIN(kept, sites->count - first), table->allowance);
    return line ? line : &table->unknown;
}

/* Whole stacks stop at half of the allowance, which leaves room for new lines. */
const profi_stack *profi_stack_table_stack(profi_stack_table *table, const profi_site_list *sites)
{
    pthread_mutex_lock(&table->lock);
    const profi_stack *stack =
        add_calls(table, NULL, sites->items, sites->count, table->allowance / 2);
    if (!stack) {
        stack = fold(table, sites);
        atomic_fetch_add(&table->names->budget->folded, 1);
    }
    pthread_mutex_unlock(&table->lock);
    return stack;
}

bool profi_stack_table_has_unnamed(profi_stack_table *table)
{
    pthread_mutex_lock(&table->lock);
    bool any = table->unnamed.count != 0;
    pthread_mutex_unlock(&table->lock);
    return any;
}

profi_vector profi_stack_table_take_unnamed(profi_stack_table *table)
{
    pthread_mutex_lock(&table->lock);
    profi_vector sites = table->unnamed;
    table->unnamed = (profi_vector){0};
    pthread_mutex_unlock(&table->lock);
    return sites;
}
