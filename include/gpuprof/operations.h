/* Each kernel, copy and set that ran, for a program that keeps a trace of its own. */
#ifndef GPUPROF_OPERATIONS_H
#define GPUPROF_OPERATIONS_H

#include "buffer.h"
#include "traces.h"

typedef enum prof_operation_kind {
    PROF_OPERATION_KERNEL = 1,
    PROF_OPERATION_MEMCPY,
    PROF_OPERATION_MEMSET
} prof_operation_kind;

/** The strings lie in the buffer, and are never NULL. Later versions may add fields at the end. */
typedef struct prof_operation {
    const char *name;   /**< A kernel's demangled name, or a label such as "Memset (Device)". */
    const char *symbol; /**< The name as it was recorded. */
    const char *region; /**< The innermost region around the launch, or "". */
    uint64_t start_ns;  /**< In CLOCK_MONOTONIC, as a sample's timestamp is. */
    uint64_t duration_ns;
    uint64_t launch_ns; /**< When the launching call began. It and `thread` are 0 if unknown. */
    uint64_t bytes;     /**< For a copy or set. */
    prof_operation_kind kind;
    uint32_t device;
    uint32_t stream;      /**< CUPTI's number for the stream. */
    uint32_t correlation; /**< CUPTI's number for the launch. A graph's operations share it. */
    uint32_t thread;      /**< The launching thread, as gettid() gives it. */
    uint32_t grid[3], block[3], registers, shared_bytes; /**< For a kernel. */
    uint32_t reserved;
} prof_operation;

/**
 * Gets a buffer of operations that have run, in no particular order. The library releases the
 * buffer's bytes when the subscriber returns. To keep them, use prof_buffer_move() or
 * prof_buffer_copy(). They refer to nothing else, so they stay readable after the run has ended.
 */
typedef void (*prof_operations_subscriber)(prof_buffer *operations, void *context);

/**
 * These do for operations what prof_subscribe() and prof_unsubscribe() do for instances, on the
 * same thread and through the same queue. Each subscriber gets a buffer of its own. An operation
 * that finds the queue full is counted in `lost.subscriber`.
 */
PROF_API prof_status prof_subscribe_operations(prof_operations_subscriber subscriber,
                                               void *context);
PROF_API prof_status prof_unsubscribe_operations(prof_operations_subscriber subscriber,
                                                 void *context);

/** Call a subscriber, on this thread, with all of a trace's operations. It must not use `trace`. */
PROF_API prof_status prof_trace_replay_operations(prof_trace *trace,
                                                  prof_operations_subscriber subscriber,
                                                  void *context);

/** Return how many operations a buffer holds. One that holds anything else gives 0. */
PROF_API size_t prof_operations_count(const prof_buffer *operations);

/** Return the run's counter `lost`, as it was when the buffer was filled. */
PROF_API uint64_t prof_operations_lost(const prof_buffer *operations);

/**
 * Get one operation.
 *
 * @param size  Pass sizeof(prof_operation).
 * @retval PROF_ERR_NOT_FOUND  The index is past the last operation.
 * @retval PROF_ERR_FORMAT     The buffer's bytes have been changed.
 */
PROF_API prof_status prof_operations_get(const prof_buffer *operations, size_t index,
                                         prof_operation *operation, size_t size);

#endif
