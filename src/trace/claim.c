/* Finding a name for a trace among those of other runs and processes. */
#include "trace/output.h"

#include "core/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define EXTENSION ".gpuprof"
/* Numbers are taken in order. One far beyond the others is a user's, such as a date or a pid. */
#define MOST_SKIPPED_NUMBERS 16

bool profi_trace_write_header(profi_file *file, profi_disk_budget budget)
{
    profi_file_header header = {.version = PROFI_TRACE_VERSION, .budget = budget};
    memcpy(header.magic, PROFI_FILE_MAGIC, sizeof header.magic);
    return profi_file_write(file, &header, sizeof header);
}

/* Creates a file that has its header from the first moment, so that no kill leaves an empty one.
 * False if there is a file already, or if the file system cannot do it. */
static bool create_with_header(const char *path)
{
    char name[PATH_MAX];
    profi_file unnamed;
    profi_folder_of(path, name);
    if (access(path, F_OK) == 0 || !profi_file_open(&unnamed, name, O_TMPFILE | O_WRONLY, 0666))
        return false;
    snprintf(name, sizeof name, "/proc/thread-self/fd/%d", unnamed.descriptor);
    bool created = profi_trace_write_header(&unnamed, PROFI_NO_DISK_BUDGET) &&
                   linkat(AT_FDCWD, name, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    profi_file_close(&unnamed);
    return created;
}

/* On a file system without locks, no file counts as busy. */
static bool lock_unless_busy(profi_file *file)
{
    return profi_file_lock(file) || errno != EWOULDBLOCK;
}

static uint64_t size_of(profi_file *file)
{
    struct stat about;
    return fstat(profi_file_descriptor(file), &about) == 0 ? (uint64_t)about.st_size : UINT64_MAX;
}

/* Whether a process has written the header and then ended, or has not taken the lock yet. */
static bool has_only_a_header(profi_file *file)
{
    return size_of(file) == sizeof(profi_file_header) &&
           profi_file_begins_with(file->path, PROFI_FILE_MAGIC);
}

static bool create_sibling(profi_file *file, char path[PATH_MAX])
{
    char wanted[PATH_MAX];
    memcpy(wanted, path, strlen(path) + 1);
    for (uint64_t number = 1;; number++) {
        number = profi_free_file_name(wanted, PROFI_SIBLING, number, path);
        int creation = create_with_header(path) ? 0 : O_CREAT | O_EXCL;
        if (profi_file_open(file, path, O_WRONLY | creation, 0666)) {
            profi_file_lock(file);
            return true;
        }
        if (errno != EEXIST)
            return false;
    }
}

/* Keeps errno. */
static bool is_another_users(const char *path)
{
    PROFI_KEEP_ERRNO();
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_uid != geteuid();
}

static bool claim(profi_file *file, char path[PATH_MAX], uint64_t *older)
{
    for (;; profi_file_close(file)) {
        bool created = create_with_header(path);
        if (!profi_file_open(file, path, O_WRONLY | O_CREAT, 0666))
            return errno == EACCES && !profi_is_device_name(path) && is_another_users(path) &&
                   create_sibling(file, path);
        if (file->borrowed)
            return true;
        bool busy = !lock_unless_busy(file);
        /* Another process may have moved it between the open and the lock. */
        struct stat named;
        if (stat(path, &named) != 0 || named.st_ino != file->inode)
            continue;
        bool in_use = busy || (!created && size_of(file) && profi_trace_is_listed(file->path));
        if (!in_use && (!size_of(file) || has_only_a_header(file)))
            return true;
        if (in_use || !(*older = profi_file_move_aside(file, PROFI_OLDER, 1))) {
            profi_file_close(file);
            return create_sibling(file, path);
        }
    }
}

const char *profi_trace_refusal(const char *path)
{
    return profi_why_not_ours(path, EXTENSION, PROFI_FILE_MAGIC);
}

prof_status profi_trace_create(profi_file *file, char path[PATH_MAX], profi_disk_budget budget,
                               uint64_t *older)
{
    *older = 0;
    const char *refusal = profi_trace_refusal(path);
    if (!refusal && claim(file, path, older) && profi_trace_write_header(file, budget))
        return PROF_OK;
    int error = refusal ? EEXIST : errno;
    profi_file_discard(file);
    profi_set_error("the trace %s cannot be written: %s", profi_path_label_of(path).text,
                    refusal ? refusal : strerror(error));
    errno = error;
    return PROF_ERR_IO;
}

/* Moves the file aside if it is a trace that an earlier run has finished. */
static bool retire(const char *path, uint64_t number)
{
    profi_file file;
    if (!profi_file_begins_with(path, PROFI_FILE_MAGIC) || profi_stream_behind(path) ||
        !profi_file_open(&file, path, O_WRONLY | O_NOFOLLOW, 0))
        return false;
    bool retired = size_of(&file) > sizeof(profi_file_header) && lock_unless_busy(&file) &&
                   !profi_trace_is_listed(file.path) &&
                   profi_file_move_aside(&file, PROFI_OLDER, number);
    profi_file_close(&file);
    return retired;
}

static void retire_segment(const char *segment, void *number)
{
    retire(segment, *(uint64_t *)number);
}

void profi_trace_retire_relatives(const profi_file *file, uint64_t older, bool rotates)
{
    char sibling[PATH_MAX];
    uint64_t number = PROFI_MAX(older, 1);
    if ((!older && !rotates) || file->borrowed || !profi_absolute_file_name(file->path, sibling) ||
        profi_trace_is_listed(file->path))
        return;
    profi_number_file_name(file->path, PROFI_OLDER, older, sibling);
    if (rotates || profi_trace_may_have_segments(sibling))
        profi_each_segment(file->path, retire_segment, &number);
    /* Without an extension, a sibling's name already looks like that of an older file. */
    if (!older || !*profi_extension_of(file->path))
        return;
    for (uint64_t next = 1, skipped = 0; skipped < MOST_SKIPPED_NUMBERS; next++) {
        profi_number_file_name(file->path, PROFI_SIBLING, next, sibling);
        skipped = access(sibling, F_OK) == 0 ? 0 : skipped + 1;
        bool has_segments = !skipped && profi_trace_may_have_segments(sibling);
        if (!skipped && retire(sibling, number) && has_segments)
            profi_each_segment(sibling, retire_segment, &number);
    }
}
