#include "report/page_load.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const profi_time_axis *axis;
    uint64_t busy_ns[PROFI_PAGE_BINS];
    profi_busy busy;
} series;

/* The difference of the two is the time in which only communication ran. */
typedef struct {
    series all, without_communication;
} device_series;

void profi_bins_add(uint64_t bins[PROFI_PAGE_BINS], const profi_time_axis *axis,
                    profi_period period)
{
    uint64_t at_ns = PROFI_MAX(period.start_ns, axis->start_ns) - axis->start_ns;
    uint64_t end_ns = PROFI_MAX(period.end_ns, axis->start_ns) - axis->start_ns;
    for (uint64_t bin = at_ns / axis->bin_ns; at_ns < end_ns && bin < PROFI_PAGE_BINS; bin++) {
        uint64_t next_ns = PROFI_MIN((bin + 1) * axis->bin_ns, end_ns);
        bins[bin] += next_ns - at_ns;
        at_ns = next_ns;
    }
}

static void add_stretch(void *context, profi_period stretch)
{
    series *to = context;
    profi_bins_add(to->busy_ns, to->axis, stretch);
}

static void begin_series(series *to, const profi_time_axis *axis)
{
    to->axis = axis;
    to->busy.forgotten = add_stretch;
    to->busy.context = to;
}

bool profi_utilization_add_device(profi_utilization *load, const profi_device_totals *device)
{
    bool is_first = !load->devices.count;
    device_series *both = profi_map_ensure(&load->devices, device->id, sizeof *both);
    if (!both)
        return false;
    begin_series(&both->all, &load->axis);
    begin_series(&both->without_communication, &load->axis);
    if (is_first || device->busy.first_ns < load->span.start_ns)
        load->span.start_ns = device->busy.first_ns;
    load->span.end_ns = PROFI_MAX(load->span.end_ns, device->busy.last_ns);
    load->axis = profi_time_axis_of(load->span);
    return true;
}

void profi_utilization_add(profi_utilization *load, const profi_operation *operation)
{
    device_series *device = profi_map_get(&load->devices, operation->device);
    if (!device)
        return;
    profi_busy_add(&device->all.busy, operation->start_ns, operation->end_ns);
    if (!profi_kernel_is_communication(operation->symbol))
        profi_busy_add(&device->without_communication.busy, operation->start_ns, operation->end_ns);
}

static void write_series(series *from, const char *key, FILE *out)
{
    profi_busy_settle(&from->busy);
    profi_busy_forget(&from->busy, from->busy.stretch_count);
    fprintf(out, ", \"%s\": ", key);
    for (size_t i = 0; i < PROFI_PAGE_BINS; i++)
        fprintf(out, "%c%" PRIu64, i ? ',' : '[', from->busy_ns[i]);
    fputc(']', out);
}

void profi_utilization_write(profi_utilization *load, const prof_trace *trace, FILE *out)
{
    if (!load->devices.count) {
        fputs("null", out);
        return;
    }
    fprintf(out, "{\"start_ns\": %" PRId64 ", \"bin_ns\": %" PRIu64 ", \"devices\": ",
            (int64_t)(load->axis.start_ns - trace->run.start_ns), load->axis.bin_ns);
    char separator = '[';
    const profi_map_slot *slot;
    for (uint32_t cursor = 0; (slot = profi_map_next_slot(&load->devices, &cursor));
         separator = ',') {
        device_series *both = slot->value;
        fprintf(out, "%c{\"id\": %" PRIu64, separator, slot->key);
        write_series(&both->all, "busy_ns", out);
        write_series(&both->without_communication, "compute_ns", out);
        fputc('}', out);
    }
    fputs("]}", out);
}

static void free_device(void *pointer)
{
    device_series *both = pointer;
    profi_busy_free(&both->all.busy);
    profi_busy_free(&both->without_communication.busy);
    free(both);
}

void profi_utilization_free(profi_utilization *load)
{
    profi_map_free(&load->devices, free_device);
}
