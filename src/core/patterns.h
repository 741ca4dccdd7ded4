/* Lists as people type them: apart by commas, with any spaces around, in any letter case. */
#ifndef PROFI_PATTERNS_H
#define PROFI_PATTERNS_H

#include "core/base.h"

#define PROFI_SPACES " \t\r\n"

/* Whether any of the shell patterns matches all of the text. */
bool profi_list_matches(const char *patterns, const char *text);

/* The same for any part of the text. */
bool profi_list_matches_within(const char *patterns, const char *text);

/* Takes the next word, in lower case, off a list that spaces may separate too. */
bool profi_list_next_word(const char **list, char *word, size_t size);

#endif
