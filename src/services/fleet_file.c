#include "services/fleet_file.h"

#include "core/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define EXTENSION ".prom"
#define FIRST_BYTES "# HELP gpuprof_"
#define MOST_TRIES 1024
/* Among so many processes, one that is restarted is sure to find the number that it had. */
#define NUMBERS_TRIED_IN_ORDER 64
#define READABLE_BY_ALL 0644

/* "a/b.prom" and ".lock" give "a/.b.prom.lock", which node_exporter passes over. */
static const char *hidden_name(const char *path, const char *suffix, char hidden[PATH_MAX])
{
    const char *name = basename(path);
    char *end = mempcpy(hidden, path, (size_t)(name - path));
    stpcpy(stpcpy(stpcpy(end, "."), name), suffix);
    return hidden;
}

static void choose_number(profi_fleet_file *file, unsigned number)
{
    profi_number_file_name(file->wanted, PROFI_SIBLING, number, file->path);
    const char *name = basename(file->path), *extension = profi_extension_of(name);
    int length = (int)(strcmp(extension, EXTENSION) ? strlen(name) : (size_t)(extension - name));
    snprintf(file->name, sizeof file->name, "%.*s", length, name);
}

static bool holds_lock(profi_file *lock)
{
    return profi_file_is_in_place(lock) && profi_file_descriptor(lock) >= 0 && lock->locked;
}

/* Returns an errno, which is EWOULDBLOCK if another process has it. */
static int take_lock(profi_fleet_file *file)
{
    char path[PATH_MAX];
    hidden_name(file->path, ".lock", path);
    if (!profi_file_open(&file->lock, path, O_RDWR | O_CREAT | O_NOFOLLOW, READABLE_BY_ALL)) {
        int error = errno;
        bool is_another_users = error == EACCES && access(path, F_OK) == 0;
        return is_another_users ? EWOULDBLOCK : error;
    }
    /* Its last holder may have removed it between the open and the lock. */
    int error = !profi_file_lock(&file->lock) ? errno : holds_lock(&file->lock) ? 0 : EWOULDBLOCK;
    if (error)
        profi_file_close(&file->lock);
    return error;
}

static bool is_held(void *context, uint64_t number)
{
    const profi_fleet_file *file = context;
    char path[PATH_MAX], lock[PATH_MAX];
    profi_number_file_name(file->wanted, PROFI_SIBLING, number, path);
    return profi_file_is_locked(hidden_name(path, ".lock", lock));
}

/* This and the next two return the cause of a failure, or NULL. */
static const char *check_replaceable(const char *path)
{
    struct stat about;
    if (lstat(path, &about) != 0 || S_ISREG(about.st_mode))
        return profi_why_not_ours(path, EXTENSION, FIRST_BYTES);
    return S_ISDIR(about.st_mode) ? "it is a folder; name a file in it, such as app.prom"
                                  : "it is a link, pipe or device, not a regular file";
}

static const char *claim(profi_fleet_file *file)
{
    if (holds_lock(&file->lock))
        return NULL;
    profi_file_close(&file->lock);
    choose_number(file, 0);
    /* A lock that was left behind opens even in a folder that takes no new file. */
    char folder[PATH_MAX];
    profi_folder_of(file->wanted, folder);
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0)
        return strerror(errno);
    for (unsigned tries = 0, number = 0; tries < MOST_TRIES; tries++, number++) {
        if (number >= NUMBERS_TRIED_IN_ORDER)
            number = (unsigned)profi_free_number(number, is_held, file);
        choose_number(file, number);
        const char *refusal = check_replaceable(file->path);
        if (refusal)
            return refusal;
        int error = take_lock(file);
        if (error != EWOULDBLOCK)
            return error ? strerror(error) : NULL;
    }
    return "too many processes have that path";
}

static const char *replace(const char *path, const char *text, size_t size)
{
    char name[PATH_MAX];
    profi_file draft;
    unlink(hidden_name(path, ".tmp", name)); /* a process that was killed may have left it */
    if (!profi_file_open(&draft, name, O_WRONLY | O_CREAT | O_EXCL, READABLE_BY_ALL))
        return strerror(errno);
    /* node_exporter is another user, whatever the umask. Some file systems have no modes. */
    fchmod(profi_file_descriptor(&draft), READABLE_BY_ALL);
    if (profi_file_write(&draft, text, size) && profi_file_publish(&draft, path))
        return NULL;
    profi_file_discard(&draft);
    return strerror(errno);
}

typedef struct {
    enum {
        CLAIM,
        REPLACE
    } kind;
    const char *text;
    size_t size;
    const char *failure;
} request;

static void serve(void *context, void *item)
{
    profi_fleet_file *file = context;
    request *asked = *(request **)item;
    if (!file->worker.done)
        profi_leave_host_descriptors();
    asked->failure =
        asked->kind == CLAIM ? claim(file) : replace(file->path, asked->text, asked->size);
}

static void remove_lock(void *context)
{
    profi_fleet_file *file = context;
    if (holds_lock(&file->lock))
        profi_file_discard(&file->lock);
    profi_file_close(&file->lock);
}

static prof_status fail(const char *path, const char *cause)
{
    return PROFI_FAIL(PROF_ERR_IO, "the metrics file %s cannot be written: %s",
                      profi_path_label_of(path).text, cause);
}

static prof_status ask_worker(profi_fleet_file *file, request *asked)
{
    profi_worker *worker = &file->worker;
    if (!profi_worker_start(worker, "gpuprof-prom") ||
        !profi_worker_post(worker, &asked, sizeof asked, 0, PROFI_POST_ALWAYS))
        return fail(file->wanted, strerror(ENOMEM));
    for (uint64_t since_ns = profi_real_ns(); worker->done != worker->posted;)
        profi_poll_pause(since_ns, PROFI_FOR_EVER);
    return asked->failure ? fail(file->path, asked->failure) : PROF_OK;
}

prof_status profi_fleet_file_init(profi_fleet_file *file, const char *pattern,
                                  const profi_process_info *process)
{
    *file = (profi_fleet_file){.worker = {.context = file, .handle = serve, .finish = remove_lock}};
    prof_status status = profi_expand_file_name(pattern, process, file->path);
    /* The program may change its folder later. */
    if (status == PROF_OK && !profi_absolute_file_name(file->path, file->wanted))
        return fail(file->path, strerror(errno));
    return status;
}

prof_status profi_fleet_file_claim(profi_fleet_file *file)
{
    return ask_worker(file, &(request){.kind = CLAIM});
}

prof_status profi_fleet_file_replace(profi_fleet_file *file, const char *text, size_t size)
{
    return ask_worker(file, &(request){.kind = REPLACE, .text = text, .size = size});
}

void profi_fleet_file_give_up(profi_fleet_file *file)
{
    profi_worker_stop(&file->worker);
}

void profi_fleet_file_disown(profi_fleet_file *file)
{
    profi_file_close(&file->lock);
}
