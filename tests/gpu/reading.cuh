// Reading the library's results in a GPU test.
#pragma once

#include "harness.cuh"

#include <gpuprof.h>

#include <memory>

constexpr uint64_t absent = UINT64_MAX;

inline uint64_t value_of(const prof_sample *sample, const char *counter)
{
    uint64_t value = absent;
    prof_counter_uint(prof_sample_find(sample, counter), &value);
    return value;
}

// The first child whose name holds this text, and that has the counter if one is given.
inline const prof_sample *child_with(const prof_sample *parent, const char *text,
                                     const char *counter = nullptr)
{
    const prof_sample *child;
    for (size_t i = 0; (child = prof_sample_child(parent, i)) != nullptr; i++)
        if (strstr(prof_sample_name(child), text) && (!counter || prof_sample_find(child, counter)))
            break;
    return child;
}

class result
{
public:
    template <typename Read, typename... Arguments>
    explicit result(Read read, Arguments... arguments)
    {
        status = read(arguments..., &sample);
    }
    result(const result &) = delete;
    ~result() { prof_sample_free(sample); }
    uint64_t operator[](const char *counter) const { return value_of(sample, counter); }
    const prof_sample *child(size_t index) const { return prof_sample_child(sample, index); }

    prof_status status;
    prof_sample *sample = nullptr;
};

inline void require_nothing_lost()
{
    OK(prof_flush(nullptr));
    if (result(prof_read_health)["lost"] != 0)
        prof_report(PROF_REPORT_TEXT, stdout);
    REQUIRE_EQUAL(result(prof_read_health)["lost"], 0);
}

template <typename Change> void init_with(Change change)
{
    prof_options options = {};
    options.size = sizeof options;
    change(options);
    OK(prof_init(&options));
}

inline void spin_in_region(const char *name, cudaStream_t stream, uint64_t ns)
{
    gpuprof::scope region(name, stream);
    kernels::spin<<<1, 1, 0, stream>>>(ns);
}
