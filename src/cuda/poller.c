#include "cuda/poller.h"

#include "core/thread.h"
#include "cuda/batches.h"
#include "cuda/events.h"
#include "cuda/tracing.h"

#define BUSY_PERIOD_NS (5 * PROFI_MS)
#define IDLE_PERIOD_NS (25 * PROFI_MS)
#define FLUSH_PERIOD_NS (100 * PROFI_MS)
#define PROMPT_FLUSH_PERIOD_NS (20 * PROFI_MS)
#define SLOWEST_FLUSH_NS (5 * PROFI_SECOND)
#define STALL_NS (2 * PROFI_SECOND)
#define CATCH_UP_NS (250 * PROFI_MS)

static uint64_t step(void *unused);

static profi_bell bell;
static pthread_once_t bell_once = PTHREAD_ONCE_INIT;
static profi_worker worker = {.step = step, .bell = &bell};
static atomic_bool flushes, is_crowded, is_prompt;
static _Atomic uint64_t requests, requests_served;

/* Only the poller's thread uses these. */
static uint64_t flushed_at_ns, ticket_at_flush;
static uint64_t oldest_ticket, oldest_since_ns;

/* An unfinished kernel holds back all later records of its thread. When those records near a limit,
 * a forced flush gives up the kernel's own record to get the rest. */
static bool must_force(uint64_t oldest, uint64_t now_ns)
{
    if (oldest != oldest_ticket) {
        oldest_ticket = oldest;
        oldest_since_ns = now_ns;
    }
    return now_ns - oldest_since_ns >= STALL_NS &&
           (profi_batches_fullness() >= 0.75 || atomic_load(&is_crowded));
}

/* A flush makes each launching thread start a new buffer, however empty its last one. So flushes
 * get rarer as the previous flush leaves more buffers with CUPTI, unless nothing was launched
 * since. */
static bool flush_is_due(bool requested, uint64_t ticket, uint64_t now_ns)
{
    double held_back = profi_batches_lent(ticket_at_flush).share;
    uint64_t spacing = (uint64_t)(held_back * held_back * SLOWEST_FLUSH_NS);
    if (ticket == ticket_at_flush)
        spacing = 0;
    bool prompt =
        atomic_load(&is_prompt) && profi_batches_lent(ticket).oldest_ticket != PROFI_NO_TICKET;
    uint64_t period_ns = prompt ? PROMPT_FLUSH_PERIOD_NS : FLUSH_PERIOD_NS;
    return now_ns - flushed_at_ns >= (requested ? spacing : PROFI_MAX(spacing, period_ns));
}

static void flush(bool requested)
{
    uint64_t ticket = atomic_load(&profi_newest_ticket);
    uint64_t oldest = profi_batches_lent(ticket).oldest_ticket;
    uint64_t now_ns = profi_real_ns();
    bool forced = oldest != PROFI_NO_TICKET && must_force(oldest, now_ns);
    if (!forced && !flush_is_due(requested, ticket, now_ns))
        return;
    profi_tracing_flush(forced);
    if (forced)
        profi_batches_write_off(ticket);
    flushed_at_ns = now_ns;
    ticket_at_flush = ticket;
}

static uint64_t step(void *unused)
{
    (void)unused;
    uint64_t request = atomic_load(&requests);
    bool busy = profi_events_poll();
    if (atomic_load(&flushes))
        flush(request != atomic_load(&requests_served));
    atomic_store(&requests_served, request);
    return busy ? BUSY_PERIOD_NS : IDLE_PERIOD_NS;
}

static void init_bell(void)
{
    profi_bell_init(&bell);
}

bool profi_poller_start(bool tracing)
{
    pthread_once(&bell_once, init_bell);
    if (tracing)
        atomic_store(&flushes, true);
    return profi_worker_start(&worker, "gpuprof-poll");
}

void profi_poller_stop(void)
{
    profi_worker_stop(&worker);
    atomic_store(&flushes, false);
    atomic_store(&is_crowded, false);
}

void profi_poller_after_fork(void)
{
    atomic_store(&worker.running, false);
    atomic_store(&flushes, false);
    init_bell();
}

void profi_poller_hurry(void)
{
    atomic_fetch_add(&requests, 1);
    if (atomic_load(&worker.running))
        profi_bell_ring(&bell);
}

void profi_poller_catch_up(void)
{
    uint64_t request = atomic_load(&requests) + 1;
    profi_poller_hurry();
    uint64_t since = profi_real_ns();
    while (atomic_load(&worker.running) && atomic_load(&requests_served) < request &&
           profi_poll_pause(since, CATCH_UP_NS))
        ;
}

void profi_poller_set_prompt(bool prompt)
{
    atomic_store(&is_prompt, prompt);
}

void profi_poller_set_crowded(bool crowded)
{
    atomic_store(&is_crowded, crowded);
}
