#include "services/complaints.h"

#include "core/text.h"
#include "record/python.h"
#include "services/run.h"
#include "trace/output.h"

#define MOST_COMPLAINTS 64
#define NO_SERVICE (-1)

typedef struct {
    const char *variable;
    uint64_t bit;
    profi_source source;
    int service;        /* whose preparation can fail */
    bool all_must_work; /* a warning of the source counts too */
} wish;

#define WISH(field, name) "GPUPROF_" name, PROFI_OPTION_BIT(offsetof(prof_options, field))

/* Of those with one source, only the first that is set complains. */
static const wish wishes[] = {
    {WISH(output, "OUTPUT"), PROFI_SOURCE_TRACE, PROFI_TRACE_SERVICE, true},
    {WISH(flight_output, "FLIGHT_OUTPUT"), PROFI_SOURCE_FLIGHT, PROFI_FLIGHT_SERVICE, true},
    {WISH(flight_when, "FLIGHT_WHEN"), PROFI_SOURCE_FLIGHT, PROFI_FLIGHT_SERVICE, true},
    {WISH(prometheus, "PROMETHEUS"), PROFI_SOURCE_PROMETHEUS, PROFI_FLEET_SERVICE, true},
    {WISH(events, "EVENTS"), PROFI_SOURCE_EVENTS, NO_SERVICE, false},
    {WISH(cupti_path, "CUPTI_PATH"), PROFI_SOURCE_KERNELS, NO_SERVICE, false},
    {WISH(kernels, "KERNELS"), PROFI_SOURCE_KERNELS, NO_SERVICE, false},
    {WISH(capture, "CAPTURE"), PROFI_SOURCE_KERNELS, NO_SERVICE, false},
    {WISH(metrics, "METRICS"), PROFI_SOURCE_COUNTERS, NO_SERVICE, true},
    {WISH(metric_regions, "METRIC_REGIONS"), PROFI_SOURCE_COUNTERS, NO_SERVICE, true},
    {WISH(metric_kernels, "METRIC_KERNELS"), PROFI_SOURCE_COUNTERS, NO_SERVICE, true},
    {WISH(sample, "SAMPLE"), PROFI_SOURCE_SAMPLING, NO_SERVICE, true},
    {WISH(stacks, "STACKS"), PROFI_SOURCE_STACKS, NO_SERVICE, false},
};

static bool is_new(const char *variable)
{
    static _Atomic uint64_t said[MOST_COMPLAINTS];
    uint64_t key = 0;
    for (const char *at = variable; *at; at++)
        key = (key + (uint8_t)*at) * PROFI_GOLDEN_RATIO;
    key |= 1;
    for (size_t i = 0; i < MOST_COMPLAINTS; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&said[i], &found, key))
            return true;
        if (found == key)
            break;
    }
    return false;
}

void profi_complain(const char *variable, const char *message)
{
    PROFI_KEEP_ERRNO();
    char line[2 * PROFI_MESSAGE_BYTES];
    if (!is_new(variable) || !profi_trace_list_once(message))
        return;
    snprintf(line, sizeof line, "gpuprof: warning: %.*s\n", (int)sizeof line - 32, message);
    profi_write_to_stderr(line);
}

static void complain_of(const wish *asked, const char *reason)
{
    char message[PROFI_MESSAGE_BYTES + 64];
    /* `gpuprof run` tells of its trace itself, and asks every process for Python's stacks. */
    if (profi_trace_has_list() &&
        (asked->source == PROFI_SOURCE_TRACE || !strcmp(reason, PROFI_NO_PYTHON)))
        return;
    snprintf(message, sizeof message, "%s cannot be honoured: %s", asked->variable, reason);
    profi_complain(asked->variable, message);
}

void profi_complain_of_service(const profi_request *request, int service)
{
    for (const wish *each = wishes; each < wishes + PROFI_COUNT(wishes); each++)
        if (each->service == service && request->origins.from_variables & each->bit) {
            complain_of(each, profi_last_error());
            return;
        }
}

/* Some sources come on only when the program uses CUDA, and a warning may pass. */
static bool has_failed(const wish *asked, const profi_source_state *source,
                       const profi_request *request)
{
    if (!*source->reason)
        return false;
    if (request)
        return !source->on && !(request->awaits_cuda && asked->source == PROFI_SOURCE_KERNELS);
    bool is_listed = asked->source == PROFI_SOURCE_FLIGHT && profi_trace_has_list();
    return !is_listed && (!source->on || (source->warning && asked->all_must_work));
}

void profi_complain_of_sources(profi_run *run, const profi_request *request)
{
    run->origins.from_variables |= request ? request->origins.from_variables : 0;
    if (!run->origins.from_variables)
        return;
    profi_run_state state = {0};
    profi_run_lock(run);
    profi_run_describe(run, &state);
    bool is_kernels_wanted = !run->kernels_held_off && run->options.kernels == PROF_ON;
    profi_run_unlock(run);
    for (const wish *each = wishes; each < wishes + PROFI_COUNT(wishes); each++) {
        profi_source_state *source = &state.sources[each->source];
        bool needs_kernels = each->bit == PROFI_OPTION_BIT(offsetof(prof_options, capture));
        if (!(run->origins.from_variables & each->bit) || !has_failed(each, source, request) ||
            (each->source == PROFI_SOURCE_KERNELS && !is_kernels_wanted && !needs_kernels))
            continue;
        complain_of(each, source->reason);
        *source->reason = '\0';
    }
}
