/* Records a region for each "NANOSECONDS NAME" on stdin, where each ends with a NUL. */
#include "test_clock.h"

#include <gpuprof.h>

#include <err.h>
#include <stdlib.h>

int main(void)
{
    if (prof_init(NULL) != PROF_OK)
        errx(1, "%s", prof_last_error());
    char *order = NULL;
    for (size_t size = 0; getdelim(&order, &size, '\0', stdin) > 0;) {
        char *space;
        uint64_t ns = strtoull(order, &space, 10);
        prof_start(space + 1, PROF_NO_STREAM);
        prof_record_uint(space + 1, 2);
        test_clock_advance(ns);
        prof_stop();
    }
    free(order);
    return 0;
}
