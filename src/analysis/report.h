/* The report, written from samples alone. */
#ifndef PROFI_REPORT_H
#define PROFI_REPORT_H

#include "core/sample.h"

typedef struct {
    prof_sample *regions;
    prof_sample *tree;
    prof_sample *kernels;
    prof_sample *devices;
    prof_sample *health;
    bool pending;
} profi_report_data;

/* Both expect the C locale. */
void profi_report_write_text(const profi_report_data *report, FILE *out);
void profi_report_write_json(const profi_report_data *report, FILE *out);

#endif
