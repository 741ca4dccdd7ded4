/* Linked with the static library, this makes each region record both its events and ask the driver
 * about every step, so that the GPU benchmark can compare the two ways. */
#include "cuda/events.h"

__attribute__((constructor)) static void use_plain_events(void)
{
    profi_regions_use_plain_events = true;
}
