/* One row for each kind of record. The encoder and the decoder both work from this table, so a new
 * kind or field needs no other change in this folder, and no new version of the format. A released
 * number must keep its meaning for ever: list each in docs/trace-format.md. */
#include "trace/format.h"

const profi_layout profi_layouts[PROFI_MOST_KINDS] = {
    [PROFI_KIND_PATH] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_OPERATION] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_ORIGIN] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_REGION] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_SYNC] = {.role = PROFI_ROLE_BUILT_IN},
};
