#include "analysis/demangle.h"

#include <stdlib.h>
#include <string.h>

/* From the C++ runtime, whose header is not C. */
char *cxa_demangle(const char *symbol, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

static bool is_mangled(const char *symbol)
{
    return !strncmp(symbol, "_Z", 2);
}

char *profi_demangle(const char *symbol)
{
    int status;
    return is_mangled(symbol) ? cxa_demangle(symbol, NULL, NULL, &status) : NULL;
}
