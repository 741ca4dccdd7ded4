#include "core/files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The headers of older systems lack these two, and the binary may still run on a newer one. */
#define CLOSE_RANGE_CALL 436
#define CLOSE_IN_OWN_TABLE 2

#define STANDARD_DESCRIPTORS 3
/* A host that closes all descriptors gets the lowest numbers next, so ours keep away from those.
 * From 64 on, the kernel would stall the caller to grow the table. */
#define LOWEST_KEPT_DESCRIPTOR 48

/* NOLINTNEXTLINE(bugprone-reserved-identifier): every sanitizer defines it */
void __sanitizer_set_report_path(const char *path) __attribute__((weak));

void profi_leave_host_descriptors(void)
{
    /* Sanitizers take the process to have one table. With them, and before Linux 5.9, the checks
     * in profi_file_descriptor() are the only guard. */
    if (!__sanitizer_set_report_path)
        syscall(CLOSE_RANGE_CALL, 0, UINT_MAX, CLOSE_IN_OWN_TABLE);
}

static void close_keeping_errno(int descriptor)
{
    int error = errno;
    close(descriptor);
    errno = error;
}

int profi_open(const char *path, int flags, mode_t mode)
{
    /* While a placeholder fills a closed standard descriptor, the host's reads and writes there
     * fail just as they did before. */
    int placeholders[STANDARD_DESCRIPTORS], count = 0;
    bool filled = true;
    for (int standard = 0; filled && standard < STANDARD_DESCRIPTORS; standard++)
        if (fcntl(standard, F_GETFD) < 0)
            filled = (placeholders[count++] = open("/", O_PATH | O_CLOEXEC)) >= 0;
    int descriptor = filled ? open(path, flags | O_CLOEXEC | O_NOCTTY, mode) : -1;
    while (count--)
        if (placeholders[count] >= 0)
            close_keeping_errno(placeholders[count]);
    return descriptor;
}

FILE *profi_open_to_read(const char *path)
{
    int descriptor = profi_open(path, O_RDONLY, 0);
    FILE *stream = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (descriptor >= 0 && !stream)
        close_keeping_errno(descriptor);
    return stream;
}

static int open_to_keep(const char *path, int flags, mode_t mode)
{
    int low = profi_open(path, flags | O_NONBLOCK, mode);
    if (low < 0)
        return -1;
    fcntl(low, F_SETFL, flags & O_APPEND);
    /* This signal is never sent. It tells our descriptor from one of the host's for the same file.
     */
    fcntl(low, F_SETSIG, SIGURG);
    int high = fcntl(low, F_DUPFD_CLOEXEC, LOWEST_KEPT_DESCRIPTOR);
    if (high >= 0)
        close(low);
    return high >= 0 ? high : low;
}

static bool is_same(const profi_file *file, const struct stat *about)
{
    return about->st_ino == file->inode && about->st_dev == file->device;
}

static bool is_own_descriptor(const profi_file *file, int descriptor)
{
    struct stat about;
    return descriptor && fstat(descriptor, &about) == 0 && is_same(file, &about) &&
           fcntl(descriptor, F_GETSIG) == file->mark;
}

bool profi_file_open(profi_file *file, const char *path, int flags, mode_t mode)
{
    struct stat about;
    int descriptor = open_to_keep(path, flags, mode);
    if (descriptor < 0)
        return false;
    if (fstat(descriptor, &about) != 0) {
        close_keeping_errno(descriptor);
        return false;
    }
    file->access = flags & (O_ACCMODE | O_APPEND);
    file->mark = fcntl(descriptor, F_GETSIG);
    file->device = about.st_dev;
    file->inode = about.st_ino;
    file->written = file->size = 0;
    file->locked = false;
    file->borrowed = !S_ISREG(about.st_mode) || profi_is_device_name(path);
    if (!realpath(path, file->path))
        *file->path = '\0';
    file->descriptor = descriptor;
    return true;
}

static int reopen(profi_file *file)
{
    struct stat about;
    errno = EBADF;
    int descriptor =
        file->descriptor && *file->path ? open_to_keep(file->path, file->access, 0) : -1;
    if (descriptor < 0)
        return -1;
    /* A new file can get the inode of one that was deleted, so the size must be right too. */
    errno = ESTALE;
    if (fstat(descriptor, &about) != 0 || !is_same(file, &about) ||
        (file->size && S_ISREG(about.st_mode) && (uint64_t)about.st_size != file->size)) {
        close_keeping_errno(descriptor);
        return -1;
    }
    lseek(descriptor, (off_t)file->written, SEEK_SET);
    file->descriptor = descriptor;
    file->locked = file->locked && flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    return descriptor;
}

int profi_file_descriptor(profi_file *file)
{
    int descriptor = file->descriptor;
    return is_own_descriptor(file, descriptor) ? descriptor : reopen(file);
}

static bool write_all(profi_file *file, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        int descriptor = profi_file_descriptor(file);
        if (descriptor < 0)
            return false;
        ssize_t written = write(descriptor, data + done, size - done);
        if (written >= 0) {
            done += (size_t)written;
            file->written += (size_t)written;
            file->size = PROFI_MAX(file->size, file->written);
        } else if (errno != EINTR && (errno != EBADF || is_own_descriptor(file, descriptor))) {
            return false;
        }
    }
    return true;
}

bool profi_file_write(profi_file *file, const void *data, size_t size)
{
    sigset_t raised, callers;
    sigemptyset(&raised);
    sigaddset(&raised, SIGXFSZ);
    sigaddset(&raised, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &raised, &callers);
    bool written = write_all(file, data, size);
    int error = errno;
    if (!written && (error == EFBIG || error == EPIPE)) {
        sigdelset(&raised, error == EFBIG ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    errno = error;
    return written;
}

void profi_write_to_stderr(const char *text)
{
    struct stat about;
    if (fstat(STDERR_FILENO, &about) != 0)
        return;
    profi_file stream = {.descriptor = STDERR_FILENO,
                         .mark = fcntl(STDERR_FILENO, F_GETSIG),
                         .device = about.st_dev,
                         .inode = about.st_ino};
    profi_file_write(&stream, text, strlen(text));
}

bool profi_file_seek(profi_file *file, uint64_t offset)
{
    file->written = offset;
    return lseek(profi_file_descriptor(file), (off_t)offset, SEEK_SET) >= 0;
}

bool profi_file_truncate(profi_file *file, uint64_t size)
{
    if (ftruncate(profi_file_descriptor(file), (off_t)size) != 0)
        return false;
    file->size = size;
    return profi_file_seek(file, size);
}

bool profi_file_is_deleted(profi_file *file)
{
    struct stat about;
    return !file->borrowed && fstat(profi_file_descriptor(file), &about) == 0 && !about.st_nlink;
}

bool profi_file_lock(profi_file *file)
{
    int descriptor = profi_file_descriptor(file);
    return file->locked = descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0;
}

bool profi_file_is_locked(const char *path)
{
    int descriptor = profi_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (descriptor < 0)
        return false;
    bool locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(descriptor);
    return locked;
}

bool profi_file_is_in_place(const profi_file *file)
{
    struct stat about;
    errno = ENOENT;
    return file->descriptor && !file->borrowed && lstat(file->path, &about) == 0 &&
           is_same(file, &about);
}

bool profi_file_close(profi_file *file)
{
    int descriptor = atomic_exchange(&file->descriptor, 0);
    file->written = file->size = 0;
    return !is_own_descriptor(file, descriptor) || close(descriptor) == 0;
}

bool profi_file_publish(profi_file *draft, const char *path)
{
    bool in_place = profi_file_is_in_place(draft);
    if (profi_file_close(draft) && in_place && rename(draft->path, path) == 0)
        return true;
    int error = in_place ? errno : ENOENT;
    if (in_place)
        unlink(draft->path);
    errno = error;
    return false;
}

void profi_file_discard(profi_file *file)
{
    int error = errno;
    if (profi_file_is_in_place(file))
        unlink(file->path);
    profi_file_close(file);
    errno = error;
}

uint64_t profi_file_move_aside(profi_file *file, profi_name_form form, uint64_t first)
{
    char name[PATH_MAX];
    if (!profi_file_is_in_place(file) || !profi_absolute_file_name(file->path, name))
        return 0;
    uint64_t number = profi_free_file_name(file->path, form, first, name);
    /* Processes that start together may all move an older file, so an empty file reserves the
     * name. Segments have one writer, and a kill must not leave an empty one among them. */
    bool reserves = form == PROFI_OLDER;
    while (reserves && mknod(name, S_IFREG | 0666, 0) != 0 && (reserves = errno == EEXIST))
        number = profi_free_file_name(file->path, form, number + 1, name);
    if (rename(file->path, name) == 0) {
        memcpy(file->path, name, strlen(name) + 1);
        return number;
    }
    if (reserves)
        unlink(name);
    return 0;
}

int profi_stream_behind(const char *path)
{
    /* These names lead to the host's descriptors even on a worker that has left them. */
    static const char *const streams[] = {[1] = "/proc/self/fd/1", [2] = "/proc/self/fd/2"};
    struct stat about, stream;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return 0;
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
        if (stat(streams[i], &stream) == 0 && stream.st_ino == about.st_ino &&
            stream.st_dev == about.st_dev)
            return i;
    return 0;
}

bool profi_file_read_at(const char *path, off_t offset, void *data, size_t size)
{
    int descriptor = profi_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (descriptor < 0)
        return false;
    bool found = pread(descriptor, data, size, offset) == (ssize_t)size;
    close(descriptor);
    return found;
}

bool profi_file_begins_with(const char *path, const char *magic)
{
    char first[16];
    return profi_file_read_at(path, 0, first, strlen(magic)) &&
           !memcmp(first, magic, strlen(magic));
}

const char *profi_why_not_ours(const char *path, const char *extension, const char *magic)
{
    struct stat about;
    if (profi_stream_behind(path))
        return "the program's own output goes to that file; name another";
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || !about.st_size)
        return NULL;
    if (profi_is_device_name(path))
        return "the file behind that descriptor is not empty; name another";
    if (!strcmp(profi_extension_of(path), extension) || profi_file_begins_with(path, magic))
        return NULL;
    /* Another process of ours may just have moved it aside. */
    struct stat now;
    if (stat(path, &now) != 0 || now.st_ino != about.st_ino)
        return NULL;
    return "another kind of file has that name; remove it, or name another";
}
