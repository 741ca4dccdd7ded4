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

#define PROFI_EIGHT_DIGITS 100000000
#define PROFI_ZERO_DIGITS UINT64_C(0x3030303030303030)

/* A byte for each of the eight digits, with the first in the lowest. Each step divides all the
 * parts at once, by a multiplication, so that no branch depends on the number's length. */
PROFI_INLINE uint64_t profi_eight_digits(uint32_t number)
{
    uint64_t parts = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = parts * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    parts = high | (parts - high * 100) << 16;
    high = parts * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return high | (parts - high * 10) << 8;
}

/* It writes eight bytes, of which only `count` are kept. */
PROFI_INLINE uint8_t *profi_write_digits(uint8_t *at, uint64_t digits, unsigned count)
{
    digits |= PROFI_ZERO_DIGITS;
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

static inline uint8_t *profi_write_uint(uint8_t *at, uint64_t number)
{
    if (PROFI_UNLIKELY(number >= PROFI_EIGHT_DIGITS))
        return profi_write_digits(profi_write_uint(at, number / PROFI_EIGHT_DIGITS),
                                  profi_eight_digits((uint32_t)(number % PROFI_EIGHT_DIGITS)), 8);
    uint64_t digits = profi_eight_digits((uint32_t)number);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    return profi_write_digits(at, digits >> 8 * zeros, 8 - zeros);
}

/* `number` divided by `unit`, which is ten to the power of `decimals`, at most nine. */
PROFI_INLINE uint8_t *profi_write_fixed(uint8_t *at, int64_t number, uint64_t unit, size_t decimals)
{
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    *at = '-';
    at = profi_write_uint(at + (number < 0), size / unit);
    uint64_t fraction = size % unit;
    if (fraction)
        *at++ = '.';
    if (decimals > 8 && fraction) {
        *at++ = (uint8_t)('0' + fraction / PROFI_EIGHT_DIGITS);
        fraction %= PROFI_EIGHT_DIGITS;
    }
    if (!fraction)
        return at;
    uint64_t digits = profi_eight_digits((uint32_t)fraction) >> 8 * (8 - PROFI_MIN(decimals, 8));
    return profi_write_digits(at, digits, 8 - (unsigned)__builtin_clzll(digits) / 8);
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

/* The same without a loop, for a number that mostly takes several bytes. */
PROFI_INLINE uint8_t *profi_proto_large(uint8_t *at, uint32_t field, uint64_t number)
{
    if (PROFI_UNLIKELY(number >> 56))
        return profi_proto_uint(at, field, number);
    at = profi_varint_write(at, field << 3);
    uint64_t bytes = (number & 0xfffffff) | number >> 28 << 32;
    bytes += 3 * (bytes & UINT64_C(0x0fffc0000fffc000));
    bytes += bytes & UINT64_C(0x3f803f803f803f80);
    unsigned last_bit = (63 - (unsigned)__builtin_clzll(bytes | 1)) & ~7U;
    bytes |= UINT64_C(0x8080808080808080) & ((UINT64_C(1) << last_bit) - 1);
    memcpy(at, &bytes, sizeof bytes);
    return at + last_bit / 8 + 1;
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
    if (PROFI_LIKELY(length < PROFI_VARINT_MORE)) {
        contents[-1] = (uint8_t)length;
        return end;
    }
    for (size_t rest = length >> 7; rest; rest >>= 7)
        extra++;
    memmove(contents + extra, contents, length);
    profi_varint_write(contents - 1, length);
    return end + extra;
}
