/* A pprof profile: each stack is a region path, then an operation. The field numbers are those of
 * its profile.proto. Repeated fields may be interleaved, so strings are written as they are met. */
#include "core/text.h"
#include "export/encoding.h"
#include "export/export.h"

#include <stdlib.h>

#define UNKNOWN_LAUNCH_NAME "(unknown launch)"
#define MESSAGE_BYTES ((PROF_MAX_DEPTH + 16) * PROFI_FIELD_BYTES)

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DURATION = 10,
    PROFILE_COMMENT = 13,

    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    LOCATION_ID = 1,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1
};

typedef struct {
    const profi_path *path; /* NULL if the launch is unknown */
    const prof_name *symbol;
    profi_kind_totals sum;
} pprof_stack;

typedef struct {
    profi_export *job;
    profi_texts strings;
    profi_map *stacks; /* for each process, by path and symbol */
    profi_hosts hosts;
    uint64_t no_region, unknown_launch;
} profile;

/* A function {id, name}, a sample type {type, unit} and a label {key, text} all look like this. */
static uint8_t *write_pair(uint8_t *at, uint32_t field, uint64_t first, uint64_t second)
{
    uint8_t *contents = profi_proto_open(at, field);
    return profi_proto_close(contents,
                             profi_proto_uint(profi_proto_uint(contents, 1, first), 2, second));
}

/* Any string can be a frame: it gets a function and a location of its own number. */
static void write_string(const profi_texts *strings, const profi_text *text)
{
    uint8_t *at = profi_export_room(strings->job, MESSAGE_BYTES + text->length);
    if (!at)
        return;
    at = profi_proto_string(at, PROFILE_STRING, text->bytes, text->length);
    at = write_pair(at, PROFILE_FUNCTION, text->id, text->id);
    uint8_t *location = profi_proto_open(at, PROFILE_LOCATION);
    uint8_t *line =
        profi_proto_open(profi_proto_uint(location, LOCATION_ID, text->id), LOCATION_LINE);
    at = profi_proto_close(line, profi_proto_uint(line, LINE_FUNCTION, text->id));
    profi_export_commit(strings->job, profi_proto_close(location, at));
}

static uint64_t new_string(profile *to, const char *raw)
{
    profi_text *text = profi_texts_make(&to->strings, raw);
    uint64_t id = text ? text->id : 0;
    free(text);
    return id;
}

static uint64_t name_string(profile *to, const prof_name *name, bool demangled)
{
    const profi_text *text = profi_texts_get(&to->strings, name, demangled);
    return text ? text->id : 0;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profile *to = context;
    profi_map *stacks = &to->stacks[to->job->trace->current_process];
    uint64_t key = profi_map_key(origin ? origin->path->id : UINT32_MAX, operation->symbol->id);
    pprof_stack *frames = profi_map_get(stacks, key);
    if (PROFI_UNLIKELY(!frames)) {
        if (!profi_export_charge(to->job, sizeof *frames + PROFI_ROW_OVERHEAD) ||
            !(frames = profi_export_need(to->job, profi_map_emplace(stacks, key, sizeof *frames))))
            return;
        *frames = (pprof_stack){origin ? origin->path : NULL, operation->symbol, {0}};
    }
    frames->sum.count++;
    frames->sum.bytes += operation->bytes;
    frames->sum.ns += operation->end_ns - operation->start_ns;
}

static void on_note(void *context, const profi_note *note)
{
    profile *to = context;
    if (!profi_hosts_add(&to->hosts, note))
        profi_export_need(to->job, NULL);
}

/* Writes the regions of a stack, from the innermost. */
static uint8_t *write_path(profile *to, const profi_path *path, uint8_t *at)
{
    for (size_t depth = 0; path && path->parent && depth < PROF_MAX_DEPTH; depth++) {
        at = profi_proto_uint(at, SAMPLE_LOCATION, name_string(to, path->name, false));
        const profi_path *parent = path->parent;
        path = parent->helpers ? profi_hosts_find(&to->hosts, path) : parent;
        if (parent->helpers && path->parent && ++depth < PROF_MAX_DEPTH)
            at = profi_proto_uint(at, SAMPLE_LOCATION, name_string(to, parent->name, false));
    }
    return at;
}

static void write_sample(profile *to, const pprof_stack *frames, uint64_t label_key, uint64_t label)
{
    uint8_t message[MESSAGE_BYTES], *contents = profi_proto_open(message, PROFILE_SAMPLE);
    uint8_t *at =
        profi_proto_uint(contents, SAMPLE_LOCATION, name_string(to, frames->symbol, true));
    if (!frames->path || !frames->path->parent)
        at = profi_proto_uint(at, SAMPLE_LOCATION,
                              frames->path ? to->no_region : to->unknown_launch);
    at = write_path(to, frames->path, at);
    at = profi_proto_uint(at, SAMPLE_VALUE, frames->sum.count);
    at = profi_proto_uint(at, SAMPLE_VALUE, frames->sum.bytes);
    at = profi_proto_uint(at, SAMPLE_VALUE, frames->sum.ns);
    at = profi_proto_close(contents, write_pair(at, SAMPLE_LABEL, label_key, label));
    profi_export_put(to->job, message, (size_t)(at - message));
}

static void write_number(profile *to, uint32_t field, uint64_t number)
{
    uint8_t message[PROFI_FIELD_BYTES];
    profi_export_put(to->job, message,
                     (size_t)(profi_proto_uint(message, field, number) - message));
}

static void write_comment(void *context, const char *sentence)
{
    write_number(context, PROFILE_COMMENT, new_string(context, sentence));
}

static void write_header(profile *to)
{
    /* The last one is shown by default. */
    static const char *const types[][2] = {
        {"operations", "count"}, {"transferred", "bytes"}, {"gpu", "nanoseconds"}};
    uint8_t message[MESSAGE_BYTES];
    uint8_t *at = profi_proto_string(message, PROFILE_STRING, "", 0);
    profi_export_put(to->job, message, (size_t)(at - message));
    for (size_t i = 0; i < PROFI_COUNT(types); i++) {
        uint64_t type = new_string(to, types[i][0]);
        at = write_pair(message, PROFILE_SAMPLE_TYPE, type, new_string(to, types[i][1]));
        profi_export_put(to->job, message, (size_t)(at - message));
    }
    to->no_region = new_string(to, PROFI_NO_REGION_NAME);
    to->unknown_launch = new_string(to, UNKNOWN_LAUNCH_NAME);
    write_number(to, PROFILE_DURATION, to->job->state->now_ns - to->job->state->start_ns);
    profi_export_warnings(to->job, write_comment, to);
}

prof_status profi_export_pprof(profi_export *job)
{
    prof_trace *trace = job->trace;
    profile to = {job,
                  {job, profi_write_plain, .added = write_string},
                  .stacks = calloc(trace->process_count, sizeof(profi_map))};
    if (!to.stacks)
        return PROFI_FAIL_NO_MEMORY();
    prof_status status =
        profi_export_walk(job, &(profi_sink){&to, .operation = on_operation, .note = on_note});
    write_header(&to);
    uint64_t label_key = new_string(&to, "process");
    for (size_t process = 0; process < trace->process_count; process++) {
        uint64_t label = new_string(
            &to, profi_process_title_of(&trace->processes[process].summary.process).text);
        const pprof_stack *frames;
        for (uint32_t cursor = 0; (frames = profi_map_next(&to.stacks[process], &cursor));)
            write_sample(&to, frames, label_key, label);
        profi_map_free(&to.stacks[process], free);
    }
    free(to.stacks);
    profi_hosts_free(&to.hosts);
    profi_texts_free(&to.strings);
    return status;
}
