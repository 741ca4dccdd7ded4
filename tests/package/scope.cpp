#include <gpuprof.h>

#include <stdexcept>

int main()
{
    const prof_name *inner;
    prof_name_register("inner", &inner);
    try {
        gpuprof::scope outer("outer");
        gpuprof::scope nested(inner, nullptr);
        throw std::runtime_error("leaves both scopes");
    } catch (const std::runtime_error &) {
    }
#ifdef GPUPROF_DISABLE
    return prof_stop();
#else
    prof_sample *last;
    prof_status status = prof_read_last("outer", &last);
    prof_sample_free(last);
    return status == PROF_OK && prof_stop() == PROF_ERR_STATE ? 0 : 1;
#endif
}
