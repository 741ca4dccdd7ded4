// The C++ part of the header. It also compiles as CUDA, and with GPUPROF_DISABLE.
#include <gpuprof.h>

#include <stdexcept>
#include <utility>

static void count_release(void *, void *releases)
{
    ++*static_cast<int *>(releases);
}

static gpuprof::buffer counted_buffer(int *releases)
{
    gpuprof::buffer made;
    prof_buffer_create(made.out());
    prof_buffer_adopt(made.get(), releases, sizeof *releases, count_release, releases);
    return made;
}

static bool owners_free_once()
{
    int releases = 0;
    {
        gpuprof::buffer first = counted_buffer(&releases);
        gpuprof::buffer second = std::move(first);
        gpuprof::buffer &same = second;
        second = std::move(same);
        if (releases != 0)
            return false;
        second = counted_buffer(&releases);
        prof_buffer_create(second.out());
        if (releases != 2)
            return false;
        second = counted_buffer(&releases);
    }
    return releases == 3;
}

int main()
{
    prof_options options = prof_default_options();
    options.kernels = PROF_OFF;
    const prof_name *inner;
    if (prof_init(&options) != PROF_OK || prof_name_register("inner", &inner) != PROF_OK)
        return 1;
    try {
        gpuprof::scope outer("outer");
        gpuprof::scope nested(inner, nullptr);
        throw std::runtime_error("leaves both scopes");
    } catch (const std::runtime_error &) {
    }
#ifdef UNNAMED
    gpuprof::scope("closes at once");
#endif
    gpuprof::sample last;
    gpuprof::timer timer;
    gpuprof::interval interval;
    gpuprof::trace trace;
    bool works = prof_timer_create(timer.out()) == PROF_OK &&
                 prof_interval_create("outer", interval.out()) == PROF_OK &&
                 prof_read_last("outer", last.out()) == PROF_OK && last && !trace &&
                 prof_stop() == PROF_ERR_STATE && owners_free_once();
#ifdef GPUPROF_DISABLE
    works = !works && !last && prof_stop() == PROF_OK;
#endif
    return works && prof_default_measurement().size == sizeof(prof_measurement) ? 0 : 1;
}
