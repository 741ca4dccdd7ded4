/* What people put around and into the texts of settings. */
#pragma once

#include "core/base.h"

#include <limits.h>

/* Holds the texts that had to be changed. Set `used` to 0 first. */
typedef struct {
    size_t used;
    char bytes[8 * PATH_MAX];
} profi_text_store;

/* Whether it says nothing: it is empty but for quotes and spaces, or is YAML's "~" or "null". */
bool profi_text_is_blank(const char *text);

/* These return `text` itself if there is nothing to change, and NULL if the store is full. */
const char *profi_text_unwrapped(profi_text_store *store, const char *text);
/* Also expands "~/". In a pattern, the home folder's percent signs are doubled. */
const char *profi_text_as_path(profi_text_store *store, const char *text, bool is_pattern);

const char *profi_text_keep(profi_text_store *store, const char *text, size_t length);
