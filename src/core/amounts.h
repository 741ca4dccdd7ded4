/* Words, and numbers with units, as people type them in settings. */
#pragma once

#include "core/base.h"

/* A setting's word, or a unit. A list of them ends with one that is all zero. */
typedef struct {
    const char *word;
    uint64_t value;
} profi_word;

/* Leaves out the spaces and quotes around a text of `*length` bytes. The calls that find a word or
 * parse a number do so too. */
const char *profi_unwrap(const char *text, size_t *length);

/* The one that the text consists of, in any letter case, or NULL. */
const profi_word *profi_word_find(const profi_word *words, const char *text);

/* How many letters must be changed, added or removed to turn one word into the other, in any letter
 * case. */
size_t profi_word_distance(const char *typed, const char *known);

/* Numbers such as "1e9", "512Mi", "1.5 seconds" and "1h30m". A larger one is cut to this. */
#define PROFI_LARGEST_AMOUNT (UINT64_C(1) << 61)

bool profi_parse_count(const char *text, uint64_t *count);
bool profi_parse_size(const char *text, uint64_t *bytes);

/* A number without a unit counts in `bare_ns`. If that is 0, the unit must be there, and clear. */
bool profi_parse_time(const char *text, uint64_t bare_ns, uint64_t *ns);
