/* The gzip container, for readers that require it. Its blocks are stored as they are, since
 * compressing a few sums is not worth a dependency. Errors show in the stream. */
#pragma once

#include "core/base.h"

typedef struct {
    uint32_t table[256];
    uint32_t checksum, size;
    bool has_header;
} profi_gzip;

/* `gzip` starts out all zero. */
void profi_gzip_write(profi_gzip *gzip, const uint8_t *data, size_t size, FILE *out);
void profi_gzip_end(profi_gzip *gzip, FILE *out);
