/* The list through which the processes of one `gpuprof run` tell it, and each other, what they
 * wrote. */
#include "trace/output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_to_list(const char *mark, const char *text)
{
    const char *list = secure_getenv(PROFI_TRACE_LIST_VARIABLE);
    profi_file file;
    char *item;
    if (!list || !profi_file_open(&file, list, O_WRONLY | O_APPEND, 0))
        return;
    if (asprintf(&item, "%s%s", mark, text) >= 0) {
        profi_file_write(&file, item, strlen(item) + 1);
        free(item);
    }
    profi_file_close(&file);
}

void profi_trace_list_failure(const char *why)
{
    add_to_list("", why);
}

void profi_trace_list_file(const char *mark, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        add_to_list(mark, real);
}

bool profi_trace_has_list(void)
{
    return secure_getenv(PROFI_TRACE_LIST_VARIABLE) != NULL;
}

bool profi_trace_list_is_forbidden(void)
{
    const char *list = secure_getenv(PROFI_TRACE_LIST_VARIABLE);
    return list && faccessat(AT_FDCWD, list, W_OK, AT_EACCESS) != 0 && errno == EACCES;
}

/* Whether an item is the mark and then the text. A text that is NULL stands for any. */
static bool list_has(const char *mark, const char *text)
{
    const char *name = secure_getenv(PROFI_TRACE_LIST_VARIABLE);
    FILE *list = name ? profi_open_to_read(name) : NULL;
    if (!list)
        return false;
    char *item = NULL;
    bool found = false;
    for (size_t size = 0; !found && getdelim(&item, &size, '\0', list) > 0;)
        found = !strncmp(item, mark, strlen(mark)) && (!text || !strcmp(item + strlen(mark), text));
    free(item);
    fclose(list);
    return found;
}

bool profi_trace_is_listed(const char *path)
{
    return list_has("", path);
}

bool profi_trace_list_lacks_traces(void)
{
    return !list_has("/", NULL);
}

bool profi_trace_list_once(const char *warning)
{
    if (list_has(PROFI_SAID_MARK, warning))
        return false;
    add_to_list(PROFI_SAID_MARK, warning);
    return true;
}
