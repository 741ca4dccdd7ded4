#include "cuda/events.h"

#include "core/pool.h"

/* Free pairs are kept by context id. Those of a destroyed context lie untouched until another
 * context needs their slots. */
#define FREE_LISTS 256
#define ONE_GENERATION (UINT64_C(1) << 32)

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

static void stop_using(profi_pair *pair)
{
    if ((uint32_t)atomic_fetch_sub(&pair->users, 1) > 1)
        return;
    atomic_fetch_add(&pair->users, ONE_GENERATION);
    profi_slots_push(&free_lists[pair->target.context_id % FREE_LISTS], links, slot_of(pair));
}

static void give_back(profi_pair *pair)
{
    atomic_store_explicit(&pair->state, PROFI_PAIR_IDLE, memory_order_relaxed);
    for (int which = 0; which < 2; which++) {
        if (pair->lenders[which])
            stop_using(pair->lenders[which]);
        pair->lenders[which] = NULL;
    }
    stop_using(pair);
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
    if (pair->target.context_id != context_id) {
        /* The old events are forgotten and not destroyed, since their context may be gone. */
        pair->own[0] = pair->own[1] = NULL;
        pair->target.context_id = context_id;
    }
    atomic_fetch_add(&pair->users, 1);
    return pair;
}

profi_loan profi_pair_offer(profi_pair *pair, int which)
{
    return (profi_loan){pair, pair->own[which], (uint32_t)(atomic_load(&pair->users) >> 32)};
}

bool profi_pair_borrow(profi_pair *pair, int which, profi_loan loan)
{
    uint64_t users = atomic_load(&loan.lender->users);
    do {
        if (users >> 32 != loan.generation || !(uint32_t)users)
            return false;
    } while (!atomic_compare_exchange_weak(&loan.lender->users, &users, users + 1));
    pair->lenders[which] = loan.lender;
    pair->events[which] = loan.event;
    return true;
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
    pair->verdict = PROFI_PAIR_PENDING;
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
