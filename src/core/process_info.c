#include "core/process_info.h"

#include "core/clock.h"
#include "core/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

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
