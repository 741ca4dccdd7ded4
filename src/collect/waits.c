#include "collect/waits.h"

#include "cuda/tracing.h"

#include <string.h>

const prof_name *profi_waits_call_name(const profi_collector *collector, uint32_t call)
{
    /* Suffixes such as "_v2" and "_ptsz" are not part of the name that a programmer knows. */
    const char *function = profi_driver_call_name(call);
    return profi_names_kernel(&collector->recorder->names, function, strcspn(function, "_"));
}

void profi_waits_add(profi_collector *collector, profi_instance *owner, profi_sync wait,
                     uint32_t call)
{
    wait.call = profi_waits_call_name(collector, call);
    if (owner && owner->role != PROFI_ROLE_OTHERS_SHARE)
        owner->region.work.sync_ns += wait.ns;
    PROFI_EMIT(&collector->sink, sync, &wait);
}

void profi_on_sync(profi_collector *collector, profi_known_thread *thread, const profi_entry *entry)
{
    uint32_t flags = (uint32_t)profi_known_take_argument(thread);
    profi_instance *owner = profi_known_owner(thread);
    uint64_t end_ns = profi_known_time(collector, thread, entry->value + profi_entry_number(entry));
    uint64_t start_ns = profi_clock_ns(&collector->clock, entry->value);
    start_ns = PROFI_MIN(PROFI_MAX(start_ns, owner ? owner->region.start_ns : 0), end_ns);
    profi_sync wait = {profi_path_or_root(collector, owner),
                       start_ns,
                       end_ns - start_ns,
                       thread->id,
                       .cause = flags & PROFI_LAUNCH_BLOCKS ? PROFI_WAIT_SYNCHRONOUS_COPY
                                                            : PROFI_WAIT_SYNCHRONISING_CALL,
                       .stack = profi_known_take_stack(thread)};
    profi_waits_add(collector, owner, wait, profi_launch_call(flags));
}

bool profi_waits_find_open(const profi_collector *collector, const profi_known_thread *thread,
                           profi_open_note *wait)
{
    uint64_t ticks = thread->log ? atomic_load(&thread->log->waiting_ticks) : 0;
    /* The region of a wait that began after the last pass may not have been read. */
    if (!ticks || ticks > collector->clock.latest.ticks)
        return false;
    uint32_t call = profi_launch_call(atomic_load(&thread->log->waiting_flags));
    *wait = (profi_open_note){.path = profi_path_or_root(collector, profi_known_owner(thread)),
                              .name = profi_waits_call_name(collector, call),
                              .stack = atomic_load(&thread->log->waiting_stack),
                              .start_ns = profi_clock_ns(&collector->clock, ticks),
                              .count = 1,
                              .thread = thread->id,
                              .sort = PROFI_OPEN_WAIT};
    return true;
}
