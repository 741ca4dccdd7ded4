#include "inject/nvtx_names.h"

#include <string.h>

#define DIGITS "0123456789"

bool profi_text_append(profi_vector *text, const char *more, size_t length)
{
    if (!profi_vector_reserve(text, 1, text->count + length + 1))
        return false;
    char *end = mempcpy((char *)text->items + text->count, more, length);
    *end = '\0';
    text->count += length;
    return true;
}

/* Not wcstombs(), which follows the host's locale. */
bool profi_text_append_wide(profi_vector *text, const wchar_t *more)
{
    bool fits = profi_text_append(text, "", 0);
    for (; *more && fits && text->count <= PROF_MAX_NAME_BYTES; more++) {
        uint32_t point = (uint32_t)*more > 0x10ffff ? 0xfffd : (uint32_t)*more;
        size_t length = 1 + (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        char bytes[4];
        for (size_t i = length - 1; i; i--, point >>= 6)
            bytes[i] = (char)(0x80 | (point & 0x3f));
        bytes[0] = (char)(length == 1 ? point : 0xf00U >> length | point);
        fits = profi_text_append(text, bytes, length);
    }
    return fits;
}

/* The length of ", KEY = VALUE" at `at`, if it is one of the running ones; else 0. */
static size_t running_field(const char *at)
{
    static const char *const keys[] = {
        ", seq = ", ", stashed seq = ", ", op_id = ", ", input_op_ids = "};
    for (size_t i = 0; i < PROFI_COUNT(keys); i++) {
        size_t key = strlen(keys[i]);
        if (strncmp(at, keys[i], key) != 0)
            continue;
        const char *close = at[key] == '[' ? strchr(at + key, ']') : NULL;
        size_t value = close ? (size_t)(close + 1 - (at + key)) : strspn(at + key, "-" DIGITS);
        return value ? key + value : 0;
    }
    return 0;
}

void profi_strip_running_numbers(char *name)
{
    for (char *at = name; (at = strpbrk(at, ",#"));) {
        size_t length = 0;
        if (*at == ',')
            length = running_field(at);
        else if (at - name >= 4 && !strncmp(at - 4, "Step", 4) && strspn(at + 1, DIGITS))
            length = 1 + strspn(at + 1, DIGITS);
        if (length)
            memmove(at, at + length, strlen(at + length) + 1);
        else
            at++;
    }
}
