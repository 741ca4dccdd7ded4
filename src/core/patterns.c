#include "core/text.h"

#include <fnmatch.h>
#include <string.h>

#define PATTERN_BYTES 1024

static bool any_matches(const char *patterns, const char *text, const char *around)
{
    while (*(patterns += strspn(patterns, "," PROFI_SPACES))) {
        size_t length = strcspn(patterns, ","), trimmed = length;
        while (strchr(PROFI_SPACES, patterns[trimmed - 1]))
            trimmed--;
        char pattern[PATTERN_BYTES];
        snprintf(pattern, sizeof pattern, "%s%.*s%s", around, (int)trimmed, patterns, around);
        /* A name such as "layer[0]" also matches itself. */
        if (!fnmatch(pattern, text, FNM_CASEFOLD) ||
            (!strncmp(patterns, text, trimmed) && !text[trimmed]))
            return true;
        patterns += length;
    }
    return false;
}

bool profi_list_matches(const char *patterns, const char *text)
{
    return any_matches(patterns, text, "");
}

bool profi_list_matches_within(const char *patterns, const char *text)
{
    return any_matches(patterns, text, "*");
}

bool profi_list_next_word(const char **list, char *word, size_t size)
{
    *list += strspn(*list, "," PROFI_SPACES);
    size_t length = strcspn(*list, "," PROFI_SPACES);
    snprintf(word, size, "%.*s", (int)length, *list);
    for (; *word; word++) /* not tolower(), which follows the locale */
        *word = (char)(*word >= 'A' && *word <= 'Z' ? *word - 'A' + 'a' : *word);
    *list += length;
    return length != 0;
}
