/* What we call in elfutils' libdw and libelf. Their binary interface is stable, so it is written
 * out here, and building needs no headers of theirs. */
#pragma once

#include "core/base.h"

#include <elf.h>

typedef struct Elf Elf;
typedef struct Elf_Scn Elf_Scn;
typedef struct Elf_Data Elf_Data;
typedef struct Dwarf Dwarf;
typedef struct Dwarf_CU Dwarf_CU;
typedef struct Dwarf_Line Dwarf_Line;
typedef struct Dwarf_Files Dwarf_Files;

/* Callers hold these two, and never look inside. */
typedef struct {
    void *words[4];
} Dwarf_Die;

typedef struct {
    void *words[3];
} Dwarf_Attribute;

enum {
    ELF_C_READ = 1,
    DWARF_C_READ = 0,
    DW_TAG_inlined_subroutine = 0x1d,
    DW_AT_comp_dir = 0x1b,
    DW_AT_call_file = 0x58,
    DW_AT_call_line = 0x59,
    DW_AT_linkage_name = 0x6e
};

/* clang-format off */
#define PROFI_LIBDW_FUNCTIONS(X)                                                                   \
    X(unsigned, elf_version, (unsigned))                                                           \
    X(Elf *, elf_begin, (int, int, Elf *))                                                         \
    X(int, elf_end, (Elf *))                                                                       \
    X(Elf_Scn *, elf_nextscn, (Elf *, Elf_Scn *))                                                  \
    X(Elf_Data *, elf_getdata, (Elf_Scn *, Elf_Data *))                                            \
    X(char *, elf_strptr, (Elf *, size_t, size_t))                                                 \
    X(Elf64_Shdr *, gelf_getshdr, (Elf_Scn *, Elf64_Shdr *))                                       \
    X(Elf64_Sym *, gelf_getsym, (Elf_Data *, int, Elf64_Sym *))                                    \
    X(ptrdiff_t, dwelf_elf_gnu_build_id, (Elf *, const void **))                                   \
    X(Dwarf *, dwarf_begin_elf, (Elf *, int, Elf_Scn *))                                           \
    X(int, dwarf_end, (Dwarf *))                                                                   \
    X(int, dwarf_get_units, (Dwarf *, Dwarf_CU *, Dwarf_CU **, uint16_t *, uint8_t *, Dwarf_Die *, \
                             Dwarf_Die *))                                                         \
    X(ptrdiff_t, dwarf_ranges, (Dwarf_Die *, ptrdiff_t, uint64_t *, uint64_t *, uint64_t *))       \
    X(ptrdiff_t, dwarf_getfuncs, (Dwarf_Die *, int (*)(Dwarf_Die *, void *), void *, ptrdiff_t))   \
    X(int, dwarf_child, (Dwarf_Die *, Dwarf_Die *))                                                \
    X(int, dwarf_siblingof, (Dwarf_Die *, Dwarf_Die *))                                            \
    X(int, dwarf_haspc, (Dwarf_Die *, uint64_t))                                                   \
    X(int, dwarf_tag, (Dwarf_Die *))                                                               \
    X(const char *, dwarf_diename, (Dwarf_Die *))                                                  \
    X(Dwarf_Attribute *, dwarf_attr_integrate, (Dwarf_Die *, unsigned, Dwarf_Attribute *))         \
    X(const char *, dwarf_formstring, (Dwarf_Attribute *))                                         \
    X(int, dwarf_formudata, (Dwarf_Attribute *, uint64_t *))                                       \
    X(Dwarf_Line *, dwarf_getsrc_die, (Dwarf_Die *, uint64_t))                                     \
    X(int, dwarf_lineno, (Dwarf_Line *, int *))                                                    \
    X(const char *, dwarf_linesrc, (Dwarf_Line *, uint64_t *, uint64_t *))                         \
    X(int, dwarf_getsrcfiles, (Dwarf_Die *, Dwarf_Files **, size_t *))                             \
    X(const char *, dwarf_filesrc, (Dwarf_Files *, size_t, uint64_t *, uint64_t *))
/* clang-format on */

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are a type and a list of parameters */
#define PROFI_LIBDW_FIELD(result, function, parameters) result(*function) parameters;
    PROFI_LIBDW_FUNCTIONS(PROFI_LIBDW_FIELD)
#undef PROFI_LIBDW_FIELD
} profi_libdw_api;

/* Returns NULL if libdw is not installed. It is never unloaded. The caller must hold no lock, since
 * this takes the dynamic loader's. */
const profi_libdw_api *profi_libdw_load(void);
