/* Words, and numbers with units, as people type them in settings. */
#pragma once

#include "core/base.h"

/* A setting's word, or a unit. A list of them ends with one that is all zero. */
typedef struct {
    const char *word;
    uint64_t value;
} profi_word;

/* The one that the text consists of, in any letter case, or NULL. */
const profi_word *profi_word_find(const profi_word *words, const char *text);

/* A number and one of the units, such as "1.5 ms". False unless it lies within the limits. */
bool profi_parse_amount(const char *text, const profi_word *units, uint64_t least, uint64_t most,
                        uint64_t *value);

/* Without a unit, the number is in seconds. */
bool profi_parse_time(const char *text, bool needs_unit, uint64_t *ns);
