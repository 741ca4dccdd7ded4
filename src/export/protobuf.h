/* Protobuf fields, written into room that the caller has made. Each function returns their end. */
#ifndef PROFI_EXPORT_PROTOBUF_H
#define PROFI_EXPORT_PROTOBUF_H

#include "trace/bytes.h"

/* The most that a field takes, apart from the contents of a string or message. */
#define PROFI_FIELD_BYTES ((size_t)2 + PROFI_MAX_VARINT_BYTES)

static inline uint8_t *profi_proto_uint(uint8_t *at, uint32_t field, uint64_t number)
{
    return profi_varint_write(profi_varint_write(at, field << 3), number);
}

/* Also for the bits of a double. */
static inline uint8_t *profi_proto_fixed64(uint8_t *at, uint32_t field, uint64_t bits)
{
    return mempcpy(profi_varint_write(at, field << 3 | 1), &bits, sizeof bits);
}

static inline uint8_t *profi_proto_string(uint8_t *at, uint32_t field, const char *text,
                                          size_t length)
{
    return mempcpy(profi_varint_write(profi_varint_write(at, field << 3 | 2), length), text,
                   length);
}

/* Returns where the message's contents go. */
static inline uint8_t *profi_proto_open(uint8_t *at, uint32_t field)
{
    return profi_varint_write(at, field << 3 | 2) + 1;
}

/* One byte was left for the length; a longer message has to move. */
static inline uint8_t *profi_proto_close(uint8_t *contents, uint8_t *end)
{
    size_t length = (size_t)(end - contents), extra = 0;
    for (size_t rest = length >> 7; rest; rest >>= 7)
        extra++;
    if (extra)
        memmove(contents + extra, contents, length);
    profi_varint_write(contents - 1, length);
    return end + extra;
}

#endif
