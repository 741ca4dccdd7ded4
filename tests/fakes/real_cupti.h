/* What the fake leaves to the real libcupti, which can do it without a driver. The variable
 * FAKE_REAL_CUPTI names another version's file. */
#ifndef FAKE_REAL_CUPTI_H
#define FAKE_REAL_CUPTI_H

#include "fake_gpu.h"

#define FAKE_CALLBACK_IDS 1024

/* `function` points to a pointer to a function. */
void fake_find_real(const char *name, void *function);

uint32_t fake_version(void);
size_t fake_record_bytes(fake_kind kind);

#endif
