#ifndef GPUPROF_CLI_REPORT_H
#define GPUPROF_CLI_REPORT_H

#include <stdio.h>

/* What `gpuprof report` prints with no options. An error prints a message and exits. */
void cli_print_report(char *const *paths, int count, FILE *out);

#endif
