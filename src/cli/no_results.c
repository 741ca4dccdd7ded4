/* Why `gpuprof run` has less to show than its user expects. */
#include "cli/cli.h"

#include "core/text.h"
#include "core/thread.h"
#include "cuda/events.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS (500 * PROFI_MS)
#define LOOK_PERIOD_NS (10 * PROFI_MS)

/* Reads a file of /proc/PID in pieces that end with `end`, and leaves the first piece that begins
 * with `prefix` in `*piece`. */
static bool find_piece(const char *folder, const char *file, char end, const char *prefix,
                       char **piece)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    bool found = false;
    for (size_t size = 0; stream && !found && getdelim(piece, &size, end, stream) > 0;)
        found = !strncmp(*piece, prefix, strlen(prefix));
    if (stream)
        fclose(stream);
    return found;
}

static bool has_setting(const char *folder, const char *setting)
{
    char *piece = NULL;
    bool found = find_piece(folder, "environ", '\0', setting, &piece);
    free(piece);
    return found;
}

static cli_survivors find_survivors(const char *setting)
{
    cli_survivors found = {0};
    glob_t processes = {0};
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const char *folder = processes.gl_pathv[i];
        if (!has_setting(folder, setting) || found.count++)
            continue;
        char *name = NULL;
        bool named = find_piece(folder, "comm", '\n', "", &name);
        snprintf(found.name, sizeof found.name, "%s", named ? strsep(&(char *){name}, "\n") : "?");
        snprintf(found.pid, sizeof found.pid, "%s", strrchr(folder, '/') + 1);
        free(name);
    }
    globfree(&processes);
    return found;
}

cli_survivors cli_await_survivors(const char *variable)
{
    char setting[PATH_MAX + 64];
    snprintf(setting, sizeof setting, "%s=%s", variable, getenv(variable));
    cli_survivors found;
    for (uint64_t since_ns = profi_real_ns();
         (found = find_survivors(setting)).count && profi_real_ns() - since_ns < PATIENCE_NS;)
        profi_sleep_ns(LOOK_PERIOD_NS);
    return found;
}

void cli_warn_of_survivors(const cli_survivors *survivors)
{
    size_t count = survivors->count;
    cli_warn("the program has ended, but %zu of its processes %s still running (%s%s, pid %s). "
             "What they record from now on is not shown here; run `gpuprof report` on the "
             "traces when they have ended",
             count, count == 1 ? "is" : "are", count == 1 ? "" : "such as ",
             profi_label_of(survivors->name).text, survivors->pid);
}

static int explain(void *program)
{
    char reason[PROFI_MESSAGE_BYTES];
    profi_label name = profi_label_of(program);
    if (!profi_events_load(reason) || cli_lacks_devices(reason))
        cli_warn("no trace was written: no NVTX call of %s was seen, and CUDA cannot work here: %s",
                 name.text, reason);
    else
        cli_warn("no trace was written: %s used neither CUDA nor NVTX, or did so only where this "
                 "command's variables do not reach, as under sudo or in a container",
                 name.text);
    return CLI_OK;
}

void cli_explain_no_trace(char *program)
{
    if (cli_call_apart(explain, program) != 0)
        cli_warn("no trace was written, and the check of the driver crashed; run `gpuprof doctor`");
}
