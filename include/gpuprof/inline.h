/* The code that has to be compiled into the caller. It knows what stream 0 means under the caller's
 * flags, and it lets a region skip the call into the library during a pause. Do not use these names
 * directly. The library also exports the functions that the macros replace, for bindings. */
#ifndef GPUPROF_INLINE_H
#define GPUPROF_INLINE_H

#include "regions.h"

typedef struct prof_inline_state {
    const uint32_t *gate; /* the number that it points to is odd during a pause */
    uint32_t skipped;     /* how many of this thread's innermost open regions are not recorded */
} prof_inline_state;

extern __thread prof_inline_state prof_inline_thread
    __attribute__((visibility("default"), tls_model("initial-exec")));

static inline int prof_inline_skips(void)
{
    if (!(__atomic_load_n(prof_inline_thread.gate, __ATOMIC_RELAXED) & 1))
        return 0;
    prof_inline_thread.skipped++;
    return 1;
}

/* The library takes stream 0 as the legacy stream. */
static inline prof_stream prof_inline_stream(prof_stream stream)
{
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return stream ? stream : PROF_STREAM_OF(0x2); /* cudaStreamPerThread */
#else
    return stream;
#endif
}

static inline prof_status prof_inline_start(const char *name, prof_stream stream)
{
    return prof_inline_skips() ? PROF_OK : prof_start(name, prof_inline_stream(stream));
}

static inline prof_status prof_inline_start_registered(const prof_name *name, prof_stream stream)
{
    return prof_inline_skips() ? PROF_OK : prof_start_registered(name, prof_inline_stream(stream));
}

static inline prof_status prof_inline_stop(void)
{
    if (!prof_inline_thread.skipped)
        return prof_stop();
    prof_inline_thread.skipped--;
    return PROF_OK;
}

static inline prof_status prof_inline_timer_start(prof_timer *timer, prof_stream stream)
{
    return prof_timer_start(timer, prof_inline_stream(stream));
}

#define prof_start(...) prof_inline_start(__VA_ARGS__)
#define prof_start_registered(...) prof_inline_start_registered(__VA_ARGS__)
#define prof_stop() prof_inline_stop()
#define prof_timer_start(...) prof_inline_timer_start(__VA_ARGS__)

#endif
