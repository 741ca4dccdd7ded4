#include "export/load.h"

static void double_periods(profi_load *load)
{
    for (size_t i = 0; i < PROFI_LOAD_PERIODS; i++) {
        profi_load_period old = load->periods[i];
        load->periods[i] = (profi_load_period){0};
        load->periods[i / 2].operation_ns += old.operation_ns;
        load->periods[i / 2].copied_bytes += old.copied_bytes;
    }
    load->period_bits++;
}

void profi_load_add(profi_load *load, const profi_operation *operation)
{
    if (operation->end_ns <= PROFI_MAX(operation->start_ns, load->start_ns))
        return;
    uint64_t from = PROFI_MAX(operation->start_ns, load->start_ns) - load->start_ns;
    uint64_t to = operation->end_ns - load->start_ns;
    while (PROFI_UNLIKELY(to >> load->period_bits >= PROFI_LOAD_PERIODS))
        double_periods(load);
    double bytes_per_ns = 0;
    if (operation->kind == PROFI_MEMCPY)
        bytes_per_ns = (double)operation->bytes / (double)(operation->end_ns - operation->start_ns);
    for (uint64_t period = from >> load->period_bits; from < to; period++) {
        uint64_t until = PROFI_MIN(to, (period + 1) << load->period_bits);
        load->periods[period].operation_ns += (double)(until - from);
        load->periods[period].copied_bytes += (double)(until - from) * bytes_per_ns;
        from = until;
    }
}
