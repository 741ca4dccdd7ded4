/* Judges what the library gives under a fault, against what it gave in a run without one. */
#ifndef TEST_JUDGE_H
#define TEST_JUDGE_H

#include <gpuprof.h>

#include <stdbool.h>

/* In the parent, before each scenario. Its next child is the one without a fault. */
void judge_forget(void);
void judge_has_learnt(void);

/* Whose health may own up to a loss: a trace's, or with NULL the current run's. */
void judge_by_health_of(prof_trace *trace);
bool loss_is_admitted(void);
bool is_in_trouble(const prof_sample *source);

/* Whether it is PROF_OK. Anything else must come with a message, and only under a fault. */
bool succeeded(prof_status status);

/* The same, for a call whose failure explains why later results are incomplete. */
bool took_effect(prof_status status);

/* Each counter must be as it was, or be absent or a smaller sum with the loss admitted. */
void judge_sample(const char *label, const prof_sample *sample);

/* Judges the read and its result, and frees that. */
void judge_read(const char *label, prof_status status, prof_sample **sample);
#define JUDGE_READ(label, read, ...)                                                               \
    do {                                                                                           \
        prof_sample *result;                                                                       \
        judge_read(label, read(__VA_ARGS__, &result), &result);                                    \
    } while (0)

/* It must be no less than it was, unless a loss is admitted. */
void judge_amount(const char *label, double value);

#endif
