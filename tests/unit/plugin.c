/* A shared object with its own private copy of the library. */
#include <gpuprof.h>

__attribute__((visibility("default"))) const char *plugin_work(void);

/* Returns the error that a bad call gave. */
const char *plugin_work(void)
{
    prof_start("plugin", PROF_NO_STREAM);
    prof_record_uint("items", 1);
    prof_record_uint("calls", 1);
    prof_stop();
    return prof_last_error();
}
