// C++ that launches from templates, lambdas and the standard library's algorithms.
#include "gpu.h"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <vector>

namespace model
{
template <typename Number> struct layer {
    void forward(Number ns) const { LAUNCH(ns); }
};
} // namespace model

int main(int argc, char **)
{
    gpu_start();
    model::layer<int>().forward(10);
    model::layer<long>().forward(200);
    const std::vector<uint64_t> times(3, 5);
    const std::function<void(uint64_t)> work = [](uint64_t ns) { LAUNCH(ns); };
    std::for_each(times.begin(), times.end(), work);
    printf("%s %d main 15\n", __FILE__, __LINE__ + 1);
    std::for_each(times.begin(), times.end(), gpu_kernel);
    try {
        if (argc)
            throw std::runtime_error("the unwinder must leave exceptions alone");
    } catch (const std::runtime_error &) {
        LAUNCH(4000);
    }
    return 0;
}
