#include "checks.h"
#include "test_clock.h"

#include "analysis/demangle.h"
#include "analysis/units.h"

#include <math.h>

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
                        "      calls       host  host/call  region\n"
                        "          1     2.50 s     2.50 s  step\n"
                        "          2     2.50 s     1.25 s    load\n"
                        "\n"
                        "User counters\n"
                        "      count      total       mean        min        max  region: counter\n"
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

static void kernel_names_are_shortened_to_what_tells_them_apart(UNUSED_STATE)
{
    static const char *const cases[][2] = {
        {"void saxpy<float, 4>(float*, int)", "saxpy<float, 4>"},
        {"triton_poi_fused_0", "triton_poi_fused_0"},
        {"void a::(anonymous namespace)::map<4, b::Functor<c::very_long_argument_name<float>, "
         "c::another_long_argument_name>, (Mode)2>(int)",
         "a::map<4, b::Functor<...>, (Mode)2>"},
        {"_ZN7cutlass6KernelINS_4gemmEEEv", "cutlass::Kernel<...>"},
        {"_Z99", "_Z99"},
    };
    for (size_t i = 0; i < PROFI_COUNT(cases); i++)
        assert_string_equal(profi_kernel_label(cases[i][0]).text, cases[i][1]);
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
        TEST(kernel_names_are_shortened_to_what_tells_them_apart),
        TEST(a_failed_write_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
