/* The driver's calls that allocate and free device memory. */
#ifndef PROFI_MEMORY_CALLS_H
#define PROFI_MEMORY_CALLS_H

#include "cuda/toolkit/cupti_library.h"

bool profi_is_memory_call(const char *function);
void profi_on_memory_call(const CUpti_CallbackData *call);

#endif
