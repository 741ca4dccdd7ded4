#include "record/recorder.h"

#include "record/log.h"

#include <stdlib.h>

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
    profi_names_destroy(&recorder->names);
    profi_pool_destroy(&recorder->pool);
    free(recorder);
}
