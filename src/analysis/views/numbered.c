#include "analysis/views/numbered.h"

#include "analysis/views/views.h"
#include "core/text.h"

#include <stdlib.h>

#define LEAST_NAMES 16
/* The layers of a model are numbered too, but each runs more often than there are layers. */
#define NAMES_PER_REPEAT 4
#define SHORTEST_HEX_ID 8
#define DIGITS "0123456789"

typedef struct {
    char text[PROFI_LABEL_CHARACTERS];
    uint64_t hash;
} pattern;

typedef struct {
    const char *example;
    uint64_t names, calls;
} family;

/* The length of the decimal number, hexadecimal id or UUID at the start of the text. */
static size_t number_length(const char *text)
{
    size_t hex = 0;
    bool has_digit = false;
    for (; text[hex] && hex < PROFI_LABEL_CHARACTERS && strchr(DIGITS "abcdefABCDEF-", text[hex]);
         hex++)
        has_digit |= text[hex] >= '0' && text[hex] <= '9';
    return has_digit && hex >= SHORTEST_HEX_ID ? hex : strspn(text, DIGITS);
}

/* A star stands for each number, and for what would need quoting in a list or a shell. */
static pattern pattern_of(const char *name)
{
    pattern result = {0};
    size_t used = 0;
    for (const char *at = name; *at && used + 1 < sizeof result.text;) {
        size_t number = number_length(at);
        bool is_plain = !number && *at >= ' ' && *at <= '~' && !strchr(",'[]?\\", *at) &&
                        used + 2 < sizeof result.text && (*at != ' ' || (used && at[1]));
        char letter = (char)(is_plain ? *at : '*');
        if (letter != '*' || !used || result.text[used - 1] != '*') {
            result.text[used++] = letter;
            result.hash = (result.hash + (uint8_t)letter) * PROFI_GOLDEN_RATIO;
        }
        at += PROFI_MAX(number, 1);
    }
    return result;
}

prof_sample *profi_numbered_names(const profi_totals *totals)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, 0, "", "");
    profi_map families = {0};
    for (size_t id = 1; id < totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        const char *name = sums->path->name->text;
        if (!profi_path_is_first_of_name(sums) || !strpbrk(name, DIGITS))
            continue;
        family *own = profi_map_ensure(&families, pattern_of(name).hash, sizeof *own);
        if (!own) {
            profi_sample_spoil(table);
            break;
        }
        own->example = own->example ? own->example : name;
        own->names++;
        for (sums = sums->name->paths; sums; sums = sums->next_of_name)
            own->calls += sums->totals.calls;
    }
    const family *each;
    for (uint32_t cursor = 0; (each = profi_map_next(&families, &cursor));) {
        pattern found = pattern_of(each->example);
        /* A bare star would fold every region. */
        if (each->names >= LEAST_NAMES && strcmp(found.text, "*") != 0 &&
            each->calls / each->names <= each->names / NAMES_PER_REPEAT)
            profi_sample_add_uint(
                profi_sample_add_child(table, PROF_SOURCE_REGION, found.text, each->example),
                "names", each->names);
    }
    profi_map_free(&families, free);
    if (table)
        profi_sort_rows(table, "names");
    return table;
}
