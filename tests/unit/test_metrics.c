/* `gpuprof metrics` against the real libcupti, which needs no GPU for this. */
#include "checks.h"

#include "cuda/metrics.h"

#include <sys/wait.h>

static const char *const chips[] = {"GH100", "GA100", "AD102", "GB100"};
static char output[1 << 20];

/* Returns the exit code. */
static int run_metrics(const char *chip, const char *arguments)
{
    char command[4096];
    snprintf(command, sizeof command, "GPUPROF_CUPTI_PATH='%s' '%s' metrics --chip %s %s 2>&1",
             REAL_CUPTI, COMMAND, chip, arguments);
    FILE *pipe = popen(command, "r");
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    int status = pclose(pipe);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static const char *listing(const char *chip, const char *arguments)
{
    if (run_metrics(chip, arguments))
        fail_msg("`%s` failed on %s: %s", arguments, chip, output);
    return output;
}

static const char *complaint(const char *chip, const char *arguments)
{
    assert_int_not_equal(run_metrics(chip, arguments), 0);
    return output;
}

static size_t count_of(char wanted, const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

/* A preset leaves out what a chip lacks, so a mistake in one would otherwise go unseen. */
static void every_preset_configures_in_full_on_every_chip(UNUSED_STATE)
{
    for (size_t i = 0; i < sizeof chips / sizeof *chips; i++) {
        listing(chips[i], "--presets");
        for (const profi_preset *preset = profi_presets; preset->name; preset++) {
            size_t named = count_of(' ', preset->metrics);
            named += preset->metrics[strlen(preset->metrics) - 1] != ' ';
            /* PM sampling has other metrics on each chip. */
            bool varies = i && !strcmp(preset->name, PROFI_SAMPLING_PRESET);
            char line[64];
            snprintf(line, sizeof line, varies ? "%s: " : "%s: %zu metrics in ", preset->name,
                     named);
            assert_contains(output, line);
        }
    }
}

static void the_default_and_sampling_take_one_pass(UNUSED_STATE)
{
    for (size_t i = 0; i < sizeof chips / sizeof *chips; i++) {
        assert_contains(listing(chips[i], "--passes default"), " in 1 pass on ");
        assert_contains(listing(chips[i], "--passes sampling"), " in 1 pass on ");
    }
    assert_contains(listing("gh100", "--passes default,memory"), " passes on ");
}

static void each_metric_has_the_type_and_unit_of_its_suffix(UNUSED_STATE)
{
    static const char *const cases[][3] = {
        {"dram__bytes_read.sum", "UnsignedInt", "byte"},
        {"dram__bytes_read.sum.per_second", "Throughput", "byte/s"},
        {"l1tex__t_sector_hit_rate.pct", "Percent", "%"},
        {"l1tex__t_sector_hit_rate.ratio", "Double", ""},
        {"sm__inst_executed.avg.per_cycle_active", "Double", "/cycle"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char arguments[256], name[128], type[32], unit[64], description[8];
        snprintf(arguments, sizeof arguments, "--passes %s,%s", cases[i][0], cases[i][0]);
        assert_int_equal(sscanf(listing("GH100", arguments), "%127s %31s %63s %7[^\n]", name, type,
                                unit, description),
                         4);
        assert_string_equal(name, cases[i][0]);
        assert_string_equal(type, cases[i][1]);
        assert_contains(unit, cases[i][2]);
        assert_contains(output, "\n1 metric in ");
    }
}

static void a_pattern_picks_metrics_one_a_line(UNUSED_STATE)
{
    assert_true(count_of('\n', listing("GA100", "")) > 1000);
    size_t usual = count_of('\n', listing("GA100", "'dram__bytes_*'"));
    assert_contains(output, "dram__bytes_write.sum ");
    for (const char *line = output; *line; line = strchr(line, '\n') + 1)
        assert_memory_equal(line, "dram__bytes_", strlen("dram__bytes_"));
    assert_true(count_of('\n', listing("GA100", "--all 'dram__bytes_*'")) > usual);
}

static void a_mistake_gets_the_nearest_names(UNUSED_STATE)
{
    assert_contains(complaint("GH100", "--passes dram__byts_read.sum"),
                    "the nearest: dram__bytes_read.sum, ");
    assert_contains(complaint("GH100", "--passes dram__bytes_read"),
                    "the nearest: dram__bytes_read.sum. ");
    assert_contains(complaint("GH100", "--passes dram__bytes_read.agv"),
                    "the nearest: dram__bytes_read.avg. ");
    assert_contains(complaint("GH100", "--passes defualt"), "the preset default");
    assert_contains(complaint("GH100", "dram__byts_read"), "dram__bytes_read.sum");
    assert_contains(complaint("GH100", "--passes ,"), "no metric was named");
    assert_contains(complaint("H100", "dram"), " GH100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_preset_configures_in_full_on_every_chip),
        TEST(the_default_and_sampling_take_one_pass),
        TEST(each_metric_has_the_type_and_unit_of_its_suffix),
        TEST(a_pattern_picks_metrics_one_a_line),
        TEST(a_mistake_gets_the_nearest_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
