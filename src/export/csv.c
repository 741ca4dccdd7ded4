/* One CSV row for each record. A cell that does not apply, or was not measured, is empty. */
#include "core/text.h"
#include "export/encoding.h"
#include "export/export.h"

#include <stdlib.h>

#define HEADER                                                                                     \
    "kind,name,region,host,rank,pid,thread,device,stream,correlation,start_ns,duration_ns,"        \
    "launch_ns,bytes,grid_x,grid_y,grid_z,block_x,block_y,block_z,registers,shared_bytes,"         \
    "event_ns,gpu_ns,operations,value\n"

/* The columns that follow `host`. */
typedef enum {
    RANK,
    PID,
    THREAD,
    DEVICE,
    STREAM,
    CORRELATION,
    START,
    DURATION,
    LAUNCH,
    BYTES,
    GRID,
    BLOCK = GRID + 3,
    REGISTERS = BLOCK + 3,
    SHARED_BYTES,
    EVENT_TIME,
    GPU_TIME,
    OPERATIONS,
    VALUE,
    NUMBER_COLUMNS
} csv_column;

typedef struct {
    const char *kind;
    const profi_text *name, *host;
    const profi_path *region;
    const profi_text *kernel; /* is written instead of the region */
    prof_counter_type types[NUMBER_COLUMNS];
    profi_value values[NUMBER_COLUMNS];
} csv_row;

typedef struct {
    profi_export *job;
    profi_texts names;
    profi_text **hosts; /* by process */
} csv_writer;

/* What goes between a cell's quotes. */
static void escape(FILE *out, const char *text)
{
    profi_write_plain_replacing(out, text, "\"", "\"\"");
}

/* An apostrophe keeps a spreadsheet from taking the cell for a formula. */
static void open_cell(profi_export *job, const profi_text *first)
{
    char lead = first->bytes[strspn(first->bytes, " ")];
    profi_export_put(job, ",\"'", lead && strchr("=+-@", lead) ? 3 : 2);
    profi_export_put(job, first->bytes, first->length);
}

static void write_text(profi_export *job, const profi_text *text)
{
    if (text)
        open_cell(job, text);
    profi_export_put(job, text ? "\"" : ",", 1);
}

static void open_path(csv_writer *to, const profi_path *path)
{
    const profi_text *name = profi_texts_get(&to->names, path->name, false);
    if (name && !path->parent->parent) {
        open_cell(to->job, name);
    } else if (name) {
        open_path(to, path->parent);
        profi_export_put(to->job, " > ", 3);
        profi_export_put(to->job, name->bytes, name->length);
    }
}

static void write_row(csv_writer *to, const csv_row *cells)
{
    profi_export *job = to->job;
    profi_export_put(job, cells->kind, strlen(cells->kind));
    write_text(job, cells->name);
    bool in_region = cells->region && cells->region->parent;
    if (in_region) {
        open_path(to, cells->region);
        profi_export_put(job, "\"", 1);
    } else {
        write_text(job, cells->kernel);
    }
    write_text(job, cells->host);
    uint8_t *at = profi_export_room(job, (NUMBER_COLUMNS + 1) * PROFI_NUMBER_BYTES);
    if (!at)
        return;
    for (int i = 0; i < NUMBER_COLUMNS; i++) {
        *at++ = ',';
        if (cells->types[i] && profi_value_is_finite(cells->types[i], cells->values[i]))
            at = profi_write_value(at, cells->types[i], cells->values[i]);
    }
    profi_export_commit(job, PROFI_WRITE_LITERAL(at, "\n"));
}

static void set(csv_row *cells, csv_column which, uint64_t number)
{
    cells->types[which] = PROF_COUNTER_UNSIGNED_INT;
    cells->values[which].u = number;
}

static void set_time(const csv_writer *to, csv_row *cells, csv_column which, uint64_t time_ns)
{
    cells->types[which] = PROF_COUNTER_INT;
    cells->values[which].u = time_ns - to->job->trace->run.start_ns;
}

static csv_row new_row(csv_writer *to, const char *kind, const profi_path *region,
                       uint64_t start_ns)
{
    uint32_t process = to->job->trace->current_process;
    const profi_process_info *info = &to->job->trace->processes[process].summary.process;
    if (!to->hosts[process])
        to->hosts[process] = profi_text_escaped(to->job, escape, info->host);
    csv_row cells = {kind, .host = to->hosts[process], .region = region};
    if (info->rank != PROFI_NO_RANK)
        set(&cells, RANK, (uint64_t)info->rank);
    set(&cells, PID, info->pid);
    set_time(to, &cells, START, start_ns);
    return cells;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    static const char *const kinds[PROFI_OPERATION_KINDS] = {"kernel", "memcpy", "memset"};
    csv_writer *to = context;
    csv_row cells =
        new_row(to, kinds[operation->kind], origin ? origin->path : NULL, operation->start_ns);
    cells.name = profi_texts_get(&to->names, operation->symbol, true);
    set(&cells, DEVICE, operation->device);
    set(&cells, STREAM, operation->stream);
    set(&cells, CORRELATION, operation->correlation);
    set(&cells, DURATION, operation->end_ns - operation->start_ns);
    if (origin) {
        set(&cells, THREAD, origin->thread);
        set_time(to, &cells, LAUNCH, origin->start_ns);
    }
    if (operation->kind == PROFI_KERNEL) {
        for (unsigned axis = 0; axis < 3; axis++) {
            set(&cells, GRID + axis, operation->shape.grid[axis]);
            set(&cells, BLOCK + axis, operation->shape.block[axis]);
        }
        set(&cells, REGISTERS, operation->shape.registers);
        set(&cells, SHARED_BYTES, operation->shape.shared_bytes);
    } else {
        set(&cells, BYTES, operation->bytes);
    }
    write_row(to, &cells);
}

static void write_values(csv_writer *to, csv_row cells, const profi_vector *values)
{
    for (size_t i = 0; i < values->count; i++) {
        const profi_user_value *each = (const profi_user_value *)values->items + i;
        cells.name = profi_texts_get(&to->names, each->name, false);
        cells.types[VALUE] = each->name->counter_type;
        cells.values[VALUE] = each->value;
        write_row(to, &cells);
    }
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    csv_writer *to = context;
    csv_row cells = new_row(to, "counter", region->path, region->start_ns);
    set(&cells, THREAD, region->thread);
    write_values(to, cells, &region->values);

    cells.kind = "region";
    cells.name = profi_texts_get(&to->names, region->path->name, false);
    if (!region->replayed)
        set(&cells, DURATION, region->host_ns);
    if (region->has_event)
        set(&cells, EVENT_TIME, region->event_ns);
    if (region->own_work_whole) {
        set(&cells, GPU_TIME, region->work.gpu_ns);
        set(&cells, OPERATIONS, profi_work_operations(&region->work));
    }
    write_row(to, &cells);
}

static void on_sync(void *context, const profi_sync *sync)
{
    csv_writer *to = context;
    csv_row cells = new_row(to, "sync", sync->path, sync->start_ns);
    if (sync->call)
        cells.name = profi_texts_get(&to->names, sync->call, false);
    set(&cells, THREAD, sync->thread);
    set(&cells, DURATION, sync->ns);
    write_row(to, &cells);
}

static void on_reading(void *context, const profi_reading *reading)
{
    csv_writer *to = context;
    csv_row cells =
        new_row(to, reading->kernel ? "kernel_counter" : "reading", NULL, reading->time_ns);
    if (reading->kernel)
        cells.kernel = profi_texts_get(&to->names, reading->kernel, true);
    write_values(to, cells, &reading->values);
}

static void write_warning(void *context, const char *sentence)
{
    profi_text *text = profi_text_escaped(((csv_writer *)context)->job, escape, sentence);
    write_row(context, &(csv_row){"warning", .name = text});
    free(text);
}

prof_status profi_export_csv(profi_export *job)
{
    csv_writer to = {
        job, {job, .escape = escape}, calloc(job->trace->process_count, sizeof(profi_text *))};
    if (!to.hosts)
        return PROFI_FAIL_NO_MEMORY();
    profi_export_put(job, HEADER, strlen(HEADER));
    profi_sink sink = {&to, .operation = on_operation, .region = on_region, .sync = on_sync,
                       .reading = on_reading};
    prof_status status = profi_export_walk(job, &sink);
    profi_export_warnings(job, write_warning, &to);
    for (size_t process = 0; process < job->trace->process_count; process++)
        free(to.hosts[process]);
    free(to.hosts);
    profi_texts_free(&to.names);
    return status;
}
