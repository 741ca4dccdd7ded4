#include "cli/cli.h"

int cli_report(int argc, char **argv)
{
    bool json = argc > 1 && !strcmp(argv[1], "--json");
    prof_trace *trace = cli_open_trace(argv + 1 + json, argc - 1 - json, NULL);
    cli_check(prof_trace_report(trace, json ? PROF_REPORT_JSON : PROF_REPORT_TEXT, stdout));
    prof_trace_close(trace);
    return CLI_OK;
}
