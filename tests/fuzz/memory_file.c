#include "memory_file.h"

#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

memory_file memory_file_open(void)
{
    memory_file file = {.descriptor = memfd_create("trace", 0)};
    REQUIRE(file.descriptor >= 0);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

void memory_file_write(const memory_file *file, const void *data, size_t size)
{
    REQUIRE(write(file->descriptor, data, size) == (ssize_t)size);
}

void memory_file_write_header(const memory_file *file)
{
    profi_file_header header = {.version = PROFI_TRACE_VERSION};
    memcpy(header.magic, PROFI_FILE_MAGIC, sizeof header.magic);
    memory_file_write(file, &header, sizeof header);
}

void memory_file_write_block_header(const memory_file *file, profi_block_header header)
{
    memcpy(header.magic, PROFI_BLOCK_MAGIC, sizeof header.magic);
    header.checksum = profi_block_checksum(&header);
    memory_file_write(file, &header, sizeof header);
}

void memory_file_write_block(const memory_file *file, profi_block_header header,
                             profi_bytes columns[PROFI_COLUMNS])
{
    profi_bytes plain = {0};
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        profi_put(&plain, columns[i].data.count);
        profi_put_raw(&plain, columns[i].data.items, columns[i].data.count);
        profi_vector_free(&columns[i].data);
    }
    size_t room = ZSTD_compressBound(plain.data.count);
    void *packed = malloc(room);
    REQUIRE(packed && !plain.failed);
    size_t size = ZSTD_compress(packed, room, plain.data.items, plain.data.count, 1);
    REQUIRE(!ZSTD_isError(size));
    header.packed_bytes = (uint32_t)size;
    header.unpacked_bytes = (uint32_t)plain.data.count;
    memory_file_write_block_header(file, header);
    memory_file_write(file, packed, size);
    free(packed);
    profi_vector_free(&plain.data);
}
