/* What the rules have to go on, and how they report. findings.c has the table of rules. */
#pragma once

#include "analysis/idle/idle.h"

/* A finding needs this share of its device's span at stake, and at least this much time. */
#define PROFI_LEAST_PERCENT 2
#define PROFI_LEAST_STAKE_NS (100 * PROFI_US)

typedef struct {
    const profi_device_totals *totals;
    const profi_ledger *ledger;
    const profi_stake *stakes; /* as profi_idle_stakes() gives them */
    size_t stake_count;
    uint64_t span_ns;
} profi_examined_device;

typedef struct {
    uint64_t ns;    /* the most that could be gained */
    uint64_t count; /* of the gaps, launches or instances behind it */
    const profi_path *path;
    const prof_name *kernel;
    const profi_stack *stack;
    profi_period period; /* where a timeline shows it best; may be empty */
    const char *remedy;  /* NULL for the rule's own */
} profi_finding;

typedef struct {
    const profi_view *view;
    const profi_series *series;
    const prof_sample *processes;        /* or NULL */
    const profi_examined_device *device; /* for a rule about one device */
    /* The longest span of a device, or without one the length of the run. */
    uint64_t span_ns;
    /* By path id: the time that any device waited for the host in that path or inside it. */
    uint64_t *starved_ns;
    uint64_t *communication_ns; /* likewise: the time of the communication kernels launched there */
    uint64_t most_idle_ns;      /* of a device, for the host or a launch; UINT64_MAX if unknown */

    const struct profi_rule *rule; /* the one that is running */
    profi_vector found;
    bool out_of_memory;
} profi_examination;

bool profi_is_at_stake(const profi_examination *exam, uint64_t ns);

/* Adds a finding. The text says what was found, in one sentence, and then gives the evidence. */
void profi_find(profi_examination *exam, profi_finding finding, const char *format, ...)
    PROFI_PRINTF(3);

/* The largest gain among the findings so far, for the device that is being examined. */
uint64_t profi_largest_found_ns(const profi_examination *exam);

/* Pieces of a finding's text, with users' names escaped. */
typedef struct {
    char text[sizeof(profi_label) + 32];
} profi_phrase;

profi_phrase profi_phrase_region(const profi_examination *exam, const profi_path *path); /* "a" */
profi_phrase profi_phrase_in(const profi_examination *exam, const profi_path *path); /* in "a" */
profi_phrase profi_phrase_kernel(const prof_name *symbol);
profi_phrase profi_phrase_count(uint64_t count, const char *noun); /* 1 gap; 3,480 gaps */
profi_phrase profi_phrase_percent(uint64_t part, uint64_t whole);
profi_figure profi_phrase_time(const profi_examination *exam, uint64_t ns); /* since the start */

#define PROFI_NS(ns) profi_figure_ns(ns).text

typedef void profi_rule_function(profi_examination *exam);

/* Whether the rule has a finding about the whole run, or about a region of this path's name. */
bool profi_was_found(const profi_examination *exam, profi_rule_function *rule,
                     const profi_path *path);

/* device_rules.c */
profi_rule_function profi_rule_starved, profi_rule_launch_bound, profi_rule_synchronisation,
    profi_rule_blocking_copy, profi_rule_host_bound, profi_rule_late_start,
    profi_rule_short_operations, profi_rule_exposed_communication, profi_rule_small_grid;

/* run_rules.c */
profi_rule_function profi_rule_dominant_kernel, profi_rule_straggling_rank,
    profi_rule_straggling_thread, profi_rule_event_cost;

/* How much longer the slowest process works than a usual one; 0 if none stands out. */
uint64_t profi_straggler_ns(const prof_sample *processes);

/* outliers.c */
profi_rule_function profi_rule_outliers;
