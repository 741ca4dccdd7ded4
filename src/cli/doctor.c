#include "cli/cli.h"

#include "core/text.h"
#include "cuda/events.h"
#include "cuda/gauges.h"
#include "cuda/metrics.h"
#include "cuda/tracing.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_DEVICE 100 /* CUDA_ERROR_NO_DEVICE */
#define CAP_SYS_ADMIN_BIT (UINT64_C(1) << 21)
#define CAP_PERFMON_BIT (UINT64_C(1) << 38)

static const char help[] =
    "usage: gpuprof doctor\n"
    "\n"
    "Shows the driver, GPUs, CUPTI and permissions that were found, and the remedy for each gap.\n"
    "Exits 1 if there is a gap.\n"
    "\n"
    "Example:\n"
    "  GPUPROF_CUPTI_PATH=/opt/cuda/lib64/libcupti.so.13 gpuprof doctor\n";

static int say(bool fine, const char *topic, const char *format, ...) PROFI_PRINTF(3);
static int say(bool fine, const char *topic, const char *format, ...)
{
    char text[2 * PROFI_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%s%-4s%s %-12s ", cli_style(stdout, fine ? "\033[32m" : "\033[1;31m"),
           fine ? "ok" : "GAP", cli_style(stdout, CLI_PLAIN), topic);
    profi_write_plain(stdout, text);
    putchar('\n');
    return fine ? CLI_OK : CLI_FINDING;
}

static int check_library(void)
{
    char path[PATH_MAX];
    bool found = cli_find_library(path);
    return say(found, "library", "%s",
               found ? path
                     : LIBRARY_FILE " is missing, so `gpuprof run` cannot work; install it again");
}

bool cli_lacks_devices(char reason[PROFI_MESSAGE_BYTES])
{
    int error = profi_driver_initialise();
    snprintf(reason, PROFI_MESSAGE_BYTES, "%s (CUDA error %d); %s",
             error && error != NO_DEVICE ? "the driver does not start"
                                         : "the driver finds no device",
             error,
             error == NO_DEVICE
                 ? "check CUDA_VISIBLE_DEVICES, and that nvidia-smi lists a GPU"
                 : "check that nvidia-smi works, and that the kernel module matches the driver");
    return error || !profi_device_count();
}

static int check_devices(void)
{
    char reason[PROFI_MESSAGE_BYTES];
    if (!profi_events_load(reason))
        return say(
            false, "driver",
            "%s. Host timing, NVTX and reading traces work; GPU timing needs NVIDIA's driver, "
            "and in a container, `--gpus all`",
            reason);
    say(true, "driver", "%s", reason);
    if (cli_lacks_devices(reason))
        return say(false, "devices", "%s", reason);
    for (uint32_t i = 0; i < profi_device_count(); i++) {
        profi_device_identity device = profi_device_identify(i);
        say(true, "device", "%u: %s, compute capability %u.%u, %s", i, device.name,
            (unsigned)device.properties[PROFI_CAPABILITY_MAJOR],
            (unsigned)device.properties[PROFI_CAPABILITY_MINOR], device.uuid);
    }
    return CLI_OK;
}

static int check_cupti(void)
{
    char reason[PROFI_MESSAGE_BYTES];
    if (!profi_events_load(reason)) {
        bool found = profi_metrics_load() == PROF_OK;
        return say(found, "CUPTI", "%s",
                   found ? "found; it can list metrics, but needs the driver to trace"
                         : prof_last_error());
    }
    profi_recorder *recorder = profi_recorder_create(PROFI_MIB, PROFI_MIB);
    bool traces =
        recorder && profi_tracing_load(reason) &&
        profi_tracing_start((profi_tracing_settings){.budget_bytes = PROFI_MIB}, recorder, reason);
    profi_tracing_end_records();
    profi_tracing_stop();
    profi_recorder_release(recorder);
    return say(traces, "CUPTI", "%s", reason);
}

/* The number after a key in a file of /proc, or -1. */
static int64_t number_after(const char *path, const char *key, int base)
{
    char line[256];
    int64_t number = -1;
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, key, strlen(key)))
            number = (int64_t)strtoull(line + strlen(key), NULL, base);
    if (file)
        fclose(file);
    return number;
}

static int check_permission(void)
{
    int64_t admin_only = number_after("/proc/driver/nvidia/params", "RmProfilingAdminOnly:", 10);
    uint64_t capabilities = (uint64_t)number_after("/proc/self/status", "CapEff:", 16);
    if (admin_only < 0)
        return say(true, "permissions",
                   "tracing needs none; there is no driver setting to tell about counters");
    if (!admin_only || capabilities & (CAP_SYS_ADMIN_BIT | CAP_PERFMON_BIT))
        return say(true, "permissions", "hardware counters are open to %s",
                   admin_only ? "this user" : "all users");
    return say(
        false, "permissions",
        "tracing works, but hardware counters are for administrators; run with "
        "CAP_SYS_ADMIN, or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0");
}

static int check_counters(void)
{
    char reason[PROFI_MESSAGE_BYTES], chip[PROFI_CHIP_BYTES];
    if (!profi_events_load(reason) || profi_driver_initialise())
        return CLI_OK; /* that gap has been shown */
    bool fine = profi_metrics_load() == PROF_OK && profi_chip_of(0, chip) == PROF_OK;
    int result = say(fine, "counters", "%s", fine ? chip : prof_last_error());
    fine = profi_nvml_load() == PROF_OK;
    return result | say(fine, "NVML", "%s",
                        fine ? "power, energy and clocks can be sampled" : prof_last_error());
}

typedef struct {
    const char *topic;
    int (*run)(void);
} check;

static int run_check(void *which)
{
    return ((const check *)which)->run();
}

int cli_doctor(int argc, char **argv)
{
    while (cli_next_option(argc, argv, "", (const struct option[]){{0}}, help) != -1)
        ;
    if (optind < argc)
        cli_fail("`gpuprof doctor` takes no arguments");
    check checks[] = {{"library", check_library},
                      {"driver", check_devices},
                      {"CUPTI", check_cupti},
                      {"permissions", check_permission},
                      {"counters", check_counters}};
    int result = CLI_OK;
    for (size_t i = 0; i < PROFI_COUNT(checks); i++) {
        int status = cli_call_apart(run_check, &checks[i]);
        if (WIFSIGNALED(status))
            say(false, checks[i].topic,
                "the check crashed (%s); try another version of CUPTI or the driver",
                strsignal(WTERMSIG(status)));
        result |= status ? CLI_FINDING : CLI_OK;
    }
    return result;
}
