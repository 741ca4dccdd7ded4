#ifndef PROFI_STATUS_H
#define PROFI_STATUS_H

#include "core/base.h"

#define PROFI_MESSAGE_BYTES 1024

/* Sets this thread's last error. The arguments may point into the previous one. */
void profi_set_error(const char *format, ...) PROFI_PRINTF(1);

/* prof_last_error(), under a name that another copy of the library cannot take over. */
const char *profi_last_error(void);

#define PROFI_FAIL(status, ...) (profi_set_error(__VA_ARGS__), (prof_status)(status))
#define PROFI_FAIL_NO_MEMORY() PROFI_FAIL(PROF_ERR_NO_MEMORY, "out of memory")
#define PROFI_FAIL_NULL(argument) PROFI_FAIL(PROF_ERR_INVALID, "the %s is NULL", argument)

#endif
