/* Numbers as text, and protobuf fields. Each function writes into room that its caller has made,
 * and returns the end of what it wrote. */
#pragma once

#include "core/sample.h"
#include "core/varint.h"

#include <math.h>
#include <string.h>

/* Exports are mostly numbers, and printf() would take most of their time. */
#define PROFI_NUMBER_BYTES ((size_t)32)

#define PROFI_WRITE_LITERAL(at, literal) ((uint8_t *)mempcpy(at, literal, sizeof(literal) - 1))

/* The last `count` digits, two at a time. */
static inline uint8_t *profi_write_digits(uint8_t *at, uint64_t number, size_t count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    size_t left = count;
    for (; left >= 2; left -= 2, number /= 100)
        memcpy(at + left - 2, pairs + number % 100 * 2, 2);
    if (left)
        *at = (uint8_t)('0' + number % 10);
    return at + count;
}

static inline uint8_t *profi_write_uint(uint8_t *at, uint64_t number)
{
    size_t count = 1;
    for (uint64_t power = 10; count < 20 && number >= power; power *= 10)
        count++;
    return profi_write_digits(at, number, count);
}

/* `number` divided by `unit`, which is ten to the power of `decimals`. */
PROFI_INLINE uint8_t *profi_write_fixed(uint8_t *at, int64_t number, uint64_t unit, size_t decimals)
{
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    *at = '-';
    at = profi_write_uint(at + (number < 0), size / unit);
    if (!(size % unit))
        return at;
    *at = '.';
    at = profi_write_digits(at + 1, size % unit, decimals);
    while (at[-1] == '0')
        at--;
    return at;
}

/* Exactly, and finite values only. */
static inline uint8_t *profi_write_value(uint8_t *at, prof_counter_type type, profi_value value)
{
    if (type == PROF_COUNTER_INT)
        return profi_write_fixed(at, value.i, 1, 0);
    if (!profi_type_is_real(type))
        return profi_write_uint(at, value.u);
    int64_t millionths = fabs(value.d) < 1e9 ? llrint(value.d * 1e6) : 0;
    if ((double)millionths / 1e6 == value.d)
        return profi_write_fixed(at, millionths, 1000000, 6);
    return at + snprintf((char *)at, PROFI_NUMBER_BYTES, "%.17g", value.d);
}

static inline bool profi_value_is_finite(prof_counter_type type, profi_value value)
{
    return !profi_type_is_real(type) || isfinite(value.d);
}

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
