/* A pprof profile: each stack is a region path, the call stack, and an operation. The field numbers
 * are those of its profile.proto. Repeated fields may be interleaved, so strings are written as
 * they are met. */
#include "analysis/totals/call_sums.h"
#include "core/text.h"
#include "export/encoding.h"
#include "export/export.h"

#include <stdlib.h>

#define UNKNOWN_LAUNCH_NAME "(unknown launch)"
#define MESSAGE_BYTES ((PROF_MAX_DEPTH + PROFI_MOST_SHOWN_FRAMES + 16) * PROFI_FIELD_BYTES)
#define FIRST_CODE_ID (UINT64_C(1) << 32)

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
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4
};

/* pprof shows a profile's last type by default, so one with GPU work has only the first three. */
#define GPU_TYPES 3
static const char *const types[][2] = {{"operations", "count"},
                                       {"transferred", "bytes"},
                                       {"gpu", "nanoseconds"},
                                       {"calls", "count"},
                                       {"host", "nanoseconds"}};

/* A path's time on the host. */
typedef struct {
    const profi_path *path;
    uint64_t calls, ns, inner_ns;
} host_sum;

typedef struct {
    profi_export *job;
    profi_map *host_sums; /* by path, for each process */
    bool has_operations, has_regions;
    profi_texts strings;
    profi_map *stacks;   /* profi_call_sum, for each process */
    profi_map locations; /* of frames of code, as pointers */
    profi_hosts hosts;
    uint64_t no_region, unknown_launch, label_key, label;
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
    to->has_operations = true;
    profi_map *stacks = &to->stacks[to->job->trace->current_process];
    const profi_call_sum *row =
        to->job->pending.failed ? NULL : profi_call_sums_add(stacks, origin, operation);
    if (profi_export_need(to->job, (void *)row) && row->count == 1)
        profi_export_charge(to->job, sizeof *row + PROFI_ROW_OVERHEAD);
}

static host_sum *host_sum_of(profile *to, const profi_path *path)
{
    profi_map *sums = &to->host_sums[to->job->trace->current_process];
    host_sum *sum = profi_export_need(to->job, profi_map_ensure(sums, path->id, sizeof *sum));
    if (!sum || (!sum->path && !profi_export_charge(to->job, sizeof *sum + PROFI_ROW_OVERHEAD)))
        return NULL;
    sum->path = path;
    return sum;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    profile *to = context;
    host_sum *sum =
        to->has_operations || to->job->pending.failed ? NULL : host_sum_of(to, region->path);
    if (!sum)
        return;
    to->has_regions = true;
    sum->calls++;
    sum->ns += region->host_ns;
    /* pprof adds the inner regions' time to the outer one's itself. */
    if (!region->detached && region->path->parent && (sum = host_sum_of(to, region->path->parent)))
        sum->inner_ns += region->host_ns;
}

static bool shows_host_time(const profile *to)
{
    return to->has_regions && !to->has_operations;
}

static size_t type_count(const profile *to)
{
    return shows_host_time(to) ? PROFI_COUNT(types) : GPU_TYPES;
}

/* A frame of code also has a file and a line, so it gets a function and a location of its own. */
static uint64_t write_location(profile *to, const profi_frame *frame)
{
    uint64_t file = new_string(to, frame->file);
    uint64_t name =
        new_string(to, *frame->function ? frame->function : profi_frame_text_of(frame).text);
    uint64_t id = FIRST_CODE_ID + name;
    uint8_t message[16 * PROFI_FIELD_BYTES],
        *contents = profi_proto_open(message, PROFILE_FUNCTION);
    uint8_t *at =
        profi_proto_uint(profi_proto_uint(contents, FUNCTION_ID, id), FUNCTION_NAME, name);
    at = profi_proto_close(contents, profi_proto_uint(at, FUNCTION_FILE, file));
    contents = profi_proto_open(at, PROFILE_LOCATION);
    uint8_t *line = profi_proto_open(profi_proto_uint(contents, LOCATION_ID, id), LOCATION_LINE);
    at = profi_proto_uint(profi_proto_uint(line, LINE_FUNCTION, id), LINE_NUMBER, frame->line);
    at = profi_proto_close(contents, profi_proto_close(line, at));
    profi_export_put(to->job, message, (size_t)(at - message));
    return id;
}

/* The addresses of the texts serve as the key, since equal frames of one site share them. */
static uint64_t location_of(profile *to, const profi_frame *frame)
{
    uint64_t key = profi_key_add(0, (uintptr_t)frame->file, (uintptr_t)frame->function);
    key = profi_key_add(key, frame->line, frame->offset);
    uintptr_t id = (uintptr_t)profi_map_get(&to->locations, key);
    if (!id && !profi_map_put(&to->locations, key, (void *)(id = write_location(to, frame))))
        profi_export_need(to->job, NULL);
    return id;
}

static uint8_t *write_calls(profile *to, const profi_stack *stack, uint8_t *at)
{
    profi_frame frames[PROFI_MOST_SHOWN_FRAMES];
    for (size_t i = 0, count = profi_stack_frames(stack, frames); i < count; i++)
        at = profi_proto_uint(at, SAMPLE_LOCATION, location_of(to, &frames[i]));
    return at;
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

/* `values` has one for each type of sample. */
static void end_sample(profile *to, uint8_t *message, uint8_t *contents, uint8_t *at,
                       const uint64_t *values)
{
    for (size_t i = 0; i < type_count(to); i++)
        at = profi_proto_uint(at, SAMPLE_VALUE, values[i]);
    at = profi_proto_close(contents, write_pair(at, SAMPLE_LABEL, to->label_key, to->label));
    profi_export_put(to->job, message, (size_t)(at - message));
}

static void write_sample(profile *to, const profi_call_sum *frames)
{
    uint8_t message[MESSAGE_BYTES], *contents = profi_proto_open(message, PROFILE_SAMPLE);
    uint8_t *at =
        profi_proto_uint(contents, SAMPLE_LOCATION, name_string(to, frames->symbol, true));
    at = write_calls(to, frames->stack, at);
    if (!frames->path || !frames->path->parent)
        at = profi_proto_uint(at, SAMPLE_LOCATION,
                              frames->path ? to->no_region : to->unknown_launch);
    end_sample(to, message, contents, write_path(to, frames->path, at),
               (uint64_t[PROFI_COUNT(types)]){frames->count, frames->bytes, frames->ns});
}

static void write_host_sample(profile *to, const host_sum *sum)
{
    uint8_t message[MESSAGE_BYTES], *contents = profi_proto_open(message, PROFILE_SAMPLE);
    uint64_t own_ns = sum->ns - PROFI_MIN(sum->inner_ns, sum->ns);
    end_sample(to, message, contents, write_path(to, sum->path, contents),
               (uint64_t[PROFI_COUNT(types)]){[GPU_TYPES] = sum->calls, own_ns});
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
    uint8_t message[MESSAGE_BYTES];
    uint8_t *at = profi_proto_string(message, PROFILE_STRING, "", 0);
    profi_export_put(to->job, message, (size_t)(at - message));
    for (size_t i = 0; i < type_count(to); i++) {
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
    profile to = {.job = job,
                  .strings = {job, profi_write_plain, .added = write_string},
                  .stacks = calloc(2 * trace->process_count, sizeof(profi_map))};
    if (!to.stacks)
        return PROFI_FAIL_NO_MEMORY();
    to.host_sums = to.stacks + trace->process_count;
    prof_status status = profi_export_walk(
        job, &(profi_sink){&to, .operation = on_operation, .region = on_region, .note = on_note});
    write_header(&to);
    to.label_key = new_string(&to, "process");
    for (size_t process = 0; process < trace->process_count; process++) {
        to.label = new_string(
            &to, profi_process_title_of(&trace->processes[process].summary.process).text);
        const profi_call_sum *frames;
        for (uint32_t cursor = 0; (frames = profi_map_next(&to.stacks[process], &cursor));)
            write_sample(&to, frames);
        const host_sum *sum;
        for (uint32_t cursor = 0; (sum = profi_map_next(&to.host_sums[process], &cursor));)
            if (shows_host_time(&to) && sum->calls)
                write_host_sample(&to, sum);
        profi_map_free(&to.stacks[process], free);
        profi_map_free(&to.host_sums[process], free);
    }
    free(to.stacks);
    profi_map_free(&to.locations, NULL);
    profi_hosts_free(&to.hosts);
    profi_texts_free(&to.strings);
    return status;
}
