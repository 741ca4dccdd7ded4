#include "analysis/names/demangle.h"

#include "analysis/names/symbol_tree.h"

#include <stdlib.h>
#include <string.h>

/* The work is in proportion to the symbol, so a trace full of hostile ones costs little. */
#define LEAST_BYTES 4096
#define BYTES_PER_BYTE 64
#define MOST_BYTES (256 * PROFI_KIB)

char *profi_demangle(const char *symbol)
{
    if (strncmp(symbol, "_Z", 2) != 0)
        return NULL;
    void *memory;
    const profi_node *root = profi_symbol_parse(symbol, &memory);
    size_t most_bytes = PROFI_MIN(LEAST_BYTES + BYTES_PER_BYTE * strlen(symbol), MOST_BYTES);
    char *name = root ? profi_symbol_print(root, most_bytes) : NULL;
    free(memory);
    return name;
}
