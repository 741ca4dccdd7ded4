/* Chrome's JSON trace, in the dialect of Kineto that Holistic Trace Analysis reads. */
#include "core/text.h"
#include "export/encoding.h"
#include "export/timeline.h"

#include <inttypes.h>

#define EVENT_BYTES (16 * PROFI_NUMBER_BYTES) /* apart from texts and details */
#define DETAIL_BYTES (4 * PROFI_NUMBER_BYTES)
/* 26 days: the longest period in whose microseconds a double still tells nanoseconds apart. */
#define SHARED_ORIGIN_PERIOD_NS (UINT64_C(1) << 51)

static uint8_t *write_microseconds(uint8_t *at, uint64_t ns)
{
    return profi_write_fixed(at, (int64_t)ns, PROFI_US, 3);
}

static uint8_t *write_position(uint8_t *at, const profi_export *job, const profi_track *track,
                               uint64_t time_ns)
{
    memcpy(at, track->repeated, sizeof track->repeated);
    return write_microseconds(at + track->repeated_length, time_ns - job->origin_ns);
}

static void write_track(profi_export *job, profi_track *track)
{
    track->repeated_length = (size_t)snprintf(
        (char *)track->repeated, sizeof track->repeated,
        ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":", track->pid, track->tid);
    if (track->kind != PROFI_TRACK_COUNTER)
        profi_export_print(job,
                           ",\n{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%" PRIu32
                           ",\"tid\":%" PRIu32 ",\"ts\":0,\"args\":{\"name\":%s}}",
                           track->parent ? "thread" : "process", track->pid,
                           track->parent ? track->tid : 0, track->name->bytes);
}

PROFI_INLINE uint8_t *write_detail(uint8_t *at, const profi_slice_detail *detail)
{
    if (detail->key)
        at = PROFI_WRITE_LITERAL(profi_write_text(at, detail->key), ":");
    if (detail->text)
        return profi_write_text(at, detail->text);
    if (!detail->triple)
        return profi_write_value(at, detail->type, detail->value);
    for (int i = 0; i < 3; i++) {
        *at++ = i ? ',' : '[';
        at = profi_write_uint(at, detail->triple[i]);
    }
    return PROFI_WRITE_LITERAL(at, "]");
}

static uint8_t *write_details(uint8_t *at, const profi_slice_detail *details, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *at = ',';
        at = write_detail(at + (i > 0), &details[i]);
    }
    return at;
}

/* A reader refuses an arrow whose end it meets first. The correlation still links the two. */
static uint8_t *write_arrows(uint8_t *at, const profi_arrows *arrows)
{
    if (arrows->role == PROFI_ARROW_STARTS)
        at = PROFI_WRITE_LITERAL(at, ",\"flow_out\":true,\"bind_id\":");
    else if (arrows->role == PROFI_ARROW_ENDS && arrows->delay_ns > 0)
        at = PROFI_WRITE_LITERAL(at, ",\"flow_in\":true,\"bind_id\":");
    else
        return at;
    return profi_write_uint(at, arrows->launch);
}

static void write_slice(profi_export *job, const profi_slice *slice)
{
    size_t most = EVENT_BYTES + slice->category->length + slice->name->length;
    for (size_t i = 0; i < slice->detail_count; i++)
        most += DETAIL_BYTES + (slice->details[i].key ? slice->details[i].key->length : 0) +
                (slice->details[i].text ? slice->details[i].text->length : 0);
    uint8_t *at = profi_export_room(job, most);
    if (!at)
        return;
    at = profi_write_text(PROFI_WRITE_LITERAL(at, ",\n{\"ph\":\"X\",\"cat\":"), slice->category);
    at = profi_write_text(PROFI_WRITE_LITERAL(at, ",\"name\":"), slice->name);
    at = write_position(at, job, slice->track, slice->period.start_ns);
    at = write_microseconds(PROFI_WRITE_LITERAL(at, ",\"dur\":"),
                            slice->period.end_ns - slice->period.start_ns);
    at = PROFI_WRITE_LITERAL(write_arrows(at, &slice->arrows), ",\"args\":{");
    at = write_details(at, slice->details, slice->detail_count);
    profi_export_commit(job, PROFI_WRITE_LITERAL(at, "}}"));
}

static void write_counter(profi_export *job, const profi_track *track, uint64_t time_ns,
                          double value)
{
    uint8_t *at = profi_export_room(job, EVENT_BYTES + track->name->length);
    if (!at)
        return;
    at = profi_write_text(PROFI_WRITE_LITERAL(at, ",\n{\"ph\":\"C\",\"name\":"), track->name);
    at = PROFI_WRITE_LITERAL(write_position(at, job, track->parent, time_ns),
                             ",\"args\":{\"value\":");
    at = profi_write_value(at, PROF_COUNTER_DOUBLE, (profi_value){.d = value});
    profi_export_commit(job, PROFI_WRITE_LITERAL(at, "}}"));
}

/* Ranks are exported one by one and then compared, so they count from a round time of the wall
 * clock, which each can find alone. Returns the origin by that clock. */
static uint64_t choose_origin(profi_export *job)
{
    const profi_trace_process *first = job->trace->processes;
    uint64_t to_wall_ns = (uint64_t)first->summary.process.wall_offset_ns - first->shift_ns;
    uint64_t wall_ns = job->trace->run.start_ns + to_wall_ns;
    if (first->summary.process.rank != PROFI_NO_RANK)
        wall_ns -= wall_ns % SHARED_ORIGIN_PERIOD_NS;
    job->origin_ns = wall_ns - to_wall_ns;
    return wall_ns;
}

prof_status profi_export_chrome(profi_export *job)
{
    static const profi_timeline_format format = {.escape = profi_write_json_string,
                                                 .track = write_track,
                                                 .details = write_details,
                                                 .slice = write_slice,
                                                 .counter = write_counter,
                                                 .nests_by_time = true,
                                                 .numbers_steps = true,
                                                 .escape_lines = profi_write_json_string};
    /* The rank is found by a pattern that needs these spaces. Later events begin with a comma. */
    profi_export_print(job,
                       "{\"schemaVersion\": 1, \"distributedInfo\": {\"rank\": %" PRId32 "}, "
                       "\"baseTimeNanoseconds\": %" PRIu64 ", "
                       "\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
                       "{\"ph\":\"M\",\"name\":\"exporter\",\"pid\":0,\"tid\":0,\"ts\":0,"
                       "\"args\":{\"name\":\"gpuprof\"}}",
                       PROFI_MAX(job->trace->processes->summary.process.rank, 0),
                       choose_origin(job));
    prof_status status = profi_export_timeline(job, &format);
    if (status == PROF_OK)
        profi_export_print(job, "\n], \"gpuprof\": {\"lost\": %" PRIu64 "}}\n",
                           profi_run_state_lost(job->state));
    return status;
}
