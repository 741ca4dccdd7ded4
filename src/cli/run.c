/* `gpuprof run`: its options, and the environment that it gives the program. */
#include "cli/cli.h"

#include "core/clock.h"
#include "core/files.h"
#include "core/text.h"
#include "core/thread.h"
#include "runtime/options.h"
#include "trace/output.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
    "usage: gpuprof run [OPTION]... [--] PROGRAM [ARGUMENT]...\n"
    "\n"
    "Profiles a program and its children: their GPU work, their NVTX ranges, and their regions if\n"
    "they link libgpuprof. Writes a trace for each process, and then the report to stderr.\n"
    "The program's exit code and signals pass through.\n"
    "\n"
    "  -o, --output FILE  the trace; may hold %p (pid), %h (host) and %r (rank).\n"
    "                     Default: PROGRAM.gpuprof. An older trace is kept, as FILE.1 and so on\n"
    "  --output-bytes SIZE\n"
    "                     rotate each trace, and keep only its newest SIZE, such as 500M\n"
    "  --flight-when LIST save the last 30 s to a file of its own when a region is slow or on a\n"
    "                     signal, as in \"request > 50ms, SIGUSR1\"\n"
    "  --flight-output FILE\n"
    "                     where. Default: flight.%p.gpuprof\n"
    "  --flight-time TIME how far back instead\n"
    "  --delay TIME       record nothing for this long, such as 2s or 150ms\n"
    "  --duration TIME    then record only for this long\n"
    "  --cuda-profiler    record only between cudaProfilerStart and cudaProfilerStop\n"
    "  --metrics LIST     hardware metrics or presets; see `gpuprof metrics`. They slow the "
    "program\n"
    "  --kernel PATTERN   measure the kernels with this in their names, replaying them if need be\n"
    "  --region PATTERN   measure the regions of these names. With neither: the outermost regions\n"
    "  --stacks KIND      the call stack of each launch: python (default), native, all or off\n"
    "  --sample LIST      sample gauges: nvml, memory, pm, or names such as power_w\n"
    "  --period TIME      how often. Default: 100ms\n"
    "  --fold LIST        give all the regions that match a pattern one name, as in 'request *'\n"
    "  --communication LIST\n"
    "                     count the kernels with these in their names as communication too\n"
    "  -q, --quiet        print no report\n"
    "\n"
    "Examples:\n"
    "  gpuprof run ./solver input.dat\n"
    "  gpuprof run -o train.gpuprof --delay 30s --duration 5s -- python train.py\n"
    "  gpuprof run --metrics default --kernel gemm -- python train.py\n"
    "  gpuprof run --output-bytes 1G --flight-when 'request > 50ms' -- ./server\n"
    "  mpirun -n 8 gpuprof run -o job.gpuprof -- ./solver\n";

typedef struct {
    bool quiet;
    char **program;
} run_arguments;

static void set_number(const char *variable, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    setenv(variable, text, 1);
}

static void set_milliseconds(const char *variable, const char *option, uint64_t least)
{
    if (profi_text_is_blank(optarg))
        return;
    uint64_t ns = cli_duration_ns(option, optarg);
    if (ns < least * PROFI_MS)
        cli_fail("%s must be at least 1ms", option);
    set_number(variable, (ns + PROFI_MS / 2) / PROFI_MS);
}

enum {
    METRICS = CLI_FIRST_FREE_OPTION,
    KERNEL,
    REGION,
    SAMPLE,
    FOLD,
    COMMUNICATION,
    STACKS,
    OUTPUT_BYTES,
    FLIGHT_WHEN,
    FLIGHT_OUTPUT,
    FLIGHT_TIME,
    PERIOD,
    DELAY,
    DURATION,
    CUDA_PROFILER
};

static const char *const text_variables[] = {
    [METRICS] = "GPUPROF_METRICS",
    [KERNEL] = "GPUPROF_METRIC_KERNELS",
    [REGION] = "GPUPROF_METRIC_REGIONS",
    [SAMPLE] = "GPUPROF_SAMPLE",
    [FOLD] = "GPUPROF_FOLD",
    [COMMUNICATION] = "GPUPROF_COMMUNICATION",
    [STACKS] = "GPUPROF_STACKS",
    [OUTPUT_BYTES] = "GPUPROF_OUTPUT_BYTES",
    [FLIGHT_WHEN] = "GPUPROF_FLIGHT_WHEN",
    [FLIGHT_OUTPUT] = "GPUPROF_FLIGHT_OUTPUT",
};

static run_arguments read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"quiet", no_argument, NULL, 'q'},
        {"metrics", required_argument, NULL, METRICS},
        {"kernel", required_argument, NULL, KERNEL},
        {"region", required_argument, NULL, REGION},
        {"stacks", required_argument, NULL, STACKS},
        {"fold", required_argument, NULL, FOLD},
        {"communication", required_argument, NULL, COMMUNICATION},
        {"sample", required_argument, NULL, SAMPLE},
        {"output-bytes", required_argument, NULL, OUTPUT_BYTES},
        {"flight-when", required_argument, NULL, FLIGHT_WHEN},
        {"flight-output", required_argument, NULL, FLIGHT_OUTPUT},
        {"flight-time", required_argument, NULL, FLIGHT_TIME},
        {"period", required_argument, NULL, PERIOD},
        {"delay", required_argument, NULL, DELAY},
        {"duration", required_argument, NULL, DURATION},
        {"cuda-profiler", no_argument, NULL, CUDA_PROFILER},
        {0},
    };
    run_arguments wanted = {0};
    setenv("GPUPROF_STACKS", "python", 0);
    for (int option; (option = cli_next_option(argc, argv, "+o:q", options, help)) != -1;) {
        if (option == 'o')
            setenv("GPUPROF_OUTPUT", optarg, 1);
        else if (option == 'q')
            wanted.quiet = true;
        else if (option <= FLIGHT_OUTPUT)
            setenv(text_variables[option], optarg, 1);
        else if (option == FLIGHT_TIME)
            set_milliseconds("GPUPROF_FLIGHT_MS", "--flight-time", 1);
        else if (option == PERIOD)
            set_milliseconds("GPUPROF_SAMPLE_MS", "--period", 1);
        else if (option == DELAY)
            set_milliseconds("GPUPROF_DELAY_MS", "--delay", 0);
        else if (option == DURATION)
            set_milliseconds("GPUPROF_DURATION_MS", "--duration", 1);
        else
            setenv("GPUPROF_CAPTURE", "cuda-profiler", 1);
    }
    if (optind == argc)
        cli_fail("no program was given; see `gpuprof run --help`");
    wanted.program = argv + optind;
    return wanted;
}

static void check_output(const char *path)
{
    struct stat about = {.st_mode = S_IFREG};
    stat(path, &about);
    if (S_ISDIR(about.st_mode))
        cli_fail("%s is a folder; give the trace a file's name", profi_path_label_of(path).text);
    /* A pipe or a device is written in place, so its folder may be read-only. */
    char folder[PATH_MAX];
    profi_folder_of(path, folder);
    bool in_place = !S_ISREG(about.st_mode) || profi_is_device_name(path);
    const char *refusal = profi_trace_refusal(path);
    if (refusal || access(in_place ? path : folder, in_place ? W_OK : W_OK | X_OK) != 0)
        cli_fail("%s cannot be written: %s", profi_path_label_of(path).text,
                 refusal ? refusal : strerror(errno));
}

/* The path is made absolute, since the program may change its folder. */
static void set_path(const char *variable, const char *given, char pattern[PATH_MAX])
{
    if (!profi_absolute_pattern(given, pattern))
        cli_fail("%s cannot be used from the current folder: %s", profi_path_label_of(given).text,
                 strerror(errno));
    setenv(variable, pattern, 1);
}

/* The file is checked now, so that a long run does not end without a trace. */
static void set_output(const char *variable, const char *output)
{
    char pattern[PATH_MAX], path[PATH_MAX];
    set_path(variable, output, pattern);
    profi_process_info process = profi_process_info_now();
    cli_check(profi_expand_file_name(pattern, &process, path));
    check_output(path);
}

static void set_outputs(const prof_options *options, const char *program)
{
    char pattern[PATH_MAX];
    /* Joining escapes the percent signs of the program's name. */
    if (!options->output && !profi_join_pattern(basename(program), "", pattern))
        cli_fail("the program's name is too long");
    if (!options->output) {
        size_t stem = strcspn(pattern, "/");
        snprintf(pattern + stem, sizeof pattern - stem, ".gpuprof");
    }
    set_output("GPUPROF_OUTPUT", options->output ? options->output : pattern);
    if (options->flight_output)
        set_output("GPUPROF_FLIGHT_OUTPUT", options->flight_output);
    if (options->prometheus)
        set_path("GPUPROF_PROMETHEUS", options->prometheus, pattern);
}

/* Appends to a variable that holds a list, so that the user's own items come first. */
static void add_item(const char *variable, const char *item)
{
    const char *items = getenv(variable);
    char *joined;
    if (asprintf(&joined, "%s%s%s", items ? items : "", items && *items ? ":" : "", item) < 0)
        cli_fail("out of memory");
    setenv(variable, joined, 1);
    free(joined);
}

/* The shim lies beside the library. */
static void set_preload(const char *library)
{
    char folder[PATH_MAX], shim[PATH_MAX + sizeof PRELOAD_FILE];
    profi_folder_of(library, folder);
    snprintf(shim, sizeof shim, "%s/" PRELOAD_FILE, folder);
    if (access(shim, R_OK) != 0)
        cli_fail(PRELOAD_FILE " is not beside " LIBRARY_FILE "; install both again");
    /* LD_PRELOAD cannot quote a space, but LD_LIBRARY_PATH needs no quotes for one. */
    bool has_space = strchr(shim, ' ');
    if (has_space)
        add_item("LD_LIBRARY_PATH", folder);
    add_item("LD_PRELOAD", has_space ? PRELOAD_FILE : shim);
    /* AddressSanitizer refuses to start if a library precedes it, though the shim is harmless. */
    add_item("ASAN_OPTIONS", "verify_asan_link_order=0");
}

static void set_injection(void)
{
    char library[PATH_MAX];
    if (!cli_find_library(library))
        cli_fail(LIBRARY_FILE " is not where this command was installed; install both again");
    setenv("CUDA_INJECTION64_PATH", library, 1);
    setenv("NVTX_INJECTION64_PATH", library, 1);
    set_preload(library);
}

int cli_run(int argc, char **argv)
{
    run_arguments wanted = read_arguments(argc, argv);
    static profi_settings settings;
    cli_check(profi_options_resolve(NULL, PROFI_SAY_NOTHING, &settings));
    set_outputs(&settings.options, wanted.program[0]);
    set_injection();

    cli_list list;
    cli_list_create(&list);
    profi_options_complain_of_unknown();
    /* By the wall clock, since a launcher may pass it on to other hosts. */
    set_number(PROFI_EPOCH_VARIABLE, profi_real_ns() + (uint64_t)profi_wall_offset_ns());

    int status;
    bool started = cli_run_program(wanted.program, &status);
    int error = errno;
    signal(SIGPIPE, SIG_IGN); /* a closed stderr must not change the exit code */
    cli_list_finish(&list, started && !wanted.quiet && profi_rank() <= 0, wanted.program[0]);
    if (!started) {
        fprintf(stderr, "gpuprof: error: %s cannot be run: %s\n",
                profi_path_label_of(wanted.program[0]).text, strerror(error));
        return error == ENOENT ? 127 : 126; /* as a shell does */
    }
    cli_exit_like(status);
}
