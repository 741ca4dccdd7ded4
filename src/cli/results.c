/* The list in which the processes of `gpuprof run` name their files, and what is shown of it. */
#include "cli/cli.h"

#include "core/files.h"
#include "core/text.h"
#include "core/thread.h"
#include "trace/output.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_NAMED_FILES 8

void cli_list_create(cli_list *list)
{
    const char *folder = getenv("TMPDIR");
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/gpuprof-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int descriptor = mkostemp(name, O_CLOEXEC);
    /* It is opened again, so that it cannot take the place of a closed stderr. */
    bool created = descriptor >= 0 && close(descriptor) == 0 && realpath(name, list->path);
    descriptor = created ? profi_open(list->path, O_RDONLY, 0) : -1;
    list->stream = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (!list->stream)
        cli_fail("%s cannot be created: %s; check TMPDIR", profi_path_label_of(name).text,
                 strerror(errno));
    setenv(PROFI_TRACE_LIST_VARIABLE, list->path, 1);
}

/* What the program's processes have listed. */
typedef struct {
    profi_vector traces, flight_records; /* paths of the files that are still there */
    size_t entries, failures;
} results;

static void add_path(const char *path, void *paths)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || !about.st_size)
        return;
    char *copy = strdup(path);
    if (!copy || !profi_vector_push_pointer(paths, copy))
        cli_fail("out of memory");
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* Adds the older parts of a rotated trace, in order, and then the trace itself. */
static void add_trace(const char *path, profi_vector *paths)
{
    size_t first = paths->count;
    if (profi_trace_may_have_segments(path))
        profi_each_segment(path, add_path, paths);
    if (paths->count > first)
        qsort((char **)paths->items + first, paths->count - first, sizeof(char *), by_name);
    if (access(path, F_OK) != 0 && errno == ENOENT && paths->count == first)
        cli_warn("the trace %s was deleted or moved while the program ran",
                 profi_path_label_of(path).text);
    add_path(path, paths);
}

static void free_paths(profi_vector *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(profi_vector_pointer(paths, i));
    profi_vector_free(paths);
}

/* Warns of each failure that is listed, and returns the rest. */
static results read_list(FILE *list)
{
    results found = {0};
    char *entry = NULL;
    for (size_t size = 0; getdelim(&entry, &size, '\0', list) > 0;) {
        if (*entry == *PROFI_SAID_MARK)
            continue;
        found.entries++;
        if (*entry == '/')
            add_trace(entry, &found.traces);
        else if (*entry == *PROFI_FLIGHT_MARK)
            add_path(entry + 1, &found.flight_records);
        else if (found.failures++ < MOST_NAMED_FILES)
            cli_warn("%s", entry);
    }
    free(entry);
    if (found.failures > MOST_NAMED_FILES)
        cli_warn("%zu more traces failed", found.failures - MOST_NAMED_FILES);
    return found;
}

static int print_report(void *argument)
{
    const profi_vector *paths = argument;
    fputc('\n', stderr);
    cli_print_report(paths->items, (int)paths->count, stderr);
    return CLI_OK;
}

static void name_files(const char *kind, const profi_vector *paths)
{
    for (size_t i = 0; i < PROFI_MIN(paths->count, MOST_NAMED_FILES); i++)
        fprintf(stderr, "%s: %s\n", kind, profi_path_label_of(profi_vector_pointer(paths, i)).text);
    if (paths->count > MOST_NAMED_FILES)
        fprintf(stderr, "... and %zu more\n", paths->count - MOST_NAMED_FILES);
}

static void tell_results(results *found, const cli_survivors *survivors, char *program)
{
    if (found->traces.count)
        cli_call_apart(print_report, &found->traces); /* a failure must not change the exit code */
    name_files("Trace", &found->traces);
    name_files("Flight record", &found->flight_records);
    if (survivors->count)
        cli_warn_of_survivors(survivors);
    else if (!found->entries)
        cli_explain_no_trace(program);
    if (found->traces.count && profi_rank() != PROFI_NO_RANK)
        fputs("This is rank 0 alone; `gpuprof report` with every rank's trace compares them.\n",
              stderr);
}

void cli_list_finish(cli_list *list, bool tells, char *program)
{
    cli_survivors survivors =
        tells ? cli_await_survivors(PROFI_TRACE_LIST_VARIABLE) : (cli_survivors){0};
    unlink(list->path);
    results found = read_list(list->stream);
    fclose(list->stream);
    if (tells)
        tell_results(&found, &survivors, program);
    free_paths(&found.traces);
    free_paths(&found.flight_records);
}
