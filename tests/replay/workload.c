#include "workload.h"

#include "puppets.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER                                                                                     \
    "kind\tthread\thost_start_ns\thost_end_ns\tapi\tcorrelation\tdevice\tstream\tgpu_start_ns\t"   \
    "gpu_end_ns\tbytes\tgrid\tblock\tregisters\tshared_bytes\tname"

typedef struct {
    const char *path;
    size_t line;
    char *rest;
} cursor;

static _Noreturn void reject(const cursor *at, const char *why)
{
    errx(2, "%s, line %zu: %s", at->path, at->line, why);
}

static char *next_text(cursor *at)
{
    char *text = strsep(&at->rest, "\t");
    if (!at->rest)
        reject(at, "too few columns");
    return text;
}

static uint64_t to_number(const cursor *at, const char *text, uint64_t most)
{
    uint64_t number = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || number > most)
        reject(at, "a number is malformed or too large");
    return number;
}

static uint64_t next_number(cursor *at, uint64_t most)
{
    return to_number(at, next_text(at), most);
}

static void next_triple(cursor *at, int32_t triple[3])
{
    char *text = next_text(at);
    for (int i = 0; i < 3 && text; i++)
        triple[i] = (int32_t)to_number(at, strsep(&text, ","), INT32_MAX);
}

static workload_row parse_row(cursor *at)
{
    workload_row row = {.operation.has_times = true};
    fake_operation *operation = &row.operation;
    const char *kind = next_text(at);
    if (!strcmp(kind, "region"))
        row.is_region = true;
    else if (!strcmp(kind, "sync"))
        row.is_sync = true;
    else if (!strcmp(kind, "memcpy"))
        operation->kind = FAKE_MEMCPY;
    else if (!strcmp(kind, "memset"))
        operation->kind = FAKE_MEMSET;
    else if (strcmp(kind, "kernel") != 0)
        reject(at, "the kind is not region, sync, kernel, memcpy or memset");

    row.thread = next_number(at, MAX_PUPPETS - 1);
    row.host_start_ns = next_number(at, INT64_MAX / 4);
    row.host_end_ns = next_number(at, INT64_MAX / 4);
    row.api = next_text(at);
    row.correlation = (uint32_t)next_number(at, UINT32_MAX);
    operation->device = (uint32_t)next_number(at, UINT32_MAX);
    operation->stream = (uint32_t)next_number(at, UINT32_MAX);
    operation->start = next_number(at, INT64_MAX / 4);
    operation->end = next_number(at, INT64_MAX / 4);
    operation->bytes = next_number(at, UINT64_MAX);
    next_triple(at, operation->grid);
    next_triple(at, operation->block);
    operation->registers = (uint16_t)next_number(at, UINT16_MAX);
    operation->shared_bytes = (int32_t)next_number(at, INT32_MAX);
    operation->name = at->rest;
    if (operation->kind == FAKE_MEMCPY && strstr(operation->name, "PtoP"))
        operation->kind = FAKE_PEER_MEMCPY;
    return row;
}

static char *next_line(char **text)
{
    char *line = strsep(text, "\n");
    if (line && *line && line[strlen(line) - 1] == '\r')
        line[strlen(line) - 1] = '\0';
    return line;
}

workload workload_read(const char *path)
{
    workload table = {0};
    size_t size = 0;
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    cursor at = {path, 1, NULL};
    if (getdelim(&table.text, &size, '\0', file) < 0)
        reject(&at, "the file is empty or unreadable");
    fclose(file);

    size_t lines = 1;
    for (const char *end = table.text; (end = strchr(end, '\n')); end++)
        lines++;
    table.rows = calloc(lines, sizeof *table.rows);
    if (!table.rows)
        err(2, "%s", path);

    char *text = table.text;
    if (strcmp(next_line(&text), HEADER) != 0)
        reject(&at, "this is not a workload's header; a .gz file must be unpacked first");
    for (at.line++; (at.rest = next_line(&text)); at.line++) {
        if (!*at.rest)
            continue;
        workload_row *row = &table.rows[table.count++];
        *row = parse_row(&at);
        if (row != table.rows && row->host_start_ns < row[-1].host_start_ns)
            reject(&at, "the rows are not sorted by host_start_ns");
    }
    return table;
}

void workload_free(workload *table)
{
    free(table->rows);
    free(table->text);
}
