/* Turns traces into inputs of fuzz_trace, for each reader: as they are, block by block, and each
 * beside the one before it. */
#include "fuzz.h"
#include "trace/trace.h"
#include "trace_input.h"

#include <err.h>

#define MOST_BYTES 4096

static void write_seeds(const profi_bytes *files)
{
    static int seeds;
    for (int reader = 0; reader < READERS && files->data.count < MOST_BYTES; reader++) {
        char name[32];
        snprintf(name, sizeof name, "seed-%05d", seeds++);
        FILE *out = fopen(name, "w");
        REQUIRE(out && fwrite((uint8_t[]){(uint8_t)reader, 0, 0}, 3, 1, out) &&
                fwrite(files->data.items, files->data.count, 1, out) && !fclose(out));
    }
}

static void put_mark(profi_bytes *out, const char *mark)
{
    profi_put_raw(out, mark, strlen(mark));
}

static void put_block(profi_bytes *out, prof_trace *trace, profi_stored_block *block)
{
    REQUIRE(profi_trace_unpack(trace, block) == PROF_OK);
    profi_put(out, block->header.records);
    profi_put(out, 0);
    profi_put(out, block->header.first_ns);
    profi_put(out, block->header.last_ns);
    const uint8_t *data = trace->unpacker.unpacked.items;
    profi_cursor whole = {data, data + trace->unpacker.unpacked.count, &(bool){false}};
    while (whole.at != whole.end) {
        profi_cursor column = profi_get_bytes(&whole);
        put_mark(out, COLUMN_MARK);
        profi_put_raw(out, column.at, (size_t)(column.end - column.at));
    }
    put_mark(out, BLOCK_MARK);
}

static void write_raw_seeds(const char *path)
{
    uint8_t data[MOST_BYTES - 1];
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    write_seeds(&(profi_bytes){.data = {data, fread(data, 1, sizeof data, file), sizeof data}});
    fclose(file);
}

/* Of a long trace, the block that opens it and two with records stand for all. */
static void put_blocks(profi_bytes *out, const char *path)
{
    prof_trace *trace;
    REQUIRE(prof_trace_open(&path, 1, NULL, &trace) == PROF_OK);
    profi_stored_block *blocks = trace->blocks.items, *first = NULL, *last = NULL;
    for (profi_stored_block *block = blocks; block < blocks + trace->blocks.count; block++)
        if (block->header.records && block->header.unpacked_bytes < MOST_BYTES / 2)
            *(first ? &last : &first) = block;
    if (first && !blocks->header.records && blocks->header.first_ns)
        put_block(out, trace, blocks);
    if (first)
        put_block(out, trace, first);
    if (last)
        put_block(out, trace, last);
    prof_trace_close(trace);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: trace_seeds TRACE...; it writes to the current folder");
    profi_bytes previous = {0};
    for (int i = 1; i < argc; i++) {
        write_raw_seeds(argv[i]);
        profi_bytes blocks = {0};
        put_blocks(&blocks, argv[i]);
        if (!blocks.data.count)
            continue;
        write_seeds(&blocks);
        if (previous.data.count) {
            put_mark(&previous, PART_MARK);
            profi_put_raw(&previous, blocks.data.items, blocks.data.count);
            write_seeds(&previous);
        }
        profi_vector_free(&previous.data);
        previous = blocks;
    }
    profi_vector_free(&previous.data);
    return 0;
}
