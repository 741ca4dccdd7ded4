#include "cli/cli.h"

#include "report/diff.h"

#include <math.h>

static const char help[] =
    "usage: gpuprof diff [OPTION]... A B\n"
    "\n"
    "Compare the time per call of each region, kernel and kind of copy in two traces, and say\n"
    "whether the change from A to B exceeds the noise (a 99% confidence interval).\n"
    "\n"
    "  --fail-above PERCENT\n"
    "                     exit with 1 if a row is slower by more than this and the noise, or\n"
    "                     with 2 if the traces cannot rule that out\n"
    "  --filter TEXT      compare only the rows whose names hold TEXT, in any letter case\n"
    "  --top N            print N rows of each table, not 25; all are still "
    "judged\n" CLI_WINDOW_HELP "  --json             write JSON, with every row\n"
    "  -o, --output FILE  write to FILE, not to stdout\n"
    "\n"
    "Examples:\n"
    "  gpuprof diff before.gpuprof after.gpuprof\n"
    "  gpuprof diff --from 2s --filter step --fail-above 5 before.gpuprof after.gpuprof\n";

/* Returns the exit code. It passes only if the traces could have shown a regression. */
static int judge(const profi_diff *diff, double limit_percent)
{
    profi_diff_gate gate = {limit_percent, .explain = cli_warn};
    profi_diff_judge(diff, &gate);
    if (gate.regressions) {
        fprintf(stderr, "gpuprof: failed: rows slower by more than %g%%: %zu\n", limit_percent,
                gate.regressions);
        return CLI_FINDING;
    }
    if (gate.doubts) {
        fprintf(stderr,
                "gpuprof: undecided: a regression above %g%% cannot be ruled out; --filter, --from "
                "and --to narrow the comparison\n",
                limit_percent);
        return CLI_ERROR;
    }
    fprintf(stderr, "gpuprof: passed: no row of %zu is slower by more than %g%% and the noise\n",
            gate.compared, limit_percent);
    return CLI_OK;
}

int cli_diff(int argc, char **argv)
{
    enum {
        FAIL_ABOVE = CLI_FIRST_FREE_OPTION,
        FILTER,
        TOP,
        JSON
    };
    static const struct option options[] = {
        {"fail-above", required_argument, NULL, FAIL_ABOVE},
        {"filter", required_argument, NULL, FILTER},
        {"top", required_argument, NULL, TOP},
        {"json", no_argument, NULL, JSON},
        {"output", required_argument, NULL, 'o'},
        CLI_WINDOW_OPTIONS,
        {0},
    };
    prof_window window = {0};
    double limit_percent = (double)NAN;
    const char *filter = NULL, *path = NULL;
    size_t top = 0;
    bool json = false;
    for (int option; (option = cli_next_option(argc, argv, "o:", options, help)) != -1;) {
        cli_window_option(option, &window);
        json |= option == JSON;
        if (option == FAIL_ABOVE)
            limit_percent = cli_number("--fail-above", optarg, 0, 1e6);
        else if (option == FILTER)
            filter = optarg;
        else if (option == TOP)
            top = (size_t)cli_number("--top", optarg, 1, 1e9);
        else if (option == 'o')
            path = optarg;
    }
    if (argc - optind != PROFI_SIDES)
        cli_fail("diff takes two trace files, not %d; see `gpuprof diff --help`", argc - optind);

    prof_trace *a = cli_open_trace(argv + optind, 1, &window);
    prof_trace *b = cli_open_trace(argv + optind + 1, 1, &window);
    cli_output output = cli_output_open(path);
    profi_diff diff;
    cli_check(profi_diff_build(a, b, filter, &diff));
    diff.top = top;
    diff.bold = cli_style(output.stream, CLI_BOLD);
    diff.plain = cli_style(output.stream, CLI_PLAIN);
    profi_diff_write(&diff, json ? PROF_REPORT_JSON : PROF_REPORT_TEXT, output.stream);
    cli_output_commit(&output);
    cli_warn_if_incomplete(a);
    cli_warn_if_incomplete(b);
    int code = isnan(limit_percent) ? CLI_OK : judge(&diff, limit_percent);
    profi_comparison_free(&diff.comparison);
    prof_trace_close(a);
    prof_trace_close(b);
    return code;
}
