#include "analysis/debug_info/debug_info.h"

#include "core/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The code of a symbol, a unit or a function. */
typedef struct {
    uint64_t start, end;
    union {
        const char *symbol;
        Dwarf_Die die;
    };
} extent;

/* The linker moves code that it discards to address 0. Without memory, an extent is left out. */
static void add_extent(profi_vector *extents, extent wanted)
{
    extent *added = wanted.start && wanted.start < wanted.end
                        ? profi_vector_push(extents, sizeof *added)
                        : NULL;
    if (added)
        *added = wanted;
}

static int by_start(const void *a, const void *b)
{
    return PROFI_ORDER(((const extent *)a)->start, ((const extent *)b)->start);
}

static void sort_extents(profi_vector *extents)
{
    if (extents->count)
        qsort(extents->items, extents->count, sizeof(extent), by_start);
}

static extent *find_extent(const profi_vector *extents, uint64_t address)
{
    extent *all = extents->items;
    size_t low = 0;
    for (size_t high = extents->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < all[low - 1].end ? &all[low - 1] : NULL;
}

static void add_die(const profi_libdw_api *api, profi_vector *extents, Dwarf_Die *die)
{
    uint64_t base, start, end;
    for (ptrdiff_t at = 0; (at = api->dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        add_extent(extents, (extent){start, end, .die = *die});
}

static void index_symbols(profi_debug_info *info)
{
    const profi_libdw_api *api = info->api;
    for (Elf_Scn *section = NULL; (section = api->elf_nextscn(info->elf, section));) {
        Elf64_Shdr header;
        if (!api->gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = api->elf_getdata(section, NULL);
        Elf64_Sym symbol;
        for (int i = 0; api->gelf_getsym(data, i, &symbol); i++)
            if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
                add_extent(
                    &info->symbols,
                    (extent){symbol.st_value, symbol.st_value + symbol.st_size,
                             .symbol = api->elf_strptr(info->elf, header.sh_link, symbol.st_name)});
    }
    sort_extents(&info->symbols);
}

/* libdw's own search needs a table that clang does not write. */
static void index_units(profi_debug_info *info)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; info->dwarf && !info->api->dwarf_get_units(info->dwarf, unit, &unit,
                                                                           NULL, NULL, &die, NULL);)
        add_die(info->api, &info->units, &die);
    sort_extents(&info->units);
}

static bool has_build_id(const profi_debug_info *info, const char *wanted)
{
    const void *id;
    ptrdiff_t size = info->elf ? info->api->dwelf_elf_gnu_build_id(info->elf, &id) : 0;
    bool same = size > 0 && strlen(wanted) == 2 * (size_t)size;
    for (ptrdiff_t i = 0; same && i < size; i++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", ((const uint8_t *)id)[i]);
        same = !memcmp(digits, wanted + 2 * i, 2);
    }
    return same;
}

/* The file is read and not mapped, since a build that overwrites it would then kill the process. */
const char *profi_debug_info_open(profi_debug_info *info, const profi_libdw_api *api,
                                  const char *path, const char *build_id)
{
    *info = (profi_debug_info){.api = api};
    struct stat about;
    /* A trace can name any path, and merely opening a device or a pipe can have effects. */
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) ||
        (info->descriptor = profi_open(path, O_RDONLY | O_NONBLOCK, 0)) < 0)
        return "cannot be read here";
    info->elf = api->elf_begin(info->descriptor, ELF_C_READ, NULL);
    if (!has_build_id(info, build_id)) {
        api->elf_end(info->elf);
        close(info->descriptor);
        info->elf = NULL;
        return "has been rebuilt or replaced since it was loaded";
    }
    info->dwarf = api->dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    index_symbols(info);
    index_units(info);
    return NULL;
}

static void free_extents(void *extents)
{
    profi_vector_free(extents);
    free(extents);
}

void profi_debug_info_close(profi_debug_info *info)
{
    if (!info->elf)
        return;
    profi_vector_free(&info->symbols);
    profi_vector_free(&info->units);
    profi_map_free(&info->functions, free_extents);
    info->api->dwarf_end(info->dwarf);
    info->api->elf_end(info->elf);
    close(info->descriptor);
    *info = (profi_debug_info){0};
}

typedef struct {
    const profi_libdw_api *api;
    profi_vector *extents;
} function_index;

static int add_function(Dwarf_Die *function, void *context)
{
    const function_index *index = context;
    add_die(index->api, index->extents, function);
    return 0;
}

static const extent *find_function(profi_debug_info *info, Dwarf_Die *unit, uint64_t address)
{
    uint64_t key = (uintptr_t)unit->words[0];
    profi_vector *extents = profi_map_get(&info->functions, key);
    if (!extents && (extents = profi_map_emplace(&info->functions, key, sizeof *extents))) {
        info->api->dwarf_getfuncs(unit, add_function, &(function_index){info->api, extents}, 0);
        sort_extents(extents);
    }
    return extents ? find_extent(extents, address) : NULL;
}

static const char *text_of(const profi_libdw_api *api, Dwarf_Die *die, unsigned attribute)
{
    return api->dwarf_formstring(api->dwarf_attr_integrate(die, attribute, &(Dwarf_Attribute){0}));
}

/* Returns UINT64_MAX if the entry lacks it. */
static uint64_t number_of(const profi_libdw_api *api, Dwarf_Die *die, unsigned attribute)
{
    uint64_t number = UINT64_MAX;
    api->dwarf_formudata(api->dwarf_attr_integrate(die, attribute, &(Dwarf_Attribute){0}), &number);
    return number;
}

/* Moves to the child that holds the address, if there is one. */
static bool descend(const profi_libdw_api *api, Dwarf_Die *scope, uint64_t address)
{
    for (int end = api->dwarf_child(scope, scope); !end; end = api->dwarf_siblingof(scope, scope))
        if (api->dwarf_haspc(scope, address) > 0)
            return true;
    return false;
}

/* An inlined function says where it was called, which is the line of the one around it. */
static size_t add_inlined(const profi_libdw_api *api, Dwarf_Die *unit, Dwarf_Die scope,
                          uint64_t address, profi_debug_call *calls)
{
    Dwarf_Files *files = NULL;
    api->dwarf_getsrcfiles(unit, &files, NULL);
    profi_debug_call *call = calls;
    const char *symbol = text_of(api, &scope, DW_AT_linkage_name);
    *call = (profi_debug_call){.symbol = symbol, .name = api->dwarf_diename(&scope)};
    while (descend(api, &scope, address)) {
        if (api->dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        uint64_t line = number_of(api, &scope, DW_AT_call_line);
        call->file = api->dwarf_filesrc(files, number_of(api, &scope, DW_AT_call_file), NULL, NULL);
        call->line = line <= INT32_MAX ? (uint32_t)line : 0;
        call += call < calls + PROFI_MOST_INLINED - 1;
        *call = (profi_debug_call){.symbol = text_of(api, &scope, DW_AT_linkage_name),
                                   .name = api->dwarf_diename(&scope)};
    }
    return (size_t)(call - calls) + 1;
}

size_t profi_debug_info_calls(profi_debug_info *info, uint64_t address,
                              profi_debug_call calls[PROFI_MOST_INLINED])
{
    const profi_libdw_api *api = info->api;
    const extent *symbol = find_extent(&info->symbols, address);
    extent *unit = find_extent(&info->units, address);
    *calls = (profi_debug_call){.symbol = symbol ? symbol->symbol : NULL};
    if (!unit)
        return symbol != NULL;
    const extent *function = find_function(info, &unit->die, address);
    size_t count = function ? add_inlined(api, &unit->die, function->die, address, calls) : 1;
    Dwarf_Line *row = api->dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    api->dwarf_lineno(row, &line);
    calls[count - 1].file = api->dwarf_linesrc(row, NULL, NULL);
    calls[count - 1].line = (uint32_t)PROFI_MAX(line, 0);
    for (size_t i = 0; i < count; i++)
        calls[i].folder = text_of(api, &unit->die, DW_AT_comp_dir);
    return count;
}
