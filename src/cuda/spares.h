/* CUPTI before 12.9 crashes if it is refused a buffer. Once the batches are used up it gets a small
 * spare instead, whose records are counted as dropped. */
#pragma once

#include "core/base.h"

/* Returns a zeroed buffer, or NULL without memory. */
void *profi_spare_lend(size_t *size);

bool profi_is_spare(const void *data);
void profi_spare_free(void *data);

/* While this is true, any launch may be losing records. */
bool profi_spares_are_lent(void);

/* Stops waiting for the spares that CUPTI has not given back. */
void profi_spares_write_off(void);
