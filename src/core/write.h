/* Writing to a descriptor. Both give false, with errno, if not all was written. */
#ifndef PROFI_WRITE_H
#define PROFI_WRITE_H

#include "core/base.h"

bool profi_write_all(int descriptor, const void *data, size_t size);

/* For a thread of the host, which a closed pipe or its `ulimit -f` would kill. */
bool profi_write_without_signal(int descriptor, const void *data, size_t size);

#endif
