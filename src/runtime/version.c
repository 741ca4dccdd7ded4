#include <gpuprof.h>

int prof_version(void)
{
    return PROF_VERSION;
}
