/* Numbers of variable length: each byte holds seven bits, and the low bits come first. Each
 * function that writes returns the end of what it wrote. */
#pragma once

#include "core/base.h"

#define PROFI_MAX_VARINT_BYTES 10
#define PROFI_VARINT_MORE 0x80

PROFI_INLINE uint8_t *profi_varint_write(uint8_t *at, uint64_t number)
{
    for (; number >= PROFI_VARINT_MORE; number >>= 7)
        *at++ = (uint8_t)(number | PROFI_VARINT_MORE);
    *at = (uint8_t)number;
    return at + 1;
}

/* Encodes a difference, modulo 2^64, with its sign in the lowest bit, so that a small one of either
 * sign is short. */
PROFI_INLINE uint64_t profi_change_code(uint64_t from, uint64_t to)
{
    uint64_t change = to - from;
    return change << 1 ^ (0 - (change >> 63));
}

PROFI_INLINE uint8_t *profi_change_write(uint8_t *at, uint64_t from, uint64_t to)
{
    return profi_varint_write(at, profi_change_code(from, to));
}
