#include "core/amounts.h"

#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WORD_BYTES 64

const profi_word *profi_word_find(const profi_word *words, const char *text)
{
    char word[WORD_BYTES];
    profi_list_next_word(&text, word, sizeof word);
    if (text[strspn(text, PROFI_SPACES)])
        return NULL;
    while (words->word && strcmp(words->word, word) != 0)
        words++;
    return words->word ? words : NULL;
}

bool profi_parse_amount(const char *text, const profi_word *units, uint64_t least, uint64_t most,
                        uint64_t *value)
{
    PROFI_HOLD_FLOAT_TRAPS();
    char *rest;
    locale_t callers = profi_c_locale_begin();
    double number = strtod(text, &rest);
    profi_c_locale_end(callers);
    const profi_word *unit = rest == text ? NULL : profi_word_find(units, rest);
    number *= unit ? (double)unit->value : 0;
    if (!unit || !(number >= (double)least && number <= (double)most))
        return false;
    *value = (uint64_t)llround(number);
    return true;
}

#define UNCLEAR_TIME_UNITS 2 /* the first of these; "50m" may be a slip for "50ms" */
static const profi_word time_units[] = {{"", PROFI_SECOND},
                                        {"m", 60 * PROFI_SECOND},
                                        {"ns", 1},
                                        {"us", PROFI_US},
                                        {"\xc2\xb5s", PROFI_US},
                                        {"ms", PROFI_MS},
                                        {"s", PROFI_SECOND},
                                        {"sec", PROFI_SECOND},
                                        {"min", 60 * PROFI_SECOND},
                                        {"h", 3600 * PROFI_SECOND},
                                        {0}};

bool profi_parse_time(const char *text, bool needs_unit, uint64_t *ns)
{
    return !strchr(text, ',') &&
           profi_parse_amount(text, time_units + (needs_unit ? UNCLEAR_TIME_UNITS : 0), 0,
                              UINT64_C(1) << 61, ns);
}
