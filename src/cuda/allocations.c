#include "cuda/gauges.h"

#include "core/containers.h"
#include "record/gate.h"

#include <stdlib.h>

typedef struct allocation {
    uint64_t key, bytes;
    const void *context;
    bool managed;
    struct allocation *next_doomed; /* while its context ends */
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static profi_map allocations;
static _Atomic uint64_t held_bytes, held_managed_bytes;
static atomic_bool lost_track;

/* The caller holds the lock, so that the entries' times are in the order of the changes. */
static void note_change(const allocation *changed, bool freed)
{
    uint64_t change = freed ? 0 - changed->bytes : changed->bytes;
    held_bytes += change;
    held_managed_bytes += changed->managed ? change : 0;
    profi_log *log = profi_gate_join();
    uint64_t flags =
        (freed ? PROFI_MEMORY_FREED : 0U) | (changed->managed ? PROFI_MEMORY_MANAGED : 0U);
    if (log && profi_log_reserve(log))
        profi_log_write(log, profi_entry_of_number(PROFI_ENTRY_MEMORY,
                                                   changed->bytes << PROFI_MEMORY_FLAG_BITS | flags,
                                                   profi_ticks()));
}

static void remove_locked(uint64_t key)
{
    allocation *removed = profi_map_remove(&allocations, key);
    if (removed)
        note_change(removed, true);
    free(removed);
}

void profi_allocation_add(uint64_t key, uint64_t bytes, bool managed, const void *context)
{
    pthread_mutex_lock(&lock);
    remove_locked(key);
    allocation *added = profi_map_emplace(&allocations, key, sizeof *added);
    if (added) {
        *added = (allocation){key, bytes, context, managed, NULL};
        note_change(added, false);
    } else {
        lost_track = true;
        profi_gate_lose(PROFI_LOST_NO_ROOM);
    }
    pthread_mutex_unlock(&lock);
}

void profi_allocation_remove(uint64_t key)
{
    pthread_mutex_lock(&lock);
    remove_locked(key);
    pthread_mutex_unlock(&lock);
}

void profi_allocations_remove_in(const void *context)
{
    pthread_mutex_lock(&lock);
    /* A removal moves other keys in the map, so the walk must end before the first. */
    allocation *doomed = NULL, *each;
    for (uint32_t cursor = 0; (each = profi_map_next(&allocations, &cursor));) {
        if (each->context == context) {
            each->next_doomed = doomed;
            doomed = each;
        }
    }
    while ((each = doomed)) {
        doomed = each->next_doomed;
        remove_locked(each->key);
    }
    pthread_mutex_unlock(&lock);
}

void profi_allocations_forget(void)
{
    pthread_mutex_lock(&lock);
    profi_map_free(&allocations, free);
    held_bytes = held_managed_bytes = 0;
    lost_track = false;
    pthread_mutex_unlock(&lock);
}

profi_memory_held profi_allocations_held(void)
{
    return (profi_memory_held){held_bytes, held_managed_bytes, !lost_track};
}
