/* The payload calls have no message. A range gets its name from a field of its payload, or from the
 * payload's schema. Any thread may call these functions. */
#pragma once

#include "inject/nvtx.h"

/* Returns the schema's id. */
uint64_t profi_schema_register(const prof_name *domain, const profi_nvtx_schema *schema);

/* A text that lies in a payload need not end with a NUL, so `most_bytes` may be lowered. */
profi_nvtx_message profi_schema_message(const prof_name *domain, const profi_nvtx_payload *payloads,
                                        size_t count, size_t *most_bytes);
