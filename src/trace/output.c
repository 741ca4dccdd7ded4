#include "trace/output.h"

#include "core/thread.h"

#include <errno.h>
#include <stdlib.h>

#define QUEUE_BYTES (32 * PROFI_MIB)
/* Drafts must not take the room of blocks behind a slow disk. */
#define DRAFT_QUEUE_BYTES (2 * PROFI_MIB)
#define SEGMENTS 8

struct profi_trace_output {
    profi_worker worker;
    char path[PATH_MAX]; /* as it is shown to the user */
    uint64_t budget;
    _Atomic uint64_t lost;
    atomic_int error;
    atomic_bool takes_drafts, is_stream, was_deleted, covers_earlier;

    /* The worker creates the file, so that its descriptor is never among the host's. */
    atomic_bool tried_creation, closing;
    char creation_error[PROFI_MESSAGE_BYTES];

    /* Sequence numbers: of the last block added, of the last one handled, and of the one that
     * ended the worker's last idle time. The blocks that were dropped leave gaps. */
    _Atomic uint64_t added, handled, first_queued;

    /* The worker's own. */
    profi_file files[2], *file; /* the open segment, and room for the next */
    char real_path[PATH_MAX];   /* absolute, since the program may change its folder */
    bool has_opening;           /* the file has what must come before its first block */
    uint64_t drafts_at;         /* where the drafts at the file's end begin, or 0 */
    uint64_t last_segment;
    profi_kept_files segments;
    char family[PATH_MAX]; /* empty if this process need not look for earlier files */
};

/* Takes the block over. */
static bool write_boundary(profi_file *file, profi_packed_block *block)
{
    errno = ENOMEM;
    bool written = block && profi_file_write(file, block->data, block->size);
    profi_packed_release(block);
    return written;
}

static bool begin_segment(profi_trace_output *output)
{
    char path[PATH_MAX];
    memcpy(path, output->real_path, PATH_MAX);
    if (profi_trace_create(output->file, path, PROFI_TRACE_BUDGET, &(uint64_t){0}) != PROF_OK)
        return false;
    if (strcmp(path, output->real_path) != 0) /* another process has taken the name */
        profi_trace_list_file("", memcpy(output->real_path, path, PATH_MAX));
    return true;
}

/* The old segment is marked as finished only once there is a new one, so that a reader can always
 * tell that a run was killed. */
static bool rotate(profi_trace_output *output, const profi_packed_block *next)
{
    profi_file *old = output->file;
    if (!profi_kept_files_prepare(&output->segments))
        return false;
    uint64_t number = profi_file_move_aside(old, PROFI_SEGMENT, output->last_segment + 1);
    if (!number && errno != ENOENT) /* somebody may have removed or replaced it */
        return false;
    output->file = &output->files[old == output->files];
    output->has_opening = false;
    begin_segment(output);
    if (!write_boundary(old, profi_pack_closing_before(next)) || !profi_file_close(old))
        output->error = errno;
    profi_file_close(old);
    if (number) {
        output->last_segment = number;
        profi_kept_files_add(&output->segments, old->path);
    }
    return true;
}

static bool make_room(profi_trace_output *output, const profi_packed_block *block)
{
    uint64_t needed = profi_packed_file_bytes(block);
    if (atomic_exchange(&output->covers_earlier, false) && *output->family)
        profi_trace_adopt_earlier(output->family, PROFI_TRACE_BUDGET, &output->segments);
    errno = EFBIG;
    if (needed > output->budget)
        return false;
    if (output->has_opening && output->file->written + needed > output->budget / SEGMENTS &&
        !rotate(output, block))
        return false;
    profi_kept_files_trim(&output->segments, output->budget, output->file->written + needed);
    return output->file->descriptor || begin_segment(output);
}

/* Appends the block as a draft, at `offset`, if the budget allows. */
static void write_draft(profi_trace_output *output, const profi_packed_block *block,
                        uint64_t offset)
{
    uint64_t needed = offset + profi_packed_file_bytes(block);
    if (output->budget && needed > output->budget)
        return;
    if (output->budget)
        profi_kept_files_trim(&output->segments, output->budget, needed);
    profi_block_header header = block->header;
    header.checksum = profi_draft_checksum(&header, output->drafts_at);
    if (profi_file_seek(output->file, offset) &&
        profi_file_write(output->file, &header, sizeof header))
        profi_file_write(output->file, block->data + sizeof header, block->size - sizeof header);
}

/* Writes the block over its drafts, so that a kill at any moment loses nothing. A copy of the block
 * is first appended as one more draft. The header is written last, since it voids the drafts. */
static bool replace_drafts(profi_trace_output *output, const profi_packed_block *block)
{
    profi_file *file = output->file;
    uint64_t at = output->drafts_at, header = sizeof block->header;
    write_draft(output, block, PROFI_MAX(file->size, at + block->size));
    output->drafts_at = 0;
    errno = EFBIG;
    uint64_t needed = at + profi_packed_file_bytes(block);
    bool fits = !output->budget || needed <= output->budget;
    if (output->budget && fits)
        profi_kept_files_trim(&output->segments, output->budget, needed);
    bool written = fits && profi_file_seek(file, at + header) &&
                   profi_file_write(file, block->data + header, block->size - header) &&
                   profi_file_seek(file, at) && profi_file_write(file, block->data, header);
    uint64_t end = written ? at + block->size : at;
    PROFI_KEEP_ERRNO();
    if (!profi_file_truncate(file, end))
        profi_file_seek(file, end);
    return written;
}

/* Makes the file ready for a block, or for the first draft of one. */
static bool prepare_file(profi_trace_output *output, const profi_packed_block *block)
{
    if (output->budget && !make_room(output, block))
        return false;
    if (!output->has_opening &&
        !write_boundary(output->file, profi_pack_opening(block, block->context.from_ns)))
        return false;
    output->has_opening = true;
    return true;
}

static bool write_block(profi_trace_output *output, const profi_packed_block *block)
{
    if (output->drafts_at)
        return replace_drafts(output, block);
    return prepare_file(output, block) && profi_file_write(output->file, block->data, block->size);
}

/* A draft that fails is no loss, since its block is still to come. */
static void add_draft(profi_trace_output *output, const profi_packed_block *draft)
{
    if (!output->drafts_at && !prepare_file(output, draft))
        return;
    if (!output->drafts_at)
        output->drafts_at = output->file->written;
    write_draft(output, draft, output->file->written);
}

static void handle_block(void *context, void *item)
{
    profi_trace_output *output = context;
    profi_packed_block *block = *(profi_packed_block **)item;
    if (block->context.is_draft) {
        add_draft(output, block);
    } else if (!write_block(output, block)) {
        output->error = errno;
        output->lost += block->header.records;
    }
    if (!output->budget && profi_file_is_deleted(output->file))
        output->was_deleted = true;
    output->handled = block->context.sequence;
    profi_packed_release(block);
}

static void create_file(profi_trace_output *output)
{
    uint64_t older;
    char wanted[PATH_MAX];
    memcpy(wanted, output->path, PATH_MAX);
    profi_disk_budget budget = output->budget ? PROFI_TRACE_BUDGET : PROFI_NO_DISK_BUDGET;
    if (profi_trace_create(output->file, output->path, budget, &older) != PROF_OK) {
        snprintf(output->creation_error, PROFI_MESSAGE_BYTES, "%s", profi_last_error());
        return;
    }
    if (output->file->borrowed || !profi_absolute_file_name(output->file->path, output->real_path))
        output->budget = 0; /* no segment can go beside it */
    struct stat about;
    output->takes_drafts = !output->file->borrowed;
    output->is_stream = output->file->borrowed && fstat(output->file->descriptor, &about) == 0 &&
                        !S_ISCHR(about.st_mode);
    output->has_opening = output->has_opening && !output->budget;
    /* If each of a job's many processes searched the folder, that would take quadratic time. */
    if (!output->budget || strcmp(wanted, output->path) != 0 ||
        (!older && !profi_trace_list_lacks_traces()))
        *output->family = '\0';
    profi_trace_retire_relatives(output->file, older, *output->family != '\0');
    profi_trace_list_file("", output->path);
}

static uint64_t open_or_close(void *context)
{
    profi_trace_output *output = context;
    if (!output->tried_creation) {
        profi_leave_host_descriptors();
        create_file(output);
        output->tried_creation = true;
    } else if (output->closing && output->worker.done == output->worker.posted) {
        if (!profi_file_close(output->file))
            output->error = errno;
        output->handled = output->added;
    }
    return PROFI_FOR_EVER;
}

static void close_files(void *context)
{
    profi_trace_output *output = context;
    for (size_t i = 0; i < PROFI_COUNT(output->files); i++)
        profi_file_close(&output->files[i]);
}

static void destroy(void *context)
{
    profi_trace_output *output = context;
    profi_kept_files_free(&output->segments);
    free(output);
}

prof_status profi_output_open(const char *pattern, const profi_process_info *process,
                              uint64_t budget, bool from_start, profi_trace_output **result)
{
    profi_trace_output *output = calloc(1, sizeof *output);
    if (!output)
        return PROFI_FAIL_NO_MEMORY();
    output->worker = (profi_worker){.context = output,
                                    .step = open_or_close,
                                    .handle = handle_block,
                                    .finish = close_files,
                                    .destroy = destroy,
                                    .queue_bytes = QUEUE_BYTES};
    output->budget = budget;
    output->file = output->files;
    output->has_opening = from_start;
    prof_status status = profi_expand_file_name(pattern, process, output->path);
    if (!profi_trace_family_of(pattern, *process, output->family))
        *output->family = '\0';
    if (status == PROF_OK && !profi_worker_start(&output->worker, "gpuprof-write"))
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread");
    for (uint64_t since_ns = profi_real_ns(); status == PROF_OK && !output->tried_creation;)
        profi_poll_pause(since_ns, PROFI_FOR_EVER);
    if (*output->creation_error)
        status = PROFI_FAIL(PROF_ERR_IO, "%s", output->creation_error);
    if (status == PROF_OK)
        *result = output;
    else
        profi_worker_release(&output->worker);
    return status;
}

void profi_output_cover_earlier(profi_trace_output *output)
{
    output->covers_earlier = true;
}

static uint64_t awaited(const profi_trace_output *output)
{
    uint64_t added = output->added, next = output->handled + 1, first = output->first_queued;
    return next > added ? 0 : PROFI_MAX(next, first);
}

static void note_added(profi_trace_output *output, uint64_t sequence)
{
    if (!awaited(output))
        output->first_queued = sequence;
    output->added = sequence;
}

void profi_output_add(profi_trace_output *output, profi_packed_block *block)
{
    bool is_draft = block->context.is_draft;
    bool has_room = block->context.ends_run ||
                    output->worker.bytes <= (is_draft ? DRAFT_QUEUE_BYTES : QUEUE_BYTES);
    profi_packed_retain(block);
    if (has_room && profi_worker_post(&output->worker, &block, sizeof block,
                                      profi_packed_memory(block), PROFI_POST_ALWAYS)) {
        note_added(output, block->context.sequence);
        return;
    }
    if (has_room && !is_draft)
        output->error = ENOMEM;
    output->lost += is_draft ? 0 : block->header.records;
    profi_packed_release(block);
}

void profi_output_close(profi_trace_output *output, uint64_t sequence)
{
    note_added(output, sequence);
    output->closing = true;
    profi_worker_wake(&output->worker);
}

void profi_output_release(profi_trace_output *output)
{
    if (!output)
        return;
    /* The run has already waited for the disk for as long as the user allows. */
    if (awaited(output))
        output->worker.patience_ns = 1;
    profi_worker_release(&output->worker);
}

void profi_output_disown(profi_trace_output *output)
{
    if (output)
        close_files(output);
}

profi_output_state profi_output_state_of(const profi_trace_output *output)
{
    if (!output)
        return (profi_output_state){.path = ""};
    return (profi_output_state){output->path,         awaited(output),  output->lost,
                                output->worker.bytes, output->error,    output->takes_drafts,
                                output->was_deleted,  output->is_stream};
}
