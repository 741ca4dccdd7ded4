#include "export/gzip.h"

#include <endian.h>

#define CRC32_POLYNOMIAL 0xedb88320

static void begin(profi_gzip *gzip, FILE *out)
{
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3}; /* see RFC 1952 */
    fwrite(header, 1, sizeof header, out);
    gzip->has_header = true;
    for (uint32_t byte = 0; byte < PROFI_COUNT(gzip->table); byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? CRC32_POLYNOMIAL : 0);
        gzip->table[byte] = remainder;
    }
}

/* A size of 0 marks the last block. */
static void begin_block(profi_gzip *gzip, uint16_t size, FILE *out)
{
    if (!gzip->has_header)
        begin(gzip, out);
    fputc(!size, out);
    fwrite((uint16_t[]){htole16(size), htole16((uint16_t)~size)}, sizeof size, 2, out);
}

void profi_gzip_write(profi_gzip *gzip, const uint8_t *data, size_t size, FILE *out)
{
    while (size) {
        uint16_t taken = (uint16_t)PROFI_MIN(size, UINT16_MAX);
        begin_block(gzip, taken, out);
        fwrite(data, 1, taken, out);
        uint32_t remainder = ~gzip->checksum;
        for (const uint8_t *end = data + taken; data < end; data++)
            remainder = remainder >> 8 ^ gzip->table[(remainder ^ *data) & 0xff];
        gzip->checksum = ~remainder;
        gzip->size += taken;
        size -= taken;
    }
}

void profi_gzip_end(profi_gzip *gzip, FILE *out)
{
    begin_block(gzip, 0, out);
    fwrite((uint32_t[]){htole32(gzip->checksum), htole32(gzip->size)}, sizeof gzip->size, 2, out);
}
