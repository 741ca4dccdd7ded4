#include "cuda/batches.h"

#include "core/pool.h"
#include "core/thread.h"
#include "cuda/spares.h"

#include <string.h>

_Atomic uint64_t profi_newest_ticket;

static profi_pool pool;
static profi_batch batches[PROFI_MAX_BATCHES + 1];
static _Atomic uint32_t budget_buffers;
static _Atomic size_t headroom_bytes;
static profi_slots delivered;
static atomic_bool buffers_are_per_thread;
static atomic_bool dropping, one_drop_is_counted_early;
static _Atomic uint64_t dropped_records;

static uint32_t slot_of(const profi_batch *batch)
{
    return (uint32_t)(batch - batches);
}

static profi_batch *batch_at(uint32_t slot)
{
    return slot ? &batches[slot] : NULL;
}

static uint8_t *end_of(const profi_batch *batch)
{
    return (uint8_t *)pool.buffers[slot_of(batch)].data + PROFI_BATCH_BYTES;
}

bool profi_batches_open(uint64_t budget_bytes, bool has_small_records)
{
    if (!pool.buffers && !profi_pool_init(&pool, PROFI_BATCH_BYTES, 0, PROFI_MAX_BATCHES))
        return false;
    budget_buffers = (uint32_t)(budget_bytes / PROFI_BATCH_BYTES);
    atomic_store(&pool.limit, budget_buffers);
    atomic_store(&headroom_bytes, has_small_records ? PROFI_BATCH_BYTES / 2 : 0);
    for (profi_batch *batch = profi_batches_take_delivered(); batch;)
        batch = profi_batch_recycle(batch);
    atomic_store(&one_drop_is_counted_early, false);
    uint64_t stale;
    profi_batches_take_drops(&stale);
    return true;
}

void profi_batches_set_per_thread(bool per_thread)
{
    atomic_store(&buffers_are_per_thread, per_thread);
}

void *profi_batch_lend(uint32_t threads, size_t *size)
{
    static PROFI_THREAD_LOCAL uint32_t thread;
    if (threads)
        atomic_store(&pool.limit, budget_buffers + threads);
    profi_batch *batch = batch_at(profi_pool_take(&pool));
    if (!batch) {
        /* CUPTI gives the count only at the next flush, and results must admit the loss at once. */
        if (!atomic_exchange(&one_drop_is_counted_early, true))
            profi_batches_note_dropped(1);
        atomic_store(&dropping, true);
        *size = 0;
        return NULL;
    }
    if (!thread)
        thread = profi_thread_id();
    *size = PROFI_BATCH_BYTES - atomic_load(&headroom_bytes);
    void *data = end_of(batch) - *size;
    atomic_store(&batch->thread, thread);
    atomic_store(&batch->ticket, atomic_fetch_add(&profi_newest_ticket, 1) + 1);
    atomic_store(&batch->lent, data);
    return data;
}

profi_batch *profi_batch_reclaim(void *data, size_t used_bytes)
{
    for (uint32_t slot = 1; data && slot <= atomic_load(&pool.claimed); slot++) {
        if (atomic_load(&batches[slot].lent) == data) {
            profi_batch *batch = &batches[slot];
            atomic_store(&batch->lent, NULL);
            batch->records = data;
            batch->used_bytes = PROFI_MIN(used_bytes, (size_t)(end_of(batch) - batch->records));
            batch->operations = pool.buffers[slot].data;
            batch->count = 0;
            return batch;
        }
    }
    return NULL;
}

void profi_batch_deliver(profi_batch *batch)
{
    profi_slots_push(&delivered, pool.links, slot_of(batch));
}

void profi_batches_note_dropped(uint64_t records)
{
    if (!records)
        return;
    atomic_fetch_add(&dropped_records, records);
    atomic_store(&dropping, true);
}

void profi_batches_note_cupti_dropped(uint64_t records)
{
    if (records)
        profi_batches_note_dropped(records - atomic_exchange(&one_drop_is_counted_early, false));
}

profi_batch *profi_batches_take_delivered(void)
{
    return batch_at(profi_slots_take_all(&delivered, pool.links));
}

profi_batch *profi_batch_recycle(profi_batch *batch)
{
    profi_batch *next = batch_at(atomic_load(&pool.links[slot_of(batch)]));
    /* CUPTI needs zeros, and would otherwise write them on the application's thread. */
    memset(batch->records, 0, batch->used_bytes);
    if (batch->records != (uint8_t *)batch->operations)
        memset(batch->operations, 0, batch->count * sizeof *batch->operations);
    atomic_store(&batch->ticket, 0);
    profi_pool_give(&pool, slot_of(batch));
    return next;
}

bool profi_batches_take_drops(uint64_t *records)
{
    bool any = atomic_exchange(&dropping, false);
    *records = atomic_exchange(&dropped_records, 0);
    return any || *records || profi_spares_are_lent();
}

bool profi_batches_list_held(profi_vector *held)
{
    held->count = 0;
    for (uint32_t slot = 1; slot <= atomic_load(&pool.claimed); slot++) {
        uint64_t ticket = atomic_load(&batches[slot].ticket);
        if (!ticket)
            continue;
        profi_held_batch *item = profi_vector_push(held, sizeof *item);
        if (!item)
            return false;
        *item = (profi_held_batch){ticket, atomic_load(&batches[slot].thread)};
    }
    return true;
}

uint64_t profi_batches_oldest_for(const profi_vector *held, uint32_t thread)
{
    const profi_held_batch *items = held->items;
    bool per_thread = atomic_load(&buffers_are_per_thread);
    uint64_t oldest = PROFI_NO_TICKET;
    for (size_t i = 0; i < held->count; i++)
        if (!per_thread || items[i].thread == thread)
            oldest = PROFI_MIN(oldest, items[i].ticket);
    return oldest;
}

profi_lent_batches profi_batches_lent(uint64_t up_to_ticket)
{
    profi_lent_batches lent = {PROFI_NO_TICKET, 0};
    for (uint32_t slot = 1; slot <= atomic_load(&pool.claimed); slot++) {
        uint64_t ticket = atomic_load(&batches[slot].ticket);
        if (ticket && ticket <= up_to_ticket && atomic_load(&batches[slot].lent)) {
            lent.oldest_ticket = PROFI_MIN(lent.oldest_ticket, ticket);
            lent.share += 1.0 / atomic_load(&pool.limit);
        }
    }
    return lent;
}

double profi_batches_fullness(void)
{
    return (double)atomic_load(&pool.taken) / atomic_load(&pool.limit);
}

void profi_batches_write_off(uint64_t ticket)
{
    for (uint32_t slot = 1; slot <= atomic_load(&pool.claimed); slot++) {
        uint64_t held = atomic_load(&batches[slot].ticket);
        if (held && held <= ticket && atomic_load(&batches[slot].lent) &&
            atomic_compare_exchange_strong(&batches[slot].ticket, &held, 0))
            atomic_store(&dropping, true);
    }
}

uint64_t profi_batches_bytes(void)
{
    return profi_pool_bytes(&pool);
}
