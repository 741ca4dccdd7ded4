/* Changes bytes inside a trace's blocks and makes the checksums right again, as a faulty writer
 * would, so that the decoder's own checks are reached. Every reader must cope with the result. */
#include "random.h"
#include "trace/format.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>

#define ROUNDS 500
#define MOST_BYTES 65536

static uint8_t original[MOST_BYTES];
static size_t original_size;
static FILE *discard;

static void check(prof_status status)
{
    if (status != PROF_OK)
        errx(1, "%s", prof_last_error());
}

static void write_copy(FILE *out, int changes, uint64_t *seed)
{
    static uint8_t plain[MOST_BYTES], packed[2 * MOST_BYTES];
    fwrite(original, sizeof(profi_file_header), 1, out);
    for (size_t at = sizeof(profi_file_header); at < original_size;) {
        profi_block_header header;
        memcpy(&header, original + at, sizeof header);
        at += sizeof header;
        size_t size = ZSTD_decompress(plain, sizeof plain, original + at, header.packed_bytes);
        if (size != header.unpacked_bytes)
            errx(1, "the original is not whole");
        at += header.packed_bytes;
        for (int i = 0; i < changes && random_below(seed, 2); i++)
            plain[random_below(seed, size)] = (uint8_t)random_below(seed, 256);
        header.packed_bytes = (uint32_t)ZSTD_compress(packed, sizeof packed, plain, size, 1);
        header.checksum = profi_block_checksum(&header);
        fwrite(&header, sizeof header, 1, out);
        fwrite(packed, header.packed_bytes, 1, out);
    }
    fflush(out);
}

static void ignore(const prof_sample *sample, void *context)
{
    (void)sample, (void)context;
}

/* Gives the records that the trace says it lacks. */
static uint64_t read_copy(int changes, uint64_t *seed)
{
    FILE *copy = fdopen(memfd_create("garbled", 0), "w");
    if (!copy)
        err(1, "memfd_create");
    write_copy(copy, changes, seed);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(copy));

    prof_trace *trace;
    check(prof_trace_open(&(const char *){path}, 1, NULL, &trace));
    check(prof_trace_report(trace, PROF_REPORT_TEXT, discard));
    check(prof_trace_replay(trace, ignore, NULL));
    for (int format = PROF_EXPORT_PERFETTO; format <= PROF_EXPORT_PROMETHEUS; format++)
        check(prof_trace_export(trace, (prof_export_format)format, discard));
    prof_sample *health;
    uint64_t lost;
    check(prof_trace_read_health(trace, &health));
    check(prof_counter_uint(prof_sample_find(health, "lost.trace"), &lost));
    prof_sample_free(health);
    prof_trace_close(trace);
    fclose(copy);
    return lost;
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    discard = fopen("/dev/null", "w");
    if (!file || !discard)
        errx(2, "usage: garbled_blocks TRACE");
    original_size = fread(original, 1, sizeof original, file);
    fclose(file);

    uint64_t seed = 1;
    if (read_copy(0, &seed))
        errx(1, "a copy with no changes lacks records");
    int noticed = 0;
    for (int round = 0; round < ROUNDS; round++)
        noticed += read_copy(3, &seed) != 0;
    printf("%d of %d copies lacked records\n", noticed, ROUNDS);
    return noticed < ROUNDS / 10;
}
