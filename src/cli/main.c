#include "cli/cli.h"

#include "core/text.h"
#include "cuda/process.h"
#include "runtime/options.h"

#include <malloc.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", cli_run, "profile a program, with no change to it"},
    {"report", cli_report, "show where a trace's time went"},
    {"export", cli_export, "convert traces for Perfetto, pprof and other tools"},
    {"diff", cli_diff, "compare two traces"},
    {"metrics", cli_metrics, "list hardware metrics and count their passes"},
    {"doctor", cli_doctor, "check the driver, the GPUs, CUPTI and permissions"},
};

static void print_help(FILE *out)
{
    fputs("usage: gpuprof COMMAND [OPTION]...\n\n", out);
    for (size_t i = 0; i < PROFI_COUNT(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  gpuprof run -o train.gpuprof -- python train.py\n"
          "  gpuprof report --from 2s train.gpuprof\n"
          "  gpuprof export --format perfetto -o train.pftrace train.gpuprof\n"
          "  gpuprof diff --fail-above 5 before.gpuprof after.gpuprof\n"
          "\n`gpuprof COMMAND --help` has each one's options; `gpuprof --version` the version.\n",
          out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return CLI_ERROR;
    }
    const char *name = argv[1];
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_help(stdout);
        return CLI_OK;
    }
    if (!strcmp(name, "--version")) {
        printf("gpuprof %d.%d.%d (trace format %d)\n", PROF_VERSION_MAJOR, PROF_VERSION_MINOR,
               PROF_VERSION_PATCH, PROFI_TRACE_VERSION);
        return CLI_OK;
    }
    /* Once it has freed a large buffer, malloc would put the next ones on the heap, where each
     * leaves a hole as it grows. Naming the usual threshold prevents that. */
    mallopt(M_MMAP_THRESHOLD, 128 * PROFI_KIB);
    static profi_settings settings; /* `gpuprof run` tells of bad ones; the others need only this */
    profi_options_resolve(NULL, PROFI_SAY_NOTHING, &settings);
    profi_cupti_choose(settings.options.cupti_path);
    for (size_t i = 0; i < PROFI_COUNT(commands); i++)
        if (!strcmp(name, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    cli_fail("\"%s\" is not a command; see `gpuprof --help`", profi_label_of(name).text);
}
