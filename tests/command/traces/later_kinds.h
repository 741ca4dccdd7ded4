/* Kinds and fields that a later release might have. later_kinds.c takes the place of the library's
 * table in the programs that link it. */
#ifndef TEST_LATER_KINDS_H
#define TEST_LATER_KINDS_H

#include "trace/format.h"

#define KIND_FRAME (PROFI_MOST_KINDS - 3)
#define KIND_MESSAGE (PROFI_MOST_KINDS - 2)
#define KIND_TITLE (PROFI_MOST_KINDS - 1)

typedef struct frame {
    profi_definition definition;
    uint32_t line;
    const struct frame *caller;
    const prof_name *function;
} frame;

typedef struct {
    profi_note note;
    const profi_path *path;
    const frame *stack;
    const prof_name *text;
    uint64_t since_ns, ns;
    uint32_t device;
    bool urgent;
} message;

typedef struct {
    profi_note note;
    const prof_name *text;
} title;

#endif
