// Picks the tile size of a matrix product by measuring each, and explains the winner by its
// counters.
#include <gpuprof.h>

#include <cuda_runtime.h>

constexpr size_t n = 2048;

template <int Tile> __global__ void multiply(const float *a, const float *b, float *c)
{
    __shared__ float a_tile[Tile][Tile], b_tile[Tile][Tile];
    size_t x = threadIdx.x, y = threadIdx.y;
    size_t row = size_t{blockIdx.y} * Tile + y, column = size_t{blockIdx.x} * Tile + x;
    float sum = 0;
    for (size_t base = 0; base < n; base += Tile) {
        a_tile[y][x] = a[row * n + base + x];
        b_tile[y][x] = b[(base + y) * n + column];
        __syncthreads();
        for (int k = 0; k < Tile; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

template <int Tile> int launch(prof_stream stream, void *matrices)
{
    auto *a = static_cast<float *>(matrices);
    multiply<Tile>
        <<<dim3(n / Tile, n / Tile), dim3(Tile, Tile), 0, stream>>>(a, a + n * n, a + 2 * n * n);
    prof_record_uint("flops", 2 * n * n * n);
    return cudaGetLastError();
}

static double figure(const prof_sample *sample, const char *name)
{
    uint64_t whole = 0;
    double real = 0;
    const prof_counter *counter = prof_sample_find(sample, name);
    return prof_counter_uint(counter, &whole) == PROF_OK
               ? double(whole)
               : (prof_counter_double(counter, &real), real);
}

static void explain(prof_measurement winner)
{
    prof_sample *result;
    winner.metrics = "default";
    if (prof_measure(&winner, &result) != PROF_OK) {
        printf("\n%s wins; it has no counters: %s\n", winner.name, prof_last_error());
        return;
    }
    printf("\n%.0f MB read from DRAM, %.0f million instructions, %.0f%% theoretical occupancy\n",
           figure(result, "dram__bytes_read.sum") / 1e6,
           figure(result, "smsp__inst_executed.sum") / 1e6,
           figure(prof_sample_child(result, 0), "occupancy"));
    printf("%s wins; %s\n", winner.name, prof_sample_verdict(result));
    prof_sample_free(result);
}

int main()
{
    const struct {
        const char *name;
        prof_work launch;
    } variants[] = {{"tile 4", launch<4>},
                    {"tile 8", launch<8>},
                    {"tile 16", launch<16>},
                    {"tile 32", launch<32>}};

    void *matrices;
    cudaError_t error = cudaMalloc(&matrices, 3 * n * n * sizeof(float));
    if (error != cudaSuccess ||
        (error = cudaMemset(matrices, 0x3c, 3 * n * n * sizeof(float))) != cudaSuccess) {
        printf("This example needs a GPU: %s\n", cudaGetErrorString(error));
        return 77;
    }

    prof_measurement winner = {};
    double best_ns = 0;
    for (const auto &variant : variants) {
        prof_measurement measurement = prof_default_measurement();
        measurement.name = variant.name;
        measurement.launch = variant.launch;
        measurement.context = matrices;
        measurement.flush_l2 = 1;
        prof_sample *result;
        if (prof_measure(&measurement, &result) != PROF_OK) {
            printf("%-8s %s\n", variant.name, prof_last_error());
            continue;
        }
        double ns = figure(result, "median_ns");
        printf("%-8s %7.3f ms, noise %.1f%%, %5.0f GFLOP/s\n", variant.name, ns / 1e6,
               figure(result, "noise"), figure(result, "flops_per_second") / 1e9);
        if (!winner.launch || ns < best_ns) {
            winner = measurement;
            best_ns = ns;
        }
        prof_sample_free(result);
    }
    if (winner.launch)
        explain(winner);
    return winner.launch ? 0 : 1;
}
