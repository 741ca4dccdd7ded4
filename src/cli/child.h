#ifndef GPUPROF_CHILD_H
#define GPUPROF_CHILD_H

#include <stdbool.h>

/* Runs a program, passing on the signals that are sent to this process. False, with errno, if it
 * cannot be started. */
bool cli_run_program(char **arguments, int *wait_status);

/* Ends this process as the program ended. */
_Noreturn void cli_exit_like(int wait_status);

/* Calls a function in a process of its own, for one that may crash or exit. Gives its
 * wait status. */
int cli_call_apart(int (*function)(void *), void *argument);

#endif
