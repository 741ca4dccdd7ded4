/* Built twice, with the same code on different lines. */
#include "gpu.h"

void plugin_work(uint64_t ns);
void plugin_work(uint64_t ns)
{
#ifndef SECOND
    volatile char room[512] = {0};
    LAUNCH(ns + (uint64_t)room[0]);
#else
    volatile char room[768] = {0};
    LAUNCH(ns + (uint64_t)room[0]);
#endif
}
