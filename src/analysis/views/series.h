/* Regions that number their instances, such as "step 1", "step 2" and "step 3", taken as one. */
#pragma once

#include "analysis/totals/totals.h"

typedef struct {
    uint64_t key;         /* the same for all the names of a series, and for no other name */
    uint32_t stem_length; /* of the name without its number; 0 if it is in no series */
    /* The paths that differ only in such numbers form a group. Both are path ids. */
    uint32_t first_of_group, next_of_group;
} profi_series;

/* Returns an item for each path id, for free(). NULL without memory. */
profi_series *profi_series_find(const profi_totals *totals);

/* The path's name, with "*" in place of the number of a series. It is not escaped. */
typedef struct {
    char text[256];
    const char *whole; /* the name itself, unless it is in a series */
} profi_series_name;

profi_series_name profi_series_name_of(const profi_series *series, const profi_path *path);

static inline const char *profi_series_text(const profi_series_name *name)
{
    return name->whole ? name->whole : name->text;
}
