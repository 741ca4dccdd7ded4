/* The titles of threads and streams, for timelines. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_title;

/* These make a thread's name in the system its title, unless NVTX has given it one. */
void profi_titles_begin_thread(profi_collector *collector, const profi_log *log);
void profi_titles_end_thread(profi_collector *collector, const profi_log *log);

/* Gives out the titles again, for a part of the run that lacks their first records. */
void profi_titles_repeat(const profi_collector *collector, size_t most, const profi_sink *sink);
