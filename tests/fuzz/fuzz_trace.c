/* Reads any bytes as a trace, through the reads, the reports, the exports and the gate. */
#include "cli/cli.h"
#include "fuzz.h"
#include "memory_file.h"
#include "report/diff.h"
#include "trace_input.h"

#include <unistd.h>

#define MOST_FILES 3
#define NOWHERE "/dev/null"

static void write_blocks(const memory_file *file, fuzz_bytes blocks)
{
    memory_file_write_header(file);
    for (uint64_t records = 0, drafts_at = 0; blocks.size;) {
        fuzz_bytes block = fuzz_take_until(&blocks, BLOCK_MARK);
        fuzz_bytes head = fuzz_take_until(&block, COLUMN_MARK);
        profi_cursor numbers = {head.data, head.data + head.size, &(bool){false}};
        profi_block_header header = {.records = (uint32_t)profi_get(&numbers)};
        header.records_before = records + profi_get(&numbers);
        header.first_ns = profi_get(&numbers);
        header.last_ns = profi_get(&numbers);
        records = header.records_before + header.records;
        profi_bytes columns[PROFI_COLUMNS] = {0};
        for (int i = 0; i < PROFI_COLUMNS; i++) {
            fuzz_bytes column = fuzz_take_until(&block, COLUMN_MARK);
            profi_put_raw(&columns[i], column.data, column.size);
        }
        off_t at = lseek(file->descriptor, 0, SEEK_CUR);
        memory_file_write_block(file, header, columns);
        /* One more number makes it a draft. */
        drafts_at = !profi_get(&numbers) ? 0 : drafts_at ? drafts_at : (uint64_t)at;
        if (drafts_at && pread(file->descriptor, &header, sizeof header, at) == sizeof header) {
            header.checksum = profi_draft_checksum(&header, drafts_at);
            REQUIRE(pwrite(file->descriptor, &header, sizeof header, at) == sizeof header);
        }
    }
}

static memory_file make_file(fuzz_bytes content)
{
    memory_file file = memory_file_open();
    if (!content.size || *content.data == (uint8_t)*PROFI_FILE_MAGIC)
        memory_file_write(&file, content.data, content.size);
    else
        write_blocks(&file, content);
    return file;
}

/* From 1 ns to minutes. */
static uint64_t take_time(fuzz_bytes *input)
{
    unsigned byte = fuzz_take_byte(input);
    return (uint64_t)(byte & 15) << 2 * (byte >> 4);
}

static uint64_t lost_in(const prof_sample *sample)
{
    uint64_t lost;
    REQUIRE(prof_counter_uint(prof_sample_find(sample, "lost"), &lost) == PROF_OK);
    return lost;
}

static void note_lost(const prof_sample *sample, void *lost)
{
    /* A counter of the file's own may have that name, and any type. */
    const prof_counter *last = prof_sample_counter(sample, prof_sample_counter_count(sample) - 1);
    REQUIRE(prof_counter_uint(last, lost) == PROF_OK);
}

static void read_samples(prof_trace *trace)
{
    prof_sample *tree, *sample;
    uint64_t replayed_lost = UINT64_MAX;
    REQUIRE(prof_trace_replay(trace, note_lost, &replayed_lost) == PROF_OK);
    REQUIRE(prof_trace_read_tree(trace, &tree) == PROF_OK);
    REQUIRE(replayed_lost == UINT64_MAX || replayed_lost == lost_in(tree));
    const char *region = prof_sample_name(prof_sample_child(tree, 0));
    if (prof_trace_read(trace, region, &sample) == PROF_OK) {
        prof_sample_free(sample);
        REQUIRE(prof_trace_read_kernels(trace, region, &sample) == PROF_OK);
        prof_sample_free(sample);
    }
    REQUIRE(prof_trace_read_findings(trace, &sample) == PROF_OK);
    prof_sample_free(sample);
    REQUIRE(prof_trace_read_lines(trace, NULL, &sample) == PROF_OK);
    prof_sample_free(sample);
    REQUIRE(prof_trace_read_devices(trace, &sample) == PROF_OK);
    prof_sample_free(sample);
    REQUIRE(prof_trace_read_health(trace, &sample) == PROF_OK);
    REQUIRE(lost_in(sample) == lost_in(tree));
    prof_sample_free(sample);
    prof_sample_free(tree);
}

static void read_through_api(prof_trace *trace, int reader)
{
    FILE *out = fopen(NOWHERE, "w");
    REQUIRE(out);
    if (reader == READ_SAMPLES) {
        read_samples(trace);
    } else if (reader == READ_REPORT) {
        REQUIRE(prof_trace_report(trace, PROF_REPORT_TEXT, out) == PROF_OK);
    } else {
        prof_status status = prof_trace_export(trace, (prof_export_format)reader, out);
        REQUIRE(status == PROF_OK || status == PROF_ERR_LIMIT);
    }
    fclose(out);
}

/* Side A is the whole of the first file, and side B each file within the window. */
static void read_through_diff(const char *const *paths, size_t count, const prof_window *window)
{
    profi_diff diff;
    profi_diff_init(&diff);
    diff.comparison.percentile = 90;
    for (size_t i = 0; i <= count; i++) {
        prof_trace *trace;
        if (prof_trace_open(&paths[i ? i - 1 : 0], 1, i ? window : NULL, &trace) == PROF_OK)
            REQUIRE(profi_diff_add(&diff, i ? PROFI_B : PROFI_A, i == MOST_FILES, trace) ==
                    PROF_OK);
        prof_trace_close(trace);
    }
    FILE *out = fopen(NOWHERE, "w");
    REQUIRE(out && profi_diff_finish(&diff, NULL, 0) == PROF_OK);
    if (diff.runs[PROFI_A].count && diff.runs[PROFI_B].count) {
        profi_diff_judge(&diff, 5, PROFI_USUAL_SMALL_PERCENT);
        profi_diff_write_text(&diff, out);
        profi_diff_write_markdown(&diff, out);
        profi_diff_write_json(&diff, out);
    }
    fclose(out);
    profi_diff_free(&diff);
}

/* It exits on an error, which libFuzzer takes as a finding. */
static void read_through_command(const char *const *paths, size_t count, int reader)
{
    static const char *const options[][6] = {
        {"-o", NOWHERE, "--by-shape", "--sort=mean", "--top=2"},
        {"-o", NOWHERE, "--json", "--gaps", "--filter=e"},
        {"--html", NOWHERE},
    };
    char *words[1 + PROFI_COUNT(*options) + MOST_FILES] = {(char *)"report"}, **end = words + 1;
    for (const char *const *option = options[reader - READ_COMMAND_TEXT]; *option; option++)
        *end++ = (char *)*option;
    for (size_t i = 0; i < count; i++)
        *end++ = (char *)paths[i];
    optind = 0;
    REQUIRE(cli_report((int)(end - words), words) == CLI_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_bytes input = {data, size};
    int reader = fuzz_take_byte(&input) % READERS;
    prof_window window;
    window.from_ns = take_time(&input);
    window.to_ns = take_time(&input);
    memory_file files[MOST_FILES];
    const char *paths[MOST_FILES];
    size_t count = 0;
    for (; count < MOST_FILES && input.size; count++) {
        files[count] = make_file(fuzz_take_until(&input, PART_MARK));
        paths[count] = files[count].path;
    }

    prof_trace *trace;
    prof_status status = prof_trace_open(paths, count, &window, &trace);
    if (status != PROF_OK)
        REQUIRE(!trace && (status == PROF_ERR_FORMAT || status == PROF_ERR_INVALID));
    else if (reader == READ_DIFF)
        read_through_diff(paths, count, &window);
    else if (reader >= READ_COMMAND_TEXT)
        read_through_command(paths, count, reader);
    else
        read_through_api(trace, reader);
    prof_trace_close(trace);
    for (size_t i = 0; i < count; i++)
        close(files[i].descriptor);
    return 0;
}
