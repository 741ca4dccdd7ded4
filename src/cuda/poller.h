/* The one thread that queries events and flushes CUPTI, so that neither a reader nor the collector
 * can be held up inside the driver. */
#pragma once

#include "core/base.h"

/* Starts the thread unless it is running. With `tracing`, it also flushes CUPTI from now on.
 * Returns false if the system refuses a thread. */
bool profi_poller_start(bool tracing);
void profi_poller_stop(void);
void profi_poller_after_fork(void);

/* Asks for a poll and a flush now. */
void profi_poller_hurry(void);

/* Asks for both and waits a moment for them. Call it before a context is destroyed. */
void profi_poller_catch_up(void);

/* Says whether the collector is running out of room for launches that await their records. */
void profi_poller_set_crowded(bool crowded);

/* While set, CUPTI is flushed more often if it holds a batch. A region reaches the trace only with
 * its GPU work, and a killed process must lose few of them. */
void profi_poller_set_prompt(bool prompt);
