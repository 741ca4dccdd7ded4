#include "record/python_objects.h"

#include <limits.h>
#include <stdlib.h>

#define OBJECT_LENGTH 16 /* of bytes, and of a string */
#define BYTES_CONTENTS 32
#define STRING_FLAGS 32
#define INSTRUCTION_BYTES 2

enum {
    STRING_WIDTH_SHIFT = 2,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6
};

/* A program can give its code any table of lines, so nothing is read past the end. */
typedef struct {
    const uint8_t *at, *end;
} line_table;

/* 3.10 has pairs: a length in bytes of instructions, and a change of line or -128 for no line. */
static int64_t line_in_pairs(line_table table, int64_t line, int64_t instruction)
{
    for (int64_t left = instruction * INSTRUCTION_BYTES; table.end - table.at >= 2; table.at += 2) {
        bool has_line = (int8_t)table.at[1] != INT8_MIN;
        line += has_line ? (int8_t)table.at[1] : 0;
        if ((left -= table.at[0]) < 0)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits to a byte, lowest first, with the sign in the lowest. */
static int64_t signed_number(line_table table)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; table.at < table.end && shift < 36; shift += 6) {
        bits |= (uint64_t)(*table.at & 63) << shift;
        if (!(*table.at++ & 64))
            break;
    }
    return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

/* From 3.11, only the first byte of an entry has its top bit set. It holds the entry's form and
 * its length in instructions. */
static int64_t line_in_locations(line_table table, int64_t line, int64_t instruction)
{
    enum {
        SAME_LINE = 10, /* the next two forms are one and two lines further on */
        CHANGE_ALONE = 13,
        CHANGE_AND_COLUMNS,
        NO_LINE
    };
    for (int64_t left = instruction; table.at < table.end;) {
        unsigned head = *table.at++, form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        if (form == CHANGE_ALONE || form == CHANGE_AND_COLUMNS)
            line += signed_number(table);
        else if (form > SAME_LINE && form < CHANGE_ALONE)
            line += form - SAME_LINE;
        if ((left -= (head & 7) + 1) < 0)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t profi_python_line(const profi_python_layout *layout, const char *frame)
{
    const char *code = profi_python_code_of(layout, frame);
    const char *bytes = profi_pointer_at(code, layout->lines);
    const uint8_t *contents = (const uint8_t *)bytes + BYTES_CONTENTS;
    line_table table = {contents, contents + profi_word_at(bytes, OBJECT_LENGTH)};
    int64_t first = (int32_t)profi_word_at(code, layout->first_line);
    uint64_t position = profi_word_at(frame, layout->position);
    int64_t line =
        layout->minor == 10
            ? line_in_pairs(table, first, (int32_t)position)
            : line_in_locations(table, first,
                                (int64_t)(position - (uintptr_t)code - layout->code_size) /
                                    INSTRUCTION_BYTES);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

static char *write_utf8(char *at, uint32_t character)
{
    /* Python keeps a byte of a path that is not UTF-8 as one of these surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *at = (char)character;
        return at + 1;
    }
    int more = 1 + (character >= 0x800) + (character >= 0x10000);
    *at++ = (char)(0xff80U >> more | character >> 6 * more);
    while (more--)
        *at++ = (char)(0x80 | (character >> 6 * more & 63));
    return at;
}

const prof_name *profi_python_name(profi_stack_table *table, const profi_python_layout *layout,
                                   const char *string)
{
    size_t length = PROFI_MIN(profi_word_at(string, OBJECT_LENGTH), (uint64_t)PATH_MAX);
    unsigned flags = (uint8_t)string[STRING_FLAGS];
    if (flags & STRING_IS_COMPACT && flags & STRING_IS_ASCII)
        return profi_stack_table_name(table, string + layout->ascii_text,
                                      strnlen(string + layout->ascii_text, length));

    const char *characters = flags & STRING_IS_COMPACT
                                 ? string + layout->other_text
                                 : profi_pointer_at(string, layout->other_text);
    size_t width = PROFI_MIN(flags >> STRING_WIDTH_SHIFT & 7, sizeof(uint32_t));
    char *text = malloc(4 * length + 1), *end = text;
    if (!text)
        return NULL;
    for (size_t i = 0; characters && i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, characters + i * width, width);
        end = write_utf8(end, character);
    }
    *end = '\0';
    const prof_name *name = profi_stack_table_name(table, text, strlen(text));
    free(text);
    return name;
}
