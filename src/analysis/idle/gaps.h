/* The devices' longest idle gaps, and what the host did in each. The gaps are known only once the
 * records have been summed, so the records around them must be given a second time. */
#pragma once

#include "analysis/views/views.h"

typedef struct {
    profi_period periods[PROFI_BUSY_GAPS]; /* the sink needs only the records that touch these */
    size_t count;

    struct profi_gap *gaps;
    profi_processes processes;
    uint64_t end_bits; /* a filter that turns most operations away at once */
    bool out_of_memory;
} profi_gap_search;

/* Finds the gaps, and returns the sink that looks for their causes. */
profi_sink profi_gap_search_begin(profi_gap_search *search, const profi_view *view,
                                  profi_processes processes);

/* Releases the search, and returns a row for each gap, named for the host's region. Times count
 * from `zero_ns`. The result goes through profi_sample_finish(). */
prof_sample *profi_gap_search_end(profi_gap_search *search, const profi_view *view,
                                  uint64_t zero_ns);
