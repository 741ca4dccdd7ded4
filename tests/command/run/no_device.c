/* When it is preloaded, the fake driver finds no device. */
#include "fake_gpu.h"

#define NO_DEVICE 100

__attribute__((constructor)) static void hide_devices(void)
{
    fake_fail("cuInit", NO_DEVICE, 0);
}
