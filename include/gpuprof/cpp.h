/* For C++11 and later: a region that closes with its scope, and owners of the library's objects.
 * Nothing here throws. */
#ifndef GPUPROF_CPP_H
#define GPUPROF_CPP_H

#include "status.h"

/* This makes `gpuprof::scope("x");`, which closes at once, a warning. */
#if __GNUC__ >= 10 || (defined(__clang__) && __clang_major__ >= 10)
#define PROF_NEEDS_A_NAME [[nodiscard]]
#else
#define PROF_NEEDS_A_NAME
#endif

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++17-extensions"
#endif

namespace gpuprof
{
/* These flags change what the classes do, so files built with different ones must not share them.
 */
#if defined(GPUPROF_DISABLE)
inline namespace disabled
#elif defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
inline namespace per_thread_stream
#else
inline namespace legacy_stream
#endif
{

/** Opens a region, and closes it at the end of the C++ scope. */
class scope
{
public:
    PROF_NEEDS_A_NAME explicit scope(const char *name, prof_stream stream = PROF_NO_STREAM) noexcept
    {
        prof_start(name, stream);
    }
    PROF_NEEDS_A_NAME explicit scope(const prof_name *name,
                                     prof_stream stream = PROF_NO_STREAM) noexcept
    {
        prof_start_registered(name, stream);
    }
    ~scope() { prof_stop(); }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
};

/**
 * Owns an object that a call hands over, and frees it. It can be moved, and starts empty:
 *
 *     gpuprof::sample totals;
 *     prof_read("step", totals.out());
 *     prof_sample_find(totals.get(), "calls");
 */
template <class T> class owner
{
public:
    owner() noexcept = default;
    explicit owner(T *object) noexcept : held(object) {}
    owner(owner &&other) noexcept : held(other.release()) {}
    owner &operator=(owner &&other) noexcept
    {
        T *taken = other.release();
        *out() = taken;
        return *this;
    }
    ~owner() { destroy(held); }

    T *get() const noexcept { return held; }
    explicit operator bool() const noexcept { return held != nullptr; }

    /** Free the object, and return the place for a call to put the next one. */
    T **out() noexcept
    {
        destroy(release());
        return &held;
    }

    /** Give the object up to the caller, who must then free it. */
    T *release() noexcept
    {
        T *object = held;
        held = nullptr;
        return object;
    }

private:
    static void destroy(prof_sample *object) noexcept { prof_sample_free(object); }
    static void destroy(prof_timer *object) noexcept { prof_timer_destroy(object); }
    static void destroy(prof_buffer *object) noexcept { prof_buffer_destroy(object); }
    static void destroy(prof_interval *object) noexcept { prof_interval_destroy(object); }
    static void destroy(prof_trace *object) noexcept { prof_trace_close(object); }

    T *held = nullptr;
};

using sample = owner<prof_sample>;
using timer = owner<prof_timer>;
using buffer = owner<prof_buffer>;
using interval = owner<prof_interval>;
using trace = owner<prof_trace>;

} // namespace
} // namespace gpuprof

#ifdef __clang__
#pragma clang diagnostic pop
#endif
#undef PROF_NEEDS_A_NAME

#endif
