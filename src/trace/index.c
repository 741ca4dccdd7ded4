/* Finds the intact blocks of trace files, and joins the files of each process. */
#include "trace/trace.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define SEARCH_BYTES (64 * PROFI_KIB)
/* How far a file without the magic number is searched for a block. */
#define PROBE_BYTES (4 * PROFI_MIB)

static prof_status fail_about(prof_status status, const profi_trace_file *file, const char *cause)
{
    return PROFI_FAIL(status, "%s: %s", profi_path_label_of(file->path).text, cause);
}

static void close_file(profi_unpacker *unpacker)
{
    profi_file_close(&unpacker->source);
    unpacker->open_file = NULL;
}

static prof_status open_file(profi_unpacker *unpacker, const profi_trace_file *file)
{
    if (unpacker->open_file == file)
        return PROF_OK;
    close_file(unpacker);
    if (!profi_file_open(&unpacker->source, file->path, O_RDONLY, 0))
        return fail_about(PROF_ERR_IO, file, strerror(errno));
    unpacker->open_file = file;
    return PROF_OK;
}

static bool read_at(profi_unpacker *unpacker, void *data, size_t size, uint64_t offset)
{
    return pread(profi_file_descriptor(&unpacker->source), data, size, (off_t)offset) ==
           (ssize_t)size;
}

static bool is_within_limits(const profi_block_header *header)
{
    return header->packed_bytes <= ZSTD_compressBound(PROFI_MAX_BLOCK_BYTES) &&
           header->unpacked_bytes >= PROFI_COLUMN_SECTIONS &&
           header->unpacked_bytes <= PROFI_MAX_BLOCK_BYTES &&
           header->unpacked_bytes <= (uint64_t)header->packed_bytes * PROFI_MAX_UNPACKED_PER_BYTE &&
           header->records <= PROFI_MAX_BLOCK_RECORDS && header->records_before <= INT64_MAX;
}

static bool read_header(profi_unpacker *unpacker, uint64_t offset, profi_block_header *header)
{
    return read_at(unpacker, header, sizeof *header, offset) &&
           !memcmp(header->magic, PROFI_BLOCK_MAGIC, PROFI_MAGIC_BYTES) &&
           header->checksum == profi_block_checksum(header) && is_within_limits(header);
}

/* The offset of the first valid header from `offset` on, or `limit`. */
static uint64_t find_header(profi_unpacker *unpacker, uint64_t offset, uint64_t limit,
                            profi_block_header *header)
{
    char window[SEARCH_BYTES];
    while (offset < limit) {
        ssize_t size =
            pread(profi_file_descriptor(&unpacker->source), window, sizeof window, (off_t)offset);
        if (size < (ssize_t)sizeof *header)
            break;
        const char *end = window + size;
        for (const char *at = window;
             (at = memmem(at, (size_t)(end - at), PROFI_BLOCK_MAGIC, PROFI_MAGIC_BYTES)); at++)
            if (read_header(unpacker, offset + (uint64_t)(at - window), header))
                return PROFI_MIN(offset + (uint64_t)(at - window), limit);
        offset += (uint64_t)size - PROFI_MAGIC_BYTES;
    }
    return limit;
}

static bool has_file_magic(profi_unpacker *unpacker, uint64_t offset)
{
    char magic[PROFI_MAGIC_BYTES];
    return read_at(unpacker, magic, sizeof magic, offset) &&
           !memcmp(magic, PROFI_FILE_MAGIC, sizeof magic);
}

static prof_status check_kind(profi_trace_file *file, profi_unpacker *unpacker)
{
    profi_file_header header;
    profi_block_header block;
    if (!read_at(unpacker, &header, sizeof header, 0) ||
        memcmp(header.magic, PROFI_FILE_MAGIC, PROFI_MAGIC_BYTES) != 0) {
        file->damaged = true;
        if (find_header(unpacker, 0, PROBE_BYTES, &block) == PROBE_BYTES)
            return fail_about(PROF_ERR_FORMAT, file, "this is not a gpuprof trace");
    } else if (header.version > PROFI_TRACE_VERSION) {
        return PROFI_FAIL(PROF_ERR_FORMAT,
                          "%s: the trace has format version %u, and this gpuprof "
                          "reads up to %d; use a newer one",
                          profi_path_label_of(file->path).text, header.version,
                          PROFI_TRACE_VERSION);
    } else {
        file->lacks_helpers = header.version < 3;
    }
    return PROF_OK;
}

static prof_status find_blocks(profi_trace_file *file, uint32_t number, profi_unpacker *unpacker,
                               profi_vector *blocks)
{
    uint64_t size = file->bytes;
    profi_block_header header;
    profi_stored_block *previous = NULL;
    /* A block that lost bytes ends sooner than it says, so a search starts inside the last one. */
    uint64_t search_from = 0;
    for (uint64_t offset = sizeof(profi_file_header); offset != size;) {
        if (offset > size || !read_header(unpacker, offset, &header)) {
            if (has_file_magic(unpacker, offset))
                return fail_about(PROF_ERR_FORMAT, file,
                                  "this holds several traces; give each as a file of its own");
            uint64_t expected = offset;
            offset = find_header(unpacker, search_from, size, &header);
            if (previous && offset < previous->offset + previous->header.packed_bytes) {
                previous->cut = previous->damaged = file->damaged = true;
            }
            if (offset == size)
                break;
            file->damaged |= offset != expected; /* a block may just have replaced its drafts */
        }
        search_from = offset + sizeof header;
        offset = search_from + header.packed_bytes;
        if (header.records_before < file->records) { /* its records would count twice */
            file->damaged = true;
            continue;
        }
        if (!(previous = profi_vector_push(blocks, sizeof *previous)))
            return PROFI_FAIL_NO_MEMORY();
        *previous = (profi_stored_block){header, search_from, .file = number};
        file->records = header.records_before + header.records;
    }
    return PROF_OK;
}

/* Fills `unpacked`, or leaves it empty and marks the block as damaged. */
static prof_status unpack(profi_unpacker *unpacker, profi_trace_file *file,
                          profi_stored_block *block)
{
    const profi_block_header *header = &block->header;
    unpacker->unpacked.count = 0;
    if (block->cut)
        return PROF_OK;
    prof_status status = open_file(unpacker, file);
    if (status != PROF_OK)
        return status;
    if ((!unpacker->context && !(unpacker->context = ZSTD_createDCtx())) ||
        !profi_vector_reserve(&unpacker->packed, 1, header->packed_bytes + (size_t)1) ||
        !profi_vector_reserve(&unpacker->unpacked, 1, header->unpacked_bytes + (size_t)1))
        return PROFI_FAIL_NO_MEMORY();
    bool is_draft = file->drafts && block->offset > file->drafts_at;
    const void *frame =
        is_draft ? file->drafts + (block->offset - file->drafts_at) : unpacker->packed.items;
    if ((is_draft ||
         read_at(unpacker, unpacker->packed.items, header->packed_bytes, block->offset)) &&
        ZSTD_decompressDCtx(unpacker->context, unpacker->unpacked.items, header->unpacked_bytes,
                            frame, header->packed_bytes) == header->unpacked_bytes)
        unpacker->unpacked.count = header->unpacked_bytes;
    else
        block->damaged = file->damaged = true;
    return PROF_OK;
}

/* Adds the draft if it is intact, and either begins the drafts afresh or follows the last one. */
static prof_status add_draft(profi_trace_file *file, profi_unpacker *unpacker,
                             profi_stored_block draft, profi_vector *drafts, uint64_t records)
{
    bool is_first = draft.header.records_before == records, was_damaged = file->damaged;
    if (!is_first && draft.header.records_before != file->records)
        return PROF_OK;
    prof_status status = unpack(unpacker, file, &draft);
    file->damaged = was_damaged; /* a kill leaves half a draft */
    if (status != PROF_OK || draft.damaged)
        return status;
    drafts->count = is_first ? 0 : drafts->count;
    profi_stored_block *added = profi_vector_push(drafts, sizeof draft);
    if (!added)
        return PROFI_FAIL_NO_MEMORY();
    *added = draft;
    file->records = draft.header.records_before + draft.header.records;
    return PROF_OK;
}

/* Drafts follow the file's last block. */
static prof_status find_drafts(profi_trace_file *file, profi_unpacker *unpacker,
                               profi_vector *blocks)
{
    profi_stored_block draft = ((profi_stored_block *)blocks->items)[blocks->count - 1];
    file->drafts_at = draft.offset + draft.header.packed_bytes;
    if (file->drafts_at >= file->bytes)
        return PROF_OK;
    size_t size = PROFI_MIN(file->bytes - file->drafts_at, PROFI_MAX_BLOCK_BYTES);
    if (!(file->drafts = malloc(size)))
        return PROFI_FAIL_NO_MEMORY();
    ssize_t got =
        pread(profi_file_descriptor(&unpacker->source), file->drafts, size, (off_t)file->drafts_at);
    if (got < 0)
        return fail_about(PROF_ERR_IO, file, strerror(errno));
    profi_vector found = {0};
    prof_status status = PROF_OK;
    uint64_t records = file->records, allowance = 2 * (uint64_t)got;
    const uint8_t *at = file->drafts, *end = at + got;
    for (; status == PROF_OK &&
           (at = memmem(at, (size_t)(end - at), PROFI_BLOCK_MAGIC, PROFI_MAGIC_BYTES)) &&
           (size_t)(end - at) >= sizeof draft.header;
         at++) {
        const uint8_t *frame = at + sizeof draft.header;
        draft = (profi_stored_block){.offset = file->drafts_at + (uint64_t)(frame - file->drafts),
                                     .file = draft.file};
        memcpy(&draft.header, at, sizeof draft.header);
        /* The allowance keeps a file of overlapping frames from taking quadratic time. */
        if (draft.header.checksum != profi_draft_checksum(&draft.header, file->drafts_at) ||
            !is_within_limits(&draft.header) ||
            draft.header.packed_bytes > PROFI_MIN((uint64_t)(end - frame), allowance))
            continue;
        allowance -= draft.header.packed_bytes;
        status = add_draft(file, unpacker, draft, &found, records);
    }
    if (status == PROF_OK &&
        !profi_vector_reserve(blocks, sizeof draft, blocks->count + found.count))
        status = PROFI_FAIL_NO_MEMORY();
    for (size_t i = 0; status == PROF_OK && i < found.count; i++)
        ((profi_stored_block *)blocks->items)[blocks->count++] =
            ((profi_stored_block *)found.items)[i];
    profi_vector_free(&found);
    return status;
}

/* Reads the summary of the block that was unpacked last. False if it is malformed. */
static bool read_summary(const profi_unpacker *unpacker, profi_trace_summary *summary)
{
    bool failed = false;
    const uint8_t *data = unpacker->unpacked.items;
    profi_cursor column =
        profi_get_bytes(&(profi_cursor){data, data + unpacker->unpacked.count, &failed});
    profi_summary_get(&column, summary);
    return !failed;
}

static prof_status index_file(profi_trace_file *file, uint32_t number, profi_unpacker *unpacker,
                              profi_vector *blocks)
{
    struct stat about;
    prof_status status = open_file(unpacker, file);
    if (status != PROF_OK)
        return status;
    if (fstat(profi_file_descriptor(&unpacker->source), &about) != 0 || !S_ISREG(about.st_mode))
        return fail_about(PROF_ERR_IO, file, "this is not a regular file");
    if (!about.st_size)
        return fail_about(PROF_ERR_FORMAT, file, "the file is empty, so it is not a gpuprof trace");
    if ((status = check_kind(file, unpacker)) != PROF_OK)
        return status;
    size_t first = blocks->count;
    file->bytes = (uint64_t)about.st_size;
    if ((status = find_blocks(file, number, unpacker, blocks)) != PROF_OK)
        return status;
    if (blocks->count > first && (status = find_drafts(file, unpacker, blocks)) != PROF_OK)
        return status;

    for (size_t i = blocks->count; i > first; i--) {
        profi_stored_block *block = (profi_stored_block *)blocks->items + i - 1;
        if ((status = unpack(unpacker, file, block)) != PROF_OK)
            return status;
        if (block->damaged)
            continue;
        if (read_summary(unpacker, &file->summary))
            return PROF_OK;
        block->damaged = file->damaged = true;
    }
    /* Nothing is intact, which makes it an empty trace that was cut short. */
    file->summary =
        (profi_trace_summary){.process.rank = PROFI_NO_RANK, .devices = file->summary.devices};
    file->summary.devices.count = 0;
    return PROF_OK;
}

static prof_status read_opening(profi_trace_file *file, profi_unpacker *unpacker,
                                profi_stored_block *first)
{
    if (first->header.records || !first->header.first_ns)
        return PROF_OK;
    prof_status status = unpack(unpacker, file, first);
    if (status != PROF_OK || !unpacker->unpacked.count)
        return status;
    profi_trace_summary before = {0};
    bool intact = read_summary(unpacker, &before);
    profi_vector_free(&before.devices);
    if (!intact)
        return PROF_OK;
    file->is_part = true;
    file->start_ns = before.state.now_ns;
    file->records_before = first->header.records_before;
    file->folded_before = before.state.folded;
    memcpy(file->lost_before, before.state.lost, sizeof file->lost_before);
    return PROF_OK;
}

static bool is_same_run(const profi_trace_file *a, const profi_trace_file *b)
{
    return profi_summary_has_run(&a->summary) && profi_summary_has_run(&b->summary) &&
           a->summary.process.pid == b->summary.process.pid &&
           a->summary.state.start_ns == b->summary.state.start_ns &&
           profi_share_clock(&a->summary.process, &b->summary.process);
}

static prof_status find_process(prof_trace *trace, profi_trace_file *file)
{
    file->process = (uint32_t)trace->process_count;
    for (const profi_trace_file *other = trace->files; other < file; other++) {
        if (!is_same_run(other, file))
            continue;
        if (!other->is_part && !file->is_part)
            return PROFI_FAIL(PROF_ERR_INVALID, "%s and %s are the same run; give it once",
                              profi_path_label_of(other->path).text,
                              profi_path_label_of(file->path).text);
        file->process = other->process;
    }
    trace->process_count += file->process == trace->process_count;
    return PROF_OK;
}

static prof_status add_file(prof_trace *trace, const char *path)
{
    uint32_t number = (uint32_t)trace->file_count++;
    profi_trace_file *file = &trace->files[number];
    if (!path)
        return PROFI_FAIL_NULL("path");
    if (!(file->path = strdup(path)))
        return PROFI_FAIL_NO_MEMORY();
    size_t first = trace->blocks.count;
    prof_status status = index_file(file, number, &trace->unpacker, &trace->blocks);
    file->start_ns = file->summary.state.start_ns;
    if (status == PROF_OK && first < trace->blocks.count)
        status =
            read_opening(file, &trace->unpacker, (profi_stored_block *)trace->blocks.items + first);
    return status == PROF_OK ? find_process(trace, file) : status;
}

static uint64_t since(uint64_t now, uint64_t before)
{
    return now - PROFI_MIN(now, before);
}

/* Summaries count from the run's start, so what came before the first file is subtracted from the
 * counts of the last. */
static void describe_process(prof_trace *trace, const profi_trace_file *given_first)
{
    const profi_trace_file *first = given_first, *last = given_first;
    uint64_t records = 0, start_ns = UINT64_MAX;
    bool damaged = false;
    for (const profi_trace_file *file = given_first; file < trace->files + trace->file_count;
         file++) {
        if (file->process != given_first->process)
            continue;
        if (file->records_before < first->records_before ||
            (file->records_before == first->records_before && file->start_ns < first->start_ns))
            first = file;
        uint64_t now_ns = file->summary.state.now_ns, last_ns = last->summary.state.now_ns;
        if (now_ns > last_ns || (now_ns == last_ns && file->start_ns > last->start_ns))
            last = file;
        records = PROFI_MAX(records, file->records);
        start_ns = PROFI_MIN(start_ns, file->start_ns);
        damaged |= file->damaged;
    }
    profi_trace_process *process = &trace->processes[given_first->process];
    *process = (profi_trace_process){.path = last->path,
                                     .summary = last->summary,
                                     .records = since(records, first->records_before),
                                     .damaged = damaged};
    profi_run_state *state = &process->summary.state;
    state->start_ns = PROFI_MIN(start_ns, state->now_ns);
    state->folded = since(state->folded, first->folded_before);
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        state->lost[cause] = since(state->lost[cause], first->lost_before[cause]);
}

/* Of two copies of a block, an intact one comes first. */
static int by_process_and_record(const void *left, const void *right, void *files)
{
    const profi_stored_block *a = left, *b = right;
    const profi_trace_file *of = files;
    const uint64_t keys[][2] = {{of[a->file].process, of[b->file].process},
                                {a->header.records_before, b->header.records_before},
                                {a->header.records, b->header.records},
                                {a->damaged, b->damaged},
                                {a->file, b->file}};
    for (size_t i = 0; i < PROFI_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return PROFI_ORDER(keys[i][0], keys[i][1]);
    return PROFI_ORDER(a->offset, b->offset);
}

static void keep_each_block_once(prof_trace *trace)
{
    profi_stored_block *blocks = trace->blocks.items;
    if (trace->blocks.count)
        qsort_r(blocks, trace->blocks.count, sizeof *blocks, by_process_and_record, trace->files);
    size_t kept = 0;
    for (size_t i = 0; i < trace->blocks.count; i++) {
        uint32_t process = trace->files[blocks[i].file].process;
        const profi_stored_block *last = kept ? &blocks[kept - 1] : NULL;
        if (last && trace->files[last->file].process == process &&
            blocks[i].header.records_before < last->header.records_before + last->header.records)
            continue;
        trace->processes[process].found_records += blocks[i].damaged ? 0 : blocks[i].header.records;
        blocks[kept++] = blocks[i];
    }
    trace->blocks.count = kept;
}

prof_status profi_trace_index(prof_trace *trace, const char *const *paths, size_t count)
{
    if (!(trace->files = calloc(count, sizeof *trace->files)) ||
        !(trace->processes = calloc(count, sizeof *trace->processes)))
        return PROFI_FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        prof_status status = add_file(trace, paths[i]);
        if (status != PROF_OK)
            return status;
    }
    for (size_t i = 0; i < count; i++)
        if (!trace->processes[trace->files[i].process].path)
            describe_process(trace, &trace->files[i]);
    keep_each_block_once(trace);
    return PROF_OK;
}

void profi_trace_mark_damaged(prof_trace *trace, profi_stored_block *block, uint64_t records)
{
    profi_trace_process *process = profi_process_of(trace, block);
    if (!block->damaged)
        process->found_records -= records;
    block->damaged = process->damaged = true;
}

prof_status profi_trace_unpack(prof_trace *trace, profi_stored_block *block)
{
    profi_stored_block copy = *block;
    prof_status status = unpack(&trace->unpacker, &trace->files[block->file], &copy);
    if (copy.damaged)
        profi_trace_mark_damaged(trace, block, block->header.records);
    return status;
}

void profi_trace_free_index(prof_trace *trace)
{
    close_file(&trace->unpacker);
    ZSTD_freeDCtx(trace->unpacker.context);
    profi_vector_free(&trace->unpacker.packed);
    profi_vector_free(&trace->unpacker.unpacked);
    for (size_t i = 0; i < trace->file_count; i++) {
        free(trace->files[i].path);
        free(trace->files[i].drafts);
        profi_vector_free(&trace->files[i].summary.devices);
    }
    for (size_t i = 0; i < trace->process_count; i++)
        profi_map_free(&trace->processes[i].device_ids, NULL);
    free(trace->files);
    free(trace->processes);
    profi_vector_free(&trace->blocks);
}
