/* The page's timeline, which takes one walk of the trace. */
#pragma once

#include "export/timeline.h"
#include "report/page_detail.h"
#include "report/page_load.h"
#include "report/report.h"

typedef struct {
    uint16_t id; /* from 1 */
    uint32_t process;
    profi_group_key group;
    uint64_t taken_ns[PROFI_PAGE_BINS]; /* by all its slices, kept or not, but not inner regions */
} profi_page_track;

typedef struct {
    bool shown;
    profi_map groups[PROFI_GROUP_KINDS]; /* profi_page_track, by owner and number */
    profi_map titles;                    /* const prof_name *, by owner and id */
} profi_page_process;

typedef struct {
    prof_trace *trace;
    profi_period window; /* that was asked for */
    profi_period extent; /* the part of the run that lies in the window */
    profi_time_axis axis;
    profi_page_process *processes;
    profi_vector tracks; /* profi_page_track *, by id */
    size_t most_of_kind; /* tracks in one process */
    size_t title_count;
    uint64_t without_track; /* slices */
    profi_detail detail;
    profi_utilization utilization;
    bool out_of_memory;
} profi_page_timeline;

/* Free it whether or not this fails. */
prof_status profi_page_timeline_build(profi_page_timeline *line, prof_trace *trace,
                                      const profi_report_data *report);
void profi_page_timeline_free(profi_page_timeline *line);

/* Writes a JSON object, once. Its times count from the start of the run. */
prof_status profi_page_timeline_write(profi_page_timeline *line, const profi_labels *labels,
                                      FILE *out);
