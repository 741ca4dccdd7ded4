/* The frame of every reading call. */
#ifndef PROFI_READING_H
#define PROFI_READING_H

#include "runtime/run.h"

/* Takes the current run, locks it and collects. Only on PROF_OK is there anything to end. */
prof_status profi_reading_begin(profi_run **run);
void profi_reading_end(profi_run *run);

/* Hands the sample over, and returns `waited` unless that fails. */
static inline prof_status profi_reading_give(prof_sample *sample, prof_status waited,
                                             prof_sample **result)
{
    prof_status status = profi_sample_finish(sample, result);
    return status == PROF_OK ? waited : status;
}

#endif
