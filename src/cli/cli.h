/* What the subcommands of `gpuprof` share. Errors here print a message and exit. */
#pragma once

#include "trace/trace.h"

#include <getopt.h>
#include <limits.h>
#include <signal.h>

enum {
    CLI_OK = 0,
    CLI_FINDING = 1, /* the command worked, and found a regression or a gap */
    CLI_ERROR = 2
};

/* Each gets the arguments from its own name on. */
int cli_run(int argc, char **argv);
int cli_report(int argc, char **argv);
int cli_export(int argc, char **argv);
int cli_diff(int argc, char **argv);
int cli_metrics(int argc, char **argv);
int cli_doctor(int argc, char **argv);

_Noreturn void cli_fail(const char *format, ...) PROFI_PRINTF(1);
void cli_warn(const char *format, ...) PROFI_PRINTF(1);

/* Fails with the library's last error. */
void cli_check(prof_status status);

/* getopt_long(), with -h and --help, which print `help`, and with errors that name the option. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options,
                    const char *help);

/* The values of options. Letter case and spaces around them do not matter. */
uint64_t cli_duration_ns(const char *option, const char *text); /* "2", "1.5s", "200 ms" */
double cli_number(const char *option, const char *text, double least, double most);  /* "5", "5%" */
size_t cli_choice(const char *option, const char *text, const char *const *choices); /* to NULL */

/* --from and --to. */
enum {
    CLI_FROM = 256,
    CLI_TO,
    CLI_FIRST_FREE_OPTION
};
#define CLI_WINDOW_OPTIONS                                                                         \
    {"from", required_argument, NULL, CLI_FROM},                                                   \
    {                                                                                              \
        "to", required_argument, NULL, CLI_TO                                                      \
    }
#define CLI_WINDOW_HELP                                                                            \
    "  --from TIME        leave out what began before this time, such as 2s or 150ms\n"            \
    "  --to TIME          leave out what began from this time on\n"

/* False if it is neither of them. */
bool cli_window_option(int option, prof_window *window);

/* Long walks over this trace show their progress, if stderr is a terminal. */
prof_trace *cli_open_trace(char *const *paths, int count, const prof_window *window);

/* After a walk: says on stderr if part of the trace is missing, or its times are approximate. */
void cli_warn_if_incomplete(prof_trace *trace);

/* A file that replaces its target only when it is complete. NULL or "-" is stdout. */
typedef struct {
    FILE *stream;
    const char *path;
} cli_output;

/* Refuses to replace a trace file. One may be open at a time. */
cli_output cli_output_open(const char *path);
void cli_output_commit(cli_output *output);

#define CLI_BOLD "\033[1m"
#define CLI_PLAIN "\033[0m"

/* Returns the escape sequence if `stream` is a terminal and NO_COLOR is unset, and otherwise "". */
const char *cli_style(FILE *stream, const char *escape);

/* What `gpuprof report` prints with no options. */
void cli_print_report(char *const *paths, int count, FILE *out);

/* Runs a program, passing on the signals that are sent to this process. False, with errno, if it
 * cannot be started. */
bool cli_run_program(char **arguments, int *wait_status);

/* A process that tells which signals were sent to the whole process group. All zero is none. */
typedef struct {
    pid_t pid;
    int channel;
} cli_witness;

cli_witness cli_witness_start(void);
bool cli_witness_saw(cli_witness witness, const siginfo_t *about);
void cli_witness_stop(cli_witness witness);

/* The file in which the program's processes list their traces and their failures. */
typedef struct {
    FILE *stream;
    char path[PATH_MAX]; /* absolute, since the program may change its folder */
} cli_list;

/* Creates the file, and names it in the environment. */
void cli_list_create(cli_list *list);

/* Removes the file, and warns of the failures in it. With `tells`, it also prints the report and
 * the names of the traces, or the reason why there are none. */
void cli_list_finish(cli_list *list, bool tells, char *program);

/* The processes that still run with this process's value of a variable. */
typedef struct {
    size_t count;
    char name[32], pid[16]; /* of one of them */
} cli_survivors;

/* Waits a moment for them to end, since many end as soon as they see that their parent has. */
cli_survivors cli_await_survivors(const char *variable);
void cli_warn_of_survivors(const cli_survivors *survivors);

/* For a program whose processes have all ended without starting a run. */
void cli_explain_no_trace(char *program);

/* Initialises the driver, which must be loaded. If that finds no GPU, `reason` says what to do. */
bool cli_lacks_devices(char reason[PROFI_MESSAGE_BYTES]);

/* Ends this process as the program ended. */
_Noreturn void cli_exit_like(int wait_status);

/* Calls a function in a process of its own, for one that may crash or exit. Gives its
 * wait status. */
int cli_call_apart(int (*function)(void *), void *argument);

/* Finds the shared library that belongs to this command, installed or in its build folder. */
bool cli_find_library(char path[PATH_MAX]);
