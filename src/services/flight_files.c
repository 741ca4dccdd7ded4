#include "services/flight_files.h"

#include "core/text.h"
#include "core/thread.h"
#include "trace/output.h"

#include <errno.h>
#include <stdlib.h>

struct profi_flight_files {
    profi_worker worker; /* for triggered saves; it starts with the first */
    profi_process_info process;
    char path[PATH_MAX]; /* absolute, since the program may change its folder */
    uint64_t budget;
    _Atomic uint64_t progress;

    pthread_mutex_t disk_lock; /* held throughout a numbered save */
    uint64_t number;
    profi_kept_files saved;
    char provisional[PATH_MAX];
    char family[PATH_MAX]; /* until the first save has adopted its files */

    pthread_mutex_t history_lock;
    profi_flight_history history;
};

static prof_status fail_to_write(const char *path)
{
    return PROFI_FAIL(errno == ENOMEM ? PROF_ERR_NO_MEMORY : PROF_ERR_IO,
                      "the flight record %s cannot be written: %s", profi_path_label_of(path).text,
                      strerror(errno));
}

/* A save gets its name only when it is whole. Meanwhile its draft keeps others from that name. */
static bool create_draft(profi_flight_files *files, profi_file *draft, char name[PATH_MAX])
{
    for (struct stat about;; files->number++) {
        files->number = profi_free_file_name(files->path, PROFI_SIBLING, files->number, name);
        char *end = name + strlen(name);
        memcpy(end, PROFI_DRAFT_SUFFIX, sizeof PROFI_DRAFT_SUFFIX);
        bool created = profi_file_open(draft, name, O_WRONLY | O_CREAT | O_EXCL, 0666);
        *end = '\0';
        if (created)
            profi_file_lock(draft);
        if (!created && errno == EEXIST)
            continue;
        /* Another process may have finished its own draft in between. */
        if (!created || lstat(name, &about) != 0)
            return created;
        profi_file_discard(draft);
    }
}

static prof_status choose_path(profi_flight_files *files, const char *pattern)
{
    char name[PATH_MAX];
    prof_status status = profi_expand_file_name(pattern, &files->process, name);
    if (status != PROF_OK)
        return status;
    if (!profi_absolute_file_name(name, files->path))
        return fail_to_write(name);
    struct stat about = {.st_mode = S_IFREG};
    stat(name, &about);
    const char *kind = S_ISDIR(about.st_mode)      ? "a folder"
                       : profi_stream_behind(name) ? "the program's own output"
                       : !S_ISREG(about.st_mode) || profi_is_device_name(name)
                           ? "a device or a pipe"
                           : NULL;
    if (kind)
        return PROFI_FAIL(PROF_ERR_IO, "%s is %s; give the flight record a file's name",
                          profi_path_label_of(name).text, kind);
    profi_file trial;
    if (!create_draft(files, &trial, name))
        return fail_to_write(files->path);
    profi_file_discard(&trial);
    files->number = 0; /* another process's trial may have been in the way */
    return PROF_OK;
}

static void save_on_worker(void *files, void *record)
{
    profi_leave_host_descriptors();
    profi_flight_files_save(files, record, NULL);
}

static void destroy(void *context)
{
    profi_flight_files *files = context;
    profi_kept_files_free(&files->saved);
    free(files);
}

prof_status profi_flight_files_create(const char *pattern, uint64_t budget, bool covers_earlier,
                                      profi_flight_files **result)
{
    profi_flight_files *files = calloc(1, sizeof *files);
    if (!files)
        return PROFI_FAIL_NO_MEMORY();
    files->worker = (profi_worker){.context = files, .handle = save_on_worker, .destroy = destroy};
    files->process = profi_process_info_now();
    files->budget = budget;
    if (covers_earlier && !profi_trace_family_of(pattern, files->process, files->family))
        *files->family = '\0';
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

void profi_flight_files_release(profi_flight_files *files)
{
    /* The run has already waited for the disk for as long as the user allows. */
    if (profi_flight_files_busy(files))
        files->worker.patience_ns = 1;
    profi_worker_release(&files->worker);
}

static const profi_packed_block *block_at(const profi_flight_record *record, size_t index)
{
    return profi_vector_pointer(&record->blocks, index);
}

/* Finds the newest blocks that fit in the budget. Returns the index of the first, and gives an
 * upper bound for the size of their file. */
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

static bool write_block(profi_flight_files *files, profi_file *file,
                        const profi_packed_block *block)
{
    files->progress++;
    return profi_file_write(file, block->data, block->size);
}

/* False, with errno. */
static bool write_record(profi_flight_files *files, profi_file *file,
                         const profi_flight_record *record, size_t first)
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
    errno = error;
    return written;
}

static prof_status save_at(profi_flight_files *files, const profi_flight_record *record,
                           const char *pattern, char path[PATH_MAX])
{
    profi_file file = {0};
    prof_status status = profi_expand_file_name(pattern, &files->process, path);
    if (status == PROF_OK)
        status = profi_trace_create(&file, path, PROFI_NO_DISK_BUDGET, &(uint64_t){0});
    if (status != PROF_OK || (write_record(files, &file, record, 0) && profi_file_close(&file)))
        return status;
    profi_file_discard(&file);
    return fail_to_write(path);
}

typedef struct {
    char path[PATH_MAX];
    uint64_t deleted; /* earlier files, to make room */
    bool replaces;    /* it is a revision, under the name of its provisional save */
} save_outcome;

/* Makes room in the budget, and gives the draft its blocks and its name. False, with errno. */
static bool finish_draft(profi_flight_files *files, profi_file *draft,
                         const profi_flight_record *record, save_outcome *save)
{
    uint64_t bytes;
    size_t first = first_that_fits(record, files->budget, &bytes);
    save->replaces =
        record->is_revision && profi_kept_files_take_back(&files->saved, files->provisional);
    if (save->replaces)
        memcpy(save->path, files->provisional, PATH_MAX);
    save->deleted += profi_kept_files_trim(&files->saved, files->budget, bytes);
    bool saved = write_record(files, draft, record, first) && profi_file_publish(draft, save->path);
    PROFI_KEEP_ERRNO();
    /* After a failure, the provisional save is still there. */
    if (saved || save->replaces)
        profi_kept_files_add(&files->saved, save->path);
    return saved;
}

static prof_status save_numbered(profi_flight_files *files, const profi_flight_record *record,
                                 save_outcome *save)
{
    if (record->is_provisional)
        *files->provisional = '\0';
    if (*files->family)
        save->deleted =
            profi_trace_adopt_earlier(files->family, PROFI_FLIGHT_BUDGET, &files->saved);
    *files->family = '\0';
    if (!profi_kept_files_prepare(&files->saved))
        return PROFI_FAIL_NO_MEMORY();
    profi_file draft = {0};
    if (!create_draft(files, &draft, save->path) ||
        !profi_trace_write_header(&draft, PROFI_FLIGHT_BUDGET) ||
        !finish_draft(files, &draft, record, save)) {
        profi_file_discard(&draft);
        return fail_to_write(save->path);
    }
    if (record->is_provisional)
        memcpy(files->provisional, save->path, PATH_MAX);
    files->number += !save->replaces;
    return PROF_OK;
}

static void note_outcome(profi_flight_files *files, prof_status status, const save_outcome *save)
{
    profi_flight_history *history = &files->history;
    pthread_mutex_lock(&files->history_lock);
    history->last_failed = status != PROF_OK;
    history->saves += status == PROF_OK && !save->replaces;
    history->failed += status != PROF_OK;
    history->deleted += save->deleted;
    snprintf(history->last, sizeof history->last, "%.1000s",
             status == PROF_OK ? save->path : profi_last_error());
    pthread_mutex_unlock(&files->history_lock);
}

prof_status profi_flight_files_save(profi_flight_files *files, profi_flight_record *record,
                                    const char *pattern)
{
    save_outcome save = {0};
    prof_status status;
    if (!record->blocks.count) {
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "there was no memory to save the flight record");
    } else if (pattern) {
        status = save_at(files, record, pattern, save.path);
    } else {
        pthread_mutex_lock(&files->disk_lock);
        status = save_numbered(files, record, &save);
        pthread_mutex_unlock(&files->disk_lock);
    }
    profi_ring_forget(&record->blocks);
    if (status != PROF_OK)
        profi_trace_list_failure(profi_last_error());
    else if (!save.replaces)
        profi_trace_list_file(PROFI_FLIGHT_MARK, save.path);
    note_outcome(files, status, &save);
    return status;
}

void profi_flight_files_save_apart(profi_flight_files *files, profi_flight_record *record)
{
    if (profi_worker_start(&files->worker, "gpuprof-flight") &&
        profi_worker_post(&files->worker, record, sizeof *record, 0, PROFI_POST_ALWAYS)) {
        record->blocks = (profi_vector){0};
        return;
    }
    profi_ring_forget(&record->blocks);
    note_outcome(files,
                 PROFI_FAIL(PROF_ERR_NO_MEMORY, "there was no memory or thread to save the record"),
                 &(save_outcome){0});
}

bool profi_flight_files_busy(const profi_flight_files *files)
{
    return files->worker.done != files->worker.posted;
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
