/* How wide a table's names may be. */
#pragma once

#include "core/text.h"

/* The variable COLUMNS, or else the width of the terminal that `out` is, or else 0. */
size_t profi_terminal_columns(FILE *out);

/* The room for a label after `used` columns. A terminal of 0 columns gives the usual room. */
size_t profi_label_width(size_t columns, size_t used);
