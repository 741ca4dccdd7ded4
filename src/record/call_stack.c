#include "record/call_stack.h"

#include "record/native.h"
#include "record/python.h"

/* Native frames are those that the innermost Python frame called. */
static PROFI_NOINLINE const profi_stack *add_stack(profi_stack_table *table, uint64_t key,
                                                   const profi_python_frames *python,
                                                   const profi_native_frames *native)
{
    PROFI_KEEP_ERRNO();
    profi_site_list sites;
    sites.count = 0;
    if (native)
        profi_native_list_sites(table, native, &sites);
    if (python->innermost)
        profi_python_list_sites(table, python, &sites);
    const profi_stack *stack =
        sites.count ? profi_stack_table_stack(table, &sites) : &table->unknown;
    profi_stack_table_remember(table, key, stack);
    return stack;
}

/* Programs repeat their order of launches, and push the cache out of the processor's in between. */
PROFI_INLINE void prefetch_next(const profi_stack_table *table, uint64_t key)
{
    static PROFI_THREAD_LOCAL uint64_t last_key;
    uint64_t set = key & table->set_mask;
    _Atomic uint64_t *link = &table->cache[last_key & table->set_mask].next;
    if (atomic_load_explicit(link, memory_order_relaxed) != set)
        atomic_store_explicit(link, set, memory_order_relaxed);
    last_key = key;
    __builtin_prefetch(
        &table->cache[atomic_load_explicit(&table->cache[set].next, memory_order_relaxed)]);
}

PROFI_INLINE const profi_stack *find_stack(profi_stack_table *table, uint64_t key,
                                           const profi_python_frames *python,
                                           const profi_native_frames *native)
{
    prefetch_next(table, key);
    const profi_stack *stack = profi_stack_table_recall(table, key);
    return PROFI_LIKELY(stack) ? stack : add_stack(table, key, python, native);
}

/* A function of its own, so that only those who ask for native frames need stack for them. */
static PROFI_NOINLINE const profi_stack *with_native_frames(profi_stack_table *table, uint64_t key,
                                                            const profi_python_frames *python)
{
    PROFI_KEEP_ERRNO();
    profi_native_frames native;
    key = profi_native_read(&native, key, python->innermost ? profi_python_address() : 0);
    return find_stack(table, key, python, &native);
}

const profi_stack *profi_stack_table_find_own(profi_stack_table *table)
{
    profi_python_frames python = {0};
    uint64_t key = atomic_load(&table->python) ? profi_python_read(&python) : 0;
    if (atomic_load(&table->native))
        return with_native_frames(table, key, &python);
    return python.innermost ? find_stack(table, key, &python, NULL) : NULL;
}
