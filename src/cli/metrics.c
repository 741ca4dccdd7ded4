#include "cli/cli.h"

#include "core/text.h"
#include "cuda/events.h"
#include "cuda/metrics.h"

#include <stdlib.h>
#include <sys/wait.h>

#define CHIP_WITHOUT_GPU "GH100"

static const char help[] =
    "usage: gpuprof metrics [OPTION]... [PATTERN]\n"
    "\n"
    "Lists hardware metrics, one a line, with type, unit and description. It needs CUPTI, but no\n"
    "GPU. PATTERN is any part of a name, and may hold * and ?.\n"
    "\n"
    "  --chip CHIP    such as GA100, AD102 or GB100. Default: GPU 0's, else " CHIP_WITHOUT_GPU "\n"
    "  --all          every suffix of each metric, not only its usual one\n"
    "  --passes LIST  list these metrics and presets, and say how many passes they take\n"
    "  --presets      list the presets and their passes\n"
    "\n"
    "Examples:\n"
    "  gpuprof metrics dram\n"
    "  gpuprof metrics --chip GA100 --passes default,lts__t_sector_hit_rate.pct\n";

typedef struct {
    const char *chip, *pattern, *list;
    bool suffixes, presets;
} metrics_arguments;

static void print_metric(const profi_metric *metric)
{
    printf("%-62s %-11s %-16s ", metric->name, prof_counter_type_name(metric->type), metric->unit);
    profi_write_plain(stdout, metric->description);
    putchar('\n');
}

static void print_passes(const char *chip, const char *list, bool with_metrics)
{
    profi_metric_set set;
    cli_check(profi_metric_set_create(chip, list, !strcmp(list, PROFI_SAMPLING_PRESET), &set));
    for (size_t i = 0; with_metrics && i < set.metrics.count; i++)
        print_metric(profi_metric_at(&set, i));
    printf("%s%s%zu metric%s in %zu pass%s on %s\n", with_metrics ? "" : list,
           with_metrics ? "" : ": ", set.metrics.count, set.metrics.count == 1 ? "" : "s",
           set.passes, set.passes == 1 ? "" : "es", profi_label_of(chip).text);
    profi_metric_set_free(&set);
}

static int list_metrics(void *argument)
{
    const metrics_arguments *wanted = argument;
    char reason[PROFI_MESSAGE_BYTES], own_chip[PROFI_CHIP_BYTES] = CHIP_WITHOUT_GPU;
    bool has_driver = profi_events_load(reason);
    cli_check(profi_metrics_load());
    if (!wanted->chip &&
        !(has_driver && !profi_driver_initialise() && profi_chip_of(0, own_chip) == PROF_OK))
        cli_warn("there is no GPU to ask, so this is for " CHIP_WITHOUT_GPU
                 "; --chip names another");
    const char *chip = wanted->chip ? wanted->chip : own_chip;

    for (const profi_preset *preset = profi_presets; wanted->presets && preset->name; preset++)
        print_passes(chip, preset->name, false);
    if (wanted->list)
        print_passes(chip, wanted->list, true);
    else if (!wanted->presets)
        cli_check(profi_metrics_list(chip, wanted->pattern, wanted->suffixes, print_metric));
    cli_output_commit(&(cli_output){stdout, NULL});
    return CLI_OK;
}

int cli_metrics(int argc, char **argv)
{
    static const struct option options[] = {{"chip", required_argument, NULL, 'c'},
                                            {"all", no_argument, NULL, 'a'},
                                            {"passes", required_argument, NULL, 'p'},
                                            {"presets", no_argument, NULL, 's'},
                                            {0}};
    metrics_arguments wanted = {0};
    for (int option; (option = cli_next_option(argc, argv, "", options, help)) != -1;) {
        wanted.chip = option == 'c' ? optarg : wanted.chip;
        wanted.list = option == 'p' ? optarg : wanted.list;
        wanted.suffixes |= option == 'a';
        wanted.presets |= option == 's';
    }
    if (argc - optind > (wanted.list || wanted.presets ? 0 : 1))
        cli_fail("\"%s\" is one argument too many; see `gpuprof metrics --help`",
                 profi_label_of(argv[argc - 1]).text);
    wanted.pattern = optind < argc && *argv[optind] ? argv[optind] : "*";

    int status = cli_call_apart(list_metrics, &wanted);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV)
        cli_fail(
            "CUPTI crashed, as 13.2 does without a driver; name another in GPUPROF_CUPTI_PATH");
    cli_exit_like(status);
}
