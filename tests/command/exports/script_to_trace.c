/* Writes the traces that a script on stdin describes; traces.py writes such scripts. Each line is a
 * command and its words. Texts are an "x" and then hexadecimal. All the traces get the same pid. */
#include "made_up_trace.h"

#include <err.h>
#include <stdlib.h>

static made_up_trace *trace;
static profi_vector values; /* for the next region or reading */
static char *rest_of_line;

static char *word(void)
{
    char *text = strsep(&rest_of_line, " \n");
    if (!text || !*text)
        errx(2, "a line of the script is too short");
    return text;
}

static uint64_t number(void)
{
    return strtoull(word(), NULL, 10);
}

static char *text(void)
{
    char *bytes = word(), *end = bytes;
    for (const char *digits = bytes + 1; *digits; digits += 2)
        *end++ = (char)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16);
    *end = '\0';
    return bytes;
}

/* A count, then that many names. */
static const profi_path *path(void)
{
    const profi_path *place = &trace->paths.root;
    for (uint64_t depth = number(); depth; depth--)
        place = made_up_path(trace, place, made_up_name(trace, text()));
    return place;
}

static void begin_file(void)
{
    const char *name = text();
    setenv("RANK", word(), 1);
    setenv("WORLD_SIZE", "8", 1);
    trace = made_up_open(name, number());
}

static void end_file(void)
{
    trace->state.now_ns = number();
    trace->state.lost[PROFI_LOST_DROPPED] = number();
    made_up_close(trace);
}

static void add_operation(void)
{
    profi_operation operation = {.kind = (profi_operation_kind)number()};
    operation.symbol = made_up_name(trace, text());
    operation.correlation = (uint32_t)number();
    operation.device = (uint32_t)number();
    operation.stream = (uint32_t)number();
    operation.start_ns = number();
    operation.end_ns = number();
    operation.bytes = number();
    if (operation.kind == PROFI_KERNEL)
        operation.shape = (profi_shape){{2, 3, 400}, {128, 1, 1}, 32, 1024};
    profi_origin origin = {.thread = (uint32_t)number()};
    origin.start_ns = number();
    origin.call_ns = number();
    origin.single = number();
    origin.first = number();
    origin.path = path();
    PROFI_EMIT(trace->sink, operation, origin.thread ? &origin : NULL, &operation);
}

static void add_value(void)
{
    prof_name *name = made_up_name(trace, text());
    name->counter_type = (uint32_t)number();
    profi_user_value value = {name, {.u = number()}, 1};
    profi_user_value *added = profi_vector_push(&values, sizeof value);
    if (!added)
        errx(1, "out of memory");
    *added = value;
}

static void add_region(void)
{
    profi_region region = {.thread = (uint32_t)number(), .values = values, .own_work_whole = true};
    region.start_ns = number();
    region.host_ns = number();
    uint64_t sort = number();
    region.detached = sort == 1;
    region.replayed = sort == 2;
    region.gpu_start_ns = number();
    region.work.gpu_ns = region.gpu_span_ns = number();
    region.work.operations[PROFI_KERNEL] = region.gpu_span_ns != 0;
    region.path = path();
    made_up_region(trace, &region);
    values.count = 0;
}

static void add_sync(void)
{
    profi_sync sync = {&trace->paths.root, .thread = (uint32_t)number()};
    sync.start_ns = number();
    sync.ns = number();
    PROFI_EMIT(trace->sink, sync, &sync);
}

static void add_reading(void)
{
    profi_reading reading = {number(), values, 0};
    PROFI_EMIT(trace->sink, reading, &reading);
    values.count = 0;
}

static void cut_block(void)
{
    profi_trace_writer_cut(trace->writer, true);
    made_up_drain(trace);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {{"begin", begin_file},    {"end", end_file},      {"operation", add_operation},
                    {"value", add_value},     {"region", add_region}, {"sync", add_sync},
                    {"reading", add_reading}, {"cut", cut_block}};
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        rest_of_line = line;
        const char *name = word();
        size_t i = 0;
        while (strcmp(name, commands[i].name) != 0)
            if (++i == PROFI_COUNT(commands))
                errx(2, "%s is not a command", name);
        commands[i].run();
    }
    free(line);
    profi_vector_free(&values);
    return 0;
}
