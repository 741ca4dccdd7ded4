#include "cli/cli.h"

#include "core/text.h"

#include <strings.h>
#include <unistd.h>

static const char help[] =
    "usage: gpuprof export [OPTION]... FILE...\n"
    "Convert a trace, or several merged into one, for another tool.\n\n"
    "  -o, --output FILE  where to write; the default, and -, is stdout\n"
    "  -f, --format NAME  the default goes by the output's extension:\n"
    "                       perfetto    .pftrace  a timeline for Perfetto\n"
    "                       chrome      .json     a timeline for Holistic Trace Analysis\n"
    "                       pprof       .pprof    GPU time by region and kernel\n"
    "                       csv         .csv      a row for each record\n"
    "                       prometheus  .prom     the totals, as metrics\n" CLI_WINDOW_HELP
    "\nExamples:\n"
    "  gpuprof export -o train.pftrace train.gpuprof\n"
    "  gpuprof export --from 2s --to 3s -o job.pftrace rank*.gpuprof\n"
    "  gpuprof export --format csv train.gpuprof | grep ^memcpy\n";

static prof_export_format format_named(const char *name)
{
    static const char *const in_order[] = {"perfetto", "chrome",     "pprof",
                                           "csv",      "prometheus", NULL};
    return (prof_export_format)(PROF_EXPORT_PERFETTO + cli_choice("--format", name, in_order));
}

static prof_export_format format_for(const char *path)
{
    static const struct {
        const char *extension;
        prof_export_format format;
    } known[] = {{".pftrace", PROF_EXPORT_PERFETTO}, {".perfetto-trace", PROF_EXPORT_PERFETTO},
                 {".json", PROF_EXPORT_CHROME},      {".pprof", PROF_EXPORT_PPROF},
                 {".csv", PROF_EXPORT_CSV},          {".prom", PROF_EXPORT_PROMETHEUS}};
    const char *extension = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; extension && i < PROFI_COUNT(known); i++)
        if (!strcasecmp(extension, known[i].extension))
            return known[i].format;
    cli_fail("give --format, or an output that ends in .pftrace, .json, .pprof, .csv or .prom");
}

int cli_export(int argc, char **argv)
{
    static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                            {"output", required_argument, NULL, 'o'},
                                            CLI_WINDOW_OPTIONS,
                                            {0}};
    const char *path = NULL, *name = NULL;
    prof_window window = {0};
    for (int option; (option = cli_next_option(argc, argv, "f:o:", options, help)) != -1;)
        if (!cli_window_option(option, &window))
            *(option == 'f' ? &name : &path) = optarg;
    prof_export_format format = name ? format_named(name) : format_for(path);

    cli_output output = cli_output_open(path);
    if ((format == PROF_EXPORT_PERFETTO || format == PROF_EXPORT_PPROF) &&
        isatty(fileno(output.stream)))
        cli_fail("this format is binary, and will not be written to a terminal; give -o FILE");

    prof_trace *trace = cli_open_trace(argv + optind, argc - optind, &window);
    prof_status status = prof_trace_export(trace, format, output.stream);
    cli_warn_if_incomplete(trace);
    prof_trace_close(trace);
    if (path && ferror(output.stream))
        cli_fail("%s: %s", profi_path_label_of(path).text, prof_last_error());
    cli_check(status);
    cli_output_commit(&output);
    return CLI_OK;
}
