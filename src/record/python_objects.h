/* CPython's frames, code and strings, as they lie in memory. */
#pragma once

#include "record/stack_table.h"

/* Where things are in one version, in bytes. */
typedef struct {
    uint8_t minor;
    /* In a thread's state: its C frame, or 0 if it has none. Then in that, the innermost frame. */
    uint8_t c_frame, frame;
    uint8_t previous, code, position, owner;   /* in a frame; 3.10 has no owner */
    uint8_t file, function, lines, first_line; /* in code */
    uint8_t code_size;                         /* from 3.11, the instructions come after this */
    uint8_t ascii_text, other_text;            /* in a string */
    uint8_t finalizing;                        /* in the runtime, unless its own table says */
    uint16_t published[9]; /* where the runtime's own table has the offsets above, if it has one */
} profi_python_layout;

PROFI_INLINE uint64_t profi_word_at(const char *object, size_t offset)
{
    uint64_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

PROFI_INLINE const char *profi_pointer_at(const char *object, size_t offset)
{
    return (const char *)(uintptr_t)profi_word_at(object, offset);
}

/* From 3.14, the low bits of a reference are flags. */
PROFI_INLINE const char *profi_python_code_of(const profi_python_layout *layout, const char *frame)
{
    return (const char *)(uintptr_t)(profi_word_at(frame, layout->code) & ~UINT64_C(3));
}

/* The line that a frame is on, or 0 if its instruction has none. */
uint32_t profi_python_line(const profi_python_layout *layout, const char *frame);

/* Interns a string as UTF-8. NULL if there is no room. */
const prof_name *profi_python_name(profi_stack_table *table, const profi_python_layout *layout,
                                   const char *string);
