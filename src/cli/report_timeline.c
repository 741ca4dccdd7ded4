/* How busy each device was in each of a fixed number of equal slices of time. */
#include "cli/report_parts.h"

#include <inttypes.h>
#include <stdlib.h>

#define SLICES 1000

typedef struct {
    uint64_t start_ns, slice_ns;
    profi_map devices;
} timeline;

typedef struct {
    const timeline *axis;
    uint64_t busy_ns[SLICES];
    profi_busy busy;
} series;

/* The difference is the time in which only communication ran. */
typedef struct {
    series all, without_communication;
} device_series;

static void add_stretch(void *context, profi_period stretch)
{
    series *to = context;
    uint64_t slice_ns = to->axis->slice_ns, end_ns = stretch.end_ns - to->axis->start_ns;
    for (uint64_t at_ns = stretch.start_ns - to->axis->start_ns;
         at_ns < end_ns && at_ns / slice_ns < SLICES;) {
        uint64_t slice = at_ns / slice_ns, next_ns = PROFI_MIN((slice + 1) * slice_ns, end_ns);
        to->busy_ns[slice] += next_ns - at_ns;
        at_ns = next_ns;
    }
}

static void begin_series(series *to, const timeline *axis)
{
    to->axis = axis;
    to->busy.forgotten = add_stretch;
    to->busy.context = to;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    (void)origin;
    device_series *device = profi_map_get(&((timeline *)context)->devices, operation->device);
    if (!device) /* the summing walk had no memory for it */
        return;
    profi_busy_add(&device->all.busy, operation->start_ns, operation->end_ns);
    if (!profi_kernel_is_communication(operation->symbol->text))
        profi_busy_add(&device->without_communication.busy, operation->start_ns, operation->end_ns);
}

static void finish_series(series *from, const char *key, FILE *out)
{
    profi_busy_settle(&from->busy);
    profi_busy_forget(&from->busy, from->busy.stretch_count);
    profi_busy_free(&from->busy);
    fprintf(out, ", \"%s\": ", key);
    for (size_t i = 0; i < SLICES; i++)
        fprintf(out, "%c%" PRIu64, i ? ',' : '[', from->busy_ns[i]);
    fputc(']', out);
}

void cli_write_timeline(prof_trace *trace, FILE *out)
{
    const profi_map *devices = &trace->totals.devices;
    if (!devices->count) {
        fputs("null", out);
        return;
    }
    timeline axis = {.start_ns = UINT64_MAX};
    uint64_t end_ns = 0;
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor));) {
        axis.start_ns = PROFI_MIN(axis.start_ns, device->busy.first_ns);
        end_ns = PROFI_MAX(end_ns, device->busy.last_ns);
        device_series *both = cli_map_entry(&axis.devices, device->id, sizeof *both);
        begin_series(&both->all, &axis);
        begin_series(&both->without_communication, &axis);
    }
    axis.slice_ns = (end_ns - axis.start_ns) / SLICES + 1;
    cli_check(
        profi_trace_walk(trace, trace->window, &(profi_sink){&axis, .operation = on_operation}));

    fprintf(out, "{\"start_ns\": %" PRIu64 ", \"slice_ns\": %" PRIu64 ", \"devices\": ",
            axis.start_ns - PROFI_MIN(trace->run.start_ns, axis.start_ns), axis.slice_ns);
    char separator = '[';
    for (uint32_t cursor = 0; (device = profi_map_next(devices, &cursor)); separator = ',') {
        device_series *both = profi_map_get(&axis.devices, device->id);
        fprintf(out, "%c{\"id\": %" PRIu32, separator, device->id);
        finish_series(&both->all, "busy_ns", out);
        finish_series(&both->without_communication, "compute_ns", out);
        fputc('}', out);
    }
    fputs("]}", out);
    profi_map_free(&axis.devices, free);
}
