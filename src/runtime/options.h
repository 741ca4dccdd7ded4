#pragma once

#include "core/amounts.h"
#include "services/run.h"

/* Fills every field: from `given` (which may be NULL), else the environment, else the default;
 * wait_ms is then literal. A bad value fails, and leaves that field at its default, except that a
 * bad GPUPROF_REPORT gives text. The strings point into `given` or the environment. */
prof_status profi_options_resolve(const prof_options *given, prof_options *resolved);

/* Copies a struct that begins with its size into today's zeroed one, which has `size` bytes. The
 * caller's may be of an older or newer version, but has at least `least` bytes. */
prof_status profi_copy_sized(const char *type, const void *given, size_t least, void *copy,
                             size_t size);
