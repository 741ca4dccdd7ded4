/* The unwinders, which list a thread's own return addresses. */
#pragma once

#include "core/base.h"

/* Returns how many addresses it gave, innermost first. */
typedef int profi_unwinder(void **addresses, int most);

/* The compiler's own takes twenty times as long as libunwind, since it remembers nothing. */
profi_unwinder profi_unwind_slowly;

/* Returns the fastest that there is, and gives a text for the health sample. Sets `lacks` if a
 * faster one could be installed. The caller must hold no lock, since this takes the loader's. */
profi_unwinder *profi_unwinder_load(char *reason, size_t size, bool *lacks);
