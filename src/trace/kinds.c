/* One row for each kind of record. The encoder and the decoder both work from this table, so a new
 * kind or field needs no other change in this folder, and no new version of the format. A released
 * number must keep its meaning for ever: list each in docs/trace-format.md. */
#include "core/annotations.h"
#include "core/open.h"
#include "core/stacks.h"
#include "trace/format.h"

#define STACK_FIELD(number, record, member)                                                        \
    PROFI_FIELD_TO(number, record, member, PROFI_FIELD_DEFINITION, PROFI_KIND_STACK)

const profi_layout profi_layouts[PROFI_MOST_KINDS] = {
    [PROFI_KIND_PATH] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_OPERATION] = {.role = PROFI_ROLE_BUILT_IN},
    [PROFI_KIND_ORIGIN] = {PROFI_ROLE_BUILT_IN, .fields = {STACK_FIELD(1, profi_origin, stack)}},
    [PROFI_KIND_REGION] = {PROFI_ROLE_BUILT_IN,
                           .fields = {PROFI_FIELD(1, profi_region, helpers_gpu_ns,
                                                  PROFI_FIELD_DURATION)}},
    [PROFI_KIND_SYNC] = {PROFI_ROLE_BUILT_IN,
                         .fields = {PROFI_FIELD(1, profi_sync, cause, PROFI_FIELD_NUMBER),
                                    PROFI_FIELD(2, profi_sync, call, PROFI_FIELD_NAME_OR_NULL),
                                    STACK_FIELD(3, profi_sync, stack)}},
    [PROFI_KIND_SITE] = {PROFI_ROLE_DEFINITION,
                         sizeof(profi_site),
                         {PROFI_FIELD(1, profi_site, file, PROFI_FIELD_NAME),
                          PROFI_FIELD(2, profi_site, function, PROFI_FIELD_NAME_OR_NULL),
                          PROFI_FIELD(3, profi_site, line, PROFI_FIELD_NUMBER),
                          PROFI_FIELD(4, profi_site, build_id, PROFI_FIELD_NAME_OR_NULL),
                          PROFI_FIELD(5, profi_site, offset, PROFI_FIELD_NUMBER),
                          PROFI_FIELD(6, profi_site, installed, PROFI_FIELD_FLAG)}},
    [PROFI_KIND_STACK] = {PROFI_ROLE_DEFINITION,
                          sizeof(profi_stack),
                          {STACK_FIELD(1, profi_stack, caller),
                           PROFI_FIELD_TO(2, profi_stack, site, PROFI_FIELD_DEFINITION,
                                          PROFI_KIND_SITE)}},
    [PROFI_KIND_OPEN] = {PROFI_ROLE_NOTE,
                         sizeof(profi_open_note),
                         {PROFI_FIELD(1, profi_open_note, sort, PROFI_FIELD_NUMBER),
                          PROFI_FIELD(2, profi_open_note, path, PROFI_FIELD_PATH),
                          PROFI_FIELD(3, profi_open_note, name, PROFI_FIELD_NAME_OR_NULL),
                          PROFI_FIELD(4, profi_open_note, start_ns, PROFI_FIELD_TIME),
                          PROFI_FIELD(5, profi_open_note, count, PROFI_FIELD_NUMBER),
                          PROFI_FIELD(6, profi_open_note, thread, PROFI_FIELD_NUMBER),
                          PROFI_FIELD(7, profi_open_note, begins_snapshot, PROFI_FIELD_FLAG),
                          STACK_FIELD(8, profi_open_note, stack)}},
    [PROFI_KIND_OUTLIVING] = {PROFI_ROLE_STANDING_NOTE,
                              sizeof(profi_outliving),
                              {PROFI_FIELD(1, profi_outliving, path, PROFI_FIELD_PATH),
                               PROFI_FIELD(2, profi_outliving, host, PROFI_FIELD_PATH)}},
    [PROFI_KIND_TITLE] = {PROFI_ROLE_STANDING_NOTE,
                          sizeof(profi_title),
                          {PROFI_FIELD(1, profi_title, owner, PROFI_FIELD_NUMBER),
                           PROFI_FIELD(2, profi_title, id, PROFI_FIELD_NUMBER),
                           PROFI_FIELD(3, profi_title, text, PROFI_FIELD_NAME)}},
    [PROFI_KIND_COLLECTIVE] =
        {PROFI_ROLE_NOTE,
         sizeof(profi_collective_record),
         {PROFI_FIELD(1, profi_collective_record, call.kind, PROFI_FIELD_NUMBER),
          PROFI_FIELD(2, profi_collective_record, call.ranks, PROFI_FIELD_NUMBER),
          PROFI_FIELD(3, profi_collective_record, call.bytes, PROFI_FIELD_NUMBER),
          PROFI_FIELD(4, profi_collective_record, call.id, PROFI_FIELD_NUMBER),
          PROFI_FIELD(5, profi_collective_record, kernel_ns, PROFI_FIELD_DURATION)}},
};
