/* Interned names. Any thread may look one up without a lock; adding one takes a lock. */
#ifndef PROFI_NAMES_H
#define PROFI_NAMES_H

#include "core/budget.h"

#include <pthread.h>
#include <string.h>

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

#endif
