#include "services/flight_files.h"

#include "core/text.h"
#include "core/thread.h"
#include "core/write.h"
#include "trace/claim.h"
#include "trace/list.h"
#include "trace/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_SUFFIX ".tmp"

struct profi_flight_files {
    _Atomic uint32_t references;
    profi_process_info process;
    char path[PATH_MAX]; /* absolute, since the program may change its folder */
    uint64_t budget;
    _Atomic uint64_t progress;

    pthread_mutex_t disk_lock; /* held throughout a save under `path` */
    uint64_t number;
    profi_own_files saved;

    pthread_mutex_t history_lock;
    profi_flight_history history;

    atomic_bool busy;
    bool has_thread;
    pthread_t thread;
    profi_flight_record apart;
};

/* A save gets its name only when it is whole. Meanwhile the draft keeps others from that name. */
typedef struct {
    char name[PATH_MAX], path[PATH_MAX + sizeof DRAFT_SUFFIX];
} draft;

static prof_status fail_to_write(const char *path)
{
    return PROFI_FAIL(errno == ENOMEM ? PROF_ERR_NO_MEMORY : PROF_ERR_IO,
                      "the flight record %s cannot be written: %s", profi_path_label_of(path).text,
                      strerror(errno));
}

static int create_draft(profi_flight_files *files, draft *next)
{
    for (struct stat about;; files->number++) {
        profi_trace_path_numbered(files->path, files->number, next->name);
        if (lstat(next->name, &about) == 0)
            continue;
        snprintf(next->path, sizeof next->path, "%s" DRAFT_SUFFIX, next->name);
        int file = open(next->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file < 0 && errno == EEXIST)
            continue;
        /* Another process may have finished its own draft in between. */
        if (file < 0 || lstat(next->name, &about) != 0)
            return file;
        close(file);
        unlink(next->path);
    }
}

static prof_status choose_path(profi_flight_files *files, const char *pattern)
{
    char given[PATH_MAX];
    prof_status status = profi_trace_path_expand(pattern, &files->process, given);
    if (status != PROF_OK)
        return status;
    if (!profi_trace_path_absolute(given, files->path))
        return fail_to_write(given);
    struct stat about;
    if (stat(files->path, &about) == 0 && !S_ISREG(about.st_mode))
        return PROFI_FAIL(PROF_ERR_IO, "%s is %s; give the flight record a file's name",
                          profi_path_label_of(given).text,
                          S_ISDIR(about.st_mode) ? "a folder" : "a device or a pipe");
    draft trial;
    int file = create_draft(files, &trial);
    if (file < 0)
        return fail_to_write(given);
    close(file);
    unlink(trial.path);
    files->number = 0; /* another process's trial may have been in the way */
    return PROF_OK;
}

prof_status profi_flight_files_create(const char *pattern, uint64_t budget,
                                      profi_flight_files **result)
{
    profi_flight_files *files = calloc(1, sizeof *files);
    if (!files)
        return PROFI_FAIL_NO_MEMORY();
    files->references = 1;
    files->process = profi_process_info_now();
    files->budget = budget;
    pthread_mutex_init(&files->disk_lock, NULL);
    pthread_mutex_init(&files->history_lock, NULL);
    prof_status status = choose_path(files, pattern);
    if (status != PROF_OK) {
        free(files);
        return status;
    }
    snprintf(files->history.last, sizeof files->history.last, "%.1000s", files->path);
    *result = files;
    return PROF_OK;
}

static void let_go(profi_flight_files *files)
{
    if (atomic_fetch_sub(&files->references, 1) != 1)
        return;
    profi_own_files_free(&files->saved);
    free(files);
}

void profi_flight_files_release(profi_flight_files *files)
{
    if (files->busy)
        pthread_detach(files->thread);
    else if (files->has_thread)
        pthread_join(files->thread, NULL);
    let_go(files);
}

static const profi_packed_block *block_at(const profi_flight_record *record, size_t index)
{
    return profi_vector_pointer(&record->blocks, index);
}

/* The first of the newest blocks that fit, and at most how large their file is. */
static size_t first_that_fits(const profi_flight_record *record, uint64_t budget, uint64_t *bytes)
{
    size_t first = record->blocks.count - 1;
    *bytes = profi_packed_file_bytes(block_at(record, first));
    while (first && *bytes + block_at(record, first - 1)->size <= budget)
        *bytes += block_at(record, --first)->size;
    return first;
}

static profi_packed_block *pack_closing(const profi_flight_record *record, size_t first)
{
    profi_source_state flight = {
        .on = true, .warning = record->slow_from_ns < block_at(record, first)->context.from_ns};
    snprintf(flight.reason, sizeof flight.reason, "saved %s%s", record->cause,
             flight.warning ? "; it began before what was kept, so its early work is left out"
                            : "");
    return profi_pack_closing_after(block_at(record, record->blocks.count - 1), record->records,
                                    &flight, record->pending);
}

static bool write_block(profi_flight_files *files, int file, const profi_packed_block *block)
{
    files->progress++;
    return profi_write_without_signal(file, block->data, block->size);
}

/* Closes the file. False, with errno. */
static bool write_record(profi_flight_files *files, int file, const profi_flight_record *record,
                         size_t first)
{
    const profi_packed_block *oldest = block_at(record, first);
    profi_packed_block *opening =
        profi_pack_opening(oldest, PROFI_MAX(oldest->context.from_ns, record->from_ns));
    profi_packed_block *closing = pack_closing(record, first);
    errno = ENOMEM;
    bool written = opening && closing && write_block(files, file, opening);
    for (size_t i = first; written && i < record->blocks.count; i++)
        written = write_block(files, file, block_at(record, i));
    written = written && write_block(files, file, closing);
    int error = errno;
    profi_packed_release(opening);
    profi_packed_release(closing);
    bool closed = close(file) == 0;
    errno = written ? errno : error;
    return written && closed;
}

static prof_status save_at(profi_flight_files *files, const profi_flight_record *record,
                           const char *pattern, char path[PATH_MAX])
{
    int file;
    prof_status status = profi_trace_path_expand(pattern, &files->process, path);
    if (status != PROF_OK ||
        (status = profi_trace_create(path, &file, &(unsigned){0})) != PROF_OK ||
        write_record(files, file, record, 0))
        return status;
    status = fail_to_write(path);
    profi_trace_remove(path);
    return status;
}

static prof_status save_numbered(profi_flight_files *files, const profi_flight_record *record,
                                 draft *next, uint64_t *deleted)
{
    if (!profi_own_files_prepare(&files->saved))
        return PROFI_FAIL_NO_MEMORY();
    int file = create_draft(files, next);
    if (file < 0)
        return fail_to_write(next->name);
    uint64_t bytes;
    size_t first = first_that_fits(record, files->budget, &bytes);
    bool begun = profi_trace_write_header(file);
    if (begun)
        *deleted =
            profi_own_files_trim(&files->saved, files->budget - PROFI_MIN(bytes, files->budget));
    if (begun && write_record(files, file, record, first) && rename(next->path, next->name) == 0) {
        profi_own_files_add(&files->saved, next->name);
        files->number++;
        return PROF_OK;
    }
    prof_status status = fail_to_write(next->name);
    if (!begun)
        close(file);
    unlink(next->path);
    return status;
}

static void note_outcome(profi_flight_files *files, prof_status status, const char *path,
                         uint64_t deleted)
{
    profi_flight_history *history = &files->history;
    pthread_mutex_lock(&files->history_lock);
    history->last_failed = status != PROF_OK;
    history->saves += status == PROF_OK;
    history->failed += status != PROF_OK;
    history->deleted += deleted;
    snprintf(history->last, sizeof history->last, "%.1000s",
             status == PROF_OK ? path : profi_last_error());
    pthread_mutex_unlock(&files->history_lock);
}

prof_status profi_flight_files_save(profi_flight_files *files, profi_flight_record *record,
                                    const char *pattern)
{
    uint64_t deleted = 0;
    draft next;
    prof_status status;
    if (!record->blocks.count) {
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "there was no memory to save the flight record");
    } else if (pattern) {
        status = save_at(files, record, pattern, next.name);
    } else {
        pthread_mutex_lock(&files->disk_lock);
        status = save_numbered(files, record, &next, &deleted);
        pthread_mutex_unlock(&files->disk_lock);
    }
    profi_ring_forget(&record->blocks);
    if (status == PROF_OK)
        profi_trace_list_file(PROFI_FLIGHT_MARK, next.name);
    else
        profi_trace_list_failure(profi_last_error());
    note_outcome(files, status, next.name, deleted);
    return status;
}

static void *save_on_thread(void *argument)
{
    profi_flight_files *files = argument;
    profi_flight_files_save(files, &files->apart, NULL);
    files->busy = false;
    let_go(files);
    return NULL;
}

void profi_flight_files_save_apart(profi_flight_files *files, profi_flight_record *record)
{
    if (files->has_thread)
        pthread_join(files->thread, NULL);
    files->apart = *record;
    record->blocks = (profi_vector){0};
    files->busy = true;
    files->references++;
    files->has_thread = profi_thread_start(&files->thread, "gpuprof-flight", save_on_thread, files);
    if (files->has_thread)
        return;
    files->references--;
    files->busy = false;
    profi_ring_forget(&files->apart.blocks);
    note_outcome(files,
                 PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread to save the record"),
                 NULL, 0);
}

bool profi_flight_files_busy(const profi_flight_files *files)
{
    return files->busy;
}

uint64_t profi_flight_files_progress(const profi_flight_files *files)
{
    return files->progress;
}

void profi_flight_files_history(profi_flight_files *files, profi_flight_history *history)
{
    pthread_mutex_lock(&files->history_lock);
    *history = files->history;
    pthread_mutex_unlock(&files->history_lock);
}
