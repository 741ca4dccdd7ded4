#include "cli/cli.h"

#include "report/report.h"

static const char help[] =
    "usage: gpuprof report [OPTION]... FILE...\n"
    "\n"
    "Show where the time went in a trace. Several files, such as a job's ranks, are read as\n"
    "one run, and compared with each other.\n"
    "\n"
    "  --sort KEY         order rows by total, mean, max, calls, host or name\n"
    "  --top N            show the first N rows of each table, and under each region\n"
    "  --filter TEXT      show only the rows whose names hold TEXT, in any letter case\n"
    "  --by-shape         give a kernel one row for each launch shape\n"
    "  --by-region        show under each kernel the regions that launch it\n"
    "  --fold LIST        give all the regions that match a pattern one row, as in 'request *'\n"
    "  --communication LIST\n"
    "                     count the kernels with these in their names as communication "
    "too\n" CLI_WINDOW_HELP "  --json             write JSON\n"
    "  --gaps             add the largest idle gaps to the JSON; text and HTML always have them\n"
    "  --html FILE        write one web page, with a timeline and a flame graph\n"
    "  -o, --output FILE  write text or JSON to FILE, not to stdout\n"
    "\n"
    "Examples:\n"
    "  gpuprof report --from 2s train.gpuprof\n"
    "  gpuprof report --filter gemm --by-shape --sort mean --top 5 train.gpuprof\n"
    "  gpuprof report --html train.html train.rank*.gpuprof\n";

typedef struct {
    prof_window window;
    profi_report_request rows;
    const char *output, *page, *communication, *fold;
    bool json;
} report_arguments;

static void write_report(prof_trace *trace, const report_arguments *asked, FILE *out)
{
    profi_report_data report;
    cli_check(profi_report_build_from_trace(trace, &asked->rows, &report));
    report.bold = cli_style(out, CLI_BOLD);
    report.plain = cli_style(out, CLI_PLAIN);
    prof_report_format format = asked->json ? PROF_REPORT_JSON : PROF_REPORT_TEXT;
    cli_check(asked->page ? profi_report_write_page(trace, &report, out)
                          : profi_report_write(&report, format, out));
    profi_report_free(&report);
}

void cli_print_report(char *const *paths, int count, FILE *out)
{
    prof_trace *trace = cli_open_trace(paths, count, NULL);
    write_report(trace, &(report_arguments){.rows.gaps = true}, out);
    prof_trace_close(trace);
}

static const char *patterns_of(const char *option)
{
    if (strlen(optarg) >= PROFI_PATTERNS_BYTES)
        cli_fail("%s is longer than the limit of %d bytes", option, PROFI_PATTERNS_BYTES - 1);
    return optarg;
}

static report_arguments read_options(int argc, char **argv)
{
    enum {
        SORT = CLI_FIRST_FREE_OPTION,
        TOP,
        FILTER,
        BY_SHAPE,
        BY_REGION,
        FOLD,
        COMMUNICATION,
        JSON,
        GAPS,
        HTML
    };
    static const struct option options[] = {
        {"sort", required_argument, NULL, SORT},
        {"top", required_argument, NULL, TOP},
        {"filter", required_argument, NULL, FILTER},
        {"by-shape", no_argument, NULL, BY_SHAPE},
        {"by-region", no_argument, NULL, BY_REGION},
        {"fold", required_argument, NULL, FOLD},
        {"communication", required_argument, NULL, COMMUNICATION},
        {"json", no_argument, NULL, JSON},
        {"gaps", no_argument, NULL, GAPS},
        {"html", required_argument, NULL, HTML},
        {"output", required_argument, NULL, 'o'},
        CLI_WINDOW_OPTIONS,
        {0},
    };
    static const char *const keys[] = {"total", "mean", "max", "calls", "host", "name", NULL};
    report_arguments asked = {0};
    for (int option; (option = cli_next_option(argc, argv, "o:", options, help)) != -1;) {
        cli_window_option(option, &asked.window);
        asked.rows.sorted |= option == SORT;
        asked.rows.by_shape |= option == BY_SHAPE;
        asked.rows.by_region |= option == BY_REGION;
        asked.json |= option == JSON;
        asked.rows.gaps |= option == GAPS;
        if (option == SORT)
            asked.rows.sort = (profi_sort_key)cli_choice("--sort", optarg, keys);
        else if (option == TOP)
            asked.rows.top = (size_t)cli_number("--top", optarg, 1, 1e9);
        else if (option == FILTER)
            asked.rows.filter = optarg;
        else if (option == FOLD)
            asked.fold = patterns_of("--fold");
        else if (option == COMMUNICATION)
            asked.communication = patterns_of("--communication");
        else if (option == HTML)
            asked.page = optarg;
        else if (option == 'o')
            asked.output = optarg;
    }
    if (asked.rows.by_shape && asked.rows.by_region)
        cli_fail("--by-shape cannot go with --by-region");
    if (asked.page && (asked.json || asked.output))
        cli_fail("--html names its own output, and cannot go with --json or -o");
    if (optind == argc)
        cli_fail("no trace file was given; see `gpuprof report --help`");
    asked.rows.gaps |= !asked.json;
    asked.rows.for_text = !asked.json && !asked.page;
    asked.rows.for_page = asked.page != NULL;
    asked.rows.by_region |= asked.page && !asked.rows.by_shape;
    return asked;
}

int cli_report(int argc, char **argv)
{
    report_arguments asked = read_options(argc, argv);
    prof_trace *trace = cli_open_trace(argv + optind, argc - optind, &asked.window);
    profi_names_set_patterns(&trace->names, asked.communication, asked.fold);
    cli_output output = cli_output_open(asked.page ? asked.page : asked.output);
    write_report(trace, &asked, output.stream);
    cli_output_commit(&output);
    /* Text on stdout ends with the same warning. */
    if (output.path || asked.json || asked.page)
        cli_warn_if_incomplete(trace);
    prof_trace_close(trace);
    return CLI_OK;
}
