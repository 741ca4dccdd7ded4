/* Writing and reading variable-length numbers. Failures stick, and are checked once at the end. */
#pragma once

#include "core/containers.h"
#include "core/varint.h"

#include <string.h>

/* A zeroed struct is empty. */
typedef struct {
    profi_vector data;
    bool failed;
} profi_bytes;

/* Room for `size` more bytes, or NULL. */
static inline uint8_t *profi_bytes_room(profi_bytes *bytes, size_t size)
{
    if (PROFI_UNLIKELY(bytes->data.capacity - bytes->data.count < size) &&
        !profi_vector_reserve(&bytes->data, 1, bytes->data.count + size)) {
        bytes->failed = true;
        return NULL;
    }
    return (uint8_t *)bytes->data.items + bytes->data.count;
}

/* Takes what was written in that room. Hot loops write through such a pointer, since the compiler
 * would otherwise reload the vector after each byte. */
static inline void profi_bytes_end_at(profi_bytes *bytes, const uint8_t *end)
{
    bytes->data.count = (size_t)(end - (const uint8_t *)bytes->data.items);
}

/* As profi_varint_write(), for a column of numbers whose lengths in bytes vary too much for the
 * processor to guess. It needs the room of the longest number. */
PROFI_INLINE uint8_t *profi_write_varied(uint8_t *at, uint64_t number)
{
    if (number >> 14)
        return profi_varint_write(at, number);
    size_t has_two = (number + 0x3f80) >> 14;
    uint16_t both = (uint16_t)(number + (number & 0x3f80) + has_two * PROFI_VARINT_MORE);
    memcpy(at, &both, sizeof both);
    return at + 1 + has_two;
}

/* The same for three numbers that usually take a byte each. */
PROFI_INLINE uint8_t *profi_write_three(uint8_t *at, uint64_t first, uint64_t second,
                                        uint64_t third)
{
    if (PROFI_UNLIKELY((first | second | third) >= PROFI_VARINT_MORE))
        return profi_varint_write(profi_varint_write(profi_varint_write(at, first), second), third);
    uint32_t all = (uint32_t)(first | second << 8 | third << 16);
    memcpy(at, &all, sizeof all);
    return at + 3;
}

static inline void profi_put(profi_bytes *bytes, uint64_t number)
{
    uint8_t *at = profi_bytes_room(bytes, PROFI_MAX_VARINT_BYTES);
    if (PROFI_LIKELY(at))
        bytes->data.count += (size_t)(profi_varint_write(at, number) - at);
}

static inline void profi_put_change(profi_bytes *bytes, uint64_t from, uint64_t to)
{
    profi_put(bytes, profi_change_code(from, to));
}

static inline void profi_put_raw(profi_bytes *bytes, const void *data, size_t size)
{
    uint8_t *at = size ? profi_bytes_room(bytes, size) : NULL;
    if (at) {
        memcpy(at, data, size);
        bytes->data.count += size;
    }
}

static inline void profi_put_text(profi_bytes *bytes, const char *text)
{
    profi_put(bytes, strlen(text));
    profi_put_raw(bytes, text, strlen(text));
}

typedef struct {
    const uint8_t *at, *end;
    bool *failed;
} profi_cursor;

/* Gives 0 past the end. */
static inline uint64_t profi_get(profi_cursor *cursor)
{
    uint64_t number = 0;
    for (int shift = 0; PROFI_LIKELY(cursor->at != cursor->end) && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    *cursor->failed = true;
    return 0;
}

/* The same for a column of numbers whose lengths in bytes vary too much for the processor to guess.
 * A number of up to four bytes is read without a branch on its length. */
static inline uint64_t profi_get_varied(profi_cursor *cursor)
{
    uint32_t word;
    if (PROFI_UNLIKELY(cursor->end - cursor->at < (ptrdiff_t)sizeof word))
        return profi_get(cursor);
    memcpy(&word, cursor->at, sizeof word);
    uint32_t ends = ~word & 0x80808080U;
    if (PROFI_UNLIKELY(!ends))
        return profi_get(cursor);
    cursor->at += (unsigned)__builtin_ctz(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007fU) | (word & 0x7f007f00U) >> 1;
    return (word & 0x3fffU) | (word & 0x3fff0000U) >> 2;
}

/* Reads up to eight numbers at once, if each takes one byte, as these mostly do. */
PROFI_INLINE void profi_get_small(profi_cursor *cursor, uint64_t *numbers, size_t count)
{
    const uint8_t *at = cursor->at;
    uint64_t word = UINT64_MAX;
    if (PROFI_LIKELY(cursor->end - at >= (ptrdiff_t)sizeof word))
        memcpy(&word, at, sizeof word);
    if (PROFI_UNLIKELY(word & UINT64_C(0x8080808080808080) >> 8 * (sizeof word - count))) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = profi_get(cursor);
        return;
    }
    cursor->at += count;
    for (size_t i = 0; i < count; i++)
        numbers[i] = at[i];
}

/* Undoes profi_change_code(). */
static inline uint64_t profi_changed(uint64_t from, uint64_t code)
{
    return from + (code >> 1 ^ (0 - (code & 1)));
}

static inline uint64_t profi_get_change(profi_cursor *cursor, uint64_t from)
{
    return profi_changed(from, profi_get(cursor));
}

/* A length and that many bytes, as a cursor of their own. */
static inline profi_cursor profi_get_bytes(profi_cursor *cursor)
{
    uint64_t size = profi_get(cursor);
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        *cursor->failed = true;
        size = 0;
    }
    cursor->at += size;
    return (profi_cursor){cursor->at - size, cursor->at, cursor->failed};
}

/* A text that is too long is cut to fit. */
static inline void profi_get_text(profi_cursor *cursor, char *text, size_t capacity)
{
    profi_cursor bytes = profi_get_bytes(cursor);
    size_t size = PROFI_MIN((size_t)(bytes.end - bytes.at), capacity - 1);
    memcpy(text, bytes.at, size);
    text[size] = '\0';
}
