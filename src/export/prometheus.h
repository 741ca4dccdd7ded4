/* Totals in Prometheus's text format, from a trace or a live run. */
#ifndef PROFI_EXPORT_PROMETHEUS_H
#define PROFI_EXPORT_PROMETHEUS_H

#include "export/digest.h"

/* What a live run's metrics have that a trace's lack. */
typedef struct {
    const char *name; /* labels every series, to keep it apart from other processes' */
    int32_t rank;
    uint32_t pid;
    bool running;
    uint64_t wall_ns, period_ns, failures;
} profi_live_process;

/* For a digest that has been described. Free *text whether or not this fails. */
prof_status profi_prometheus_live_text(const profi_digest *digest,
                                       const profi_live_process *process, char **text,
                                       size_t *size);

#endif
