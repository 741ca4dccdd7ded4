/* One row for each kind of record. The encoder and the decoder both work from this table, so a new
 * kind or field needs no other change in this folder, and no new version of the format. A released
 * number must keep its meaning for ever: list each in docs/trace-format.md. */
#include "trace/format.h"

const profi_layout profi_layouts[PROFI_MOST_KINDS] = {
    [PROFI_KIND_PATH] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_OPERATION] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_ORIGIN] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_REGION] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_SYNC] = {PROFI_ROLE_BUILT_IN,
                         .fields = {PROFI_FIELD(1, profi_sync, cause, PROFI_FIELD_NUMBER),
                                    PROFI_FIELD(2, profi_sync, call, PROFI_FIELD_NAME_OR_NULL)}},
};
