#include "collect/collectives.h"

#include "core/annotations.h"

typedef struct {
    profi_collective_call call;
    profi_instance *range; /* held */
} awaited_call;

void profi_on_collective(profi_collector *collector, profi_known_thread *thread,
                         const profi_entry *entry)
{
    uint64_t number = profi_entry_number(entry);
    profi_collective_call call = {profi_known_take_argument(thread), entry->value, (uint32_t)number,
                                  (uint8_t)(number >> 32)};
    if (thread->untracked || !thread->innermost)
        return;
    awaited_call *awaited = profi_vector_push(&collector->collectives, sizeof *awaited);
    if (!awaited) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        return;
    }
    *awaited = (awaited_call){call, thread->innermost};
    thread->innermost->holders++;
}

static void give_out(profi_collector *collector, const awaited_call *awaited)
{
    const profi_region *range = &awaited->range->region;
    /* A call that went into a graph has moved nothing yet. */
    if (awaited->range->unlisted)
        return;
    /* The time of several kernels, as on several devices, is not the time of one call. */
    bool timed = range->own_work_whole && range->work.operations[PROFI_KERNEL] == 1 &&
                 profi_work_operations(&range->work) == 1;
    profi_collective_record record = {
        {PROFI_KIND_COLLECTIVE, range->start_ns}, awaited->call, timed ? range->work.gpu_ns : 0};
    PROFI_EMIT(&collector->sink, note, &record.note);
}

void profi_collectives_give_out(profi_collector *collector)
{
    awaited_call *calls = collector->collectives.items;
    size_t kept = 0;
    for (size_t i = 0; i < collector->collectives.count; i++) {
        if (calls[i].range->awaited) {
            calls[kept++] = calls[i];
            continue;
        }
        give_out(collector, &calls[i]);
        profi_instance_release(&collector->instances, calls[i].range);
    }
    collector->collectives.count = kept;
}
