/* Small files that ask for much. Their checksums are right, so only the limits stop them. */
#include "checks.h"
#include "memory_file.h"
#include "trace/trace.h"

#include <unistd.h>

#define MANY (1 << 18)
#define PUT(column, ...)                                                                           \
    put_numbers(PROFI_COLUMN_##column, (uint64_t[]){__VA_ARGS__},                                  \
                sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static memory_file file;
static profi_bytes columns[PROFI_COLUMNS];
static uint64_t records_written;
static prof_trace *trace;

static int begin_file(UNUSED_STATE)
{
    file = memory_file_open();
    memory_file_write_header(&file);
    records_written = 0;
    return 0;
}

static int end_file(void **state)
{
    prof_trace_close(trace);
    trace = NULL;
    close(file.descriptor);
    return end_test(state);
}

static void put_numbers(profi_column column, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        profi_put(&columns[column], numbers[i]);
}

static void put_name(char letter, size_t length)
{
    PUT(NAMES, length);
    while (length--)
        PUT(NAMES, (uint64_t)letter);
}

static void put_region(uint64_t head, uint64_t path, uint64_t thread_step)
{
    PUT(HOST_HEADS, head, path, 2 * thread_step);
    PUT(HOST_TIMES, 0, 1);
}

static void write_block(uint32_t records)
{
    profi_listed_device device = {0};
    profi_summary_put(&columns[PROFI_COLUMN_SUMMARY],
                      &(profi_trace_summary){.state = {.start_ns = 1, .now_ns = PROFI_SECOND},
                                             .ended = true,
                                             .devices = {&device, 1, 1}});
    profi_block_header header = {
        .records_before = records_written, .last_ns = PROFI_SECOND, .records = records};
    memory_file_write_block(&file, header, columns);
    records_written += records;
}

/* Region `a` is path 1, and `a` is name 1. */
static void put_tables(void)
{
    put_name('a', 1);
    PUT(PATHS, 0, 1);
}

static void write_sound_block(void)
{
    put_tables();
    put_region(0, 1, 0);
    write_block(1);
}

static void open_trace(void)
{
    assert_ok(prof_trace_open(&(const char *){file.path}, 1, NULL, &trace));
}

static const prof_sample *read_trace(prof_status (*read)(prof_trace *, prof_sample **))
{
    prof_sample *sample;
    assert_ok(read(trace, &sample));
    return keep(sample);
}

static void check_damaged(uint64_t calls, uint64_t missing)
{
    write_sound_block();
    open_trace();
    assert_int_equal(uint_of(child_named(read_trace(prof_trace_read_tree), "a"), "calls"),
                     calls + 1);
    const prof_sample *health = read_trace(prof_trace_read_health);
    assert_int_equal(uint_of(health, "lost.trace"), missing);
    assert_contains(prof_sample_detail(child_named(health, "trace")), "is damaged");
    /* A read frees the blocks' buffers. A bare walk leaves them, for the caller to measure. */
    assert_ok(profi_trace_walk(trace, trace->window, &(profi_sink){0}));
}

static void sizes_in_a_header_are_checked_before_anything_is_allocated(UNUSED_STATE)
{
    static const uint8_t zeros[4096];
    const profi_block_header headers[] = {
        {.packed_bytes = sizeof zeros, .unpacked_bytes = PROFI_MAX_BLOCK_BYTES + 1},
        {.packed_bytes = 100, .unpacked_bytes = PROFI_MAX_BLOCK_BYTES},
        {.packed_bytes = PROFI_MAX_BLOCK_BYTES, .unpacked_bytes = PROFI_MAX_BLOCK_BYTES},
        {.packed_bytes = sizeof zeros, .unpacked_bytes = 100, .records = (1 << 16) + 1},
        {.packed_bytes = sizeof zeros, .unpacked_bytes = 100, .records_before = UINT64_MAX},
    };
    for (size_t i = 0; i < PROFI_COUNT(headers); i++) {
        memory_file_write_block_header(&file, headers[i]);
        memory_file_write(&file, zeros, PROFI_MIN(sizeof zeros, headers[i].packed_bytes));
    }
    check_damaged(0, 0);
    assert_in_range(trace->unpacker.packed.capacity + trace->unpacker.unpacked.capacity, 1, 1000);
}

/* Else a file of headers that each claim half of it would be read once for each. */
static void blocks_that_overlap_are_not_read(UNUSED_STATE)
{
    for (uint32_t left = 1000; left; left--)
        memory_file_write_block_header(
            &file, (profi_block_header){.packed_bytes = 48 * left + 1, .unpacked_bytes = 100});
    check_damaged(0, 0);
    assert_in_range(trace->unpacker.packed.capacity, 1, 1000);
}

static void a_block_gives_no_more_records_than_it_states(UNUSED_STATE)
{
    put_tables();
    for (int i = 0; i < MANY; i++)
        put_region(0, 1, 0);
    write_block(3);
    check_damaged(3, 0);
}

static void tables_are_in_proportion_to_their_block(UNUSED_STATE)
{
    for (profi_column column = PROFI_COLUMN_NAMES; column <= PROFI_COLUMN_SPECS; column++) {
        put_tables();
        for (int i = 0; i < MANY; i++) {
            if (column == PROFI_COLUMN_NAMES)
                put_name('b', 1);
            else if (column == PROFI_COLUMN_PATHS)
                PUT(PATHS, 0, 1);
            else
                PUT(SPECS, PROFI_MEMSET, 1, 0, 0);
        }
        put_region(0, 1, 0);
        write_block(1);
    }
    check_damaged(0, 3);
    const profi_block_decoder *decoder = &trace->decoder;
    assert_in_range(decoder->names.capacity + decoder->local_paths.capacity +
                        decoder->specs.capacity,
                    1, MANY / 4);
}

static void write_values(uint64_t count)
{
    put_tables();
    put_region(PROFI_HAS_VALUES, 1, 0);
    while (count--)
        PUT(HOST_DETAILS, 1, PROF_COUNTER_INT, 7);
    PUT(HOST_DETAILS, 0);
    write_block(1);
}

static void a_block_has_a_limit_of_values(UNUSED_STATE)
{
    write_values(PROFI_MAX_BLOCK_VALUES + 1);
    check_damaged(0, 1);
    assert_in_range(trace->decoder.values.capacity, 1, 16);
}

static void note_lost(const prof_sample *sample, void *least)
{
    *(uint64_t *)least = PROFI_MIN(*(uint64_t *)least, uint_of(sample, "lost"));
}

static void replayed_samples_count_the_losses_that_come_after_them(UNUSED_STATE)
{
    write_sound_block();
    write_values(3); /* a name counts once in a record */
    write_block(5);
    open_trace();
    for (int walk = 0; walk < 2; walk++) {
        uint64_t least = ABSENT;
        assert_ok(prof_trace_replay(trace, note_lost, &least));
        assert_int_equal(least, 2 + 5);
    }
    assert_int_equal(uint_of(read_trace(prof_trace_read_health), "lost.invalid"), 2);
}

/* A section is its kind, rows << 1 | whether they are notes, a count of fields, and the fields. */
static void unknown_kinds_and_fields_are_skipped_and_counted(UNUSED_STATE)
{
    put_tables();
    put_region(0, 1, 0);
    PUT(SECTIONS, PROFI_KIND_REGION, 0, 1, 1000, 1, 7);
    PUT(SECTIONS, 1000, 2 << 1, 1, 1, 2, 7, 7);
    PUT(SECTIONS, 1001, 3 << 1 | 1, 0);
    write_block(1 + 3);
    open_trace();
    assert_int_equal(uint_of(child_named(read_trace(prof_trace_read_tree), "a"), "calls"), 1);
    const prof_sample *health = read_trace(prof_trace_read_health);
    assert_int_equal(uint_of(health, "lost.unknown"), 3);
    assert_int_equal(uint_of(health, "lost"), 3);
    assert_contains(prof_sample_detail(child_named(health, "trace")), "use a newer gpuprof");
}

static void sections_are_checked(UNUSED_STATE)
{
    const uint64_t sections[][6] = {
        {1000, 2 << 1 | 1, 0, 1001, 0, 0},          /* more notes than the header has records */
        {1000, (uint64_t)MANY << 1, 0, 1001, 0, 0}, /* more definitions than could be packed */
        {1000, 0, 0, 1000, 0, 0},                   /* a kind twice */
        {PROFI_KIND_REGION, 1, 0, 1001, 0, 0},      /* regions as notes */
        {1000, 0, UINT64_MAX, 1, 1, 0},             /* fields that are not there */
    };
    for (size_t i = 0; i < PROFI_COUNT(sections); i++) {
        put_tables();
        put_region(0, 1, 0);
        put_numbers(PROFI_COLUMN_SECTIONS, sections[i], PROFI_COUNT(*sections));
        write_block(1);
    }
    check_damaged(0, PROFI_COUNT(sections));
}

static void a_summary_may_hold_more_than_is_known(UNUSED_STATE)
{
    PUT(SUMMARY, 0, 0, 0, 1, 0, 0, 1, PROFI_SECOND, 1, 0, PROFI_LOSS_CAUSES + 2);
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        PUT(SUMMARY, cause == PROFI_LOST_DROPPED);
    PUT(SUMMARY, 20, 30, PROFI_SOURCES + 1);
    for (int source = 0; source <= PROFI_SOURCES; source++)
        PUT(SUMMARY, 1, 1, 'x');
    PUT(SUMMARY, 1, 0, 0, 0, PROFI_DEVICE_PROPERTIES + 1);
    for (int property = 0; property <= PROFI_DEVICE_PROPERTIES; property++)
        PUT(SUMMARY, 9);
    PUT(SUMMARY, 0, 0, 0, 0, 0, 0, 7);
    memory_file_write_block(&file, (profi_block_header){0}, columns);
    open_trace();
    const prof_sample *health = read_trace(prof_trace_read_health);
    assert_int_equal(uint_of(health, "lost.dropped"), 1);
    assert_int_equal(uint_of(health, "lost.unknown"), 50);
    assert_int_equal(trace->devices.count, 1);
    assert_contains(prof_sample_detail(child_named(health, "trace")), "use a newer gpuprof");
}

static void the_budget_grows_with_the_file(UNUSED_STATE)
{
    write_sound_block();
    open_trace();
    assert_int_equal(trace->budget.limit,
                     256 * PROFI_MIB + 4096 * (uint64_t)lseek(file.descriptor, 0, SEEK_END));
}

static uint64_t text_bytes(const prof_sample *sample, uint64_t *calls)
{
    uint64_t bytes = strlen(prof_sample_name(sample));
    *calls += prof_sample_find(sample, "calls") ? uint_of(sample, "calls") : 0;
    for (size_t i = 0; i < prof_sample_counter_count(sample); i++)
        bytes += strlen(prof_counter_name(prof_sample_counter(sample, i)));
    for (size_t i = 0; i < prof_sample_child_count(sample); i++)
        bytes += text_bytes(prof_sample_child(sample, i), calls);
    return bytes;
}

/* A read copies a name for each place in the tree, and a counter's for each statistic too. */
static void long_names_in_many_places_are_folded(UNUSED_STATE)
{
    put_name('a', PROF_MAX_NAME_BYTES);
    for (uint64_t path = 1; path <= PROF_MAX_DEPTH; path++) {
        PUT(PATHS, (path - 1) << 2, 1);
        put_region(PROFI_HAS_VALUES, path, 0);
        PUT(HOST_DETAILS, 1, PROF_COUNTER_INT, 7, 0);
    }
    write_block(PROF_MAX_DEPTH);
    open_trace();
    trace->budget.limit = 4 * PROFI_MIB;
    uint64_t calls = 0;
    const prof_sample *tree = read_trace(prof_trace_read_tree);
    assert_in_range(text_bytes(tree, &calls), 1, trace->budget.limit);
    assert_int_equal(calls, PROF_MAX_DEPTH);
    assert_int_equal(uint_of(prof_sample_child(tree, 0), "calls"), 1);
    assert_in_range(uint_of(tree, "folded"), 200, PROF_MAX_DEPTH);

    assert_ok(prof_trace_replay(trace, note_lost, &calls));
    assert_int_equal(uint_of(read_trace(prof_trace_read_tree), "folded"), uint_of(tree, "folded"));
}

static void an_export_fails_before_its_tables_outgrow_the_budget(UNUSED_STATE)
{
    enum {
        SIDE = 100
    };
    for (uint64_t number = 1; number <= SIDE; number++) {
        put_name('a', number);
        PUT(PATHS, 0, number);
        PUT(SPECS, PROFI_MEMSET, number, 0, 0);
    }
    for (uint64_t i = 0; i < (uint64_t)SIDE * SIDE; i++) {
        PUT(OPERATIONS, (i % SIDE + 1) << PROFI_OP_FLAG_BITS | PROFI_OP_MATCHED);
        PUT(LAUNCHES, 2, i % SIDE ? 0 : 2, 2); /* each on a thread of its own */
        for (profi_column column = PROFI_COLUMN_LAUNCH_TIMES; column <= PROFI_COLUMN_SIZES;
             column++)
            profi_put(&columns[column], 0);
    }
    write_block(SIDE * SIDE);
    open_trace();
    FILE *nowhere = fopen("/dev/null", "w");
    assert_ok(prof_trace_export(trace, PROF_EXPORT_PPROF, nowhere));
    trace->budget.limit = PROFI_MIB / 2;
    for (prof_export_format format = PROF_EXPORT_PERFETTO; format <= PROF_EXPORT_PPROF; format++)
        assert_fails(prof_trace_export(trace, format, nowhere), PROF_ERR_LIMIT, "too many threads");
    assert_ok(prof_trace_export(trace, PROF_EXPORT_CSV, nowhere));
    fclose(nowhere);
}

/* Names that count up, and instances that are all alike, pack best. */
static void the_writer_keeps_within_the_limits(UNUSED_STATE)
{
    assert_int_equal(ftruncate(file.descriptor, 0), 0);
    INIT(HOST_ONLY, .output = file.path);
    for (int i = 0; i < MANY / 2; i++) {
        char name[16];
        snprintf(name, sizeof name, "%08d", PROFI_MIN(i, 20000));
        assert_ok(prof_start(name, PROF_NO_STREAM));
        assert_ok(prof_stop());
    }
    uint64_t calls = uint_of(totals_of("00020000"), "calls");
    assert_ok(prof_shutdown());
    open_trace();
    prof_sample *saved;
    assert_ok(prof_trace_read(trace, "00020000", &saved));
    assert_int_equal(uint_of(keep(saved), "calls"), calls);
    assert_int_equal(uint_of(read_trace(prof_trace_read_health), "lost.trace"), 0);
    assert_int_equal(trace->paths.children.count, 20001);
}

#define FILE_TEST(function) cmocka_unit_test_setup_teardown(function, begin_file, end_file)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILE_TEST(sizes_in_a_header_are_checked_before_anything_is_allocated),
        FILE_TEST(blocks_that_overlap_are_not_read),
        FILE_TEST(a_block_gives_no_more_records_than_it_states),
        FILE_TEST(tables_are_in_proportion_to_their_block),
        FILE_TEST(a_block_has_a_limit_of_values),
        FILE_TEST(replayed_samples_count_the_losses_that_come_after_them),
        FILE_TEST(unknown_kinds_and_fields_are_skipped_and_counted),
        FILE_TEST(sections_are_checked),
        FILE_TEST(a_summary_may_hold_more_than_is_known),
        FILE_TEST(the_budget_grows_with_the_file),
        FILE_TEST(long_names_in_many_places_are_folded),
        FILE_TEST(an_export_fails_before_its_tables_outgrow_the_budget),
        FILE_TEST(the_writer_keeps_within_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
