#include "trace/claim.h"

#include "core/text.h"
#include "core/write.h"
#include "trace/format.h"
#include "trace/list.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_NUMBERS 1000000
/* Numbers are taken in order. One far beyond the others is a user's, such as a date or a pid. */
#define MOST_SKIPPED_NUMBERS 16

/* Creates a file that has its header from the first moment, so that no kill leaves an empty one.
 * False if there is one already, or the file system cannot. */
static bool create_with_header(const char *path)
{
    char folder[PATH_MAX], unnamed[PROFI_SUFFIX_BYTES];
    profi_trace_folder_of(path, folder);
    int file = access(path, F_OK) == 0 ? -1 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file);
    bool created = profi_trace_write_header(file) &&
                   linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    close(file);
    return created;
}

size_t profi_trace_bytes_in(const char *path)
{
    char magic[PROFI_MAGIC_BYTES];
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return 0;
    bool is_trace = pread(file, magic, sizeof magic, 0) == sizeof magic &&
                    !memcmp(magic, PROFI_FILE_MAGIC, sizeof magic);
    off_t bytes = is_trace ? lseek(file, 0, SEEK_END) : 0;
    close(file);
    return (size_t)PROFI_MAX(bytes, 0);
}

/* Creates the first variant of `path` from `*number` on that does not exist, with the number at the
 * end or before the extension. */
static int create_numbered(const char *path, bool at_end, unsigned *number, char numbered[PATH_MAX])
{
    for (;; ++*number) {
        if (at_end)
            snprintf(stpcpy(numbered, path), PROFI_SUFFIX_BYTES, ".%u", *number);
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
            (!opened.st_size || (profi_trace_bytes_in(path) == sizeof(profi_file_header) &&
                                 (created || !profi_trace_list_has(path)))))
            return file;
        bool taken = in_place && (busy || profi_trace_list_has(path) || !follow_link(path) ||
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

/* Moves it aside if it is a trace that an earlier run has finished. */
static bool retire(const char *path, unsigned number)
{
    int file = profi_trace_bytes_in(path) > sizeof(profi_file_header)
                   ? open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW)
                   : -1;
    if (file < 0)
        return false;
    bool retired =
        lock_unless_busy(file) && !profi_trace_list_has(path) && move_aside(path, number);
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
    if ((!older && !rotates) || !profi_trace_place_of(path, place) || profi_trace_list_has(path))
        return;
    profi_trace_each_part(place, retire_part, &number);
    if (!older ||
        !*profi_trace_extension_of(place)) /* without one, a.1 is out of the way already */
        return;
    for (unsigned next = 1, skipped = 0; skipped < MOST_SKIPPED_NUMBERS; next++) {
        profi_trace_path_numbered(place, next, numbered);
        skipped = access(numbered, F_OK) == 0 ? 0 : skipped + 1;
        if (!skipped && retire(numbered, number))
            profi_trace_each_part(numbered, retire_part, &number);
    }
}
