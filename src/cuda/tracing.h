/* Tracing kernels, copies and sets with CUPTI. Launches go to the thread logs, and records to the
 * batches. Starting and stopping are for one thread at a time. */
#ifndef PROFI_TRACING_H
#define PROFI_TRACING_H

#include "record/log.h"

/* Either way, `reason` says how things stand. Loading takes the dynamic loader's lock, under which
 * another thread may be calling the library: so no lock may be held around it. */
bool profi_tracing_load(char reason[PROFI_MESSAGE_BYTES]);

typedef struct {
    uint64_t budget_bytes;
    bool whole_graphs; /* one record for each launch of a graph */
} profi_tracing_settings;

/* After loading. The recorder is used until the stop. May follow the end of the records. */
bool profi_tracing_start(profi_tracing_settings settings, profi_recorder *recorder,
                         char reason[PROFI_MESSAGE_BYTES]);

/* Launches give no records from now on. Those of earlier ones still come. */
void profi_tracing_decline_records(void);

/* The same, and delivers every record, finished or not. The poller must not be running. */
void profi_tracing_end_records(void);

/* After that, one of these. The first keeps CUPTI, to follow graphs and device memory. */
void profi_tracing_ignore_launches(void);
void profi_tracing_stop(void);

/* From a start to a stop. */
bool profi_tracing_is_attached(void);

/* After a stop: takes CUPTI out of the process, unless another tool has it by now. Synchronises. */
prof_status profi_tracing_finalize(void);

/* For the poller. A forced flush also delivers unfinished records, without their times. */
void profi_tracing_flush(bool forced);

/* Why CUPTI gave up by itself, or NULL. */
const char *profi_tracing_failure(void);

bool profi_thread_is_capturing(void);

/* Whether any thread is, as far as tracing has seen. */
bool profi_process_is_capturing(void);

/* Tracing adds instructions to each kernel, which hardware counters would count. So kernels give no
 * records while this is set. It does nothing unless tracing is on. */
void profi_tracing_spare_kernels(bool spared);

/* While tracing: starts to track device memory. False if CUPTI refuses. */
bool profi_tracing_track_memory(void);

/* Functions of the runtime that the callbacks call, if they are set. */
typedef struct {
    void (*before_kernel)(const char *symbol);
    void (*after_kernel)(const char *symbol);
    void (*before_teardown)(void); /* of a context */
} profi_tracing_hooks;

void profi_tracing_set_hooks(const profi_tracing_hooks *hooks);

#endif
