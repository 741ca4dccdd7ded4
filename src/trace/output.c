#include "trace/output.h"

#include "core/thread.h"
#include "core/write.h"
#include "trace/claim.h"
#include "trace/list.h"
#include "trace/own_files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define QUEUE_BYTES (32 * PROFI_MIB)
#define SEGMENTS 8

struct profi_trace_output {
    char path[PATH_MAX];
    uint64_t budget;
    pthread_t thread;
    _Atomic uint32_t references;
    _Atomic uint64_t awaited, lost, queued_bytes;
    _Atomic int file, error;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    profi_packed_block *oldest, *newest;
    uint64_t closing;

    /* The thread's own. */
    char place[PATH_MAX]; /* of the open file; absolute, since the program may change its folder */
    bool begun;           /* that file has what must come before its first block */
    uint64_t parts;
    profi_own_files segments;
};

static void close_file(profi_trace_output *output)
{
    int file = atomic_exchange(&output->file, -1);
    if (file >= 0)
        close(file);
}

/* Takes the block over. */
static bool write_boundary(int file, profi_packed_block *block)
{
    errno = ENOMEM;
    bool written = block && profi_write_all(file, block->data, block->size);
    profi_packed_release(block);
    return written;
}

static uint64_t open_bytes(const profi_trace_output *output)
{
    off_t bytes = lseek(output->file, 0, SEEK_CUR);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

static bool begin_segment(profi_trace_output *output)
{
    char place[PATH_MAX];
    int file;
    if (profi_trace_create(memcpy(place, output->place, PATH_MAX), &file, &(unsigned){0}) !=
        PROF_OK)
        return false;
    if (strcmp(place, output->place) != 0) /* another process has taken the name */
        profi_trace_list_file("", memcpy(output->place, place, PATH_MAX));
    output->file = file;
    return true;
}

/* The old segment ends only once there is a new one, so that a killed run always looks it. */
static bool rotate(profi_trace_output *output, const profi_packed_block *next)
{
    char part[PATH_MAX];
    errno = ENOMEM;
    if (!profi_own_files_prepare(&output->segments))
        return false;
    bool renamed = profi_trace_rename_to_part(output->place, &output->parts, part);
    if (!renamed && errno != ENOENT) /* somebody may have removed it */
        return false;
    int old = atomic_exchange(&output->file, -1);
    output->begun = false;
    begin_segment(output);
    if (!write_boundary(old, profi_pack_closing_before(next)))
        output->error = errno;
    close(old);
    if (renamed)
        profi_own_files_add(&output->segments, part);
    return true;
}

static bool make_room(profi_trace_output *output, const profi_packed_block *block)
{
    uint64_t needed = profi_packed_file_bytes(block);
    errno = EFBIG;
    if (needed > output->budget)
        return false;
    if (output->begun && open_bytes(output) + needed > output->budget / SEGMENTS &&
        !rotate(output, block))
        return false;
    needed += open_bytes(output);
    profi_own_files_trim(&output->segments, output->budget - PROFI_MIN(needed, output->budget));
    return output->file >= 0 || begin_segment(output);
}

static bool write_block(profi_trace_output *output, const profi_packed_block *block)
{
    if (output->budget && !make_room(output, block))
        return false;
    if (!output->begun &&
        !write_boundary(output->file, profi_pack_opening(block, block->context.from_ns)))
        return false;
    output->begun = true;
    return profi_write_all(output->file, block->data, block->size);
}

static void note_awaited(profi_trace_output *output)
{
    output->awaited = output->oldest ? output->oldest->context.sequence : output->closing;
}

static void let_go(profi_trace_output *output)
{
    if (atomic_fetch_sub(&output->references, 1) != 1)
        return;
    profi_own_files_free(&output->segments);
    free(output);
}

static void *write_blocks(void *argument)
{
    profi_trace_output *output = argument;
    pthread_mutex_lock(&output->lock);
    while (output->oldest || !output->closing) {
        profi_packed_block *block = output->oldest;
        if (!block) {
            pthread_cond_wait(&output->changed, &output->lock);
            continue;
        }
        pthread_mutex_unlock(&output->lock);
        if (!write_block(output, block)) {
            output->error = errno;
            output->lost += block->header.records;
        }
        pthread_mutex_lock(&output->lock);
        output->oldest = block->next_to_write;
        output->queued_bytes -= profi_packed_memory(block);
        profi_packed_release(block);
        note_awaited(output);
    }
    pthread_mutex_unlock(&output->lock);
    close_file(output);
    output->awaited = 0;
    let_go(output);
    return NULL;
}

static prof_status create_file(profi_trace_output *output, const char *pattern,
                               const profi_process_info *process)
{
    int file;
    unsigned older;
    prof_status status = profi_trace_path_expand(pattern, process, output->path);
    if (status != PROF_OK || (status = profi_trace_create(output->path, &file, &older)) != PROF_OK)
        return status;
    output->file = file;
    if (!profi_trace_place_of(output->path, output->place))
        output->budget = 0; /* a pipe or a device fills no disk */
    profi_trace_retire_relatives(output->path, older, output->budget != 0);
    profi_trace_list_file("", output->path);
    return PROF_OK;
}

prof_status profi_output_open(const char *pattern, const profi_process_info *process,
                              uint64_t budget, bool from_start, profi_trace_output **result)
{
    profi_trace_output *output = calloc(1, sizeof *output);
    if (!output)
        return PROFI_FAIL_NO_MEMORY();
    output->budget = budget;
    output->references = 2;
    output->file = -1;
    pthread_mutex_init(&output->lock, NULL);
    pthread_cond_init(&output->changed, NULL);
    prof_status status = create_file(output, pattern, process);
    output->begun = from_start && !output->budget;
    if (status == PROF_OK &&
        !profi_thread_start(&output->thread, "gpuprof-write", write_blocks, output))
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread");
    if (status == PROF_OK) {
        *result = output;
        return PROF_OK;
    }
    close_file(output);
    free(output);
    return status;
}

void profi_output_add(profi_trace_output *output, profi_packed_block *block)
{
    if (output->queued_bytes > QUEUE_BYTES && !block->context.ends_run) {
        output->lost += block->header.records;
        return;
    }
    pthread_mutex_lock(&output->lock);
    *(output->oldest ? &output->newest->next_to_write : &output->oldest) = block;
    output->newest = profi_packed_retain(block);
    output->queued_bytes += profi_packed_memory(block);
    note_awaited(output);
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(&output->lock);
}

void profi_output_close(profi_trace_output *output, uint64_t sequence)
{
    pthread_mutex_lock(&output->lock);
    output->closing = sequence;
    note_awaited(output);
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(&output->lock);
}

void profi_output_release(profi_trace_output *output)
{
    if (!output)
        return;
    if (output->awaited)
        pthread_detach(output->thread);
    else
        pthread_join(output->thread, NULL);
    let_go(output);
}

void profi_output_disown(profi_trace_output *output)
{
    if (output)
        close_file(output);
}

profi_output_state profi_output_state_of(const profi_trace_output *output)
{
    if (!output)
        return (profi_output_state){.path = ""};
    return (profi_output_state){output->path, output->awaited, output->lost, output->queued_bytes,
                                output->error};
}
