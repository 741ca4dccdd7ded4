/* libgpuprof: learn, while a CUDA program runs, what its GPU work costs.
 *
 * Include only this file. The functions are declared and documented, by topic, in the files that it
 * includes. These rules hold for all of them, unless a function says otherwise:
 *
 * Errors     Every call that can fail returns a prof_status, and prof_last_error() gives the cause.
 *            A call that fails sets to NULL the pointers that it would have returned.
 * Threads    Any thread may call any function, but a signal handler may not. Only one thread at a
 *            time may use a given buffer, timer or trace.
 * Ownership  The library copies the strings that you pass. When a call hands you a non-const
 *            pointer through an argument, you own the object and must free it. A const pointer
 *            stays valid for as long as the object that it came from.
 *
 * Define GPUPROF_DISABLE before including this file to compile every call away.
 */
#ifndef GPUPROF_H
#define GPUPROF_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PROF_VERSION_MAJOR 0
#define PROF_VERSION_MINOR 3
#define PROF_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

#include "gpuprof/buffer.h"   /* blocks of bytes with an owner */
#include "gpuprof/gauges.h"   /* the list of counters, gauges and periodic sampling */
#include "gpuprof/hardware.h" /* hardware counters, and measuring a piece of work */
#include "gpuprof/reading.h"  /* totals, subscribers and reports of the running program */
#include "gpuprof/regions.h"  /* regions, spans, your own counters and timers */
#include "gpuprof/run.h"      /* options, starting and ending a run, controlling its cost */
#include "gpuprof/samples.h"  /* the samples and counters that reads return */
#include "gpuprof/status.h"   /* statuses and error messages */
#include "gpuprof/traces.h"   /* reading and exporting saved runs */

#ifdef GPUPROF_DISABLE
#include "gpuprof/disabled.h"
#else
#include "gpuprof/inline.h"
#endif

#ifdef __cplusplus
}

namespace gpuprof
{
/* These flags change what the class does, so files built with different ones must not share it. */
#if defined(GPUPROF_DISABLE)
inline namespace disabled
#elif defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
inline namespace per_thread_stream
#else
inline namespace legacy_stream
#endif
{

/** Opens a region, and closes it at the end of the C++ scope. It never throws. */
class scope
{
public:
    explicit scope(const char *name, prof_stream stream = PROF_NO_STREAM) noexcept
    {
        prof_start(name, stream);
    }
    explicit scope(const prof_name *name, prof_stream stream = PROF_NO_STREAM) noexcept
    {
        prof_start_registered(name, stream);
    }
    ~scope() { prof_stop(); }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
};

} // namespace
} // namespace gpuprof
#endif

#endif
