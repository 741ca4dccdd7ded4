/* NaN stands for an absent figure here, which would kill a program that traps invalid arithmetic,
 * as Fortran programs often do. */
#ifndef PROFI_FLOAT_TRAPS_H
#define PROFI_FLOAT_TRAPS_H

#include <fenv.h>

static inline fenv_t profi_float_traps_hold(void)
{
    fenv_t callers;
    feholdexcept(&callers);
    return callers;
}

/* The caller gets its own traps and flags back. */
static inline void profi_float_traps_restore(const fenv_t *callers)
{
    fesetenv(callers);
}

/* Until the end of the block. */
#define PROFI_HOLD_FLOAT_TRAPS()                                                                   \
    __attribute__((cleanup(profi_float_traps_restore), unused)) fenv_t callers_traps =             \
        profi_float_traps_hold()

#endif
