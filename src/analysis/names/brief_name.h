/* Takes the parts that say little out of a C++ function's name. */
#pragma once

#include "core/base.h"

#define PROFI_BRIEF_NAME_BYTES 2048

typedef struct {
    char text[PROFI_BRIEF_NAME_BYTES];
    size_t own_name; /* where the function's namespace ends */
} profi_brief_name;

/* Leaves out the return type, the parameters, and in template arguments the namespaces and most of
 * a lambda's name. With `whole`, it leaves out only the return type. Of a name that is still
 * mangled, it gives the leading qualified name. */
void profi_brief_name_of(const char *name, bool whole, profi_brief_name *brief);

static inline bool profi_is_identifier_byte(char byte)
{
    return byte & 0x80 || byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}
