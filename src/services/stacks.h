#pragma once

#include "services/run.h"

/* Gives the native frames recorded so far their functions and lines. Call it before a view that
 * shows lines. It needs the run's lock, and releases it while it reads binaries. */
void profi_run_name_frames(profi_run *run);
