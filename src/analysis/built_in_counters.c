#include "analysis/built_in_counters.h"

#include <string.h>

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
    COUNT("communication", "", "1 for an NCCL kernel", "kernel"),
    COUNT("block_limit.warps", "", "blocks on a multiprocessor that its warps allow", "derived"),
    COUNT("block_limit.blocks", "", "blocks on a multiprocessor that the hardware allows", "derived"),
    COUNT("block_limit.registers", "", "blocks on a multiprocessor that its registers allow", "derived"),
    COUNT("block_limit.shared_memory", "", "blocks on a multiprocessor that its shared memory allows", "derived"),
    COUNT("run_ns", "ns", "time since the run began", "run"),
    COUNT("communication_ns", "ns", "time in NCCL kernels", "run"),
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
