#include "services/fleet_file.h"

#include "core/text.h"
#include "core/write.h"
#include "trace/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define EXTENSION ".prom"
#define MOST_PROCESSES 1024
#define READABLE_BY_ALL 0644

typedef struct {
    char path[PATH_MAX];
} sibling;

static size_t length_without_extension(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strcmp(dot, EXTENSION) ? (size_t)(dot - path) : strlen(path);
}

/* "a/b.prom" and ".lock" give "a/.b.prom.lock", which node_exporter passes over. */
static sibling sibling_of(const profi_fleet_file *file, const char *suffix)
{
    sibling hidden;
    const char *name = basename(file->path);
    char *end = mempcpy(hidden.path, file->path, (size_t)(name - file->path));
    stpcpy(stpcpy(stpcpy(end, "."), name), suffix);
    return hidden;
}

static prof_status fail(const char *path, const char *cause)
{
    return PROFI_FAIL(PROF_ERR_IO, "the metrics file %s cannot be written: %s",
                      profi_path_label_of(path).text, cause);
}

prof_status profi_fleet_file_init(profi_fleet_file *file, const char *pattern,
                                  const profi_process_info *process)
{
    *file = (profi_fleet_file){.lock = -1};
    char path[PATH_MAX];
    prof_status status = profi_trace_path_expand(pattern, process, path);
    if (status != PROF_OK)
        return status;
    /* The program may change its folder later. */
    return profi_trace_path_absolute(path, file->wanted) ? PROF_OK : fail(path, strerror(errno));
}

static void choose_number(profi_fleet_file *file, unsigned number)
{
    profi_trace_path_numbered(file->wanted, number, file->path);
    const char *name = basename(file->path);
    snprintf(file->name, sizeof file->name, "%.*s", (int)length_without_extension(name), name);
}

static bool is_the_lock(const profi_fleet_file *file, const struct stat *about)
{
    return about->st_ino == file->lock_identity.st_ino &&
           about->st_dev == file->lock_identity.st_dev;
}

/* A program that closes every descriptor may have put one of its own in its place. */
static bool lock_is_open(const profi_fleet_file *file, int descriptor)
{
    struct stat about;
    return descriptor >= 0 && fstat(descriptor, &about) == 0 && is_the_lock(file, &about);
}

static bool holds_lock(const profi_fleet_file *file)
{
    struct stat about;
    return lock_is_open(file, file->lock) && stat(sibling_of(file, ".lock").path, &about) == 0 &&
           is_the_lock(file, &about);
}

void profi_fleet_file_disown(profi_fleet_file *file)
{
    int descriptor = atomic_exchange(&file->lock, -1);
    if (lock_is_open(file, descriptor))
        close(descriptor);
}

/* Returns an errno, which is EWOULDBLOCK if another process has it. */
static int take_lock(profi_fleet_file *file)
{
    sibling lock = sibling_of(file, ".lock");
    int descriptor =
        open(lock.path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, READABLE_BY_ALL);
    if (descriptor < 0) {
        int error = errno;
        bool is_another_users = error == EACCES && access(lock.path, F_OK) == 0;
        return is_another_users ? EWOULDBLOCK : error;
    }
    if (fstat(descriptor, &file->lock_identity) != 0) {
        int error = errno;
        close(descriptor);
        return error;
    }
    file->lock = descriptor;
    int error = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    /* Its last holder may have removed it between the open and the lock. */
    if (!error && !holds_lock(file))
        error = EWOULDBLOCK;
    if (error)
        profi_fleet_file_disown(file);
    return error;
}

/* A rename would put the metrics in the place of a link or a device, such as /dev/null. */
static prof_status check_replaceable(const char *path)
{
    struct stat about;
    if (lstat(path, &about) != 0 || S_ISREG(about.st_mode))
        return PROF_OK;
    return fail(path, S_ISDIR(about.st_mode) ? "it is a folder; name a file in it, such as app.prom"
                                             : "it is a link, pipe or device, not a regular file");
}

prof_status profi_fleet_file_claim(profi_fleet_file *file)
{
    if (holds_lock(file))
        return PROF_OK;
    profi_fleet_file_disown(file);
    /* A lock that was left behind opens even in a folder that takes no new file. */
    char folder[PATH_MAX];
    profi_trace_folder_of(file->wanted, folder);
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0)
        return fail(file->wanted, strerror(errno));
    int error = EWOULDBLOCK;
    for (unsigned number = 0; error == EWOULDBLOCK; number++) {
        if (number == MOST_PROCESSES)
            return fail(file->wanted, "too many processes have that path");
        choose_number(file, number);
        prof_status status = check_replaceable(file->path);
        if (status != PROF_OK)
            return status;
        error = take_lock(file);
    }
    return error ? fail(file->path, strerror(error)) : PROF_OK;
}

prof_status profi_fleet_file_replace(const profi_fleet_file *file, const char *text, size_t size)
{
    sibling temporary = sibling_of(file, ".tmp");
    unlink(temporary.path); /* a process that was killed may have left it */
    int descriptor = open(temporary.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, READABLE_BY_ALL);
    if (descriptor < 0)
        return fail(file->path, strerror(errno));
    /* node_exporter is another user, whatever the umask. Some file systems have no modes. */
    fchmod(descriptor, READABLE_BY_ALL);
    int error = profi_write_all(descriptor, text, size) ? 0 : errno;
    if (close(descriptor) != 0 && !error)
        error = errno;
    if (!error && rename(temporary.path, file->path) != 0)
        error = errno;
    if (!error)
        return PROF_OK;
    unlink(temporary.path);
    return fail(file->path, strerror(error));
}

void profi_fleet_file_give_up(profi_fleet_file *file)
{
    if (holds_lock(file))
        unlink(sibling_of(file, ".lock").path);
    profi_fleet_file_disown(file);
}
