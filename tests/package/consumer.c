#include <gpuprof.h>

int main(void)
{
    prof_sample *totals;
    uint64_t items = 0;
    prof_start("work", PROF_NO_STREAM);
    prof_record_uint("items", 42);
    prof_stop();
    prof_status status = prof_read("work", &totals);
    prof_counter_uint(prof_sample_find(totals, "items.total"), &items);
    prof_sample_free(totals);
#ifdef GPUPROF_DISABLE
    return status == PROF_ERR_UNAVAILABLE && !totals ? 0 : 1;
#else
    return status == PROF_OK && items == 42 ? 0 : 1;
#endif
}
