#include "core/process_info.h"

#include "core/clock.h"
#include "core/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long number_in(const char *variable)
{
    const char *text = secure_getenv(variable);
    char *end;
    long number = text ? strtol(text, &end, 10) : -1;
    return text && end != text && !*end && number < INT32_MAX ? number : -1;
}

int32_t profi_rank(void)
{
    /* Innermost first: torchrun is often started by mpirun, and that by Slurm. A batch script has
     * a task number too, so Slurm counts only inside a step. A RANK alone is somebody's own. */
    static const char *const launchers[][2] = {
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t i = 0; i < PROFI_COUNT(launchers); i++) {
        long rank = number_in(launchers[i][0]);
        bool is_launchers_own = strcmp(launchers[i][0], "RANK") != 0;
        if ((rank > 0 && is_launchers_own) || (rank >= 0 && number_in(launchers[i][1]) > 1))
            return (int32_t)rank;
    }
    return PROFI_NO_RANK;
}

profi_process_info profi_process_info_now(void)
{
    profi_process_info info = {
        .pid = (uint32_t)getpid(), .rank = profi_rank(), .wall_offset_ns = profi_wall_offset_ns()};
    gethostname(info.host, sizeof info.host - 1);
    snprintf(info.program, sizeof info.program, "%s", program_invocation_short_name);
    int file = profi_open("/proc/sys/kernel/random/boot_id", O_RDONLY, 0);
    if (file >= 0) {
        if (read(file, info.boot, sizeof "01234567-0123-0123-0123-0123456789ab" - 1) < 0)
            *info.boot = '\0';
        close(file);
    }
    return info;
}
