/* The one thread that queries events and flushes CUPTI, so that neither a reader nor the collector
 * can be held up inside the driver. */
#ifndef PROFI_POLLER_H
#define PROFI_POLLER_H

#include "core/base.h"

/* Starts the thread, or if it runs, adds tracing to its work. False if no thread can be made. */
bool profi_poller_start(bool tracing);
void profi_poller_stop(void);
void profi_poller_after_fork(void);

/* Asks for a poll and a flush now. */
void profi_poller_hurry(void);

/* The same, and waits a moment for them: a context is about to be destroyed. */
void profi_poller_catch_up(void);

/* Says whether the collector is running out of room for launches that await their records. */
void profi_poller_set_crowded(bool crowded);

#endif
