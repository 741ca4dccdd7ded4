#ifndef GPUPROF_LIBRARY_PATH_H
#define GPUPROF_LIBRARY_PATH_H

#include <limits.h>
#include <stdbool.h>

/* Finds the shared library that belongs to this command, installed or in its build folder. */
bool cli_find_library(char path[PATH_MAX]);

#endif
