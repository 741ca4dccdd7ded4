#include "analysis/derived.h"

#include "core/text.h"
#include "cuda/metrics.h"

#include <math.h>
#include <string.h>

#define WARP 32
#define REGISTER_GRAIN 256
#define SCHEDULERS 4
#define BOUND_PERCENT 60
#define SHORT_OPERATION_NS 10000

bool profi_rates_add(profi_rates *rates, const profi_region *region, uint64_t ns)
{
    static const char *const names[PROFI_AMOUNTS] = {"flops", "bytes"};
    const profi_user_value *values = region->values.items;
    bool found = false;
    for (size_t i = 0; i < region->values.count; i++) {
        for (int amount = 0; amount < PROFI_AMOUNTS; amount++) {
            if (!values[i].recordings || strcmp(values[i].name->text, names[amount]) != 0)
                continue;
            rates->amounts[amount] +=
                profi_value_as_double(values[i].name->counter_type, values[i].value);
            rates->ns[amount] += ns;
            found = true;
        }
    }
    return found;
}

/* NaN if it is absent. */
static double figure(const prof_sample *sample, const char *name, const char *suffix)
{
    char full[128];
    snprintf(full, sizeof full, "%s%s", name, suffix);
    const prof_counter *counter = prof_sample_find(sample, full);
    return counter ? profi_value_as_double(counter->type, counter->value) : (double)NAN;
}

static void add_percent(prof_sample *sample, const char *name, double percent)
{
    profi_sample_add(sample, name, PROF_COUNTER_PERCENT, (profi_value){.d = percent});
}

static void add_level(prof_sample *sample, const char *name, double percent)
{
    if (percent >= 0)
        profi_sample_add(sample, name, PROF_COUNTER_UTILIZATION_LEVEL,
                         (profi_value){.u = (uint64_t)fmin(percent / 10 + 0.5, 10)});
}

/* Returns the share of the peak bandwidth, or NaN. */
static double add_rates(prof_sample *sample, const profi_rates *rates, uint64_t peak)
{
    if (rates->ns[PROFI_FLOPS])
        profi_sample_add(
            sample, "flops_per_second", PROF_COUNTER_DOUBLE,
            (profi_value){.d = rates->amounts[PROFI_FLOPS] * 1e9 / (double)rates->ns[PROFI_FLOPS]});
    double bandwidth = rates->amounts[PROFI_BYTES] * 1e9 / (double)rates->ns[PROFI_BYTES];
    if (!(bandwidth >= 0 && bandwidth < 0x1p64))
        return NAN;
    profi_sample_add(sample, "bandwidth", PROF_COUNTER_THROUGHPUT,
                     (profi_value){.u = (uint64_t)bandwidth});
    if (!peak)
        return NAN;
    add_percent(sample, "bandwidth_of_peak", 100 * bandwidth / (double)peak);
    return 100 * bandwidth / (double)peak;
}

/* Short operations that leave the GPU idle for most of the time from the first to the last. */
static bool say_if_launch_bound(const prof_sample *sample, char *verdict, size_t size)
{
    double operations = figure(sample, "operations", ""),
           gpu_ns = figure(sample, "gpu_ns", ".total");
    double busy = 100 * figure(sample, "gpu_ns", ".mean") / figure(sample, "gpu_span_ns", ".mean");
    if (!(gpu_ns / operations < SHORT_OPERATION_NS && busy < 50))
        return false;
    snprintf(verdict, size,
             "launch-bound: operations of %.1f us keep the GPU busy %.0f%% of the time",
             gpu_ns / operations / 1000, busy);
    return true;
}

static void give_verdict(prof_sample *sample, double memory, double compute, double occupancy)
{
    char verdict[160] = "";
    int used = 0;
    locale_t callers = profi_c_locale_begin();
    if (memory >= BOUND_PERCENT && isnan(compute))
        snprintf(verdict, sizeof verdict, "memory-bound: %.0f%% of peak bandwidth", memory);
    else if (fmax(memory, compute) >= BOUND_PERCENT ||
             !say_if_launch_bound(sample, verdict, sizeof verdict)) {
        const char *bound = fmax(memory, compute) < BOUND_PERCENT ? "latency"
                            : memory >= compute                   ? "memory"
                                                                  : "compute";
        if (memory >= 0 && compute >= 0)
            used = snprintf(verdict, sizeof verdict,
                            "%s-bound: memory at %.0f%% and compute at %.0f%% of peak", bound,
                            memory, compute);
    }
    if (used && occupancy >= 0)
        snprintf(verdict + used, sizeof verdict - (size_t)used, ", occupancy %.0f%%", occupancy);
    profi_c_locale_end(callers);
    if (*verdict)
        profi_sample_set_verdict(sample, verdict);
}

void profi_derive(prof_sample *sample, const char *suffix, const profi_rates *rates,
                  const profi_device_identity *device)
{
    double stated = rates ? add_rates(sample, rates, profi_peak_bandwidth(device)) : (double)NAN;
    /* A range also holds the gaps around its kernels, so shares are taken of the kernels' time. */
    double active = figure(sample, "sm__cycles_active" PROFI_OF_ELAPSED, suffix) / 100;
    double scale = figure(sample, "sm__cycles_elapsed.max", suffix) /
                   figure(sample, "sm__cycles_active.max", suffix);
    double dram = figure(sample, "dram__throughput" PROFI_OF_ELAPSED, suffix);
    /* More traffic than the kernels had time for is that of copies, which take the whole range. */
    dram *= scale * dram > 100 ? 1 : scale;
    double issue = scale * active * figure(sample, "smsp__issue_active" PROFI_OF_ACTIVE, suffix);
    double tensor =
        scale * figure(sample, "sm__pipe_tensor_cycles_active" PROFI_OF_ELAPSED, suffix);
    double memory = isnan(dram) ? stated : dram, compute = fmax(issue, tensor);
    add_level(sample, "memory_utilization", memory);
    add_level(sample, "compute_utilization", compute);
    if (rates || !isnan(dram))
        give_verdict(sample, memory, compute,
                     figure(sample, "sm__warps_active" PROFI_OF_ACTIVE, suffix));
}

static uint64_t round_up(uint64_t number, uint64_t grain)
{
    return (number + grain - 1) / grain * grain;
}

void profi_derive_occupancy(prof_sample *sample, const profi_shape *shape,
                            const profi_device_identity *device)
{
    const uint64_t *has = device->properties;
    uint64_t threads = (uint64_t)shape->block[0] * shape->block[1] * shape->block[2];
    uint64_t warps = round_up(threads, WARP) / WARP, warp_slots = has[PROFI_THREADS_PER_SM] / WARP;
    if (!warps || !warp_slots)
        return;
    uint64_t warp_registers = round_up((uint64_t)shape->registers * WARP, REGISTER_GRAIN);
    uint64_t shared = round_up(shape->shared_bytes + has[PROFI_RESERVED_SHARED_BYTES],
                               has[PROFI_CAPABILITY_MAJOR] >= 8 ? 128 : 256);
    const struct {
        const char *counter;
        uint64_t blocks;
    } limits[] = {
        {"block_limit.warps", warp_slots / warps},
        {"block_limit.blocks", has[PROFI_BLOCKS_PER_SM]},
        {"block_limit.registers", warp_registers ? has[PROFI_REGISTERS_PER_SM] / SCHEDULERS /
                                                       warp_registers * SCHEDULERS / warps
                                                 : UINT64_MAX},
        {"block_limit.shared_memory",
         shared ? has[PROFI_SHARED_BYTES_PER_SM] / shared : UINT64_MAX},
    };
    size_t tightest = 0;
    for (size_t i = 0; i < PROFI_COUNT(limits); i++) {
        if (limits[i].blocks != UINT64_MAX)
            profi_sample_add_uint(sample, limits[i].counter, limits[i].blocks);
        tightest = limits[i].blocks < limits[tightest].blocks ? i : tightest;
    }
    profi_sample_add_uint(sample, "occupancy_limit", PROF_LIMIT_WARPS + tightest);
    add_percent(sample, "occupancy",
                100.0 * (double)(limits[tightest].blocks * warps) / (double)warp_slots);
}
