/* Uses the parts of release 0.2.0's header that are compiled into the caller: the structs' layouts,
 * the enums' values and the inline calls. It must keep to what that header has. */
#include "../fakes/fake_gpu.h"

#include <gpuprof.h>

#include <err.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_NS UINT64_C(1000000)

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : errx(1, "line %d: %s; %s", __LINE__, #condition, prof_last_error()))
#define OK(call) REQUIRE((call) == PROF_OK)

static uint64_t uint_of(const prof_sample *sample, const char *counter)
{
    uint64_t value = 0;
    OK(prof_counter_uint(prof_sample_find(sample, counter), &value));
    return value;
}

/* Each struct is followed by bytes that a library must not take for newer fields. */
static void start_run(void)
{
    struct {
        prof_options options;
        char after[256];
    } given = {.options = {.size = sizeof(prof_options),
                           .kernels = PROF_ON,
                           .wait_ms = 60000,
                           .output = "program.gpuprof",
                           .flight_output = "flight.gpuprof",
                           .prometheus = "program.prom",
                           .prometheus_ms = 1000}};
    memset(given.after, 0xff, sizeof given.after);
    unlink(given.options.prometheus);
    OK(prof_init(&given.options));
}

static void step(const prof_name *layer, prof_stream stream)
{
    OK(prof_start("step", stream));
    OK(prof_start_registered(layer, PROF_NO_STREAM));
    fake_kernel(stream, "kernel", KERNEL_NS);
    OK(prof_stop());
    OK(prof_record_uint("items", 21));
    OK(prof_stop());
}

static void record_two_steps_and_pause_one(prof_stream stream)
{
    const prof_name *layer;
    OK(prof_name_register("layer", &layer));
    step(layer, stream);
    OK(prof_pause());
    step(layer, stream);
    OK(prof_start("begun while paused", stream));
    OK(prof_resume());
    OK(prof_stop());
    step(layer, stream);
    REQUIRE(prof_stop() == PROF_ERR_STATE);
}

static void check_steps(prof_sample *totals)
{
    REQUIRE(prof_sample_source(totals) == PROF_SOURCE_REGION);
    REQUIRE(prof_counter_type_of(prof_sample_find(totals, "calls")) == PROF_COUNTER_UNSIGNED_INT);
    REQUIRE(uint_of(totals, "calls") == 2);
    REQUIRE(uint_of(totals, "items.total") == 42);
    REQUIRE(uint_of(totals, "gpu_ns.total") == 2 * KERNEL_NS);
    prof_sample_free(totals);
}

static int launch(prof_stream stream, void *launches)
{
    ++*(int *)launches;
    fake_kernel(stream, "measured", KERNEL_NS);
    return 0;
}

static void measure(prof_stream stream)
{
    int launches = 0;
    struct {
        prof_measurement wanted;
        char after[256];
    } given = {.wanted = {.size = sizeof(prof_measurement),
                          .name = "tuning",
                          .launch = launch,
                          .context = &launches,
                          .stream = stream,
                          .max_ms = 1}};
    memset(given.after, 0xff, sizeof given.after);
    prof_sample *result;
    OK(prof_measure(&given.wanted, &result));
    REQUIRE(launches && !strcmp(prof_sample_name(result), "tuning"));
    REQUIRE(uint_of(result, "median_ns") == KERNEL_NS);
    prof_sample_free(result);
}

static void describe_a_counter(void)
{
    struct {
        prof_counter_info info;
        uint64_t after;
    } taken = {.after = UINT64_MAX};
    OK(prof_counter_describe(0, &taken.info));
    REQUIRE(*taken.info.name && *taken.info.category && taken.after == UINT64_MAX);
}

int main(void)
{
    fake_use_device(0);
    prof_stream stream = fake_stream_create();
    start_run();
    record_two_steps_and_pause_one(stream);
    prof_sample *totals;
    OK(prof_read("step", &totals));
    check_steps(totals);
    REQUIRE(prof_read("begun while paused", &totals) == PROF_ERR_NOT_FOUND);
    measure(stream);
    describe_a_counter();
    OK(prof_flight_save(NULL));
    OK(prof_shutdown());
    REQUIRE(access("program.prom", R_OK) == 0);

    prof_trace *trace;
    OK(prof_trace_open(&(const char *){"program.gpuprof"}, 1, &(prof_window){0}, &trace));
    OK(prof_trace_read(trace, "step", &totals));
    check_steps(totals);
    prof_trace_close(trace);
    return 0;
}
