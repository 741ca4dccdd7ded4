#include "record/log.h"

#include "record/stack_table.h"

#include <stdlib.h>
#include <sys/prctl.h>

#define FULL_POOL_TIMEOUT_NS PROFI_SECOND
#define ENTRIES_PER_BUFFER (PROFI_LOG_BUFFER_BYTES / sizeof(profi_entry))

profi_recorder *profi_recorder_create(uint64_t log_bytes, uint64_t table_bytes)
{
    profi_recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return NULL;
    recorder->references = 1;
    recorder->budget.limit = table_bytes;
    recorder->budget_buffers = (uint32_t)(log_bytes / PROFI_LOG_BUFFER_BYTES);
    profi_bell_init(&recorder->collector_bell);
    if (profi_names_init(&recorder->names, &recorder->budget, PROFI_PATH_COST) &&
        profi_pool_init(&recorder->pool, PROFI_LOG_BUFFER_BYTES, recorder->budget_buffers,
                        recorder->budget_buffers + PROFI_MAX_THREADS))
        return recorder;
    profi_recorder_release(recorder);
    return NULL;
}

profi_recorder *profi_recorder_retain(profi_recorder *recorder)
{
    atomic_fetch_add(&recorder->references, 1);
    return recorder;
}

void profi_recorder_release(profi_recorder *recorder)
{
    if (!recorder || atomic_fetch_sub(&recorder->references, 1) != 1)
        return;
    for (profi_log *log = recorder->new_logs, *next; log; log = next) {
        next = log->next;
        profi_log_destroy(log);
    }
    profi_stack_table_destroy(recorder->stacks);
    profi_names_destroy(&recorder->names);
    profi_pool_destroy(&recorder->pool);
    free(recorder);
}

static profi_entry *entries_of(profi_log *log, uint32_t slot)
{
    return log->recorder->pool.buffers[slot].data;
}

void profi_log_offer(profi_log *log)
{
    _Atomic(profi_log *) *list = &log->recorder->new_logs;
    log->next = atomic_load(list);
    while (!atomic_compare_exchange_weak(list, &log->next, log))
        ;
}

static uint32_t take_buffer(profi_recorder *recorder, bool may_wait)
{
    PROFI_KEEP_ERRNO();
    profi_pool *pool = &recorder->pool;
    uint32_t slot = profi_pool_take(pool);
    /* Wake the collector only when a burst has used up an eighth of the buffers. */
    uint32_t left = atomic_load(&pool->limit) - atomic_load(&pool->taken);
    if (!slot || left < recorder->budget_buffers - recorder->budget_buffers / 8)
        profi_bell_ring(&recorder->collector_bell);
    if (slot || !may_wait || !recorder->waits_when_full)
        return slot;

    for (uint64_t since = profi_real_ns(); !slot && profi_poll_pause(since, FULL_POOL_TIMEOUT_NS);)
        slot = profi_pool_take(pool);
    return slot;
}

/* A thread starts with the program's name. Our own workers draw nothing in a timeline. */
static void read_thread_name(char name[PROFI_THREAD_NAME_BYTES])
{
    prctl(PR_GET_NAME, name);
    if (!strncmp(name, program_invocation_short_name, PROFI_THREAD_NAME_BYTES - 1) ||
        !strncmp(name, "gpuprof-", strlen("gpuprof-")))
        *name = '\0';
}

profi_log *profi_log_create(profi_recorder *recorder)
{
    profi_log *log = calloc(1, sizeof *log);
    if (!log)
        return NULL;
    atomic_fetch_add(&recorder->pool.limit, 1);
    log->recorder = recorder;
    log->unread_slot = take_buffer(recorder, true);
    if (!log->unread_slot) {
        atomic_fetch_sub(&recorder->pool.limit, 1);
        free(log);
        return NULL;
    }
    log->thread = profi_thread_id();
    read_thread_name(log->first_name);
    log->unread = entries_of(log, log->unread_slot);
    log->end = log->unread + ENTRIES_PER_BUFFER - 1;
    atomic_init(&log->cursor, log->unread);
    static _Atomic uint32_t logs_created;
    log->serial = atomic_fetch_add(&logs_created, 1);
    profi_log_offer(log);
    return log;
}

bool profi_log_extend(profi_log *log)
{
    uint32_t slot = take_buffer(log->recorder, !log->dropping);
    if (!slot) {
        profi_log_note_drop(log);
        profi_recorder_note_gap(log->recorder);
        profi_lose(&log->recorder->losses, PROFI_LOST_LOG_FULL, 1);
        return false;
    }
    profi_entry *entries = entries_of(log, slot);
    *log->end = profi_entry_about(PROFI_ENTRY_LINK, NULL, slot);
    log->end = entries + ENTRIES_PER_BUFFER - 1;
    bool had_gap = log->dropping;
    if (had_gap)
        log->dropping = 0;
    atomic_store_explicit(&log->cursor, entries, memory_order_release);
    if (had_gap)
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_GAP, NULL, log->depth));
    return true;
}

uint32_t profi_log_end(profi_log *log, uint32_t *ranges)
{
    uint32_t open = log->depth;
    uint32_t spans = 0; /* the collector counts these, since several threads can be in one */
    while (log->closing_depth) {
        const profi_closing *closing = profi_log_closing(log);
        if (closing->timing)
            log->recorder->release_timing(closing->timing);
        if (closing->measured)
            log->recorder->abandon_measurement();
        open += closing->skipped_outside - (closing->range != 0);
        *ranges += closing->range != 0;
        spans += closing->spans ? closing->spans : closing->span != 0;
        log->closing_depth = closing->outer_closing_depth;
        log->shared_depth -= closing->spans - (closing->spans != 0);
    }
    profi_lose(&log->recorder->losses, PROFI_LOST_UNFINISHED, log->depth - spans);
    read_thread_name(log->last_name);
    atomic_store(&log->ended, true);
    return open;
}

void profi_log_follow_link(profi_log *log)
{
    uint32_t next = (uint32_t)log->unread->value;
    profi_pool_give(&log->recorder->pool, log->unread_slot);
    log->unread_slot = next;
    log->unread = entries_of(log, next);
}

void profi_log_destroy(profi_log *log)
{
    /* Entries written as the run ended were never read, and may hold event pairs. */
    for (const profi_entry *end = profi_log_published(log); log->unread != end;) {
        profi_entry_kind kind = profi_entry_kind_of(log->unread);
        if (kind == PROFI_ENTRY_STOP && profi_entry_subject(log->unread))
            log->recorder->release_timing(profi_entry_subject(log->unread));
        if (kind == PROFI_ENTRY_LINK)
            profi_log_follow_link(log);
        else
            log->unread++;
    }
    profi_pool_give(&log->recorder->pool, log->unread_slot);
    atomic_fetch_sub(&log->recorder->pool.limit, 1);
    free(log->kernel_names);
    free(log);
}
