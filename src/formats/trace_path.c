#include "formats/trace_path.h"

#include "core/text.h"
#include "formats/trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX_BYTES 32 /* room kept for a rank and a number */
#define MOST_NUMBERS 1000000

bool profi_write_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* A thread of the host would be killed for a write past its `ulimit -f`. */
static bool write_without_signal(int descriptor, const void *data, size_t size)
{
    sigset_t too_large, callers;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, &callers);
    bool written = profi_write_all(descriptor, data, size);
    int error = errno;
    if (!written && error == EFBIG)
        sigtimedwait(&too_large, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    errno = error;
    return written;
}

/* "a/b.gpuprof" with ".rank" and 3 gives "a/b.rank3.gpuprof". */
static void add_suffix(const char *path, const char *word, unsigned number, char out[PATH_MAX])
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : name + strlen(name);
    char *end = mempcpy(out, path, (size_t)(extension - path));
    end += snprintf(end, SUFFIX_BYTES, "%s%u", word, number);
    memcpy(end, extension, strlen(extension) + 1);
}

prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
                                    char path[PATH_MAX])
{
    char plain[PATH_MAX];
    size_t used = 0;
    bool has_rank = false;
    for (const char *at = pattern; *at; at++) {
        if (used + sizeof process->host + 2 * (size_t)SUFFIX_BYTES > sizeof plain)
            return PROFI_FAIL(PROF_ERR_LIMIT, "the output path is too long");
        if (*at != '%' || *++at == '%')
            plain[used++] = *at;
        else if (*at == 'h')
            used += (size_t)snprintf(plain + used, sizeof process->host, "%s", process->host);
        else if (*at == 'p')
            used += (size_t)snprintf(plain + used, SUFFIX_BYTES, "%u", process->pid);
        else if (*at == 'r' && (has_rank = true))
            used += (size_t)snprintf(plain + used, SUFFIX_BYTES, "%d", PROFI_MAX(process->rank, 0));
        else
            return PROFI_FAIL(PROF_ERR_INVALID,
                              "the output path \"%s\" has an unknown pattern; use %%p (pid), "
                              "%%h (host), %%r (rank) or %%%%",
                              profi_path_label_of(pattern).text);
    }
    plain[used] = '\0';
    if (process->rank != PROFI_NO_RANK && !has_rank)
        add_suffix(plain, ".rank", (unsigned)process->rank, path);
    else
        memcpy(path, plain, used + 1);
    return PROF_OK;
}

static bool is_listed(const char *path)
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

void profi_trace_list_add(const char *entry)
{
    const char *list = secure_getenv(PROFI_TRACE_LIST_VARIABLE);
    int file = list ? open(list, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file >= 0) {
        write_without_signal(file, entry, strlen(entry) + 1);
        close(file);
    }
}

/* Creates the first variant of `path` that does not exist, with a number at the end or before the
 * extension. */
static int create_numbered(const char *path, bool at_end, char numbered[PATH_MAX])
{
    int file = -1;
    errno = EEXIST;
    for (unsigned number = 1; file < 0 && errno == EEXIST && number < MOST_NUMBERS; number++) {
        if (at_end)
            snprintf(stpcpy(numbered, path), SUFFIX_BYTES, ".%u", number);
        else
            add_suffix(path, ".", number, numbered);
        file = open(numbered, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    return file;
}

/* Through a link, it is the file that is moved, and whose place `path` becomes. */
static bool move_aside(char path[PATH_MAX])
{
    char numbered[PATH_MAX], target[PATH_MAX];
    struct stat about;
    if (lstat(path, &about) == 0 && S_ISLNK(about.st_mode)) {
        if (!realpath(path, target) || strlen(target) + SUFFIX_BYTES >= PATH_MAX)
            return false;
        memcpy(path, target, strlen(target) + 1);
    }
    int placeholder = create_numbered(path, true, numbered);
    if (placeholder < 0)
        return false;
    close(placeholder);
    bool moved = rename(path, numbered) == 0;
    if (!moved)
        unlink(numbered);
    return moved;
}

static int claim(char path[PATH_MAX])
{
    for (;;) {
        /* A pipe that nobody reads is an error, not a reason to hang the program. */
        int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
        struct stat opened, named;
        if (file < 0)
            return -1;
        fcntl(file, F_SETFL, 0);
        bool busy = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (fstat(file, &opened) != 0 || !S_ISREG(opened.st_mode))
            return file;
        /* Another process may have moved it between the open and the lock. */
        bool in_place = stat(path, &named) == 0 && named.st_ino == opened.st_ino;
        if (in_place && !busy && !opened.st_size)
            return file;
        bool taken = in_place && (busy || is_listed(path) || !move_aside(path));
        close(file);
        if (taken) {
            char wanted[PATH_MAX];
            file = create_numbered(memcpy(wanted, path, strlen(path) + 1), false, path);
            if (file >= 0)
                flock(file, LOCK_EX | LOCK_NB);
            return file;
        }
    }
}

prof_status profi_trace_create(const char *pattern, const profi_process_info *process,
                               char path[PATH_MAX], int *descriptor)
{
    prof_status status = profi_trace_path_expand(pattern, process, path);
    if (status != PROF_OK)
        return status;
    profi_file_header header = {.version = PROFI_TRACE_VERSION};
    memcpy(header.magic, PROFI_FILE_MAGIC, sizeof header.magic);
    *descriptor = claim(path);
    if (*descriptor >= 0 && write_without_signal(*descriptor, &header, sizeof header)) {
        char real[PATH_MAX];
        if (realpath(path, real))
            profi_trace_list_add(real);
        return PROF_OK;
    }
    status = PROFI_FAIL(PROF_ERR_IO, "the trace %s cannot be written: %s",
                        profi_path_label_of(path).text, strerror(errno));
    if (*descriptor >= 0)
        close(*descriptor);
    return status;
}
