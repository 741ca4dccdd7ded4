#pragma once

#include "core/text.h"

/* The C++ name of a symbol, for free(). NULL if it is not mangled, or is beyond the demangler. */
char *profi_demangle(const char *symbol);

/* A kernel's name for a table: without its return type, parameters and, if long, its inner template
 * arguments. Of a name that is still mangled, the leading qualified name. */
profi_label profi_kernel_label(const char *name);
