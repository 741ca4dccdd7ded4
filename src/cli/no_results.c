/* Why `gpuprof run` has less to show than its user expects. */
#include "cli/cli.h"

#include "core/text.h"
#include "cuda/events.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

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

bool cli_warn_of_survivors(const char *variable)
{
    char setting[PATH_MAX + 64], *name = NULL;
    snprintf(setting, sizeof setting, "%s=%s", variable, getenv(variable));
    glob_t processes = {0};
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < processes.gl_pathc; i++)
        if (has_setting(processes.gl_pathv[i], setting) && !count++)
            first = processes.gl_pathv[i];
    if (first) {
        bool named = find_piece(first, "comm", '\n', "", &name);
        cli_warn("the program has ended, but %zu of its processes %s still running (%s%s, pid %s). "
                 "What they record from now on is not shown here; run `gpuprof report` on the "
                 "traces when they have ended",
                 count, count == 1 ? "is" : "are", count == 1 ? "" : "such as ",
                 profi_label_of(named ? strsep(&(char *){name}, "\n") : "?").text,
                 strrchr(first, '/') + 1);
    }
    free(name);
    globfree(&processes);
    return count > 0;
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
