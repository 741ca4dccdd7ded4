/* The executables and libraries that stacks have passed through. They are kept for the life of the
 * process, as the unwinder's memory of them is. Any thread may use them, without a lock. */
#pragma once

#include "core/base.h"

#define PROFI_MOST_BUILD_ID_BYTES 64

typedef struct profi_binary {
    uintptr_t start, end;
    uintptr_t bias; /* from an address in its headers to one in memory */
    bool hidden;    /* CUDA's, CUPTI's or ours */
    bool installed;

    const uint8_t *loaded_id; /* where its build id lies in memory, or NULL if it has none */
    size_t id_bytes;
    uint8_t id[PROFI_MOST_BUILD_ID_BYTES];
    char *loaded_name; /* as the loader has it */
    char *path;
    struct profi_binary *next;
} profi_binary;

/* Call this first, with no lock held. */
void profi_binaries_load(void);

/* The binary that holds an address of this thread's stack, which therefore stays loaded meanwhile.
 * Returns NULL for generated code. Sets `failed` if the binary is new and there is no room. */
const profi_binary *profi_binary_at(uintptr_t address, bool *failed);

/* Whether, as far as is known, every address of an earlier stack still belongs to the same code.
 * Once false, it stays so. */
bool profi_binaries_are_stable(void);

/* Finds out whether a known binary has been unloaded. It does nothing, and takes no lock, until a
 * stack has passed through a shared library of the user's own. */
void profi_binaries_look_for_unloads(void);
