#include <gpuprof.h>

int main(void)
{
    double items = 0;
    prof_options options = prof_default_options();
    options.events = PROF_OFF;
    prof_init(&options);
    prof_start("work", PROF_NO_STREAM);
    prof_record_uint("items", 42);
    prof_stop();
    prof_status status = prof_read_value("work", "items.total", &items);
#ifdef GPUPROF_DISABLE
    return status == PROF_ERR_UNAVAILABLE && items == 0 ? 0 : 1;
#else
    return status == PROF_OK && items == 42 && prof_version() == PROF_VERSION ? 0 : 1;
#endif
}
