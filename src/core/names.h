/* A run's names, the paths that are made of them, and the memory budget that both draw on. */
#pragma once

#include "core/arena.h"
#include "core/containers.h"

#include <pthread.h>
#include <string.h>

/* ---- The budget ----
 *
 * The memory of a run's tables is divided into fixed shares, so that no kind of row can crowd out
 * another. Any thread may use the budget. */

/* What malloc and a slot in a hash table add to the size of a row. */
#define PROFI_ROW_OVERHEAD 64

typedef enum {
    PROFI_FOR_NAMES,   /* names and paths */
    PROFI_FOR_DETAILS, /* kernels by region, and last instances by thread */
    PROFI_FOR_GROWTH,  /* histograms, user counters, and catch-all rows for the other shares */
    PROFI_BUDGET_SHARES
} profi_budget_share;

typedef struct {
    uint64_t limit;
    _Atomic uint64_t used[PROFI_BUDGET_SHARES];
    _Atomic uint64_t folded;  /* how often a name, path or kernel went to a catch-all row */
    _Atomic uint64_t *losses; /* counts the histograms that could not grow; may be NULL */
} profi_budget;

/* How far a share may be filled, in 32nds of the budget. The end of a share is kept for what a
 * flood of numbered regions must not shut out. */
enum {
    PROFI_FILL_REGIONS = 12, /* PROFI_FOR_NAMES */
    PROFI_FILL_KERNELS = 14,
    PROFI_FILL_COUNTERS = 15,
    PROFI_FILL_DETAILS = 9,
    PROFI_FILL_NEW_REGIONS_COUNTERS = 6, /* PROFI_FOR_GROWTH */
    PROFI_FILL_GROWTH = 8,
    PROFI_FILL_WHOLE = PROFI_FILL_COUNTERS + PROFI_FILL_DETAILS + PROFI_FILL_GROWTH
};

static inline bool profi_budget_charge_up_to(profi_budget *budget, profi_budget_share share,
                                             unsigned fill, uint64_t bytes)
{
    uint64_t limit = budget->limit / PROFI_FILL_WHOLE * fill;
    uint64_t used = atomic_load(&budget->used[share]);
    while (used + bytes <= limit)
        if (atomic_compare_exchange_weak(&budget->used[share], &used, used + bytes))
            return true;
    return false;
}

static inline bool profi_budget_charge(profi_budget *budget, profi_budget_share share,
                                       uint64_t bytes)
{
    static const uint8_t fills[] = {PROFI_FILL_REGIONS, PROFI_FILL_DETAILS, PROFI_FILL_GROWTH};
    return profi_budget_charge_up_to(budget, share, fills[share], bytes);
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

/* ---- Names ----
 *
 * Each text is stored once. Any thread may look a name up without a lock. Adding one takes a lock.
 */

/* The name that replaces those for which the budget has no room. */
#define PROFI_OTHER_NAME "(other)"

/* The room for the option `communication` or `fold`, with its NUL. */
#define PROFI_PATTERNS_BYTES 512

typedef enum {
    PROFI_KERNEL_UNCLASSIFIED,
    PROFI_KERNEL_COMPUTES,
    PROFI_KERNEL_COMMUNICATES
} profi_kernel_role;

struct prof_name {
    uint32_t hash;
    uint32_t id; /* dense, in order of first use */
    uint32_t length;
    _Atomic uint32_t counter_type; /* PROF_COUNTER_NONE until the name is used for a counter */
    /* Only the collector uses these two. */
    const struct profi_path *first_path; /* the first path that ended in this name, or NULL */
    bool in_graph;                       /* a region of this name has been captured in a graph */
    _Atomic uint8_t kernel_role;      /* profi_kernel_role; ask profi_kernel_is_communication() */
    _Atomic uint32_t streamed_starts; /* starts on a stream, counted for the option events_every */
    _Atomic uint32_t next_hash;       /* of the name that was added after it */
    char text[];
};

/* A read copies the name of each row. A row's fixed cost covers the copy of an ordinary name, and
 * this returns the extra cost of a long one. */
static inline uint64_t profi_name_copy_cost(const prof_name *name)
{
    return name->length > 256 ? name->length : 0;
}

typedef struct profi_name_table profi_name_table;

#define PROFI_MOST_STAND_INS 32

/* A pattern that is the name of the regions which match it and find no room. */
typedef struct {
    prof_name *pattern;
    uint64_t order; /* of several that match, the least is taken */
} profi_stand_in;

typedef struct {
    _Atomic(profi_name_table *) table;
    prof_name *other;
    profi_budget *budget;
    uint64_t deposit; /* charged with each name, to reserve room for its first row */
    pthread_mutex_t lock;
    profi_arena memory;
    prof_name *newest;
    uint32_t count;
    profi_stand_in stand_ins[PROFI_MOST_STAND_INS];
    _Atomic uint32_t stand_in_count;
    /* The options of these names. They are set before any name is added. */
    char communication[PROFI_PATTERNS_BYTES], fold[PROFI_PATTERNS_BYTES];
} profi_names;

bool profi_names_init(profi_names *names, profi_budget *budget, uint64_t deposit);
void profi_names_destroy(profi_names *names);

/* Sets the options `communication` and `fold`. NULL leaves one as it is. */
void profi_names_set_patterns(profi_names *names, const char *communication, const char *fold);

/* Checks a name that the program passed, and gives its length. */
prof_status profi_name_check(const char *text, size_t *length);

prof_name *profi_names_find(const profi_names *names, const char *text, size_t length);

/* Finds a name, or adds it. Returns NULL if it is new and there is no room. */
prof_name *profi_names_intern(profi_names *names, const char *text, size_t length);

/* The same for a region's name. If a pattern of `fold` matches, that pattern is the name. */
prof_name *profi_names_region(profi_names *names, const char *text, size_t length);

/* The same for the name of a kernel, a copy or a call, for which there is room after regions have
 * none. */
prof_name *profi_names_kernel(profi_names *names, const char *text, size_t length);

/* The same for a name that may use the very last room: a counter's, or one that a reader follows.
 */
prof_name *profi_names_essential(profi_names *names, const char *text, size_t length);

/* Interns the name of a counter that the library records. Returns NULL if the name already has
 * another type, or if there is no room. */
const prof_name *profi_names_counter(profi_names *names, const char *text, prof_counter_type type);

/* Counts a name that found no room, and returns the name to use instead. */
prof_name *profi_names_fold(profi_names *names);

/* Keeps the regions that match a shell pattern apart from others that find no room, so that a rule
 * about them still applies. For one thread at a time. Without room it does nothing. */
void profi_names_add_stand_in(profi_names *names, const char *pattern, uint64_t order);

/* As profi_names_fold(), for a region. */
prof_name *profi_names_fold_region(profi_names *names, const char *text);

/* ---- Paths ----
 *
 * The region tree has one path for each chain of nested names. Only one thread at a time may use
 * it. */

/* What the budget pays for a path, including the fixed part of the totals that are kept for it. */
#define PROFI_PATH_COST 1024

/* The name of a path of helpers. Work on or beneath it is not part of its parent's own. */
#define PROFI_HELPERS_NAME "(other threads)"

typedef struct profi_path profi_path;
struct profi_path {
    const profi_path *parent; /* NULL for the root, which stands for "in no region" */
    const prof_name *name;
    uint32_t id;    /* dense; a parent's is lower than its children's */
    bool recursive; /* a region around it has the same name */
    bool catch_all; /* under the root, it stands for its name's paths that found no room */
    bool helpers;   /* it is no region, and holds what helper threads did for its parent */
};

typedef struct {
    profi_path root;
    profi_map children; /* by parent id and name id */
    profi_arena memory;
    profi_path *spare; /* the room for the next path, which a refused one may have left */
    profi_names *names;
    prof_name *helpers_name; /* once it has been needed */
    /* This is called with each new path before anything else sees it, and may refuse it. */
    bool (*accept)(void *context, const profi_path *path);
    void *context;
} profi_paths;

void profi_paths_destroy(profi_paths *paths);

const profi_path *profi_paths_add(profi_paths *paths, const profi_path *parent, prof_name *name);

/* Returns NULL if there is no such path yet. Most names have only one path, which needs no search.
 */
static inline const profi_path *profi_paths_find(const profi_paths *paths, const profi_path *parent,
                                                 const prof_name *name)
{
    const profi_path *first = name->first_path;
    return first && first->parent == parent && !first->catch_all
               ? first
               : profi_map_get(&paths->children, profi_map_key(parent->id, name->id));
}

/* Finds a path, or adds it. Returns NULL if it is new and there is no room. */
static inline const profi_path *profi_paths_child(profi_paths *paths, const profi_path *parent,
                                                  prof_name *name)
{
    const profi_path *path = profi_paths_find(paths, parent, name);
    return PROFI_LIKELY(path) ? path : profi_paths_add(paths, parent, name);
}

/* Finds or adds the path of a region's helpers. Returns NULL if there is no room. */
const profi_path *profi_paths_helpers(profi_paths *paths, const profi_path *host);

/* The path of the region around this one on the same thread, or NULL. */
static inline const profi_path *profi_path_outer(const profi_path *path)
{
    const profi_path *parent = path->parent;
    return parent && parent->parent && !parent->helpers && !path->helpers ? parent : NULL;
}

/* Returns the name's catch-all path, or NULL if there is no room even for that. */
const profi_path *profi_paths_catch_all(profi_paths *paths, prof_name *name, bool recursive);
