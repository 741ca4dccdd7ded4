#include "core/process_info.h"

#include "core/clock.h"
#include "core/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define BOOT_ID_BYTES (sizeof "01234567-0123-0123-0123-0123456789ab" - 1)

profi_process_info profi_process_info_now(void)
{
    profi_process_info info = {
        .pid = (uint32_t)getpid(), .rank = profi_rank(), .wall_offset_ns = profi_wall_offset_ns()};
    gethostname(info.host, sizeof info.host - 1);
    snprintf(info.program, sizeof info.program, "%s", program_invocation_short_name);
    if (!profi_file_read_at("/proc/sys/kernel/random/boot_id", 0, info.boot, BOOT_ID_BYTES))
        *info.boot = '\0';
    return info;
}
