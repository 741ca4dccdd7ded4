/* One binary's symbols and debugging information, indexed by address. For one thread at a time. */
#pragma once

#include "analysis/debug_info/libdw.h"
#include "core/containers.h"

typedef struct {
    const profi_libdw_api *api;
    int descriptor;
    Elf *elf;     /* NULL unless it is open */
    Dwarf *dwarf; /* NULL if it was built without -g */
    profi_vector symbols, units;
    profi_map functions; /* a vector for each unit that has been looked into */
} profi_debug_info;

/* Opens the file only if it has this build id, in hexadecimal. Returns NULL, or why it did not. */
const char *profi_debug_info_open(profi_debug_info *info, const profi_libdw_api *api,
                                  const char *path, const char *build_id);
void profi_debug_info_close(profi_debug_info *info);

/* The texts last until the file is closed. Any may be NULL. */
typedef struct {
    const char *folder, *file; /* the file may be relative to the folder */
    const char *symbol;        /* mangled */
    const char *name;          /* as the source has it, without its scope */
    uint32_t line;
} profi_debug_call;

#define PROFI_MOST_INLINED 32

/* Gives the function that holds an address, followed by those inlined into it there. Returns how
 * many. If there are too many, the innermost is kept, with the outermost ones. */
size_t profi_debug_info_calls(profi_debug_info *info, uint64_t address,
                              profi_debug_call calls[PROFI_MOST_INLINED]);
