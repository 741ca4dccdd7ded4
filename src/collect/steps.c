#include "collect/steps.h"

#include "collect/last.h"

const profi_path *profi_step_catch_all_path(profi_collector *collector,
                                            const profi_instance *parent, prof_name *name)
{
    bool recursive = false;
    for (; parent; parent = parent->parent)
        recursive |= parent->region.path->name == name;
    if (name != collector->recorder->names.other)
        profi_names_fold(&collector->recorder->names);
    return profi_paths_catch_all(&collector->paths, name, recursive);
}

void profi_step_finish(profi_collector *collector, profi_known_thread *thread,
                       profi_instance *instance, profi_pair *pair, uint64_t end_ns)
{
    instance->region.host_ns = end_ns - PROFI_MIN(instance->region.start_ns, end_ns);
    if (PROFI_UNLIKELY(instance->graphs.count) &&
        profi_graphs_take_region(&collector->graphs, &thread->captures, instance)) {
        /* Work that ran needs an instance to count in. The values belong to the replays. */
        instance->unlisted = !instance->ran_work_in_capture;
        instance->region.values.count = 0;
    }
    if (PROFI_UNLIKELY(instance->tracks_memory))
        profi_memory_close(collector, instance);
    if (PROFI_LIKELY(!instance->unlisted))
        profi_last_keep(collector, thread, instance);
    profi_instance_close(&collector->instances, instance, pair);
}
