#ifndef PROFI_BUFFER_H
#define PROFI_BUFFER_H

#include "core/base.h"

/* All zero is an empty buffer. */
struct prof_buffer {
    void *data;
    size_t size;
    prof_buffer_release release;
    void *context;
};

/* Fills the buffer with zeros. */
bool profi_buffer_allocate(prof_buffer *buffer, size_t size);
void profi_buffer_clear(prof_buffer *buffer);

#endif
