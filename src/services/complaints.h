/* One line on stderr for each GPUPROF_* variable that cannot be honoured. */
#pragma once

#include "services/service.h"

/* Says it once for each variable, in a process and its forks, or in all the processes
 * of one `gpuprof run`. */
void profi_complain(const char *variable, const char *message);

/* With the last error, if a variable asked for the service that has just failed to prepare. */
void profi_complain_of_service(const profi_request *request, int service);

/* Of the sources that variables asked for, after a start, or with NULL at the run's end. Takes the
 * run's lock. */
void profi_complain_of_sources(profi_run *run, const profi_request *request);
