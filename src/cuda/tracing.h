/* Tracing kernels, copies and sets with CUPTI. Launches go to the thread logs, and records to the
 * batches. Only one thread at a time may start or stop tracing. */
#pragma once

#include "record/log.h"

/* Loads the driver and CUPTI. Whether it succeeds or fails, `reason` gets a text for the health
 * sample. The caller must hold no lock: loading takes the dynamic loader's lock, and a thread that
 * holds that one may be calling this library. */
bool profi_tracing_load(char reason[PROFI_MESSAGE_BYTES]);

typedef struct {
    uint64_t budget_bytes;
    bool whole_graphs; /* one record for each launch of a graph */
} profi_tracing_settings;

/* Call this after loading, or again after profi_tracing_end_records(). The recorder must exist
 * until profi_tracing_stop(). */
bool profi_tracing_start(profi_tracing_settings settings, profi_recorder *recorder,
                         char reason[PROFI_MESSAGE_BYTES]);

/* Launches give no records from now on. Those of earlier ones still come. */
void profi_tracing_decline_records(void);

/* Declines records, and then delivers every record, finished or not. The poller must not be
 * running. */
void profi_tracing_end_records(void);

/* After ending the records, call one of these two. The first stays subscribed to CUPTI, to follow
 * graphs and device memory. */
void profi_tracing_ignore_launches(void);
void profi_tracing_stop(void);

/* True from profi_tracing_start() until profi_tracing_stop(). */
bool profi_tracing_is_attached(void);

/* Takes CUPTI out of the process after a stop, unless another tool has it by now. This synchronises
 * every context. */
prof_status profi_tracing_finalize(void);

/* For the poller. A forced flush also delivers unfinished records, without their times. */
void profi_tracing_flush(bool forced);

/* Returns why CUPTI shut itself down, or NULL if it has not. */
const char *profi_tracing_failure(void);

/* The function whose number a log's entry gave, such as "cuMemcpyDtoHAsync_v2". */
const char *profi_driver_call_name(uint32_t call);

/* The number that records give this stream. False if tracing is off, or CUPTI does not know it. */
bool profi_tracing_stream_id(prof_stream stream, uint32_t *id);

bool profi_thread_is_capturing(void);

/* Whether any thread is capturing a graph, as far as tracing has seen. */
bool profi_process_is_capturing(void);

/* Tracing adds instructions to each kernel, which hardware counters would count. So kernels give no
 * records while this is set. It does nothing unless tracing is on. */
void profi_tracing_spare_kernels(bool spared);

/* Starts to track device memory, which needs tracing to be on. Returns false if CUPTI refuses. */
bool profi_tracing_track_memory(void);

/* Functions that CUPTI's callbacks call, on the program's threads. */
typedef struct {
    void (*before_kernel)(const char *symbol);
    void (*after_kernel)(const char *symbol);
    void (*before_teardown)(void); /* of a context */
} profi_tracing_hooks;

void profi_tracing_set_hooks(const profi_tracing_hooks *hooks);
