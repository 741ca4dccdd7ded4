/* A thread's own Python frames, read from CPython's memory. It never takes the GIL, changes a
 * reference count or runs Python's code: only the thread itself pushes and pops its frames, and
 * they keep their code alive. */
#pragma once

#include "record/stack_table.h"

#define PROFI_NO_PYTHON                                                                            \
    "the process has no Python; `--stacks native` gives the lines of compiled code"

/* Finds the process's interpreter. Whether it succeeds or fails, `reason` gets a text for the
 * health sample. The caller must hold no lock, since this takes the dynamic loader's. */
bool profi_python_load(char *reason, size_t size);

/* An address in the interpreter's binary. Like the calls below, it needs a successful load. */
uintptr_t profi_python_address(void);

typedef struct {
    const char *innermost; /* NULL if the thread has none */
    uint64_t salt;
} profi_python_frames;

/* Returns a key for the frames that it finds, which differs whenever their lines do. */
uint64_t profi_python_read(profi_python_frames *frames);

/* The thread must still be in the call in which it read the frames. */
void profi_python_list_sites(profi_stack_table *table, const profi_python_frames *frames,
                             profi_site_list *sites);
