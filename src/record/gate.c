#include "record/gate.h"

#define EPOCH_STEP 4U

_Atomic uint32_t profi_gate = EPOCH_STEP;
PROFI_THREAD_LOCAL profi_thread_state profi_this_thread;
PROFI_THREAD_LOCAL prof_inline_state prof_inline_thread = {.gate = (const uint32_t *)&profi_gate};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static profi_recorder *open_recorder;
static unsigned pause_causes;
static atomic_uint unbroken_pauses;
static pthread_key_t thread_end_key;
static bool have_key;

void profi_gate_leave(void)
{
    profi_thread_state *self = &profi_this_thread;
    if (!self->log)
        return;
    profi_recorder *recorder = self->log->recorder;
    prof_inline_thread.skipped += profi_log_end(self->log, &self->skipped_ranges);
    *self = (profi_thread_state){.skipped_ranges = self->skipped_ranges};
    profi_recorder_release(recorder);
}

static void at_thread_end(void *unused)
{
    (void)unused;
    profi_gate_leave();
}

void profi_gate_set(profi_recorder *recorder, unsigned pauses)
{
    pthread_mutex_lock(&lock);
    if (!have_key)
        have_key = pthread_key_create(&thread_end_key, at_thread_end) == 0;
    open_recorder = recorder;
    pause_causes = pauses;
    if (recorder)
        unbroken_pauses = pauses;
    atomic_store(&profi_gate,
                 ((profi_gate_now() & ~PROFI_GATE_FLAGS) + EPOCH_STEP) | (pauses != 0));
    pthread_mutex_unlock(&lock);
}

void profi_gate_pause(unsigned cause, bool paused)
{
    pthread_mutex_lock(&lock);
    pause_causes = paused ? pause_causes | cause : pause_causes & ~cause;
    if (open_recorder) {
        unbroken_pauses &= pause_causes;
        atomic_store(&profi_gate, (profi_gate_now() & ~PROFI_GATE_PAUSED) | (pause_causes != 0));
    }
    pthread_mutex_unlock(&lock);
}

unsigned profi_gate_unbroken_pauses(void)
{
    return unbroken_pauses;
}

void profi_gate_detour(void)
{
    pthread_mutex_lock(&lock);
    atomic_fetch_or(&profi_gate, PROFI_GATE_DETOUR);
    pthread_mutex_unlock(&lock);
}

void profi_gate_reset(void)
{
    pthread_mutex_init(&lock, NULL);
    profi_gate_set(NULL, 0);
}

profi_log *profi_gate_rejoin(void)
{
    PROFI_KEEP_ERRNO();
    profi_gate_leave();
    pthread_mutex_lock(&lock);
    profi_recorder *recorder = open_recorder ? profi_recorder_retain(open_recorder) : NULL;
    uint32_t epoch = profi_gate_now() & ~PROFI_GATE_FLAGS;
    bool notices_end = recorder && have_key && !pthread_setspecific(thread_end_key, &lock);
    pthread_mutex_unlock(&lock);
    if (!recorder)
        return NULL;

    profi_log *log = notices_end ? profi_log_create(recorder) : NULL;
    if (!log) {
        profi_lose(&recorder->losses, PROFI_LOST_LOG_FULL, 1);
        profi_recorder_note_gap(recorder);
        profi_recorder_release(recorder);
        return NULL;
    }
    profi_this_thread.log = log;
    profi_this_thread.epoch = epoch;
    return log;
}
