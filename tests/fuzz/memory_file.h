/* Files in memory that have a path, and writing a trace to one block by block. */
#ifndef TEST_MEMORY_FILE_H
#define TEST_MEMORY_FILE_H

#include "trace/format.h"

typedef struct {
    int descriptor;
    char path[32];
} memory_file;

memory_file memory_file_open(void);
void memory_file_write(const memory_file *file, const void *data, size_t size);
void memory_file_write_header(const memory_file *file);

/* Fills in the header's magic and checksum. */
void memory_file_write_block_header(const memory_file *file, profi_block_header header);

/* Fills in the sizes too, and frees the columns. */
void memory_file_write_block(const memory_file *file, profi_block_header header,
                             profi_bytes columns[PROFI_COLUMNS]);

#endif
