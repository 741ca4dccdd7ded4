#include "core/amounts.h"

#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WORD_BYTES 64
#define AMOUNT_BYTES 128
#define LONGEST_COMPARED 192

const char *profi_unwrap(const char *text, size_t *length)
{
    for (;; text++, *length -= 2) {
        for (; *length && strchr(PROFI_SPACES, *text); --*length)
            text++;
        while (*length && strchr(PROFI_SPACES, text[*length - 1]))
            --*length;
        if (*length < 2 || !strchr("\"'", *text) ||
            memchr(text + 1, *text, *length - 1) != text + *length - 1)
            return text;
    }
}

/* Unlike tolower(), it does not follow the locale. */
static char lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Unwraps the text and puts it in lower case. False if it does not fit. */
static bool copy_plain(const char *text, char *plain, size_t size)
{
    size_t length = strlen(text);
    text = profi_unwrap(text, &length);
    if (length >= size)
        return false;
    for (size_t i = 0; i < length; i++)
        plain[i] = lower(text[i]);
    plain[length] = '\0';
    return true;
}

const profi_word *profi_word_find(const profi_word *words, const char *text)
{
    char word[WORD_BYTES];
    if (!copy_plain(text, word, sizeof word))
        return NULL;
    while (words->word && strcmp(words->word, word) != 0)
        words++;
    return words->word ? words : NULL;
}

size_t profi_word_distance(const char *typed, const char *known)
{
    size_t row[LONGEST_COMPARED + 1], count = strnlen(known, LONGEST_COMPARED);
    for (size_t j = 0; j <= count; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= count; j++) {
            size_t replaced = diagonal + (lower(*typed) != lower(known[j - 1]));
            diagonal = row[j];
            row[j] = PROFI_MIN(replaced, PROFI_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[count];
}

/* The value of the unit that `*text` begins with, or 0. A unit that is spelled out may be plural.
 */
static uint64_t take_unit(const char **text, const profi_word *units, uint64_t bare)
{
    char word[WORD_BYTES];
    *text += strspn(*text, PROFI_SPACES);
    size_t length = strcspn(*text, "0123456789" PROFI_SPACES);
    snprintf(word, sizeof word, "%.*s", (int)length, *text);
    *text += length + strspn(*text + length, PROFI_SPACES);
    const profi_word *unit = profi_word_find(units, word);
    if (!unit && length > 2 && length < sizeof word && word[length - 1] == 's') {
        word[length - 1] = '\0';
        unit = profi_word_find(units, word);
    }
    return unit ? unit->value : length || **text ? 0 : bare;
}

/* Reads "1_000", "1.5 ms" or "1h30m". Only a number that stands alone can do without a unit. */
static bool parse_amount(const char *text, const profi_word *units, uint64_t bare, uint64_t *value)
{
    PROFI_HOLD_FLOAT_TRAPS();
    char plain[AMOUNT_BYTES], *end = plain;
    if (!copy_plain(text, plain, sizeof plain))
        return false;
    for (text = plain; *text; text++)
        if (*text != '_')
            *end++ = *text;
    *end = '\0';
    double sum = 0;
    text = plain;
    do {
        locale_t callers = profi_c_locale_begin();
        double number = strtod(text, &end);
        profi_c_locale_end(callers);
        bool is_first = text == plain, is_number = end != text && isfinite(number) && number >= 0;
        text = end;
        uint64_t unit = is_number ? take_unit(&text, units, is_first ? bare : 0) : 0;
        if (!unit)
            return false;
        sum += number * (double)unit;
    } while (*text);
    *value = (uint64_t)llround(fmin(sum, (double)PROFI_LARGEST_AMOUNT));
    return true;
}

bool profi_parse_count(const char *text, uint64_t *count)
{
    return parse_amount(text, &(profi_word){0}, 1, count);
}

#define SIZE_UNITS(letter, decimal, binary, bits)                                                  \
    {letter, UINT64_C(1) << (bits)}, {letter "b", UINT64_C(1) << (bits)},                          \
        {letter "i", UINT64_C(1) << (bits)}, {letter "ib", UINT64_C(1) << (bits)},                 \
        {decimal "byte", UINT64_C(1) << (bits)},                                                   \
    {                                                                                              \
        binary "byte", UINT64_C(1) << (bits)                                                       \
    }

bool profi_parse_size(const char *text, uint64_t *bytes)
{
    static const profi_word units[] = {{"b", 1},
                                       {"byte", 1},
                                       SIZE_UNITS("k", "kilo", "kibi", 10),
                                       SIZE_UNITS("m", "mega", "mebi", 20),
                                       SIZE_UNITS("g", "giga", "gibi", 30),
                                       SIZE_UNITS("t", "tera", "tebi", 40),
                                       {0}};
    return parse_amount(text, units, 1, bytes);
}

#define MINUTE (60 * PROFI_SECOND)
#define HOUR (60 * MINUTE)

bool profi_parse_time(const char *text, uint64_t bare_ns, uint64_t *ns)
{
    /* clang-format off */
    static const profi_word units[] = {
        {"m", MINUTE}, /* first, since it may be a slip for "ms" */
        {"ns", 1}, {"nsec", 1}, {"nanosecond", 1},
        {"us", PROFI_US}, {"\xc2\xb5s", PROFI_US}, {"\xce\xbcs", PROFI_US}, {"usec", PROFI_US},
        {"microsecond", PROFI_US},
        {"ms", PROFI_MS}, {"msec", PROFI_MS}, {"milli", PROFI_MS}, {"millisecond", PROFI_MS},
        {"s", PROFI_SECOND}, {"sec", PROFI_SECOND}, {"second", PROFI_SECOND},
        {"min", MINUTE}, {"minute", MINUTE},
        {"h", HOUR}, {"hr", HOUR}, {"hour", HOUR}, {"d", 24 * HOUR}, {"day", 24 * HOUR}, {0}};
    /* clang-format on */
    return parse_amount(text, units + !bare_ns, bare_ns, ns);
}
