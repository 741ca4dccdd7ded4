#include "analysis/demangle.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SHORT_NAME_BYTES 512

/* From the C++ runtime, whose header is not C. */
char *cxa_demangle(const char *symbol, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

static bool is_mangled(const char *symbol)
{
    return !strncmp(symbol, "_Z", 2);
}

char *profi_demangle(const char *symbol)
{
    int status;
    return is_mangled(symbol) ? cxa_demangle(symbol, NULL, NULL, &status) : NULL;
}

/* libstdc++ refuses symbols of over 1,024 bytes, which CUTLASS makes. */
static void leading_name(const char *symbol, char out[SHORT_NAME_BYTES])
{
    const char *at = symbol + 2 + (symbol[2] == 'N');
    size_t used = 0;
    *out = '\0';
    while (isdigit((unsigned char)*at)) {
        char *word;
        size_t length = strtoul(at, &word, 10);
        if (length >= SHORT_NAME_BYTES / 2 || used >= SHORT_NAME_BYTES / 4 ||
            strnlen(word, length) < length)
            break;
        used += (size_t)snprintf(out + used, SHORT_NAME_BYTES - used, "%s%.*s", used ? "::" : "",
                                 (int)length, word);
        at = word + length;
    }
    snprintf(out + used, SHORT_NAME_BYTES - used, "%s", !used ? symbol : *at == 'I' ? "<...>" : "");
}

/* Copies a C++ name up to its parameters, with templates only `depth_kept` deep. */
static void abridge(const char *name, int depth_kept, char out[SHORT_NAME_BYTES])
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *end = out + SHORT_NAME_BYTES - sizeof "<...";
    int depth = 0;
    for (const char *at = name; *at && out < end; at++) {
        if (!strncmp(at, anonymous, strlen(anonymous))) {
            at += strlen(anonymous) - 1;
            continue;
        }
        if (*at == '(' && !depth && at != name && at[-1] != ' ')
            break;
        depth -= *at == '>' && depth;
        if (depth <= depth_kept)
            *out++ = *at;
        if (*at == '<' && depth++ == depth_kept)
            out = stpcpy(out, "...");
    }
    *out = '\0';
}

profi_label profi_kernel_label(const char *name)
{
    char text[SHORT_NAME_BYTES];
    if (is_mangled(name)) {
        leading_name(name, text);
        return profi_label_of(text);
    }
    if (!strncmp(name, "void ", strlen("void ")))
        name += strlen("void ");
    /* The first level of arguments is often all that tells two kernels apart. */
    for (int depth = 3; depth >= 1; depth--) {
        abridge(name, depth, text);
        if (strlen(text) <= PROFI_LABEL_CHARACTERS)
            break;
    }
    return profi_label_of(text);
}
