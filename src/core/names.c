#include "core/names.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

/* ---- Names ---- */

/* A log's entries rely on this too. */
#define NAME_ALIGNMENT 16

struct profi_name_table {
    profi_name_table *outgrown; /* the previous table, which a reader may still be searching */
    uint32_t capacity;
    /* A name's address plus its tag, or 0. A search need not read the names with other tags. */
    _Atomic uintptr_t slots[];
};

static uintptr_t tag_of(uint32_t hash)
{
    return hash / (UINT32_MAX / NAME_ALIGNMENT + 1);
}

static prof_name *name_in(uintptr_t slot)
{
    return (prof_name *)(slot - slot % NAME_ALIGNMENT);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * PROFI_GOLDEN_RATIO;
    return hash ^ hash >> 32;
}

static uint32_t hash_text(const char *text, size_t length)
{
    uint64_t hash = length;
    uint64_t word = 0;
    if (length < sizeof word) {
        for (size_t i = 0; i < length; i++)
            word = word << 8 | (unsigned char)text[i];
    } else {
        for (size_t at = 0; at + sizeof word < length; at += sizeof word) {
            memcpy(&word, text + at, sizeof word);
            hash = mix(hash, word);
        }
        memcpy(&word, text + length - sizeof word, sizeof word);
    }
    return (uint32_t)mix(mix(hash, word), 0);
}

static prof_name *find(const profi_names *names, const char *text, size_t length, uint32_t hash)
{
    const profi_name_table *table = atomic_load(&names->table);
    for (uint32_t at = hash; table; at++) {
        /* A name is complete before its slot is set. */
        uintptr_t slot = atomic_load(&table->slots[at & (table->capacity - 1)]);
        prof_name *name = name_in(slot);
        if (!name)
            break;
        if (slot % NAME_ALIGNMENT == tag_of(hash) && name->hash == hash && name->length == length &&
            !memcmp(name->text, text, length)) {
            /* Programs tend to use their names again in the order in which they first did. */
            uint32_t next = atomic_load_explicit(&name->next_hash, memory_order_relaxed);
            __builtin_prefetch(&table->slots[next & (table->capacity - 1)]);
            return name;
        }
    }
    return NULL;
}

static void insert(profi_name_table *table, prof_name *name)
{
    uint32_t at = name->hash;
    while (atomic_load(&table->slots[at & (table->capacity - 1)]))
        at++;
    atomic_store_explicit(&table->slots[at & (table->capacity - 1)],
                          (uintptr_t)name + tag_of(name->hash), memory_order_release);
}

static profi_name_table *table_with_room(profi_names *names)
{
    profi_name_table *old = atomic_load(&names->table);
    if (old && 2 * (names->count + 1) <= old->capacity)
        return old;
    uint32_t capacity = old ? 2 * old->capacity : 256;
    profi_name_table *table = calloc(1, sizeof *table + capacity * sizeof *table->slots);
    if (!table)
        return NULL;
    table->outgrown = old;
    table->capacity = capacity;
    for (uint32_t i = 0; old && i < old->capacity; i++)
        if (old->slots[i])
            insert(table, name_in(old->slots[i]));
    atomic_store(&names->table, table);
    return table;
}

/* Symbols are mangled, so the "::" of a pattern stands for anything. */
static PROFI_NOINLINE bool is_named_as_communication(const char *patterns, const char *symbol)
{
    char loose[PROFI_PATTERNS_BYTES];
    snprintf(loose, sizeof loose, "%s", patterns);
    for (char *colon = loose; (colon = strchr(colon, ':'));)
        *colon = '*';
    return profi_list_matches_within(loose, symbol);
}

static prof_name *add_name(profi_names *names, const char *text, size_t length, uint32_t hash)
{
    PROFI_KEEP_ERRNO();
    profi_name_table *table = table_with_room(names);
    prof_name *name =
        table ? profi_arena_take(&names->memory, sizeof *name + length + 1, NAME_ALIGNMENT) : NULL;
    if (!name)
        return NULL;
    name->hash = hash;
    name->id = names->count++;
    name->length = (uint32_t)length;
    memcpy(name->text, text, length);
    if (*names->communication && is_named_as_communication(names->communication, name->text))
        name->kernel_role = PROFI_KERNEL_COMMUNICATES;
    insert(table, name);
    if (names->newest)
        atomic_store_explicit(&names->newest->next_hash, hash, memory_order_relaxed);
    return names->newest = name;
}

prof_name *profi_names_find(const profi_names *names, const char *text, size_t length)
{
    return find(names, text, length, hash_text(text, length));
}

static prof_name *intern(profi_names *names, const char *text, size_t length, unsigned fill)
{
    uint32_t hash = hash_text(text, length);
    prof_name *name = find(names, text, length, hash);
    uint64_t cost = sizeof *name + length + PROFI_ROW_OVERHEAD + names->deposit;
    if (name || !profi_budget_charge_up_to(names->budget, PROFI_FOR_NAMES, fill, cost))
        return name;

    pthread_mutex_lock(&names->lock);
    prof_name *raced = find(names, text, length, hash);
    name = raced ? raced : add_name(names, text, length, hash);
    pthread_mutex_unlock(&names->lock);
    if (raced || !name)
        profi_budget_refund(names->budget, PROFI_FOR_NAMES, cost);
    return name;
}

prof_name *profi_names_intern(profi_names *names, const char *text, size_t length)
{
    return intern(names, text, length, PROFI_FILL_REGIONS);
}

prof_name *profi_names_kernel(profi_names *names, const char *text, size_t length)
{
    return intern(names, text, length, PROFI_FILL_KERNELS);
}

prof_name *profi_names_essential(profi_names *names, const char *text, size_t length)
{
    return intern(names, text, length, PROFI_FILL_COUNTERS);
}

prof_name *profi_names_region(profi_names *names, const char *text, size_t length)
{
    const char *pattern = *names->fold ? profi_list_find(names->fold, text, &length) : NULL;
    return profi_names_intern(names, pattern ? pattern : text, length);
}

const prof_name *profi_names_counter(profi_names *names, const char *text, prof_counter_type type)
{
    prof_name *name = profi_names_essential(names, text, strlen(text));
    uint32_t first = PROF_COUNTER_NONE;
    return name && (atomic_compare_exchange_strong(&name->counter_type, &first, type) ||
                    first == type)
               ? name
               : NULL;
}

prof_name *profi_names_fold(profi_names *names)
{
    atomic_fetch_add(&names->budget->folded, 1);
    return names->other;
}

void profi_names_add_stand_in(profi_names *names, const char *pattern, uint64_t order)
{
    uint32_t count = atomic_load(&names->stand_in_count);
    prof_name *name = profi_names_essential(names, pattern, strlen(pattern));
    if (!name || count == PROFI_MOST_STAND_INS)
        return;
    names->stand_ins[count] = (profi_stand_in){name, order};
    atomic_store(&names->stand_in_count, count + 1);
}

prof_name *profi_names_fold_region(profi_names *names, const char *text)
{
    profi_stand_in best = {profi_names_fold(names), UINT64_MAX};
    for (uint32_t i = atomic_load(&names->stand_in_count); i--;)
        if (names->stand_ins[i].order <= best.order &&
            profi_list_matches(names->stand_ins[i].pattern->text, text))
            best = names->stand_ins[i];
    /* A pattern such as "*" needs no row of its own. */
    return profi_list_matches(best.pattern->text, PROFI_OTHER_NAME) ? names->other : best.pattern;
}

prof_status profi_name_check(const char *text, size_t *length)
{
    if (!text)
        return PROFI_FAIL_NULL("name");
    *length = strnlen(text, PROF_MAX_NAME_BYTES + 1);
    if (*length > PROF_MAX_NAME_BYTES)
        return PROFI_FAIL(PROF_ERR_LIMIT, "the name is longer than the limit of %d bytes",
                          PROF_MAX_NAME_BYTES);
    return *length ? PROF_OK : PROFI_FAIL(PROF_ERR_INVALID, "the name is empty");
}

bool profi_names_init(profi_names *names, profi_budget *budget, uint64_t deposit)
{
    *names = (profi_names){.budget = budget, .deposit = deposit, .lock = PTHREAD_MUTEX_INITIALIZER};
    names->other = profi_names_intern(names, PROFI_OTHER_NAME, strlen(PROFI_OTHER_NAME));
    return names->other != NULL;
}

void profi_names_set_patterns(profi_names *names, const char *communication, const char *fold)
{
    if (communication)
        snprintf(names->communication, sizeof names->communication, "%s", communication);
    if (fold)
        snprintf(names->fold, sizeof names->fold, "%s", fold);
}

void profi_names_destroy(profi_names *names)
{
    profi_name_table *table = atomic_exchange(&names->table, NULL);
    profi_arena_free(&names->memory);
    while (table) {
        profi_name_table *outgrown = table->outgrown;
        free(table);
        table = outgrown;
    }
}

/* ---- Paths ---- */

void profi_paths_destroy(profi_paths *paths)
{
    profi_map_free(&paths->children, NULL);
    profi_arena_free(&paths->memory);
    paths->spare = NULL;
}

static const profi_path *add_path(profi_paths *paths, uint64_t key, profi_path wanted,
                                  prof_name *name, profi_budget_share share)
{
    /* A name's deposit pays for its first path. */
    if (name->first_path && !profi_budget_charge(paths->names->budget, share,
                                                 PROFI_PATH_COST + profi_name_copy_cost(name)))
        return NULL;
    if (!paths->spare && !(paths->spare = PROFI_ARENA_NEW(&paths->memory, profi_path)))
        return NULL;
    profi_path *path = paths->spare;
    *path = wanted;
    path->name = name;
    path->id = paths->children.count + 1;
    if (!profi_map_make_room(&paths->children) || !paths->accept(paths->context, path))
        return NULL;
    paths->spare = NULL;
    profi_map_put(&paths->children, key, path);
    if (!name->first_path)
        name->first_path = path;
    return path;
}

const profi_path *profi_paths_add(profi_paths *paths, const profi_path *parent, prof_name *name)
{
    if (parent->catch_all)
        return NULL;
    uint64_t key = profi_map_key(parent->id, name->id);
    profi_path wanted = {.parent = parent,
                         .helpers = parent->parent && !strcmp(name->text, PROFI_HELPERS_NAME)};
    for (const profi_path *above = parent; above; above = profi_path_outer(above))
        wanted.recursive |= above->name == name;
    size_t depth = 0;
    for (const profi_path *above = parent; above; above = above->parent)
        depth++;
    /* A graph's regions, inside those around its launch, can be deeper than a thread's. */
    if (depth > PROF_MAX_DEPTH)
        return NULL;
    return add_path(paths, key, wanted, name, PROFI_FOR_NAMES);
}

const profi_path *profi_paths_helpers(profi_paths *paths, const profi_path *host)
{
    if (!paths->helpers_name)
        paths->helpers_name =
            profi_names_intern(paths->names, PROFI_HELPERS_NAME, strlen(PROFI_HELPERS_NAME));
    return paths->helpers_name ? profi_paths_child(paths, host, paths->helpers_name) : NULL;
}

const profi_path *profi_paths_catch_all(profi_paths *paths, prof_name *name, bool recursive)
{
    uint64_t key = profi_map_key(UINT32_MAX - recursive, name->id);
    const profi_path *path = profi_map_get(&paths->children, key);
    profi_path wanted = {.parent = &paths->root, .recursive = recursive, .catch_all = true};
    return path ? path : add_path(paths, key, wanted, name, PROFI_FOR_GROWTH);
}
