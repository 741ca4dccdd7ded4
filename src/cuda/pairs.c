#include "cuda/events.h"

#include "core/pool.h"

/* Free pairs are kept by context id. Those of a destroyed context lie untouched until another
 * context needs their slots. */
#define FREE_LISTS 256

static profi_pair pairs[PROFI_MAX_PAIRS + 1];
static profi_slot_link links[PROFI_MAX_PAIRS + 1];
static _Atomic uint32_t claimed;
static profi_slots free_lists[FREE_LISTS];
static profi_slots submitted;
static profi_slot_link oldest_pending; /* the poller's own list */

static uint32_t slot_of(const profi_pair *pair)
{
    return (uint32_t)(pair - pairs);
}

static void give_back(profi_pair *pair)
{
    atomic_store_explicit(&pair->state, PROFI_PAIR_IDLE, memory_order_relaxed);
    profi_slots_push(&free_lists[pair->context_id % FREE_LISTS], links, slot_of(pair));
}

profi_pair *profi_pair_take(uint64_t context_id)
{
    uint32_t slot = profi_slots_pop(&free_lists[context_id % FREE_LISTS], links);
    if (!slot)
        slot = profi_slot_claim(&claimed, PROFI_MAX_PAIRS);
    for (size_t list = 0; !slot && list < FREE_LISTS; list++)
        slot = profi_slots_pop(&free_lists[list], links);
    if (!slot)
        return NULL;

    profi_pair *pair = &pairs[slot];
    if (pair->context_id != context_id) {
        /* The old events are forgotten and not destroyed, since their context may be gone. */
        pair->events[0] = pair->events[1] = NULL;
        pair->context_id = context_id;
    }
    return pair;
}

/* A pending pair goes back to the pool only when it has been both released and settled. Whichever
 * happens second gives it back. */
void profi_pair_release(void *pair)
{
    if (atomic_exchange(&((profi_pair *)pair)->state, PROFI_PAIR_IDLE) != PROFI_PAIR_PENDING)
        give_back(pair);
}

void profi_pair_submit(profi_pair *pair)
{
    atomic_store_explicit(&pair->state, PROFI_PAIR_PENDING, memory_order_relaxed);
    profi_slots_push(&submitted, links, slot_of(pair));
}

/* Returns the link that ends the list. */
static profi_slot_link *poll_list(profi_slot_link *link,
                                  profi_pair_state (*resolve)(profi_pair *, void *), void *argument)
{
    for (uint32_t slot; (slot = atomic_load(link));) {
        profi_pair *pair = &pairs[slot];
        profi_pair_state state = resolve(pair, argument);
        if (state == PROFI_PAIR_PENDING) {
            link = &links[slot];
            continue;
        }
        atomic_store(link, atomic_load(&links[slot]));
        /* The collector may now read the time, and reuse the pair. */
        if (atomic_exchange(&pair->state, state) == PROFI_PAIR_IDLE)
            give_back(pair);
    }
    return link;
}

bool profi_pairs_poll(profi_pair_state (*resolve)(profi_pair *, void *), void *argument)
{
    profi_slot_link *end = poll_list(&oldest_pending, resolve, argument);
    atomic_store(end, profi_slots_take_all(&submitted, links));
    poll_list(end, resolve, argument);
    return atomic_load(&oldest_pending) != 0;
}
