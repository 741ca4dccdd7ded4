/* For a build without CUPTI's profiling headers: loading fails, so the rest is never used. */
#include "cuda/metrics.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static prof_status absent(void)
{
    return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "this build has no hardware counters; build libgpuprof "
                                            "again with the CUDA Toolkit 12.8 or later");
}

/* clang-format off */
prof_status profi_metrics_load(void) { return absent(); }
prof_status profi_metric_set_create(const char *chip, const char *wanted, bool sampled, profi_metric_set *set) { return absent(); }
void profi_metric_set_free(profi_metric_set *set) {}
prof_status profi_metrics_list(const char *chip, const char *pattern, bool suffixes, void (*visit)(const profi_metric *)) { return absent(); }
prof_status profi_chip_of(uint32_t device, char chip[PROFI_CHIP_BYTES]) { return absent(); }
prof_status profi_ranges_open(profi_context context, const profi_metric_set *set, bool replays, profi_range_profiler **profiler) { return absent(); }
void profi_ranges_close(profi_range_profiler *profiler) {}
prof_status profi_ranges_begin_pass(profi_range_profiler *profiler, profi_gathering *gathering) { return absent(); }
prof_status profi_ranges_end_pass(profi_range_profiler *profiler, profi_gathering *gathering, double *values) { return absent(); }
prof_status profi_pm_open(uint32_t device, const profi_metric_set *set, uint64_t period_ns, profi_pm_sampler **sampler) { return absent(); }
void profi_pm_close(profi_pm_sampler *sampler) {}
prof_status profi_pm_drain(profi_pm_sampler *sampler, void (*visit)(void *, uint64_t, const double *), void *context, bool *overflowed) { return absent(); }
/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
