#include "cli/report.h"

#include "cli/report_parts.h"

static const char help[] =
    "usage: gpuprof report [OPTION]... FILE...\n"
    "\n"
    "Show where the time went in a trace. Several files, such as a job's ranks, are read as\n"
    "one run, and compared with each other.\n"
    "\n"
    "  --sort KEY         order rows by total, mean, max, calls, host or name\n"
    "  --top N            show the first N rows of each table, and under each region\n"
    "  --filter TEXT      show only the rows whose names hold TEXT, in any letter case\n"
    "  --by-shape         give a kernel one row for each launch shape\n" CLI_WINDOW_HELP
    "  --json             write JSON\n"
    "  --gaps             add the largest idle gaps to the JSON; text and HTML always have them\n"
    "  --html FILE        write one web page, with a flame graph and utilisation over time\n"
    "  -o, --output FILE  write text or JSON to FILE, not to stdout\n"
    "\n"
    "Examples:\n"
    "  gpuprof report --from 2s train.gpuprof\n"
    "  gpuprof report --filter gemm --by-shape --sort mean --top 5 train.gpuprof\n"
    "  gpuprof report --html train.html train.rank*.gpuprof\n";

typedef struct {
    prof_window window;
    const char *filter, *output, *page;
    size_t top;
    cli_sort_key sort;
    bool sorted, by_shape, json, gaps;
} request;

static void sum_trace(prof_trace *trace, bool by_shape, profi_report_data *report)
{
    profi_map shapes = {0};
    profi_sink shapes_sink = cli_shapes_sink(&shapes), processes_sink;
    profi_sink *sinks = by_shape ? &shapes_sink : NULL;
    cli_processes processes;
    bool several = trace->file_count > 1;
    if (several) {
        processes_sink = cli_processes_sink(&processes, trace);
        processes_sink.next = sinks;
        sinks = &processes_sink;
    }
    profi_view view;
    cli_check(profi_trace_view(trace, sinks, &view));
    cli_check(profi_report_build(&view, report));
    if (several)
        cli_processes_finish(&processes, report);
    if (by_shape) {
        prof_sample *kernels = profi_sample_create(PROF_SOURCE_RUN, view.state->now_ns, "", "");
        profi_kernels_describe(&shapes, profi_run_state_lost(view.state), kernels);
        profi_kernels_free(&shapes);
        prof_sample_free(report->kernels);
        report->kernels = cli_finished(kernels);
        report->by_shape = true;
    }
}

static void write_report(prof_trace *trace, const request *asked, FILE *out)
{
    profi_report_data report;
    sum_trace(trace, asked->by_shape, &report);
    if (!asked->json || asked->gaps)
        report.gaps = cli_idle_gaps(trace);
    if (asked->filter)
        cli_report_filter(&report, asked->filter);
    if (asked->sorted || asked->top)
        cli_report_sort(&report, asked->sort);
    report.top = asked->top;
    report.bold = cli_style(out, "\033[1m");
    report.plain = cli_style(out, "\033[0m");

    if (asked->page)
        cli_write_page(trace, &report, out);
    else
        cli_check(
            profi_report_write(&report, asked->json ? PROF_REPORT_JSON : PROF_REPORT_TEXT, out));
    profi_report_free(&report);
}

void cli_print_report(char *const *paths, int count, FILE *out)
{
    prof_trace *trace = cli_open_trace(paths, count, NULL);
    write_report(trace, &(request){0}, out);
    prof_trace_close(trace);
}

static request read_options(int argc, char **argv)
{
    enum {
        SORT = CLI_FIRST_FREE_OPTION,
        TOP,
        FILTER,
        BY_SHAPE,
        JSON,
        GAPS,
        HTML
    };
    static const struct option options[] = {
        {"sort", required_argument, NULL, SORT},
        {"top", required_argument, NULL, TOP},
        {"filter", required_argument, NULL, FILTER},
        {"by-shape", no_argument, NULL, BY_SHAPE},
        {"json", no_argument, NULL, JSON},
        {"gaps", no_argument, NULL, GAPS},
        {"html", required_argument, NULL, HTML},
        {"output", required_argument, NULL, 'o'},
        CLI_WINDOW_OPTIONS,
        {0},
    };
    static const char *const keys[] = {"total", "mean", "max", "calls", "host", "name", NULL};
    request asked = {0};
    for (int option; (option = cli_next_option(argc, argv, "o:", options, help)) != -1;) {
        cli_window_option(option, &asked.window);
        asked.sorted |= option == SORT;
        asked.by_shape |= option == BY_SHAPE;
        asked.json |= option == JSON;
        asked.gaps |= option == GAPS;
        if (option == SORT)
            asked.sort = (cli_sort_key)cli_choice("--sort", optarg, keys);
        else if (option == TOP)
            asked.top = (size_t)cli_number("--top", optarg, 1, 1e9);
        else if (option == FILTER)
            asked.filter = optarg;
        else if (option == HTML)
            asked.page = optarg;
        else if (option == 'o')
            asked.output = optarg;
    }
    if (asked.page && (asked.json || asked.output))
        cli_fail("--html names its own output, and cannot go with --json or -o");
    if (optind == argc)
        cli_fail("no trace file was given; see `gpuprof report --help`");
    return asked;
}

int cli_report(int argc, char **argv)
{
    request asked = read_options(argc, argv);
    prof_trace *trace = cli_open_trace(argv + optind, argc - optind, &asked.window);
    cli_output output = cli_output_open(asked.page ? asked.page : asked.output);
    write_report(trace, &asked, output.stream);
    cli_output_commit(&output);
    /* Text on stdout ends with the same warning. */
    if (output.path || asked.json || asked.page)
        cli_warn_if_incomplete(trace);
    prof_trace_close(trace);
    return CLI_OK;
}
