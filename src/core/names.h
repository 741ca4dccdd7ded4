#ifndef PROFI_NAMES_H
#define PROFI_NAMES_H

#include "core/base.h"
#include "core/containers.h"

#include <pthread.h>
#include <string.h>

/* The byte budget of a run's tables. It has fixed shares, so that no kind of entry can crowd out
 * another. */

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

/* Interned names. Any thread may look one up without a lock; adding one takes a lock. */

/* Where names go that the budget has no room for. */
#define PROFI_OTHER_NAME "(other)"

/* Past so many, what is kept for each is worth a prefetch. */
#define PROFI_NAMES_IN_CACHE 1024

struct prof_name {
    uint32_t hash;
    uint32_t id; /* dense, in order of first use */
    uint32_t length;
    _Atomic uint32_t counter_type; /* as a user counter; PROF_COUNTER_NONE until used as one */
    _Atomic(prof_name *) newer;    /* the one with the next id */
    const struct profi_path *first_path; /* if it has any; for the collector alone */
    bool in_graph;                       /* it has been captured; likewise */
    _Atomic uint32_t streamed_starts;    /* counted while only some get events */
    char text[];
};

/* What a table adds to an entry's cost for each copy of its name that a read makes. The fixed cost
 * covers a name of the usual length. */
static inline uint64_t profi_name_copy_cost(const prof_name *name)
{
    return name->length > 256 ? name->length : 0;
}

typedef struct profi_name_table profi_name_table;

typedef struct {
    _Atomic(profi_name_table *) table;
    prof_name *other;
    profi_budget *budget;
    uint64_t deposit; /* charged with each name, so that its first table entry is sure of room */
    pthread_mutex_t lock;
    uint32_t count;
    prof_name *newest;
} profi_names;

bool profi_names_init(profi_names *names, profi_budget *budget, uint64_t deposit);
void profi_names_destroy(profi_names *names);

/* Checks a name that a caller passed, and measures it. */
prof_status profi_name_check(const char *text, size_t *length);

prof_name *profi_names_find(const profi_names *names, const char *text, size_t length);

/* NULL if the name is new and there is no room. */
prof_name *profi_names_intern(profi_names *names, const char *text, size_t length);

/* The same, for a caller whose last name was `previous`, or NULL. A loop uses its names in the
 * order in which it first did, and the search that this saves would miss the cache. */
static inline prof_name *profi_names_intern_after(profi_names *names, const prof_name *previous,
                                                  const char *text, size_t length)
{
    prof_name *likely = previous ? atomic_load(&previous->newer) : NULL;
    if (!likely || likely->length != length || memcmp(likely->text, text, length) != 0)
        return profi_names_intern(names, text, length);
    __builtin_prefetch(atomic_load(&likely->newer));
    return likely;
}

/* Interns the name of a counter of the library's own. NULL if it has another type, or no room. */
const prof_name *profi_names_counter(profi_names *names, const char *text, prof_counter_type type);

/* Gives `other`, for a name that found no room, and counts that. */
prof_name *profi_names_fold(profi_names *names);

/* The region tree: one path for each chain of nested names. For one thread at a time. */

/* What a path is charged: itself, and the fixed part of the totals that are kept for it. */
#define PROFI_PATH_COST 1024

typedef struct profi_path profi_path;
struct profi_path {
    const profi_path *parent; /* NULL for the root, which stands for "in no region" */
    const prof_name *name;
    uint32_t id;    /* dense; a parent's is lower than its children's */
    bool recursive; /* a region around it has the same name */
    bool unplaced;  /* it stands, under the root, for all places of its name that found no room */
};

typedef struct {
    profi_path root;
    profi_map children; /* by parent id and name id */
    profi_names *names;
    /* Sees each path before anything else does, and can refuse it. */
    bool (*accept)(void *context, const profi_path *path);
    void *context;
} profi_paths;

void profi_paths_destroy(profi_paths *paths);

const profi_path *profi_paths_add(profi_paths *paths, const profi_path *parent, prof_name *name);

/* NULL if the place is new. Most names have one, which needs no search. */
static inline const profi_path *profi_paths_find(const profi_paths *paths, const profi_path *parent,
                                                 const prof_name *name)
{
    const profi_path *first = name->first_path;
    return first && first->parent == parent && !first->unplaced
               ? first
               : profi_map_get(&paths->children, profi_map_key(parent->id, name->id));
}

/* NULL if there is no room for a new place. */
static inline const profi_path *profi_paths_child(profi_paths *paths, const profi_path *parent,
                                                  prof_name *name)
{
    const profi_path *path = profi_paths_find(paths, parent, name);
    return PROFI_LIKELY(path) ? path : profi_paths_add(paths, parent, name);
}

/* NULL if there is no room even for this. */
const profi_path *profi_paths_unplaced(profi_paths *paths, prof_name *name, bool recursive);

#endif
