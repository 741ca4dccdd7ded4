/* The gate of `gpuprof diff`: whether a comparison shows a slowdown above a limit, rules one out,
 * or does neither. */
#pragma once

#include "analysis/diff/comparison.h"

#define PROFI_USUAL_SMALL_PERCENT 0.5

typedef struct {
    profi_outcome outcome;           /* PROFI_PASSED for a remark */
    const profi_change *row;         /* or NULL */
    const profi_compared_rank *rank; /* or NULL */
    const char *file;                /* or NULL */
    char text[256];                  /* it has no text of the user's */
} profi_reason;

/* Set the first two fields. */
typedef struct {
    double limit_percent; /* of a row's time */
    double small_percent; /* of the run's measured time; a change that adds less does not matter */

    profi_outcome outcome;
    size_t compared;                            /* rows that both sides have */
    size_t counts[PROFI_FAILED + 1];            /* of reasons, by outcome */
    profi_reason reasons[PROFI_FAILED + 1][10]; /* the first few of them */
} profi_judgement;

/* Also sets each row's outcome. */
void profi_judge(const profi_comparison *comparison, profi_judgement *judgement);

/* Adds a reason, with the text that the format gives. */
void profi_judgement_add(profi_judgement *judgement, profi_reason reason, const char *format, ...)
    PROFI_PRINTF(3);
