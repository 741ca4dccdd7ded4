#include "core/text.h"

#include <string.h>

#define ESCAPE_BYTES 4 /* \xNN */

/* Returns the length of the UTF-8 sequence at `text`, or 0 if it is invalid. */
static size_t decode(const char *text, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

/* Controls, line separators and the marks that reorder text. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* Puts the next character, or the escape of the next byte, in `piece`, and returns its width. */
static size_t next_piece(const char **text, char piece[ESCAPE_BYTES + 1])
{
    uint32_t point;
    size_t length = decode(*text, &point);
    if (!length || is_control(point)) {
        snprintf(piece, ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*(*text)++);
        return ESCAPE_BYTES;
    }
    memcpy(piece, *text, length);
    piece[length] = '\0';
    *text += length;
    return 1;
}

profi_label profi_label_of(const char *text)
{
    enum {
        TAIL = 20,
        HEAD = PROFI_LABEL_CHARACTERS - TAIL - 3
    };
    char piece[ESCAPE_BYTES + 1];
    size_t total = 0;
    for (const char *rest = text; *rest;)
        total += next_piece(&rest, piece);

    profi_label label = {""};
    char *end = label.text;
    bool cut = false;
    for (size_t before = 0; *text;) {
        size_t after = before + next_piece(&text, piece);
        if (total <= PROFI_LABEL_CHARACTERS || after <= HEAD || before >= total - TAIL) {
            end = stpcpy(end, piece);
        } else if (!cut) {
            end = stpcpy(end, "...");
            cut = true;
        }
        before = after;
    }
    return label;
}

profi_path_label profi_path_label_of(const char *path)
{
    profi_path_label label = {""};
    char piece[ESCAPE_BYTES + 1];
    char *end = label.text;
    for (const char *rest = path; *rest; end = stpcpy(end, piece)) {
        if (end + sizeof piece > label.text + sizeof label.text) {
            snprintf(label.text, sizeof label.text, "%s", profi_label_of(path).text);
            break;
        }
        next_piece(&rest, piece);
    }
    return label;
}

void profi_write_plain(FILE *out, const char *text)
{
    char piece[ESCAPE_BYTES + 1];
    while (*text) {
        next_piece(&text, piece);
        fputs(piece, out);
    }
}

void profi_write_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    const char *unwritten = text;
    while (*text) {
        uint32_t point;
        size_t length = decode(text, &point);
        if (length && !is_control(point) && point != '"' && point != '\\') {
            text += length;
            continue;
        }
        fwrite(unwritten, 1, (size_t)(text - unwritten), out);
        if (!length)
            fprintf(out, "\\\\x%02x", (unsigned char)*text);
        else if (is_control(point))
            fprintf(out, "\\u%04x", point);
        else
            fprintf(out, "\\%c", *text);
        text += length ? length : 1;
        unwritten = text;
    }
    fputs(unwritten, out);
    fputc('"', out);
}

locale_t profi_c_locale_begin(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void profi_c_locale_end(locale_t previous)
{
    locale_t ours = uselocale(previous);
    if (ours != previous)
        freelocale(ours);
}
