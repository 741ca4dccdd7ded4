#include "analysis/names/brief_name.h"

#include <stdlib.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"
#define SHORT_NAME_BYTES 6

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* The bracket that the one at `close` ends, or NULL. Between parentheses, angle brackets may be
 * operators, so they do not count there. */
static const char *opening_of(const char *text, const char *close)
{
    int parentheses = 0, angles = 0;
    for (const char *at = close + 1; at-- > text;) {
        parentheses += (*at == ')') - (*at == '(');
        if (!parentheses && (at == text || at[-1] != ')' || *at != '<'))
            angles += (*at == '>') - (*at == '<');
        if (!parentheses && !angles)
            return at;
    }
    return NULL;
}

/* Reads from the end, because a return type can hold any expression. Gives where the parameters
 * begin, and returns where the qualified name does. */
static const char *find_function(const char *name, const char **parameters)
{
    const char *end = name + strlen(name);
    const char *open = end > name && end[-1] == ')' ? opening_of(name, end - 1) : NULL;
    bool is_function = open && open > name && open[-1] != ' ';
    *parameters = is_function ? open : end;
    const char *at = *parameters;
    if (!is_function && (at == name || at[-1] != '>' || !strstr(name, "::")))
        at = NULL;
    while (at && at > name && at[-1] != ' ')
        at = at[-1] == '>' || at[-1] == ')' ? opening_of(name, at - 1) : at - 1;
    return at ? at : starts_with(name, "void ") ? name + strlen("void ") : name;
}

static const char *after_group(const char *at, const char *end, char open, char close)
{
    for (int depth = 0; at < end;) {
        depth += (*at == open) - (*at == close);
        if (at++, !depth)
            break;
    }
    return at;
}

/* Returns what follows the noise that begins at `at`, in a template's arguments. */
static const char *skip_noise(const char *at, const char *end)
{
    if (starts_with(at, "::{lambda("))
        return after_group(at + strlen("::"), end, '{', '}');
    if (starts_with(at, "::operator()"))
        return at + strlen("::operator()");
    if (starts_with(at, " const::"))
        return at + strlen(" const");
    if (*at == '(' && (profi_is_identifier_byte(at[-1]) || at[-1] == '>' || at[-1] == ')'))
        return after_group(at, end, '(', ')');
    if (*at == ' ' && at[1] == '>')
        return at + 1;
    if (profi_is_identifier_byte(at[-1]))
        return at;
    const char *past = at;
    while (profi_is_identifier_byte(*past))
        past++;
    return past > at && starts_with(past, "::") && past[2] != '{' ? past + 2 : at;
}

/* A lambda's parameters are often the only place that names the type of its elements. */
static bool is_last_lambda(const char *at, const char *past)
{
    return starts_with(at, "::{lambda(") && !starts_with(at, "::{lambda()") &&
           !starts_with(at, "::{lambda(int)#") && *past != ':';
}

/* Copies a lambda's first parameter, without its namespace, in parentheses. */
static char *copy_element_type(const char *lambda, char *out, const char *full)
{
    const char *type = lambda + strlen("::{lambda("), *end = type + strcspn(type, ",<)");
    const char *colon = memrchr(type, ':', (size_t)(end - type));
    type = colon ? colon + 1 : type;
    return end - type + 2 < full - out
               ? out + snprintf(out, (size_t)(full - out), "(%.*s)", (int)(end - type), type)
               : out;
}

/* A name as short as `kernel` means little without the namespace before it. */
static size_t find_own_name(const char *text)
{
    const char *end = text + strcspn(text, "<"), *at = end;
    while (at > text + 1 && (at[-1] != ':' || at[-2] != ':' || end - at <= SHORT_NAME_BYTES))
        at--;
    return at > text + 1 ? (size_t)(at - text) : 0;
}

static void copy_briefly(const char *at, const char *end, profi_brief_name *brief)
{
    char *out = brief->text, *full = out + sizeof brief->text - 1;
    bool in_arguments = false;
    while (at < end && out < full) {
        const char *past = starts_with(at, ANONYMOUS) ? at + strlen(ANONYMOUS)
                           : in_arguments             ? skip_noise(at, end)
                                                      : at;
        if (past == at) {
            in_arguments |= *at == '<';
            *out++ = *past++;
        } else if (is_last_lambda(at, past)) {
            out = copy_element_type(at, out, full);
        }
        at = past;
    }
    *out = '\0';
    brief->own_name = find_own_name(brief->text);
}

static void copy_leading_name(const char *symbol, profi_brief_name *brief)
{
    const char *at = symbol + 2 + (symbol[2] == 'N');
    size_t used = 0, room = sizeof brief->text;
    while (*at >= '0' && *at <= '9') {
        char *word;
        size_t length = strtoul(at, &word, 10);
        if (length >= room / 2 || used >= room / 4 || strnlen(word, length) < length)
            break;
        used += (size_t)snprintf(brief->text + used, room - used, "%s%.*s", used ? "::" : "",
                                 (int)length, word);
        at = word + length;
    }
    snprintf(brief->text + used, room - used, "%s", !used ? symbol : *at == 'I' ? "<...>" : "");
}

void profi_brief_name_of(const char *name, bool whole, profi_brief_name *brief)
{
    const char *parameters, *function = find_function(name, &parameters);
    brief->own_name = 0;
    if (whole)
        snprintf(brief->text, sizeof brief->text, "%s", function);
    else if (starts_with(name, "_Z"))
        copy_leading_name(name, brief);
    else
        copy_briefly(function, parameters, brief);
}
