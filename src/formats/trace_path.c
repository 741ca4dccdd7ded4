#include "formats/trace_path.h"

#include "core/text.h"
#include "formats/trace_format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX_BYTES 32 /* for one of a rank, a number and a part */
#define ALL_SUFFIXES_BYTES ((size_t)4 * SUFFIX_BYTES)
#define MOST_NUMBERS 1000000
/* Numbers are taken in order. One far beyond the others is a user's, such as a date or a pid. */
#define MOST_SKIPPED_NUMBERS 16
#define PART_WORD ".part"
#define PART_DIGITS 6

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

bool profi_write_without_signal(int descriptor, const void *data, size_t size)
{
    sigset_t raised, callers;
    sigemptyset(&raised);
    sigaddset(&raised, SIGXFSZ);
    sigaddset(&raised, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &raised, &callers);
    bool written = profi_write_all(descriptor, data, size);
    int error = errno;
    if (!written && (error == EFBIG || error == EPIPE)) {
        sigdelset(&raised, error == EFBIG ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    errno = error;
    return written;
}

static const char *extension_of(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

/* "a/b.gpuprof" with ".rank" and 3 gives "a/b.rank3.gpuprof". */
static void add_suffix(const char *path, const char *word, int digits, uint64_t number,
                       char out[PATH_MAX])
{
    const char *extension = extension_of(path);
    char *end = mempcpy(out, path, (size_t)(extension - path));
    end += snprintf(end, SUFFIX_BYTES, "%s%0*" PRIu64, word, digits, number);
    memcpy(end, extension, strlen(extension) + 1);
}

void profi_trace_path_numbered(const char *path, uint64_t number, char numbered[PATH_MAX])
{
    if (number)
        add_suffix(path, ".", 1, number, numbered);
    else
        memcpy(numbered, path, strlen(path) + 1);
}

prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
                                    char path[PATH_MAX])
{
    char plain[PATH_MAX];
    size_t used = 0;
    bool has_rank = false;
    for (const char *at = pattern; *at; at++) {
        if (used + sizeof process->host + ALL_SUFFIXES_BYTES > sizeof plain)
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
        add_suffix(plain, ".rank", 1, (uint64_t)process->rank, path);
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

void profi_trace_list_add(const char *mark, const char *text)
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

void profi_trace_list_file(const char *mark, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        profi_trace_list_add(mark, real);
}

bool profi_trace_path_absolute(const char *path, char absolute[PATH_MAX])
{
    *absolute = '\0';
    if (*path != '/' && !getcwd(absolute, PATH_MAX))
        return false;
    size_t used = strlen(absolute);
    errno = ENAMETOOLONG;
    return used + (size_t)snprintf(absolute + used, PATH_MAX - used, "%s%s", used > 1 ? "/" : "",
                                   path) <
           PATH_MAX - ALL_SUFFIXES_BYTES;
}

bool profi_trace_place_of(const char *path, char place[PATH_MAX])
{
    struct stat about;
    return realpath(path, place) && strlen(place) + ALL_SUFFIXES_BYTES < PATH_MAX &&
           stat(place, &about) == 0 && S_ISREG(about.st_mode);
}

static void folder_of(const char *path, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
}

/* Creates a file that has its header from the first moment, so that no kill leaves an empty one.
 * False if there is one already, or the file system cannot. */
static bool create_with_header(const char *path)
{
    char folder[PATH_MAX], unnamed[SUFFIX_BYTES];
    folder_of(path, folder);
    int file = access(path, F_OK) == 0 ? -1 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file);
    bool created = profi_trace_write_header(file) &&
                   linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    close(file);
    return created;
}

/* What a trace holds beyond its header; -1 for any other file. */
static off_t block_bytes_in(const char *path)
{
    char magic[PROFI_MAGIC_BYTES];
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return -1;
    bool is_trace = pread(file, magic, sizeof magic, 0) == sizeof magic &&
                    !memcmp(magic, PROFI_FILE_MAGIC, sizeof magic);
    off_t bytes = is_trace ? lseek(file, 0, SEEK_END) - (off_t)sizeof(profi_file_header) : -1;
    close(file);
    return bytes;
}

/* Creates the first variant of `path` from `*number` on that does not exist, with the number at the
 * end or before the extension. */
static int create_numbered(const char *path, bool at_end, unsigned *number, char numbered[PATH_MAX])
{
    for (;; ++*number) {
        if (at_end)
            snprintf(stpcpy(numbered, path), SUFFIX_BYTES, ".%u", *number);
        else
            profi_trace_path_numbered(path, *number, numbered);
        int creation = !at_end && create_with_header(numbered) ? 0 : O_CREAT | O_EXCL;
        int file = open(numbered, O_WRONLY | O_CLOEXEC | creation, 0666);
        if (file >= 0 || errno != EEXIST || *number >= MOST_NUMBERS)
            return file;
    }
}

/* Returns the number that it got, `number` or later, or 0. */
static unsigned move_aside(const char *path, unsigned number)
{
    char numbered[PATH_MAX];
    int placeholder = create_numbered(path, true, &number, numbered);
    if (placeholder < 0)
        return 0;
    close(placeholder);
    if (rename(path, numbered) == 0)
        return number;
    unlink(numbered);
    return 0;
}

/* Through a link, it is the file that is moved, and whose place `path` becomes. */
static bool follow_link(char path[PATH_MAX])
{
    char target[PATH_MAX];
    struct stat about;
    if (lstat(path, &about) != 0 || !S_ISLNK(about.st_mode))
        return true;
    if (!profi_trace_place_of(path, target))
        return false;
    memcpy(path, target, strlen(target) + 1);
    return true;
}

static bool lock_unless_busy(int file)
{
    return flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static int claim(char path[PATH_MAX], unsigned *older)
{
    for (;;) {
        bool created = create_with_header(path);
        /* A pipe that nobody reads is an error, not a reason to hang the program. */
        int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
        struct stat opened, named;
        if (file < 0)
            return -1;
        fcntl(file, F_SETFL, 0);
        bool busy = !lock_unless_busy(file);
        if (fstat(file, &opened) != 0 || !S_ISREG(opened.st_mode))
            return file;
        /* Another process may have moved it between the open and the lock. */
        bool in_place = stat(path, &named) == 0 && named.st_ino == opened.st_ino;
        if (in_place && !busy &&
            (!opened.st_size || (!block_bytes_in(path) && (created || !is_listed(path)))))
            return file;
        bool taken = in_place && (busy || is_listed(path) || !follow_link(path) ||
                                  !(*older = move_aside(path, 1)));
        close(file);
        if (taken) {
            char wanted[PATH_MAX];
            memcpy(wanted, path, strlen(path) + 1);
            file = create_numbered(wanted, false, &(unsigned){1}, path);
            if (file >= 0)
                flock(file, LOCK_EX | LOCK_NB);
            return file;
        }
    }
}

bool profi_trace_write_header(int descriptor)
{
    profi_file_header header = {.version = PROFI_TRACE_VERSION};
    memcpy(header.magic, PROFI_FILE_MAGIC, sizeof header.magic);
    return profi_write_without_signal(descriptor, &header, sizeof header);
}

void profi_trace_remove(const char *path)
{
    char place[PATH_MAX];
    if (profi_trace_place_of(path, place))
        unlink(place);
}

prof_status profi_trace_create(char path[PATH_MAX], int *descriptor, unsigned *older)
{
    *older = 0;
    *descriptor = claim(path, older);
    if (*descriptor >= 0 && profi_trace_write_header(*descriptor))
        return PROF_OK;
    int error = errno;
    profi_set_error("the trace %s cannot be written: %s", profi_path_label_of(path).text,
                    strerror(error));
    if (*descriptor >= 0) {
        profi_trace_remove(path);
        close(*descriptor);
    }
    errno = error;
    return PROF_ERR_IO;
}

bool profi_trace_rename_to_part(const char *path, uint64_t *number, char part[PATH_MAX])
{
    struct stat about;
    uint64_t next = *number;
    do
        add_suffix(path, PART_WORD, PART_DIGITS, ++next, part);
    while (lstat(part, &about) == 0);
    if (rename(path, part) != 0)
        return false;
    *number = next;
    return true;
}

void profi_trace_each_part(const char *path, void (*visit)(const char *part, void *context),
                           void *context)
{
    const char *name = basename(path), *extension = extension_of(path);
    size_t stem = (size_t)(extension - name);
    char part[PATH_MAX];
    folder_of(path, part);
    DIR *folder = strlen(path) + SUFFIX_BYTES < PATH_MAX ? opendir(part) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, stem) != 0 ||
            strncmp(entry->d_name + stem, PART_WORD, strlen(PART_WORD)) != 0)
            continue;
        add_suffix(path, PART_WORD, PART_DIGITS,
                   strtoull(entry->d_name + stem + strlen(PART_WORD), NULL, 10), part);
        if (!strcmp(basename(part), entry->d_name))
            visit(part, context);
    }
    if (folder)
        closedir(folder);
}

/* Moves it aside if it is a trace that an earlier run has finished. */
static bool retire(const char *path, unsigned number)
{
    int file = block_bytes_in(path) > 0 ? open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (file < 0)
        return false;
    bool retired = lock_unless_busy(file) && !is_listed(path) && move_aside(path, number);
    close(file);
    return retired;
}

static void retire_part(const char *part, void *number)
{
    retire(part, *(unsigned *)number);
}

void profi_trace_retire_relatives(const char *path, unsigned older, bool rotates)
{
    char place[PATH_MAX], numbered[PATH_MAX];
    unsigned number = PROFI_MAX(older, 1);
    if ((!older && !rotates) || !profi_trace_place_of(path, place) || is_listed(path))
        return;
    profi_trace_each_part(place, retire_part, &number);
    if (!older || !*extension_of(place)) /* without one, a.1 is out of the way already */
        return;
    for (unsigned next = 1, skipped = 0; skipped < MOST_SKIPPED_NUMBERS; next++) {
        profi_trace_path_numbered(place, next, numbered);
        skipped = access(numbered, F_OK) == 0 ? 0 : skipped + 1;
        if (!skipped && retire(numbered, number))
            profi_trace_each_part(numbered, retire_part, &number);
    }
}
