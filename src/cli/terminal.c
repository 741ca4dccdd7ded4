/* Messages, colour and progress. */
#include "cli/cli.h"

#include "core/text.h"
#include "core/thread.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define QUIET_NS (500 * PROFI_MS)

static bool progress_is_shown;

const char *cli_style(FILE *stream, const char *escape)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool plain = (no_colour && *no_colour) || (terminal && !strcmp(terminal, "dumb"));
    return !plain && isatty(fileno(stream)) ? escape : "";
}

static void clear_progress(void)
{
    if (progress_is_shown)
        fputs("\r                    \r", stderr);
    progress_is_shown = false;
}

__attribute__((format(printf, 3, 0))) static void say(const char *colour, const char *kind,
                                                      const char *format, va_list arguments)
{
    clear_progress();
    fprintf(stderr, "gpuprof: %s%s:%s ", cli_style(stderr, colour), kind,
            cli_style(stderr, CLI_PLAIN));
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("\033[1;31m", "error", format, arguments);
    va_end(arguments);
    exit(CLI_ERROR);
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("\033[1;33m", "warning", format, arguments);
    va_end(arguments);
}

void cli_check(prof_status status)
{
    if (status != PROF_OK)
        cli_fail("%s", prof_last_error());
}

static void show_progress(double share)
{
    static uint64_t next_ns;
    uint64_t now_ns = profi_real_ns();
    if (share >= 1) {
        clear_progress();
    } else if (!next_ns) {
        next_ns = now_ns + QUIET_NS;
    } else if (now_ns >= next_ns) {
        fprintf(stderr, "\rgpuprof: %3.0f%%", 100 * share);
        progress_is_shown = true;
        next_ns = now_ns + 100 * PROFI_MS;
    }
}

prof_trace *cli_open_trace(char *const *paths, int count, const prof_window *window)
{
    prof_trace *trace;
    cli_check(prof_trace_open((const char *const *)paths, (size_t)count, window, &trace));
    if (isatty(STDERR_FILENO))
        trace->progress = show_progress;
    return trace;
}

void cli_warn_if_incomplete(prof_trace *trace)
{
    const profi_source_state *source = &profi_trace_state(trace)->sources[PROFI_SOURCE_TRACE];
    if (!source->warning)
        return;
    clear_progress();
    fprintf(stderr, "gpuprof: %swarning:%s ", cli_style(stderr, "\033[1;33m"),
            cli_style(stderr, CLI_PLAIN));
    profi_write_plain(stderr, source->reason);
    fputc('\n', stderr);
}
