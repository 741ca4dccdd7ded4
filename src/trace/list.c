#include "trace/list.h"

#include "core/write.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool profi_trace_list_has(const char *path)
{
    const char *list = secure_getenv(PROFI_TRACE_LIST_VARIABLE);
    char *real = list ? realpath(path, NULL) : NULL, *line = NULL;
    FILE *file = real ? fopen(list, "re") : NULL;
    size_t size;
    bool found = false;
    while (file && !found && getdelim(&line, &size, '\0', file) > 0)
        found = !strcmp(line, real);
    if (file)
        fclose(file);
    free(line);
    free(real);
    return found;
}

static void add_entry(const char *mark, const char *text)
{
    const char *list = secure_getenv(PROFI_TRACE_LIST_VARIABLE);
    int file = list ? open(list, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file >= 0) {
        char entry[PATH_MAX + 1];
        snprintf(entry, sizeof entry, "%s%s", mark, text);
        profi_write_without_signal(file, entry, strlen(entry) + 1);
        close(file);
    }
}

void profi_trace_list_failure(const char *why)
{
    add_entry("", why);
}

void profi_trace_list_file(const char *mark, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        add_entry(mark, real);
}
