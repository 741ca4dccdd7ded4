/* Exports a trace to stdout twice over, as a program that follows the user's locale. */
#include <gpuprof.h>

#include <locale.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3 || !setlocale(LC_ALL, ""))
        return 100;
    prof_trace *trace;
    prof_status status = prof_trace_open((const char *[]){argv[2]}, 1, NULL, &trace);
    for (int round = 0; round < 2 && status == PROF_OK; round++)
        status = prof_trace_export(trace, (prof_export_format)strtol(argv[1], NULL, 10), stdout);
    fprintf(stderr, "%.1f %s", 0.5, prof_last_error());
    prof_trace_close(trace);
    return (int)status;
}
