/* A buffer owns a block of bytes. The library keeps its own records in such buffers.
 *
 * A call that fills a buffer releases what the buffer held before. A call that fails changes
 * nothing. Only one thread at a time may use a buffer. */
#ifndef GPUPROF_BUFFER_H
#define GPUPROF_BUFFER_H

#include "status.h"

typedef struct prof_buffer prof_buffer;
typedef void (*prof_buffer_release)(void *data, void *context);

/** Create an empty buffer. Free it with prof_buffer_destroy(). */
PROF_API prof_status prof_buffer_create(prof_buffer **buffer);

/** Fill a buffer with a copy of the bytes, which may lie inside the buffer itself. */
PROF_API prof_status prof_buffer_assign(prof_buffer *buffer, const void *data, size_t size);

/**
 * Make a buffer the owner of your block, without copying it. When the buffer gives the block up, it
 * calls `release` once, unless that is NULL.
 */
PROF_API prof_status prof_buffer_adopt(prof_buffer *buffer, void *data, size_t size,
                                       prof_buffer_release release, void *context);

/**
 * Copy the bytes of `source` to `target`, or move them and leave `source` empty. Neither call
 * changes anything if both are the same buffer.
 */
PROF_API prof_status prof_buffer_copy(prof_buffer *target, const prof_buffer *source);
PROF_API prof_status prof_buffer_move(prof_buffer *target, prof_buffer *source);

/** Return a buffer's bytes and their number. An empty or NULL buffer gives NULL and 0. */
PROF_API void *prof_buffer_data(const prof_buffer *buffer);
PROF_API size_t prof_buffer_size(const prof_buffer *buffer);

/** Release what the buffer holds, and free it. NULL is allowed. */
PROF_API void prof_buffer_destroy(prof_buffer *buffer);

#endif
