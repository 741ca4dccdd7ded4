/* The byte budget of a run's tables. It has fixed shares, so that no kind of entry can crowd out
 * another. */
#ifndef PROFI_BUDGET_H
#define PROFI_BUDGET_H

#include "core/base.h"

/* What malloc and a slot in a hash table add to an entry. */
#define PROFI_ENTRY_OVERHEAD 64

typedef enum {
    PROFI_FOR_NAMES,   /* and places in the tree */
    PROFI_FOR_DETAILS, /* kernels by region, and last instances by thread */
    PROFI_FOR_GROWTH,  /* histograms, user counters, and what stands in when the others are full */
    PROFI_BUDGET_SHARES
} profi_budget_share;

typedef struct {
    uint64_t limit;
    _Atomic uint64_t used[PROFI_BUDGET_SHARES];
    _Atomic uint64_t folded; /* uses of names, places and kernels that found no room */
} profi_budget;

static inline bool profi_budget_charge(profi_budget *budget, profi_budget_share share,
                                       uint64_t bytes)
{
    uint64_t limit = budget->limit / 8 * (share == PROFI_FOR_GROWTH ? 2 : 3);
    uint64_t used = atomic_load(&budget->used[share]);
    while (used + bytes <= limit)
        if (atomic_compare_exchange_weak(&budget->used[share], &used, used + bytes))
            return true;
    return false;
}

static inline void profi_budget_refund(profi_budget *budget, profi_budget_share share,
                                       uint64_t bytes)
{
    atomic_fetch_sub(&budget->used[share], bytes);
}

static inline uint64_t profi_budget_used(const profi_budget *budget)
{
    return budget->used[PROFI_FOR_NAMES] + budget->used[PROFI_FOR_DETAILS] +
           budget->used[PROFI_FOR_GROWTH];
}

#endif
