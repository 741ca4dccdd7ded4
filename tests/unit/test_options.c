#include "checks.h"

#include "runtime/options.h"

#define SIZED(...) (&(prof_options){.size = sizeof(prof_options), __VA_ARGS__})

static prof_options resolved_with(const char *variable, const char *value,
                                  const prof_options *given)
{
    static profi_settings settings;
    setenv(variable, value, 1);
    prof_status status = profi_options_resolve(given, PROFI_SAY_NOTHING, &settings);
    unsetenv(variable);
    assert_ok(status);
    return settings.options;
}

static void variables_work_as_people_type_them(UNUSED_STATE)
{
    assert_int_equal(resolved_with("GPUPROF_REPORT", " JSON\n", NULL).report, PROF_REPORT_JSON);
    assert_int_equal(resolved_with("GPUPROF_REPORT", " ", NULL).report, PROF_REPORT_NONE);
    assert_int_equal(resolved_with("GPUPROF_EVENTS", "False", NULL).events, PROF_OFF);
    assert_int_equal(resolved_with("GPUPROF_KERNELS", "0", NULL).kernels, PROF_OFF);
    assert_int_equal(resolved_with("GPUPROF_WHEN_FULL", "Drop", NULL).when_full, PROF_FULL_DROP);
    assert_int_equal(resolved_with("GPUPROF_WAIT_MS", "0", NULL).wait_ms, 0);
    assert_int_equal(resolved_with("GPUPROF_WAIT_MS", " 1.5 s", NULL).wait_ms, 1500);
    assert_int_equal(resolved_with("GPUPROF_WAIT_MS", "1.001s", NULL).wait_ms, 1001);
    assert_int_equal(resolved_with("GPUPROF_LOG_BYTES", "64 MiB ", NULL).log_bytes, 64 << 20);
    assert_int_equal(resolved_with("GPUPROF_ACTIVITY_BYTES", "1g", NULL).activity_bytes, 1 << 30);
    assert_int_equal(resolved_with("GPUPROF_TABLE_BYTES", "100000", NULL).table_bytes, 100000);
    assert_int_equal(resolved_with("GPUPROF_PRESET", "Embedded", NULL).kernels, PROF_OFF);
}

static void amounts_work_as_other_tools_write_them(UNUSED_STATE)
{
    static const struct {
        const char *text;
        uint64_t value;
    } sizes[] = {{"512Mi", 512 << 20},
                 {"1e9", 1000000000},
                 {"\"2 Gigabytes\"\r", 1U << 31},
                 {"1Ti", UINT64_C(1) << 40},
                 {"2_000_000 bytes", 2000000},
                 {"unlimited", 0},
                 {"''", 0},
                 {"~", 0}},
      times[] = {{"30 seconds", 30000}, {"1h30m", 5400000}, {"'2 mins'", 120000}, {"1d", 86400000},
                 {"400us", 1},          {"250", 250},       {"false", 0}};
    prof_options set = prof_default_options();
    for (size_t i = 0; i < PROFI_COUNT(sizes); i++) {
        assert_int_equal(resolved_with("GPUPROF_OUTPUT_BYTES", sizes[i].text, NULL).output_bytes,
                         sizes[i].value);
        assert_ok(prof_options_set(&set, "output_bytes", sizes[i].text));
        assert_int_equal(set.output_bytes, sizes[i].value);
    }
    for (size_t i = 0; i < PROFI_COUNT(times); i++)
        assert_int_equal(resolved_with("GPUPROF_DURATION_MS", times[i].text, NULL).duration_ms,
                         times[i].value);
    static const char *const unclear[] = {"1,5s", "1 000", "1s 5", "5 moons", "inf", "1s-5ms"};
    for (size_t i = 0; i < PROFI_COUNT(unclear); i++)
        assert_fails(prof_options_set(&set, "wait_ms", unclear[i]), PROF_ERR_INVALID, unclear[i]);
}

static void texts_work_as_people_type_them(UNUSED_STATE)
{
    setenv("HOME", "/home/100%", 1);
    assert_string_equal(resolved_with("GPUPROF_OUTPUT", " '~/a b' ", NULL).output,
                        "/home/100%%/a b");
    assert_string_equal(resolved_with("GPUPROF_FOLD", "\"off\"", NULL).fold, "off");
    assert_string_equal(resolved_with("GPUPROF_METRICS", "true", NULL).metrics, "default");
    assert_null(resolved_with("GPUPROF_OUTPUT", "a", SIZED(.output = "False")).output);
    assert_null(resolved_with("GPUPROF_FLIGHT_WHEN", "off", NULL).flight_output);
    assert_int_equal(resolved_with("GPUPROF_REPORT", "false", NULL).report, PROF_REPORT_NONE);
}

static void a_bad_variable_is_named_with_the_valid_values(UNUSED_STATE)
{
    static const char *const cases[][3] = {
        {"GPUPROF_REPORT", "xml", "text, json or none"},
        {"GPUPROF_KERNELS", "on off", "on or off"},
        {"GPUPROF_WAIT_MS", "-1", "0 to"},
        {"GPUPROF_WAIT_MS", "nan", "0 to"},
        {"GPUPROF_LOG_BYTES", "12", "from 64K"},
        {"GPUPROF_LOG_BYTES", "1 TB", "from 64K"},
        {"GPUPROF_TABLE_BYTES", "M", "from 64K"},
        {"GPUPROF_PRESET", "\033[2J", "\\x1b[2J"},
    };
    for (size_t i = 0; i < PROFI_COUNT(cases); i++) {
        setenv(cases[i][0], cases[i][1], 1);
        prof_status status = prof_init(NULL);
        unsetenv(cases[i][0]);
        assert_fails(status, PROF_ERR_INVALID, cases[i][0]);
        assert_contains(prof_last_error(), cases[i][2]);
    }
}

static void a_bad_field_is_named(UNUSED_STATE)
{
    assert_fails(prof_init(&(prof_options){0}), PROF_ERR_INVALID, "sizeof(prof_options)");
    assert_fails(prof_init(SIZED(.report = (prof_report_format)9)), PROF_ERR_INVALID,
                 ".report is 9");
    assert_fails(prof_init(SIZED(.wait_ms = -2)), PROF_ERR_INVALID, ".wait_ms is -2");
    struct {
        prof_options known;
        uint64_t from_a_later_version;
    } longer = {{.size = sizeof longer, HOST_ONLY}, 1};
    assert_fails(prof_init(&longer.known), PROF_ERR_INVALID, "does not know");
    longer.from_a_later_version = 0;
    assert_ok(prof_init(&longer.known));
}

static void a_field_beats_its_variable(UNUSED_STATE)
{
    assert_int_equal(resolved_with("GPUPROF_WAIT_MS", "7", SIZED(.wait_ms = 3)).wait_ms, 3);
    assert_int_equal(
        resolved_with("GPUPROF_WAIT_MS", "7", SIZED(.wait_ms = PROF_NEVER_WAIT)).wait_ms, 0);
}

static void the_embedded_preset_ignores_the_environment_and_never_waits(UNUSED_STATE)
{
    prof_options options =
        resolved_with("GPUPROF_REPORT", "nonsense", SIZED(.preset = PROF_PRESET_EMBEDDED));
    assert_int_equal(options.report, PROF_REPORT_NONE);
    assert_int_equal(options.wait_ms, 0);
    assert_int_equal(options.when_full, PROF_FULL_DROP);
    assert_int_equal(options.kernels, PROF_OFF);
}

static void an_automatic_start_reports_a_bad_variable_and_loses_nothing(UNUSED_STATE)
{
    setenv("GPUPROF_WAIT_MS", "soon", 1);
    prof_status status = prof_start("first", PROF_NO_STREAM);
    unsetenv("GPUPROF_WAIT_MS");
    assert_fails(status, PROF_ERR_INVALID, "GPUPROF_WAIT_MS");
    assert_ok(prof_stop());
    assert_int_equal(uint_of(totals_of("first"), "calls"), 1);
    assert_contains(report_as(PROF_REPORT_TEXT), "GPUPROF_WAIT_MS is \"soon\"");
}

static void a_field_is_set_by_its_name(UNUSED_STATE)
{
    prof_options options = prof_default_options();
    assert_ok(prof_options_set(&options, "log_bytes", "2 MiB"));
    assert_ok(prof_options_set(&options, "wait_ms", "0"));
    assert_ok(prof_options_set(&options, "kernels", "False"));
    assert_ok(prof_options_set(&options, "output", "t.gpuprof"));
    assert_fails(prof_options_set(&options, "kernels", "half"), PROF_ERR_INVALID, "on or off");
    assert_fails(prof_options_set(&options, "size", "8"), PROF_ERR_INVALID, "no option \"size\"");
    assert_int_equal(options.log_bytes, 2 << 20);
    assert_int_equal(options.wait_ms, PROF_NEVER_WAIT);
    assert_int_equal(options.kernels, PROF_OFF);
    assert_string_equal(options.output, "t.gpuprof");
    options.size = offsetof(prof_options, output);
    assert_fails(prof_options_set(&options, "output", "x"), PROF_ERR_INVALID, "no option");
}

static void one_value_is_read_or_its_absence_explained(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    prof_start("step", PROF_NO_STREAM);
    prof_record_int("change", -3);
    prof_record_double("loss", 0.5);
    prof_stop();
    double value = 0;
    assert_ok(prof_read_value("step", "change.total", &value));
    assert_close(value, -3);
    assert_ok(prof_read_value("step", "loss.max", &value));
    assert_close(value, 0.5);
    assert_ok(prof_read_value("step", "calls", &value));
    assert_fails(prof_read_value("step", "gpu_ns.total", &value), PROF_ERR_NOT_FOUND,
                 "the source kernels is off");
    assert_fails(prof_read_value("step", "loss", &value), PROF_ERR_NOT_FOUND, "loss.total");
    assert_fails(prof_read_value("stop", "calls", &value), PROF_ERR_NOT_FOUND, "no region");
    assert_fails(prof_read_value("step", NULL, &value), PROF_ERR_INVALID, "NULL");
    assert_close(value, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(variables_work_as_people_type_them),
        TEST(a_bad_variable_is_named_with_the_valid_values),
        TEST(amounts_work_as_other_tools_write_them),
        TEST(texts_work_as_people_type_them),
        TEST(a_bad_field_is_named),
        TEST(a_field_is_set_by_its_name),
        TEST(one_value_is_read_or_its_absence_explained),
        TEST(a_field_beats_its_variable),
        TEST(the_embedded_preset_ignores_the_environment_and_never_waits),
        TEST(an_automatic_start_reports_a_bad_variable_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
