#include "checks.h"
#include "test_clock.h"

#include "analysis/names/labels.h"
#include "analysis/totals/busy.h"
#include "core/text.h"
#include "report/report.h"

#include <math.h>
#include <stdlib.h>

#define HOSTILE_NAME "a\"b\\c\n\033[2J%s\xff\xc3\xa9\xe2\x80\xae"

static void region(const char *name, uint64_t ns, double loss)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
    assert_ok(prof_record_double("loss", loss));
    test_clock_advance(ns);
    assert_ok(prof_stop());
}

static void the_text_is_aligned_with_sensible_units(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    assert_ok(prof_start("step", PROF_NO_STREAM));
    region("load", 1500, 0.25);
    region("load", 2500 * MS, 2);
    assert_ok(prof_stop());
    assert_string_equal(report_as(PROF_REPORT_TEXT),
                        "gpuprof report, after 2.50 s\n"
                        "\n"
                        "Regions\n"
                        "      calls       host     of run       self  host/call  region\n"
                        "          1     2.50 s     100.0%       0 ns     2.50 s  step\n"
                        "          2     2.50 s     100.0%     2.50 s     1.25 s    load\n"
                        "\n"
                        "Counters\n"
                        "      count      total       mean        min        max  owner: counter\n"
                        "          2       2.25      1.125       0.25          2  load: loss\n"
                        "\n"
                        "Records lost: 0\n"
                        "Source \"events\" is off: the option `events` is off\n"
                        "Source \"kernels\" is off: the option `kernels` is off\n");
}

static void figures_keep_three_digits(UNUSED_STATE)
{
    assert_string_equal(profi_figure_ns(999).text, "999 ns");
    assert_string_equal(profi_figure_ns(9996).text, "10.0 us");
    assert_string_equal(profi_figure_ns(999600).text, "1.00 ms");
    assert_string_equal(profi_figure_ns(7200000 * MS).text, "7200 s");
    assert_string_equal(profi_figure_bytes(123456789).text, "123 MB");
}

static void names_stay_text_and_values_stay_valid(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    region(HOSTILE_NAME, 1, (double)INFINITY);
    assert_contains(report_as(PROF_REPORT_TEXT),
                    "a\"b\\c\\x0a\\x1b[2J%s\\xff\xc3\xa9\\xe2\\x80\\xae\n");
    const char *json = report_as(PROF_REPORT_JSON);
    assert_contains(json,
                    "\"a\\\"b\\\\c\\u000a\\u001b[2J%s\\\\xff\xc3\xa9\\u202e\", \"calls\": 1,");
    assert_contains(json, "\"loss.total\": null");
}

static void long_tables_keep_their_heaviest_rows(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    for (uint64_t i = 0; i < 300; i++) {
        char name[200];
        snprintf(name, sizeof name, "%0150d end", (int)i);
        region(name, i == 250 ? MS : 1, 0);
    }
    const char *text = report_as(PROF_REPORT_TEXT);
    assert_contains(text,
                    "1.00 ms  00000000000000000000000000000000000000000...0000000000000250 end\n");
    assert_contains(text, "... and 275 more\n");
}

static void a_large_tree_keeps_its_heaviest_rows_wherever_they_are(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    for (int outer = 0; outer < 20; outer++) {
        assert_ok(prof_start((char[]){(char)('A' + outer), 0}, PROF_NO_STREAM));
        for (int inner = 0; inner < 20; inner++) {
            bool is_last = outer == 19 && inner == 19;
            region(is_last ? "heaviest" : (char[]){(char)('a' + inner), 0}, is_last ? MS : US, 0);
        }
        assert_ok(prof_stop());
    }
    const char *text = report_as(PROF_REPORT_TEXT);
    assert_contains(text, "1.00 ms    heaviest\n");
    assert_contains(text, "... and 20 more\n");
}

static void kernel_names_are_shortened_to_what_tells_them_apart(UNUSED_STATE)
{
    static const char *const cases[][2] = {
        {"void saxpy<float, 4>(float*, int)", "saxpy<float, 4>"},
        {"triton_poi_fused_0", "triton_poi_fused_0"},
        {"void a::(anonymous namespace)::map<4, b::Functor<c::very_long_argument_name<float>, "
         "c::another_long_argument_name>, (Mode)2>(int)",
         "a::map<4, Functor<very_long...another_long_argument_name...>"},
        {"std::enable_if<((8)>(0))&&(2)<(3), void>::type lib::norm<half, 8>(half*, long)",
         "lib::norm<half, 8>"},
        {"void each<at::exp_cuda(at::Iterator&)::{lambda()#2}::operator()() const::"
         "{lambda(c10::Half)#1}>(int)",
         "each<exp_cuda(Half)>"},
        {"my kernel (fast)", "my kernel (fast)"},
        {"_ZN7cutlass6KernelINS_4gemmEEEv", "cutlass::Kernel<...>"},
        {"_Z99", "_Z99"},
    };
    for (size_t i = 0; i < PROFI_COUNT(cases); i++)
        assert_string_equal(profi_kernel_label(cases[i][0]).text, cases[i][1]);
}

static void a_table_of_kernels_has_distinct_labels_at_any_width(UNUSED_STATE)
{
#define GEMM(order, tile, end)                                                                     \
    "sm80_xmma_gemm_f32f32_f32f32_f32_" order "_n_tilesize" tile                                   \
    "_stage3_warpsize2x2x1_ffma_aligna4_alignc4_execute_kernel_" end
#define EACH(functor, type)                                                                        \
    "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<" type ", " type  \
    ", " type ", at::native::" functor "<" type "> >, std::array<char*, 3ul> >(int)"
    static const char *const cases[][2] = {
        {GEMM("nn", "64x256x8", "cublas"), "64x256x8"},
        {GEMM("nn", "128x128x8", "cublas"), "cublas"},
        {GEMM("nn", "128x128x8", "cudnn"), "cudnn"},
        {GEMM("tn", "128x128x8", "cublas"), "tn"},
        {EACH("MulFunctor", "float"), "MulFunctor"},
        {EACH("DivFunctor", "float"), "DivFunctor"},
        {EACH("DivFunctor", "double"), "double"},
        {"scale(float*)", "scale(float*)"},
        {"scale(double*)", "scale(double*)"},
        {"left::transpose(int)", "left::transpose"},
        {"right::transpose(int)", "right::transpose"},
        {"void same<1>(int)", "same<1>"},
        {"int same<1>(int)", "same<1>"},
    };
    for (size_t width = 24; width < 200; width++) {
        profi_labels labels = {0};
        for (size_t i = 0; i < 2 * PROFI_COUNT(cases); i++)
            profi_labels_add(&labels, cases[i / 2][0]);
        profi_labels_make(&labels, width);
        for (size_t i = 0; i < PROFI_COUNT(cases); i++) {
            const char *label = profi_labels_find(&labels, cases[i][0]);
            assert_true(strlen(label) <= width);
            if (width >= PROFI_LABEL_CHARACTERS)
                assert_contains(label, cases[i][1]);
            for (size_t other = 0; other < i; other++)
                assert_string_not_equal(label, profi_labels_find(&labels, cases[other][0]));
        }
        profi_labels_free(&labels);
    }
}

static char *written(profi_report_data *report, prof_report_format format)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_ok(profi_report_write(report, format, out));
    fclose(out);
    return text;
}

static profi_table no_rows(void)
{
    return profi_table_of_sample(profi_sample_create(PROF_SOURCE_RUN, 0, "", ""));
}

static void only_a_region_with_a_verdict_shows_one(UNUSED_STATE)
{
    prof_sample *run = profi_sample_create(PROF_SOURCE_RUN, 0, "", "");
    profi_sample_set_verdict(profi_sample_add_child(run, PROF_SOURCE_REGION, "gemm", ""),
                             "bound by memory");
    profi_sample_add_child(run, PROF_SOURCE_REGION, "load", "");
    profi_report_data report = {.regions = profi_table_of_sample(run),
                                .tree = no_rows(),
                                .kernels = no_rows(),
                                .bold = "<",
                                .plain = ">"};
    char *text = written(&report, PROF_REPORT_TEXT), *json = written(&report, PROF_REPORT_JSON);
    assert_contains(text, "\n<Speed>\n");
    assert_contains(text, "  gemm: bound by memory\n\n");
    assert_contains(json, "\"gemm\", \"verdict\": \"bound by memory\"},\n {\"name\": \"load\"}");
    free(text);
    free(json);
    profi_report_free(&report);
}

static void add_up(void *sum, profi_period stretch)
{
    *(uint64_t *)sum += stretch.end_ns - stretch.start_ns;
}

/* The gap after the last stretch to be forgotten is the one that is easy to miss. */
static void the_longest_gaps_outlast_the_stretches_around_them(UNUSED_STATE)
{
    const uint64_t spare = PROFI_BUSY_STRETCHES_SPARE;
    const uint64_t count = PROFI_BUSY_STRETCHES_KEPT + spare + 100;
    const uint64_t long_gaps_after[] = {0, spare - 2, spare - 1, spare, count - 2};
    profi_period expected[PROFI_COUNT(long_gaps_after)];
    static profi_busy busy;
    uint64_t forgotten_ns = 0, now_ns = 1000;
    busy = (profi_busy){.forgotten = add_up, .context = &forgotten_ns};
    for (uint64_t i = 0, found = 0; i < count; i++, now_ns += 5) {
        profi_busy_add(&busy, now_ns, now_ns + 3);
        if (found < PROFI_COUNT(expected) && i == long_gaps_after[found]) {
            expected[found] = (profi_period){now_ns + 3, now_ns + 105 - found};
            now_ns += 100 - found++;
        }
    }
    profi_busy_settle(&busy);
    profi_gaps gaps = profi_busy_gaps(&busy);
    assert_memory_equal(gaps.longest, expected, sizeof expected);
    assert_int_equal(forgotten_ns, 3 * spare);
    profi_busy_free(&busy);
}

typedef struct {
    FILE *copy;
    size_t writes, longest;
} watched_output;

/* It reads the run, which would never return if the report held the run's lock. */
static ssize_t write_and_record(void *context, const char *text, size_t size)
{
    watched_output *output = context;
    output->writes++;
    output->longest = PROFI_MAX(output->longest, size);
    region("newcomer", 1000, 1);
    prof_sample *newcomer;
    assert_ok(prof_read("newcomer", &newcomer));
    prof_sample_free(newcomer);
    return (ssize_t)fwrite(text, 1, size, output->copy);
}

static void long_json_goes_out_in_pieces_while_the_run_goes_on(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    const int regions = 4000;
    for (int i = 0; i < regions; i++) {
        char name[32];
        snprintf(name, sizeof name, "part %d", i);
        region(name, 1000, i);
    }
    char *text;
    size_t size;
    watched_output output = {.copy = open_memstream(&text, &size)};
    FILE *out = fopencookie(&output, "w", (cookie_io_functions_t){.write = write_and_record});
    setvbuf(out, NULL, _IONBF, 0);
    assert_ok(prof_report(PROF_REPORT_JSON, out));
    fclose(out);
    fclose(output.copy);
    assert_in_range(output.writes, 3, 5);
    assert_in_range(output.longest, PROFI_MIB, PROFI_MIB + 4096);
    assert_int_equal(strlen(text), size);
    assert_null(strstr(text, "newcomer"));
    int rows = 0;
    for (const char *at = text; (at = memchr(at, '\n', (size_t)(text + size - at))); at++)
        rows += !strncmp(at, "\n {\"name\": \"part ", 17) && at[17] != '*';
    assert_int_equal(rows, 2 * regions);
    assert_string_equal(text + size - 3, "}}\n");
    free(text);
}

static void a_failed_write_is_an_error(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    FILE *full = fopen("/dev/full", "w");
    assert_fails(prof_report(PROF_REPORT_JSON, full), PROF_ERR_IO, "No space");
    fclose(full);
    assert_fails(prof_report(PROF_REPORT_NONE, stdout), PROF_ERR_INVALID, "PROF_REPORT_TEXT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_text_is_aligned_with_sensible_units),
        TEST(figures_keep_three_digits),
        TEST(names_stay_text_and_values_stay_valid),
        TEST(long_tables_keep_their_heaviest_rows),
        TEST(a_large_tree_keeps_its_heaviest_rows_wherever_they_are),
        TEST(kernel_names_are_shortened_to_what_tells_them_apart),
        TEST(a_table_of_kernels_has_distinct_labels_at_any_width),
        TEST(only_a_region_with_a_verdict_shows_one),
        TEST(the_longest_gaps_outlast_the_stretches_around_them),
        TEST(long_json_goes_out_in_pieces_while_the_run_goes_on),
        TEST(a_failed_write_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
