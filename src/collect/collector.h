/* Thread logs and activity batches in, records out. For one thread at a time. */
#pragma once

#include "collect/state.h"

void profi_collector_init(profi_collector *collector, profi_recorder *recorder, profi_sink sink);
void profi_collector_destroy(profi_collector *collector);

/* Takes in everything that is ready. Returns how many bytes that was. */
uint64_t profi_collector_pass(profi_collector *collector);

/* Regions that start from now on will have their GPU work measured. So will the open ones, if no
 * GPU work can have run yet. */
void profi_collector_begin_tracing(profi_collector *collector, bool nothing_has_run);

/* No more records will come, so any that have not come by now are lost. */
void profi_collector_end_tracing(profi_collector *collector);

/* The same, for the times of events as well as for records. */
void profi_collector_end_gpu_work(profi_collector *collector);

/* The program's calls are out of sight from now on, so its graphs and memory are not known. */
void profi_collector_forget_device(profi_collector *collector);

/* Whether a launch made up to this time still awaits its records. Thread 0 means any thread. */
bool profi_collector_launches_pending(const profi_collector *collector, uint32_t thread_id,
                                      uint64_t ns);

/* The same, for launches of graphs that may replay a region of this name. */
bool profi_collector_replays_pending(const profi_collector *collector, const prof_name *name,
                                     uint64_t ns);

/* The instance that this thread closed last; else the newest of any thread; else NULL. */
profi_instance *profi_collector_last(const profi_collector *collector, const prof_name *name,
                                     uint32_t thread_id);

/* Whether a living thread other than this one has recorded in the last moments. */
bool profi_collector_others_active(const profi_collector *collector, uint32_t thread_id);

uint64_t profi_collector_bytes(const profi_collector *collector);
