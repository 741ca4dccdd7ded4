/* Room for deep calls on a thread or fiber whose own stack is small. */
#pragma once

#include "core/base.h"

typedef void (*profi_any_function)(void);

/* Returns `function` if the caller's stack has room. Otherwise it returns a stand-in, which must be
 * called at once, and which calls `function` on a larger stack of the same thread. */
profi_any_function profi_with_large_stack(profi_any_function function);

/* As in PROFI_WITH_STACK(read)(name, &result). The function returns a prof_status, and takes at
 * most six integers or pointers. */
#define PROFI_WITH_STACK(function)                                                                 \
    ((__typeof__((void)0, (function)))profi_with_large_stack((profi_any_function)(function)))
