#include "runtime/api.h"
prof_status profi_flight_save(const char *path)
{
    (void)path;
    return PROF_ERR_STATE;
}
