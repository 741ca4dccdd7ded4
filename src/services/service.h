/* What a run can switch on. Each service is one file, which fills in a profi_service, and one row
 * of the table below. The run calls the hooks, and knows nothing else of it. */
#pragma once

#include "core/run_state.h"

/* Rows are loaded, prepared and started from the top, and attached and stopped from the bottom.
 * The trace file is the last that can fail to prepare, since creating it cannot be undone. */
#define PROFI_SERVICES(ROW)                                                                        \
    ROW(PROFI_STACKS_SERVICE, profi_stacks_service)                                                \
    ROW(PROFI_GPU_SERVICE, profi_gpu_service)                                                      \
    ROW(PROFI_COUNTERS_SERVICE, profi_counters_service)                                            \
    ROW(PROFI_SAMPLER_SERVICE, profi_sampler_service)                                              \
    ROW(PROFI_FLEET_SERVICE, profi_fleet_service)                                                  \
    ROW(PROFI_FLIGHT_SERVICE, profi_flight_service)                                                \
    ROW(PROFI_TRACE_SERVICE, profi_trace_service)                                                  \
    ROW(PROFI_SUBSCRIBERS_SERVICE, profi_subscribers_service)

#define PROFI_SERVICE_ID(id, service) id,
enum {
    PROFI_SERVICES(PROFI_SERVICE_ID) PROFI_SERVICE_COUNT
};

typedef struct profi_run profi_run;

/* For the field of prof_options at this offset. */
#define PROFI_OPTION_BIT(offset) (UINT64_C(1) << (offset) / sizeof(uint32_t))

typedef struct {
    uint64_t from_variables; /* the options that variables have switched on */
    /* A budget stands in for a bad value, so no earlier file may be deleted to meet it. */
    bool budget_is_guessed;
} profi_option_origins;

/* One prof_init or automatic start. The first creates a run, and later ones join it. */
typedef struct {
    prof_options options;
    profi_option_origins origins;
    bool insists;         /* a service that fails is an error, but holds no other back */
    bool nothing_has_run; /* CUDA is only now being initialised */
    bool awaits_cuda;     /* CUPTI must be left alone until the program initialises CUDA */
    bool is_first;        /* it has created the run */
    /* For each that was asked for: whether its libraries loaded, and if not, why. */
    profi_source_state events, kernels, counters, python_stacks, native_stacks;
    void *prepared[PROFI_SERVICE_COUNT]; /* by the rows above the one that is being prepared */
} profi_request;

/* How far a service has got with what it was given. Both counts only rise. */
typedef struct {
    uint64_t given, done;
    const char *complaint; /* the error for a flush that has waited in vain */
} profi_backlog;

/* A service's part of the health sample. */
typedef struct {
    profi_run_state *state;
    uint64_t working_bytes, flight_bytes;
} profi_usage;

/* Any hook may be NULL. Those that take `self` run only while the service has data in the run.
 * Those marked "locked" run under the run's lock, and must not touch a disk or call the user. */
typedef struct {
    /* An input feeds the collector. It stops before the last records are collected, and as soon as
     * the driver is about to shut down. Any other service stops after those records. */
    bool is_input;

    /* With no lock held at all: loads libraries. */
    void (*load)(profi_request *request);
    /* Does all that can fail, and changes nothing that the run uses. What it leaves in `prepared`
     * goes to `attach` if the start goes ahead, and else to `destroy`. */
    prof_status (*prepare)(profi_run *run, const profi_request *request, void **prepared);
    /* Locked, and before a new run has records. Without it, `prepared` becomes the data. */
    void (*attach)(profi_run *run, void *prepared);
    /* For each request, once threads can record. */
    void (*start)(profi_run *run, const profi_request *request);

    /* Locked, after each pass of the collector. Never waits. */
    void (*step)(void *self, profi_run *run);
    /* Locked. Fills in its part of the state that results and traces show. */
    void (*state)(void *self, profi_run *run, profi_run_state *state);
    /* Locked. These add what only the health sample shows: memory and state, then counters. */
    void (*usage)(void *self, profi_usage *usage);
    void (*counters)(void *self, prof_sample *health);
    /* Locked. What a flush and the run's end wait for. */
    profi_backlog (*backlog)(void *self, const profi_run *run);

    /* An input's can run twice. */
    void (*stop)(void *self, profi_run *run);
    /* On any thread, once nothing refers to the run. */
    void (*destroy)(void *self);

    /* In a forked child, where any lock may be held. `inherited` is the parent's data, or NULL. */
    void (*after_fork)(void *inherited);
    /* Once no run is left: undoes what it changed in the process. */
    void (*restore_process)(void);
} profi_service;

#define PROFI_DECLARE_SERVICE(id, service) extern PROFI_HIDDEN const profi_service service;
PROFI_SERVICES(PROFI_DECLARE_SERVICE)

extern PROFI_HIDDEN const profi_service *const profi_services[PROFI_SERVICE_COUNT];
