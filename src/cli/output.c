#include "cli/cli.h"

#include "core/files.h"
#include "core/text.h"
#include "trace/format.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A file is written as a draft beside its target, so that a failure leaves the old one whole. */
static profi_file draft;
static char target[PATH_MAX];

static void discard_draft(void)
{
    profi_file_discard(&draft);
}

static void on_signal(int number)
{
    if (draft.descriptor)
        unlink(draft.path);
    signal(number, SIG_DFL);
    raise(number);
}

static _Noreturn void fail_to_write(const char *path)
{
    cli_fail("%s cannot be written: %s", path ? profi_path_label_of(path).text : "the output",
             strerror(errno));
}

/* Returns a descriptor for the caller to close, or -1. */
static int open_draft(const char *path, const struct stat *replaced)
{
    /* Through a link, it is the file that is replaced. */
    char name[PATH_MAX];
    if (!profi_absolute_file_name(realpath(path, name) ? name : path, target))
        return -1;
    for (unsigned number = (unsigned)getpid();; number++) {
        profi_number_file_name(target, PROFI_OLDER, number, name);
        memcpy(name + strlen(name), ".tmp", sizeof ".tmp");
        if (profi_file_open(&draft, name, O_WRONLY | O_CREAT | O_EXCL, replaced ? 0600 : 0666))
            break;
        if (errno != EEXIST)
            return -1;
    }
    atexit(discard_draft);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < PROFI_COUNT(signals); i++)
        if (signal(signals[i], on_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    if (replaced)
        fchmod(draft.descriptor, replaced->st_mode & 0777);
    return fcntl(draft.descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

cli_output cli_output_open(const char *path)
{
    if (!path || !strcmp(path, "-"))
        return (cli_output){stdout, NULL};
    struct stat about;
    bool exists = stat(path, &about) == 0, regular = exists && S_ISREG(about.st_mode);
    if (regular && profi_file_begins_with(path, PROFI_FILE_MAGIC))
        cli_fail("%s is a trace, and will not be replaced; name another output",
                 profi_path_label_of(path).text);
    int stream_number = profi_stream_behind(path);
    if (stream_number)
        return (cli_output){stream_number == STDOUT_FILENO ? stdout : stderr, NULL};
    int descriptor = (exists && !regular) || profi_is_device_name(path)
                         ? profi_open(path, O_WRONLY | O_APPEND, 0)
                         : open_draft(path, exists ? &about : NULL);
    FILE *stream = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (!stream)
        fail_to_write(path);
    return (cli_output){stream, path};
}

void cli_output_commit(cli_output *output)
{
    if (fflush(output->stream) || ferror(output->stream) ||
        (output->path && fclose(output->stream)) ||
        (draft.descriptor && !profi_file_publish(&draft, target)))
        fail_to_write(output->path);
}
