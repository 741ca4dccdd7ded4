#include "trace/file.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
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
    if (unpacker->open_file)
        close(unpacker->descriptor);
    unpacker->open_file = NULL;
}

static prof_status open_file(profi_unpacker *unpacker, const profi_trace_file *file)
{
    if (unpacker->open_file == file)
        return PROF_OK;
    close_file(unpacker);
    unpacker->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (unpacker->descriptor < 0)
        return fail_about(PROF_ERR_IO, file, strerror(errno));
    unpacker->open_file = file;
    return PROF_OK;
}

static bool read_at(const profi_unpacker *unpacker, void *data, size_t size, uint64_t offset)
{
    return pread(unpacker->descriptor, data, size, (off_t)offset) == (ssize_t)size;
}

static bool is_within_limits(const profi_block_header *header)
{
    return header->packed_bytes <= ZSTD_compressBound(PROFI_MAX_BLOCK_BYTES) &&
           header->unpacked_bytes >= PROFI_COLUMNS &&
           header->unpacked_bytes <= PROFI_MAX_BLOCK_BYTES &&
           header->unpacked_bytes <= (uint64_t)header->packed_bytes * PROFI_MAX_UNPACKED_PER_BYTE &&
           header->records <= PROFI_MAX_BLOCK_RECORDS && header->records_before <= INT64_MAX;
}

static bool read_header(const profi_unpacker *unpacker, uint64_t offset, profi_block_header *header)
{
    return read_at(unpacker, header, sizeof *header, offset) &&
           !memcmp(header->magic, PROFI_BLOCK_MAGIC, PROFI_MAGIC_BYTES) &&
           header->checksum == profi_block_checksum(header) && is_within_limits(header);
}

/* The offset of the first valid header from `offset` on, or `limit`. */
static uint64_t find_header(const profi_unpacker *unpacker, uint64_t offset, uint64_t limit,
                            profi_block_header *header)
{
    char window[SEARCH_BYTES];
    while (offset < limit) {
        ssize_t size = pread(unpacker->descriptor, window, sizeof window, (off_t)offset);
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

static bool has_file_magic(const profi_unpacker *unpacker, uint64_t offset)
{
    char magic[PROFI_MAGIC_BYTES];
    return read_at(unpacker, magic, sizeof magic, offset) &&
           !memcmp(magic, PROFI_FILE_MAGIC, sizeof magic);
}

static prof_status check_kind(profi_trace_file *file, const profi_unpacker *unpacker)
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
    }
    return PROF_OK;
}

static prof_status find_blocks(profi_trace_file *file, uint32_t number,
                               const profi_unpacker *unpacker, profi_vector *places)
{
    uint64_t size = file->bytes;
    profi_block_header header;
    profi_block_place *previous = NULL;
    /* A block that lost bytes ends sooner than it says, so a search starts inside the last one. */
    uint64_t search_from = 0;
    for (uint64_t offset = sizeof(profi_file_header); offset != size;) {
        if (offset > size || !read_header(unpacker, offset, &header)) {
            if (has_file_magic(unpacker, offset))
                return fail_about(PROF_ERR_FORMAT, file,
                                  "this holds several traces; give each as a file of its own");
            offset = find_header(unpacker, search_from, size, &header);
            if (previous && offset < previous->offset + previous->header.packed_bytes) {
                previous->cut = true;
                profi_block_mark_damaged(file, previous, previous->header.records);
            }
            if (offset == size)
                break;
            file->damaged = true;
        }
        search_from = offset + sizeof header;
        offset = search_from + header.packed_bytes;
        if (header.records_before < file->records) { /* its records would count twice */
            file->damaged = true;
            continue;
        }
        if (!(previous = profi_vector_push(places, sizeof *previous)))
            return PROFI_FAIL_NO_MEMORY();
        *previous = (profi_block_place){header, search_from, .file = number};
        file->records = header.records_before + header.records;
        file->found_records += header.records;
    }
    return PROF_OK;
}

void profi_block_mark_damaged(profi_trace_file *file, profi_block_place *place, uint64_t records)
{
    if (!place->damaged)
        file->found_records -= records;
    place->damaged = file->damaged = true;
}

prof_status profi_unpack(profi_unpacker *unpacker, profi_trace_file *file, profi_block_place *place)
{
    const profi_block_header *header = &place->header;
    unpacker->unpacked.count = 0;
    if (place->cut)
        return PROF_OK;
    prof_status status = open_file(unpacker, file);
    if (status != PROF_OK)
        return status;
    if ((!unpacker->context && !(unpacker->context = ZSTD_createDCtx())) ||
        !profi_vector_reserve(&unpacker->packed, 1, header->packed_bytes + (size_t)1) ||
        !profi_vector_reserve(&unpacker->unpacked, 1, header->unpacked_bytes + (size_t)1))
        return PROFI_FAIL_NO_MEMORY();
    if (read_at(unpacker, unpacker->packed.items, header->packed_bytes, place->offset) &&
        ZSTD_decompressDCtx(unpacker->context, unpacker->unpacked.items, header->unpacked_bytes,
                            unpacker->packed.items, header->packed_bytes) == header->unpacked_bytes)
        unpacker->unpacked.count = header->unpacked_bytes;
    else
        profi_block_mark_damaged(file, place, header->records);
    return PROF_OK;
}

bool profi_unpacked_summary(const profi_unpacker *unpacker, profi_trace_summary *summary)
{
    bool failed = false;
    const uint8_t *data = unpacker->unpacked.items;
    profi_cursor column =
        profi_get_part(&(profi_cursor){data, data + unpacker->unpacked.count, &failed});
    profi_summary_get(&column, summary);
    return !failed;
}

prof_status profi_trace_file_index(profi_trace_file *file, uint32_t number,
                                   profi_unpacker *unpacker, profi_vector *places)
{
    struct stat about;
    prof_status status = open_file(unpacker, file);
    if (status != PROF_OK)
        return status;
    if (fstat(unpacker->descriptor, &about) != 0 || !S_ISREG(about.st_mode))
        return fail_about(PROF_ERR_IO, file, "this is not a regular file");
    if (!about.st_size)
        return fail_about(PROF_ERR_FORMAT, file, "the file is empty, so it is not a gpuprof trace");
    if ((status = check_kind(file, unpacker)) != PROF_OK)
        return status;
    size_t first = places->count;
    file->bytes = (uint64_t)about.st_size;
    if ((status = find_blocks(file, number, unpacker, places)) != PROF_OK)
        return status;

    for (size_t i = places->count; i > first; i--) {
        profi_block_place *place = (profi_block_place *)places->items + i - 1;
        if ((status = profi_unpack(unpacker, file, place)) != PROF_OK)
            return status;
        if (place->damaged)
            continue;
        if (profi_unpacked_summary(unpacker, &file->summary))
            return PROF_OK;
        profi_block_mark_damaged(file, place, place->header.records);
    }
    /* Nothing is intact, which makes it an empty trace that was cut short. */
    file->summary =
        (profi_trace_summary){.process.rank = PROFI_NO_RANK, .devices = file->summary.devices};
    file->summary.devices.count = 0;
    return PROF_OK;
}

void profi_unpacker_destroy(profi_unpacker *unpacker)
{
    close_file(unpacker);
    ZSTD_freeDCtx(unpacker->context);
    profi_vector_free(&unpacker->packed);
    profi_vector_free(&unpacker->unpacked);
}
