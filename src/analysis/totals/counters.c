#include "analysis/totals/counters.h"

#include "core/text.h"
#include "cuda/metrics.h"

#include <math.h>
#include <string.h>

#define WARP 32
#define REGISTER_GRAIN 256
#define SCHEDULERS 4
#define BOUND_PERCENT 60
#define SHORT_OPERATION_NS 10000

#define REGION "region"
#define COUNT(name, unit, description, category)                                                   \
    {                                                                                              \
        name, PROF_COUNTER_UNSIGNED_INT, unit, description, category                               \
    }

/* clang-format off */
const prof_counter_info profi_built_in_counters[] = {
    COUNT("calls", "", "finished instances", REGION),
    COUNT("thread", "", "the system's id of an instance's thread", REGION),
    COUNT("host_ns", "ns", "wall time on the calling thread", REGION),
    COUNT("event_ns", "ns", "time between the two CUDA events", REGION),
    COUNT("gpu_ns", "ns", "summed durations of the operations launched", REGION),
    COUNT("gpu_span_ns", "ns", "from the first operation's start to the last one's end", REGION),
    COUNT("other_threads_gpu_ns", "ns", "work launched meanwhile by threads in no region", REGION),
    COUNT("sync_ns", "ns", "time blocked in synchronisation and blocking copies", REGION),
    COUNT("operations", "", "kernels, copies and sets", REGION),
    COUNT("kernels", "", "kernels launched", REGION),
    COUNT("memcpys", "", "copies launched", REGION),
    COUNT("memsets", "", "sets launched", REGION),
    COUNT("memcpy_bytes", "bytes", "bytes copied", REGION),
    COUNT("failed_launches", "", "launching calls that returned an error", REGION),
    COUNT("disturbed", "", "passes of counter collection that slowed it", REGION),
    COUNT("lost", "", "records lost in the whole run", REGION),
    {"energy_j", PROF_COUNTER_DOUBLE, "J", "the device's energy during a long region", REGION},
    COUNT("device_memory.peak_bytes", "bytes", "most device memory held while it was open", REGION),
    COUNT("device_memory.allocated_bytes", "bytes", "device memory that it allocated", REGION),
    COUNT("device_memory.managed_bytes", "bytes", "the managed part of that", REGION),
    COUNT("device_memory.freed_bytes", "bytes", "device memory that it freed", REGION),
    COUNT(PROFI_HELD_BYTES, "bytes", "device memory that the process holds", PROFI_MEMORY_CATEGORY),
    COUNT(PROFI_HELD_MANAGED_BYTES, "bytes", "the managed part of that", PROFI_MEMORY_CATEGORY),

    {"flops_per_second", PROF_COUNTER_DOUBLE, "FLOP/s", "the user's flops over GPU time", "derived"},
    {"bandwidth", PROF_COUNTER_THROUGHPUT, "bytes/s", "the user's bytes over GPU time", "derived"},
    {"bandwidth_of_peak", PROF_COUNTER_PERCENT, "%", "that, against the memory's peak", "derived"},
    {"memory_utilization", PROF_COUNTER_UTILIZATION_LEVEL, "", "use of memory bandwidth", "derived"},
    {"compute_utilization", PROF_COUNTER_UTILIZATION_LEVEL, "", "use of issue slots or tensor cores", "derived"},
    {"occupancy", PROF_COUNTER_PERCENT, "%", "a kernel's theoretical occupancy", "derived"},
    COUNT("occupancy_limit", "", "the PROF_LIMIT_* resource that sets it", "derived"),

    COUNT("registers", "", "registers of each thread of a kernel", "kernel"),
    COUNT("shared_bytes", "bytes", "shared memory of each block of a kernel", "kernel"),
    COUNT("grid_x", "", "size in x of the grid of a kernel's latest launch", "kernel"),
    COUNT("grid_y", "", "size in y of the grid of a kernel's latest launch", "kernel"),
    COUNT("grid_z", "", "size in z of the grid of a kernel's latest launch", "kernel"),
    COUNT("block_x", "", "size in x of the block of a kernel's latest launch", "kernel"),
    COUNT("block_y", "", "size in y of the block of a kernel's latest launch", "kernel"),
    COUNT("block_z", "", "size in z of the block of a kernel's latest launch", "kernel"),
    COUNT("device", "", "of a kernel's latest launch", "kernel"),
    COUNT("stream", "", "of a kernel's latest launch", "kernel"),
    COUNT("communication", "", "1 for a communication kernel", "kernel"),
    COUNT("block_limit.warps", "", "blocks on a multiprocessor that its warps allow", "derived"),
    COUNT("block_limit.blocks", "", "blocks on a multiprocessor that the hardware allows", "derived"),
    COUNT("block_limit.registers", "", "blocks on a multiprocessor that its registers allow", "derived"),
    COUNT("block_limit.shared_memory", "", "blocks on a multiprocessor that its shared memory allows", "derived"),
    COUNT("run_ns", "ns", "time since the run began", "run"),
    COUNT("communication_ns", "ns", "time in communication kernels", "run"),
    COUNT("id", "", "CUDA's number for a device", "device"),
    COUNT("kernel_ns", "ns", "summed durations of kernels", "device"),
    COUNT("memcpy_ns", "ns", "summed durations of copies", "device"),
    COUNT("memset_ns", "ns", "summed durations of sets", "device"),
    COUNT("memset_bytes", "bytes", "bytes set", "device"),
    COUNT("span_ns", "ns", "from a device's first operation to its last", "device"),
    COUNT("late_operations", "", "reported too late to count fully in busy_ns", "device"),
    {"utilization", PROF_COUNTER_PERCENT, "%", "busy_ns over span_ns", "device"},
    {"utilization_level", PROF_COUNTER_UTILIZATION_LEVEL, "", "the same, from 0 to 10", "device"},
    COUNT("busy_ns", "ns", "time in which a device ran anything", "device"),
    COUNT("launch_delay_ns", "ns", "from a kernel's launch to its start", "device"),
    {"memcpy_throughput", PROF_COUNTER_THROUGHPUT, "bytes/s", "bytes copied over copying time", "device"},
    {"peak_bandwidth", PROF_COUNTER_THROUGHPUT, "bytes/s", "the memory's clock times its width", "device"},
    COUNT("time_ns", "ns", "the time of each run of a measurement", "measurement"),
    COUNT("stable", "", "1 if the median settled in time", "measurement"),
    COUNT("method", "", "the PROF_METHOD_* that timed it", "measurement"),
    COUNT("passes", "", "runs made for hardware counters", "measurement"),
    COUNT("throttle_reasons", "", "NVML's reasons seen meanwhile, as bits", "measurement"),
    COUNT("median_ns", "ns", "the median time of a measurement's runs", "measurement"),
    {"noise", PROF_COUNTER_PERCENT, "%", "their interquartile range over their median", "measurement"},
};
/* clang-format on */

const size_t profi_built_in_count = PROFI_COUNT(profi_built_in_counters);

/* Only an instance's counters can clash, since in totals a user's counter always has a suffix. */
bool profi_counter_name_is_reserved(const char *name)
{
    for (size_t i = 0; i < profi_built_in_count; i++) {
        const prof_counter_info *info = &profi_built_in_counters[i];
        if (!strcmp(name, info->name) &&
            (!strcmp(info->category, REGION) || !strcmp(info->category, PROFI_MEMORY_CATEGORY)))
            return true;
    }
    return false;
}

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
        return (double)NAN;
    profi_sample_add(sample, "bandwidth", PROF_COUNTER_THROUGHPUT,
                     (profi_value){.u = (uint64_t)bandwidth});
    if (!peak)
        return (double)NAN;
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
