#include "analysis/views/series.h"

#include "analysis/views/views.h"

#include <stdlib.h>

#define SHORTEST_SERIES 3
#define OF_STEM (UINT64_C(1) << 63)

/* Returns 0 unless the name ends in a number and the path ran at most once. */
static uint32_t stem_length(const profi_path_totals *sums)
{
    const prof_name *name = sums->path->name;
    uint32_t length = name->length;
    while (length && name->text[length - 1] >= '0' && name->text[length - 1] <= '9')
        length--;
    bool fits = length + sizeof "*" <= sizeof((profi_series_name){.whole = NULL}.text);
    return length < name->length && sums->totals.calls <= 1 && fits ? length : 0;
}

static uint64_t stem_key(const prof_name *name, uint32_t length)
{
    uint64_t key = 0;
    for (uint32_t i = 0; i < length; i++)
        key = (key ^ key >> 29 ^ (uint8_t)name->text[i]) * PROFI_GOLDEN_RATIO;
    return key | OF_STEM;
}

/* The maps here hold numbers in place of pointers. */
static uintptr_t number_at(const profi_map *map, uint64_t key)
{
    return (uintptr_t)profi_map_get(map, key);
}

static bool find_stems(const profi_totals *totals, profi_series *all)
{
    profi_map names_by_stem = {0};
    bool complete = true;
    for (size_t id = 1; complete && id < totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        if (!(all[id].stem_length = stem_length(sums)))
            continue;
        uint64_t key = all[id].key = stem_key(sums->path->name, all[id].stem_length);
        if (!sums->next_of_name)
            complete =
                profi_map_put(&names_by_stem, key, (void *)(number_at(&names_by_stem, key) + 1));
    }
    for (size_t id = 1; id < totals->paths.count; id++)
        if (!all[id].stem_length || number_at(&names_by_stem, all[id].key) < SHORTEST_SERIES)
            all[id] =
                (profi_series){.key = profi_totals_of_path(totals, id)->path->name->id + 1ULL};
    profi_map_free(&names_by_stem, NULL);
    return complete;
}

static bool find_groups(const profi_totals *totals, profi_series *all)
{
    profi_map firsts = {0};
    bool complete = true;
    for (uint32_t id = 1; complete && id < totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        uint32_t parent = sums->path->parent->id;
        uint64_t key = all[id].key * PROFI_GOLDEN_RATIO + all[parent].first_of_group;
        uint32_t first = (uint32_t)number_at(&firsts, key);
        all[id].first_of_group = first ? first : id;
        if (first) {
            all[id].next_of_group = all[first].next_of_group;
            all[first].next_of_group = id;
        } else if (all[id].stem_length || !profi_path_is_alone_in_name(sums)) {
            complete = profi_map_put(&firsts, key, (void *)(uintptr_t)id);
        }
    }
    profi_map_free(&firsts, NULL);
    return complete;
}

profi_series *profi_series_find(const profi_totals *totals)
{
    profi_series *all = calloc(totals->paths.count, sizeof *all);
    if (all && find_stems(totals, all) && find_groups(totals, all))
        return all;
    free(all);
    return NULL;
}

profi_series_name profi_series_name_of(const profi_series *series, const profi_path *path)
{
    profi_series_name name;
    name.whole = !path ? "(unknown)" : path->name ? path->name->text : PROFI_NO_REGION_NAME;
    if (path && series[path->id].stem_length) {
        snprintf(name.text, sizeof name.text, "%.*s*", (int)series[path->id].stem_length,
                 name.whole);
        name.whole = NULL;
    }
    return name;
}
