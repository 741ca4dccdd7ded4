/* The one byte budget that all tables of a run share. */
#ifndef PROFI_BUDGET_H
#define PROFI_BUDGET_H

#include "core/base.h"

/* What malloc and a slot in a hash table add to an entry. */
#define PROFI_ENTRY_OVERHEAD 64

typedef struct {
    uint64_t limit;
    _Atomic uint64_t used;
    _Atomic uint64_t folded; /* uses of names, places and kernels that found no room */
} profi_budget;

static inline void profi_budget_refund(profi_budget *budget, uint64_t bytes)
{
    atomic_fetch_sub(&budget->used, bytes);
}

static inline bool profi_budget_charge_within(profi_budget *budget, uint64_t bytes, uint64_t limit)
{
    uint64_t used = atomic_load(&budget->used);
    while (used + bytes <= limit)
        if (atomic_compare_exchange_weak(&budget->used, &used, used + bytes))
            return true;
    return false;
}

/* For a new entry. These stop early, so that the entries already there can still grow. */
static inline bool profi_budget_admit(profi_budget *budget, uint64_t bytes)
{
    return profi_budget_charge_within(budget, bytes, budget->limit / 3 * 2);
}

static inline bool profi_budget_grow(profi_budget *budget, uint64_t bytes)
{
    return profi_budget_charge_within(budget, bytes, budget->limit);
}

#endif
