/* Numbers for people: three figures and a unit. */
#ifndef PROFI_UNITS_H
#define PROFI_UNITS_H

#include "core/sample.h"

typedef struct {
    char text[32];
} profi_figure;

profi_figure profi_figure_ns(uint64_t ns);
profi_figure profi_figure_bytes(uint64_t bytes);

/* By the counter's type and name; "-" if it is NULL. */
profi_figure profi_figure_of(const prof_counter *counter);

#endif
