#include "cli/comparison.h"
#include "core/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define CELLS " %9s %9s %9s %9s %9s %8s  %-13s  %-5s  %s\n"
#define USUAL_ROWS 25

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

static profi_figure calls_figure(const profi_batch_means *side)
{
    return profi_figure_of(
        &(prof_counter){"calls", {.u = side->count}, PROF_COUNTER_UNSIGNED_INT, false});
}

static profi_figure mean_figure(const profi_batch_means *side)
{
    return side->count ? profi_figure_ns((uint64_t)(profi_batch_means_mean(side) + 0.5))
                       : profi_figure_of(NULL);
}

static profi_figure percent_figure(double percent, bool is_change)
{
    profi_figure figure = profi_figure_of(NULL);
    if (isfinite(percent))
        snprintf(figure.text, sizeof figure.text, "%s%.*f%%", is_change && percent >= 0 ? "+" : "",
                 fabs(percent) < 999.95, percent);
    return figure;
}

static void write_text_row(FILE *out, const cli_change *row)
{
    const profi_batch_means *a = &row->sides[CLI_A], *b = &row->sides[CLI_B];
    fprintf(out, CELLS, calls_figure(a).text, calls_figure(b).text, mean_figure(a).text,
            mean_figure(b).text, percent_figure(row->change_percent, true).text,
            percent_figure(row->noise_percent, false).text, cli_verdict_words[row->verdict],
            cli_clock_words[row->clock], cli_change_label(row).text);
}

static void write_text_table(FILE *out, const profi_vector *changes, cli_row_kind kind, size_t top)
{
    static const char *const titles[] = {"Regions", "Kernels", "Copies and sets"};
    size_t found = 0, recounted = 0, left_out = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const cli_change *row = profi_vector_pointer(changes, i);
        if (row->kind != kind)
            continue;
        if (!found)
            fprintf(out, "\n%s%s%s\n" CELLS, cli_style(out, "\033[1m"), titles[kind],
                    cli_style(out, "\033[0m"), "calls A", "calls B", "mean A", "mean B", "change",
                    "noise", "verdict", "time", cli_kind_words[kind]);
        recounted += !isnan(row->change_percent) && cli_calls_differ(row);
        /* What is in one trace alone is never left out. */
        if (found++ < top || isnan(row->change_percent))
            write_text_row(out, row);
        else
            left_out++;
    }
    if (left_out)
        fprintf(out, "  ... and %zu more, of smaller effect\n", left_out);
    if (recounted)
        fprintf(out, "  Rows whose calls differ: %zu. Their change is per call, not in total.\n",
                recounted);
}

static void write_text(FILE *out, const cli_comparison *comparison, size_t top)
{
    for (int side = 0; side < CLI_SIDES; side++) {
        prof_trace *trace = comparison->traces[side];
        const profi_run_state *state = profi_trace_state(trace);
        fprintf(out, "%c: %s, %s, records lost: %" PRIu64 "%s\n", 'A' + side,
                profi_path_label_of(trace->files->path).text,
                profi_figure_ns(state->now_ns - state->start_ns).text, profi_run_state_lost(state),
                cli_trace_is_complete(trace) ? "" : " (incomplete)");
    }
    for (cli_row_kind kind = 0; kind < CLI_ROW_KINDS; kind++)
        write_text_table(out, &comparison->changes, kind, top);
    if (!comparison->changes.count)
        fputs("\nThere is nothing to compare.\n", out);
}

static void write_json_number(FILE *out, const char *key, double value)
{
    if (isfinite(value))
        fprintf(out, ", \"%s\": %.17g", key, value);
    else
        fprintf(out, ", \"%s\": null", key);
}

static void write_json_row(FILE *out, const cli_change *row)
{
    char *name = cli_change_name(row);
    fprintf(out, "{\"kind\": \"%s\", \"measure\": \"%s_ns\", \"name\": ", cli_kind_words[row->kind],
            cli_clock_words[row->clock]);
    profi_write_json_string(out, name);
    free(name);
    for (int side = 0; side < CLI_SIDES; side++) {
        const profi_batch_means *times = &row->sides[side];
        if (!times->count)
            continue;
        fprintf(out, ", \"%c\": {\"calls\": %" PRIu64 ", \"total_ns\": %" PRIu64, 'a' + side,
                times->count, times->total_ns);
        write_json_number(out, "mean_ns", profi_batch_means_mean(times));
        fputc('}', out);
    }
    write_json_number(out, "change_percent", row->change_percent);
    write_json_number(out, "noise_percent", row->noise_percent);
    fprintf(out, ", \"verdict\": \"%s\"}", cli_verdict_words[row->verdict]);
}

static void write_json(FILE *out, const cli_comparison *comparison)
{
    for (int side = 0; side < CLI_SIDES; side++) {
        prof_trace *trace = comparison->traces[side];
        fprintf(out, "%s\"%c\": {\"file\": ", side ? "" : "{", 'a' + side);
        profi_write_json_string(out, trace->files->path);
        fprintf(out, ", \"lost\": %" PRIu64 ", \"complete\": %s},\n",
                profi_run_state_lost(profi_trace_state(trace)),
                cli_trace_is_complete(trace) ? "true" : "false");
    }
    fputs("\"rows\": [", out);
    for (size_t i = 0; i < comparison->changes.count; i++) {
        fputs(i ? ",\n " : "\n ", out);
        write_json_row(out, profi_vector_pointer(&comparison->changes, i));
    }
    fputs("]}\n", out);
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
    size_t top = USUAL_ROWS;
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
    if (argc - optind != CLI_SIDES)
        cli_fail("diff takes two trace files, not %d; see `gpuprof diff --help`", argc - optind);

    prof_trace *a = cli_open_trace(argv + optind, 1, &window);
    prof_trace *b = cli_open_trace(argv + optind + 1, 1, &window);
    cli_output output = cli_output_open(path);
    cli_comparison comparison = cli_compare(a, b, filter);
    if (json)
        write_json(output.stream, &comparison);
    else
        write_text(output.stream, &comparison, top);
    cli_output_commit(&output);
    cli_warn_if_incomplete(a);
    cli_warn_if_incomplete(b);
    int code = isnan(limit_percent) ? CLI_OK : cli_judge(&comparison, limit_percent);
    cli_comparison_free(&comparison);
    return code;
}
