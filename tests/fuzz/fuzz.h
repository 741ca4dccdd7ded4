/* What the fuzz targets share. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <gpuprof.h>

#include <stdlib.h>
#include <string.h>

#define PART_MARK "\n=P"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, since only then does libFuzzer keep the input. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s does not hold; last error: %s\n", __FILE__,         \
                            __LINE__, #condition, prof_last_error()),                              \
                    abort()))

typedef struct {
    const uint8_t *data;
    size_t size;
} fuzz_bytes;

/* Takes up to `size` bytes off the front. */
static inline fuzz_bytes fuzz_take(fuzz_bytes *input, size_t size)
{
    fuzz_bytes taken = {input->data, size < input->size ? size : input->size};
    input->data += taken.size;
    input->size -= taken.size;
    return taken;
}

/* Gives 0 past the end. */
static inline uint8_t fuzz_take_byte(fuzz_bytes *input)
{
    return input->size ? *fuzz_take(input, 1).data : 0;
}

/* Takes all before the mark, and drops the mark. Unlike lengths, marks survive an insertion. */
static inline fuzz_bytes fuzz_take_until(fuzz_bytes *input, const char *mark)
{
    const uint8_t *found =
        input->size ? memmem(input->data, input->size, mark, strlen(mark)) : NULL;
    fuzz_bytes taken = fuzz_take(input, found ? (size_t)(found - input->data) : input->size);
    fuzz_take(input, strlen(mark));
    return taken;
}

/* In a block of its own size, so that a read past its end is seen. */
static inline char *fuzz_text(fuzz_bytes bytes)
{
    char *text = strndup(bytes.size ? (const char *)bytes.data : "", bytes.size);
    REQUIRE(text);
    return text;
}

#endif
