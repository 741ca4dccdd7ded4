/* Ranges and spans, which lie outside a thread's nesting.
 *
 * A range owns what the thread that started it launches. A span owns what threads do while they are
 * in it: each such visit is an unlisted region of the visiting thread, which has the span's name
 * and passes its work on to the span. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_range_start, profi_on_range_end;
profi_entry_handler profi_on_span_begin, profi_on_span_adopt, profi_on_span_enter,
    profi_on_span_missed, profi_on_span_end;

/* The visit has been taken off the thread's nesting. */
void profi_spans_leave(profi_collector *collector, profi_known_thread *thread,
                       profi_instance *visit);

/* These count spans in `lost.unfinished`, each at most once: those that an ended thread is still
 * in, and at the end of the run, all that are open or entered. */
void profi_spans_count_entered(profi_collector *collector, const profi_known_thread *thread);
void profi_spans_count_open(profi_collector *collector);
