#include "collect/memory.h"

#include "cuda/gauges.h"

static void raise_peak(profi_instance *instance, uint64_t bytes)
{
    instance->memory[PROFI_PEAK_BYTES] = PROFI_MAX(instance->memory[PROFI_PEAK_BYTES], bytes);
}

void profi_on_memory(profi_collector *collector, profi_known_thread *thread,
                     const profi_entry *entry)
{
    uint64_t flags = profi_entry_number(entry), bytes = flags >> PROFI_MEMORY_FLAG_BITS;
    bool freed = flags & PROFI_MEMORY_FREED;
    collector->device_bytes += freed ? 0 - PROFI_MIN(bytes, collector->device_bytes) : bytes;
    profi_instance *owner = profi_known_owner(thread);
    if (owner) {
        owner->memory[freed ? PROFI_FREED_BYTES : PROFI_ALLOCATED_BYTES] += bytes;
        owner->memory[PROFI_MANAGED_BYTES] += !freed && flags & PROFI_MEMORY_MANAGED ? bytes : 0;
    }
    for (size_t i = 0; !freed && i < collector->threads.count; i++) {
        const profi_known_thread *any = profi_known_at(collector, i);
        if (any->innermost)
            raise_peak(any->innermost, collector->device_bytes);
        for (size_t at = 0; at < any->ranges.count; at++)
            raise_peak(profi_vector_pointer(&any->ranges, at), collector->device_bytes);
    }
}

void profi_memory_open(const profi_collector *collector, profi_instance *instance)
{
    instance->tracks_memory = true;
    for (int i = 0; i < PROFI_MEMORY_FIGURES; i++)
        instance->memory[i] = 0;
    raise_peak(instance, collector->device_bytes);
}

void profi_memory_pass(const profi_instance *from, profi_instance *to)
{
    for (int i = 0; to && i < PROFI_MEMORY_FIGURES; i++)
        if (i == PROFI_PEAK_BYTES)
            raise_peak(to, from->memory[i]);
        else
            to->memory[i] += from->memory[i];
}

void profi_memory_close(profi_collector *collector, profi_instance *instance)
{
    static const char *const counters[PROFI_MEMORY_FIGURES] = {
        "device_memory.peak_bytes", "device_memory.allocated_bytes", "device_memory.freed_bytes",
        "device_memory.managed_bytes"};
    bool known = collector->tracks_memory && profi_allocations_held().known;
    for (int i = 0; known && i < PROFI_MEMORY_FIGURES; i++) {
        const prof_name *name = profi_names_counter(&collector->recorder->names, counters[i],
                                                    PROF_COUNTER_UNSIGNED_INT);
        if (name)
            profi_instance_add_value(&collector->instances, instance, name,
                                     (profi_value){.u = instance->memory[i]});
        else
            profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
    }
    profi_memory_pass(instance, instance->parent);
}
