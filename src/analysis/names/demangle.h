#pragma once

#include "analysis/names/labels.h"

/* The C++ name of a symbol, for free(). One that would be absurdly long ends in "...". NULL if the
 * symbol is not mangled or cannot be parsed, or without memory. */
char *profi_demangle(const char *symbol);
