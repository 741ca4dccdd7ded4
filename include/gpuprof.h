/* libgpuprof: learn, while a CUDA program runs, what its GPU work costs.
 *
 * Include only this file. The functions are declared and documented, by topic, in the files that it
 * includes. These rules hold for all of them, unless a function says otherwise:
 *
 * Errors     Every call that can fail returns a prof_status, and prof_last_error() gives the cause.
 *            A call that fails sets to NULL the pointers that it would have returned. No call
 *            changes errno.
 * Threads    Any thread may call any function, but a signal handler may not. Only one thread at a
 *            time may use a given buffer, timer or trace. A stack of 16 KiB is enough.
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
#include <string.h>

#define PROF_VERSION_MAJOR 0
#define PROF_VERSION_MINOR 3
#define PROF_VERSION_PATCH 0
/** The three as one number: 10203 is version 1.2.3. */
#define PROF_VERSION (PROF_VERSION_MAJOR * 10000 + PROF_VERSION_MINOR * 100 + PROF_VERSION_PATCH)

#ifdef __cplusplus
extern "C" {
#endif

#include "gpuprof/buffer.h"     /* blocks of bytes with an owner */
#include "gpuprof/gauges.h"     /* the list of counters, gauges and periodic sampling */
#include "gpuprof/hardware.h"   /* hardware counters, and measuring a piece of work */
#include "gpuprof/operations.h" /* each kernel, copy and set, live or from a trace */
#include "gpuprof/reading.h"    /* totals, subscribers and reports of the running program */
#include "gpuprof/regions.h"    /* regions, spans, your own counters and timers */
#include "gpuprof/run.h"        /* options, starting and ending a run, controlling its cost */
#include "gpuprof/samples.h"    /* the samples and counters that reads return */
#include "gpuprof/status.h"     /* statuses, error messages and the version */
#include "gpuprof/traces.h"     /* reading and exporting saved runs */

#ifdef GPUPROF_DISABLE
#include "gpuprof/disabled.h"
#else
#include "gpuprof/inline.h"
#endif

#ifdef __cplusplus
}
#include "gpuprof/cpp.h" /* scopes and owners */
#endif

#endif
