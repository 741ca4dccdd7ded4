#include "services/counter_session.h"

#include "services/gauges.h"

#include <stdlib.h>

#define MOST_PROGRESSES 65536
#define MOST_IMAGE_BYTES (256 * PROFI_MIB)

static void free_progress(void *progress)
{
    profi_vector_free(&((profi_pass_progress *)progress)->gathering.image);
    free(progress);
}

static void close_profiler(profi_counter_session *session)
{
    profi_ranges_close(session->profiler);
    session->profiler = NULL;
}

void profi_session_release(profi_counter_session *session)
{
    close_profiler(session);
    profi_map_free(&session->progress, free_progress);
}

void profi_session_free(profi_counter_session *session)
{
    profi_session_release(session);
    profi_metric_set_free(&session->set);
    free(session->metrics);
    free(session->values);
    *session = (profi_counter_session){0};
}

static prof_status choose_metrics(profi_counter_session *session, const char *metrics,
                                  const char *chip)
{
    if (session->metrics && !strcmp(session->metrics, metrics) && !strcmp(session->chip, chip))
        return PROF_OK;
    profi_session_free(session);
    prof_status status = profi_metric_set_create(chip, metrics, false, &session->set);
    if (status != PROF_OK)
        return status;
    session->values = calloc(session->set.metrics.count, sizeof *session->values);
    if (!session->values || !(session->metrics = strdup(metrics)))
        return PROFI_FAIL_NO_MEMORY();
    memcpy(session->chip, chip, sizeof session->chip);
    profi_directory_add_metrics(&session->set, "hardware");
    return PROF_OK;
}

prof_status profi_session_prepare(profi_counter_session *session, const char *metrics,
                                  profi_context context, bool replays)
{
    if (session->profiler && session->context.id == context.id &&
        !strcmp(session->metrics, metrics)) {
        if (session->replays == replays)
            return PROF_OK;
        /* Regions keep their progress while a kernel is replayed. */
        close_profiler(session);
    } else {
        profi_session_release(session);
    }
    char chip[PROFI_CHIP_BYTES] = "";
    prof_status status = profi_chip_of(context.device, chip);
    if (status != PROF_OK || (status = choose_metrics(session, metrics, chip)) != PROF_OK)
        return status;
    session->context = context;
    session->replays = replays;
    return profi_ranges_open(context, &session->set, replays, &session->profiler);
}

profi_pass_progress *profi_session_progress(profi_counter_session *session, uint64_t key)
{
    profi_pass_progress *wanted = profi_map_get(&session->progress, key), *each;
    if (wanted && wanted->gathering.image.items)
        return wanted;
    /* Only a measurement that is half done needs its image. */
    uint64_t bytes = 0;
    for (uint32_t cursor = 0; (each = profi_map_next(&session->progress, &cursor));) {
        if (!each->gathering.pass)
            profi_vector_free(&each->gathering.image);
        bytes += each->gathering.image.capacity;
    }
    if (bytes > MOST_IMAGE_BYTES || (!wanted && session->progress.count == MOST_PROGRESSES))
        return NULL;
    return wanted ? wanted : profi_map_emplace(&session->progress, key, sizeof *wanted);
}
