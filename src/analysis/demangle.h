#pragma once

#include "analysis/labels.h"

/* The C++ name of a symbol, for free(). NULL if it is not mangled, or is beyond the demangler. */
char *profi_demangle(const char *symbol);
