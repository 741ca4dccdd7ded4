/* The report: a set of samples, and the ways to write it. */
#ifndef PROFI_REPORT_H
#define PROFI_REPORT_H

#include "analysis/views.h"

typedef struct {
    prof_sample *regions;
    prof_sample *tree;
    prof_sample *kernels;
    prof_sample *transfers;
    prof_sample *devices;
    prof_sample *health;
    bool pending;
} profi_report_data;

/* Free it whether or not this fails. */
prof_status profi_report_build(const profi_view *view, profi_report_data *report);
void profi_report_free(profi_report_data *report);

prof_status profi_report_check(prof_report_format format, FILE *out);
prof_status profi_report_write(const profi_report_data *report, prof_report_format format,
                               FILE *out);

/* Both expect the C locale. */
void profi_report_write_text(const profi_report_data *report, FILE *out);
void profi_report_write_json(const profi_report_data *report, FILE *out);

#endif
