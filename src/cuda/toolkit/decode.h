#ifndef PROFI_DECODE_H
#define PROFI_DECODE_H

#include "cuda/batches.h"

/* Turns a batch's CUPTI records into operations, in place, with times still on the wall clock.
 * False if it met a record that it could not step over. */
bool profi_decode_batch(profi_batch *batch, profi_names *names);

#endif
