#include "cli/cli.h"

#include "core/text.h"
#include "trace/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char temporary[PATH_MAX + 16], target[PATH_MAX];

static void remove_temporary(void)
{
    if (*temporary)
        unlink(temporary);
}

static void on_signal(int number)
{
    unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

static _Noreturn void fail_to_write(const char *path)
{
    cli_fail("%s cannot be written: %s", path ? profi_path_label_of(path).text : "the output",
             strerror(errno));
}

static FILE *open_beside(const char *path, mode_t mode)
{
    /* Through a link, it is the file that is replaced. */
    if (!realpath(path, target))
        snprintf(target, sizeof target, "%s", path);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", target);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    atexit(remove_temporary);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < PROFI_COUNT(signals); i++)
        if (signal(signals[i], on_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    fchmod(descriptor, mode);
    return fdopen(descriptor, "w");
}

cli_output cli_output_open(const char *path)
{
    if (!path || !strcmp(path, "-"))
        return (cli_output){stdout, NULL};
    mode_t mask = umask(0);
    umask(mask);
    struct stat existing = {.st_mode = S_IFREG | (0666 & ~mask)};
    bool exists = stat(path, &existing) == 0, regular = S_ISREG(existing.st_mode);
    if (exists && regular && profi_trace_bytes_in(path))
        cli_fail("%s is a trace, and will not be replaced; name another output",
                 profi_path_label_of(path).text);
    FILE *stream = regular ? open_beside(path, existing.st_mode & 0777) : fopen(path, "we");
    if (!stream)
        fail_to_write(path);
    return (cli_output){stream, path};
}

void cli_output_commit(cli_output *output)
{
    if (fflush(output->stream) || ferror(output->stream) ||
        (output->path && fclose(output->stream)) || (*temporary && rename(temporary, target)))
        fail_to_write(output->path);
    *temporary = '\0';
}
