#include "runtime/typed_texts.h"

#include "core/amounts.h"
#include "core/files.h"

#include <stdlib.h>
#include <string.h>

bool profi_text_is_blank(const char *text)
{
    static const profi_word blanks[] = {{"", 0}, {"~", 0}, {"null", 0}, {0}};
    return profi_word_find(blanks, text) != NULL;
}

const char *profi_text_keep(profi_text_store *store, const char *text, size_t length)
{
    if (length >= sizeof store->bytes - store->used)
        return NULL;
    char *copy = store->bytes + store->used;
    *(char *)mempcpy(copy, text, length) = '\0';
    store->used += length + 1;
    return copy;
}

const char *profi_text_unwrapped(profi_text_store *store, const char *text)
{
    size_t length = strlen(text);
    const char *inner = profi_unwrap(text, &length);
    return inner[length] ? profi_text_keep(store, inner, length) : inner;
}

const char *profi_text_as_path(profi_text_store *store, const char *text, bool is_pattern)
{
    const char *home = secure_getenv("HOME");
    if (!(text = profi_text_unwrapped(store, text)) || strncmp(text, "~/", 2) != 0 || !home ||
        *home != '/')
        return text;
    char path[PATH_MAX];
    bool fits = is_pattern ? profi_join_pattern(home, text + 2, path)
                           : snprintf(path, sizeof path, "%s/%s", home, text + 2) < PATH_MAX;
    return fits ? profi_text_keep(store, path, strlen(path)) : NULL;
}
