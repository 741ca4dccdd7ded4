/* What the exporters share. Failures stick, and are checked once at the end. */
#pragma once

#include "export/gzip.h"
#include "trace/trace.h"

#define PROFI_EXPORT_FLUSH_BYTES (128 * PROFI_KIB)

typedef struct {
    prof_trace *trace;
    FILE *out;
    profi_bytes pending; /* its `failed` stands for any lack of memory */
    profi_gzip *gzip;    /* or NULL */
    uint64_t origin_ns;  /* from which JSON counts its times */
    int write_error;
    uint64_t table_bytes;
    const profi_run_state *state; /* after the walk */
} profi_export;

/* These expect the C locale, and fail only if the trace cannot be read. */
prof_status profi_export_perfetto(profi_export *job);
prof_status profi_export_chrome(profi_export *job);
prof_status profi_export_pprof(profi_export *job);
prof_status profi_export_csv(profi_export *job);
prof_status profi_export_prometheus(profi_export *job);

/* Gives `sink` every record of the window. */
prof_status profi_export_walk(profi_export *job, profi_sink *sink);

/* Returns the allocation, and fails the export if it is NULL. */
static inline void *profi_export_need(profi_export *job, void *allocation)
{
    job->pending.failed |= !allocation;
    return allocation;
}

/* Charges for a track or a stack, which stay in memory until the end. Once they take more than the
 * trace's own tables may, this returns false and the export fails. */
static inline bool profi_export_charge(profi_export *job, size_t bytes)
{
    job->pending.failed |= (job->table_bytes += bytes) > job->trace->budget.limit;
    return !job->pending.failed;
}

void profi_export_flush(profi_export *job);

/* Room for at most `size` bytes, or NULL. They count once they are committed. */
static inline uint8_t *profi_export_room(profi_export *job, size_t size)
{
    if (PROFI_UNLIKELY(job->pending.data.count >= PROFI_EXPORT_FLUSH_BYTES))
        profi_export_flush(job);
    return job->write_error ? NULL : profi_bytes_room(&job->pending, size);
}

static inline void profi_export_commit(profi_export *job, const uint8_t *end)
{
    job->pending.data.count = (size_t)(end - (uint8_t *)job->pending.data.items);
}

void profi_export_put(profi_export *job, const void *data, size_t size);
void profi_export_print(profi_export *job, const char *format, ...) PROFI_PRINTF(2);

/* After the walk: one sentence for each way in which the trace falls short. */
void profi_export_warnings(profi_export *job, void (*warn)(void *context, const char *sentence),
                           void *context);

/* Such as "python (rank 3, node7, pid 4711)". Not escaped. */
typedef struct {
    char text[sizeof(profi_process_info) + 64];
} profi_process_title;

profi_process_title profi_process_title_of(const profi_process_info *process);

/* Names in the form that an export needs, each worked out once. */

typedef void (*profi_escape)(FILE *out, const char *text);

/* So many bytes of any text can be read, so that a short one is copied without a call. */
#define PROFI_SHORT_TEXT_BYTES 32

typedef struct {
    uint64_t id; /* from 1 */
    size_t length;
    char bytes[];
} profi_text;

/* It needs room for PROFI_SHORT_TEXT_BYTES at least. */
static inline uint8_t *profi_write_text(uint8_t *at, const profi_text *text)
{
    if (text->length > PROFI_SHORT_TEXT_BYTES)
        return mempcpy(at, text->bytes, text->length);
    memcpy(at, text->bytes, PROFI_SHORT_TEXT_BYTES);
    return at + text->length;
}

/* Set `job` and `escape`, and perhaps `added`. */
typedef struct profi_texts {
    profi_export *job;
    profi_escape escape;
    void (*added)(const struct profi_texts *texts, const profi_text *text);
    profi_map by_name;
    uint64_t count;
} profi_texts;

/* profi_write_plain(), with each occurrence of `wanted` written as `replacement`. */
void profi_write_plain_replacing(FILE *out, const char *text, const char *wanted,
                                 const char *replacement);

/* For free(). NULL, and a failed export, without memory. */
profi_text *profi_text_escaped(profi_export *job, profi_escape escape, const char *raw);

/* The same, with the next id of `texts`. */
profi_text *profi_texts_make(profi_texts *texts, const char *raw);

const profi_text *profi_texts_add(profi_texts *texts, const prof_name *name, bool demangled);
/* A stack's frames, one to a line, innermost first. Such `texts` must hold nothing but stacks. */
const profi_text *profi_texts_stack(profi_texts *texts, const profi_stack *stack);
void profi_texts_free(profi_texts *texts);

/* Lives until `texts` is freed. NULL, and a failed export, without memory. */
static inline const profi_text *profi_texts_get(profi_texts *texts, const prof_name *name,
                                                bool demangled)
{
    const profi_text *text = profi_map_get(&texts->by_name, profi_map_key(demangled, name->id));
    return PROFI_LIKELY(text) ? text : profi_texts_add(texts, name, demangled);
}
