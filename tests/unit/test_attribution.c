/* Random programs on several threads and devices, against a naive model of who owns what. */
#include "checks.h"
#include "fake_gpu.h"
#include "puppets.h"
#include "random.h"
#include "test_clock.h"

#include "core/base.h"

#define THREADS 5
#define DEVICES 3
#define NAMES 4
#define DEEPEST 5
#define STEPS 1500
#define MOST_NODES 6

static const char *const names[NAMES] = {"a", "b", "c", "d"};

typedef struct {
    size_t name;
    uint64_t start_ns, gpu_ns, other_ns, operations, first_ns, last_ns;
} model_instance;

typedef struct {
    uint64_t calls, outermost, host_ns, gpu_ns, most_gpu_ns, other_ns, operations, span_ns;
} model_totals;

static struct {
    model_instance open[THREADS][DEEPEST];
    size_t depth[THREADS];
    model_totals totals[NAMES];
    uint64_t device_ns[DEVICES];
} model;

static void do_start(void *name)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
}

static void do_stop(void *unused)
{
    (void)unused;
    assert_ok(prof_stop());
}

static void do_launch(void *call)
{
    fake_use_device(0);
    fake_launch(call);
}

static void start(size_t thread, size_t name)
{
    puppet_do(thread, do_start, (void *)names[name]);
    model.open[thread][model.depth[thread]++] =
        (model_instance){name, test_clock_now(), .first_ns = UINT64_MAX};
}

static void stop(size_t thread)
{
    puppet_do(thread, do_stop, NULL);
    const model_instance *instance = &model.open[thread][--model.depth[thread]];
    model_totals *totals = &model.totals[instance->name];
    totals->calls++;
    for (size_t outer = 0; outer < model.depth[thread]; outer++)
        if (model.open[thread][outer].name == instance->name)
            return;
    totals->outermost++;
    totals->host_ns += test_clock_now() - instance->start_ns;
    totals->gpu_ns += instance->gpu_ns;
    totals->most_gpu_ns = PROFI_MAX(totals->most_gpu_ns, instance->gpu_ns);
    totals->other_ns += instance->other_ns;
    totals->operations += instance->operations;
    totals->span_ns += instance->operations ? instance->last_ns - instance->first_ns : 0;
}

static void credit(size_t thread, const fake_operation *operation)
{
    uint64_t ns = operation->end - operation->start;
    model.device_ns[operation->device] += ns;
    for (size_t other = 0; other < THREADS; other++) {
        for (model_instance *open = model.open[other];
             open < model.open[other] + model.depth[other]; open++) {
            open->other_ns += model.depth[thread] ? 0 : ns;
            if (other != thread)
                continue;
            open->gpu_ns += ns;
            open->operations++;
            open->first_ns = PROFI_MIN(open->first_ns, operation->start);
            open->last_ns = PROFI_MAX(open->last_ns, operation->end);
        }
    }
}

static void launch(size_t thread, uint64_t *seed, uint32_t correlation)
{
    static const char *const functions[] = {"cuLaunchKernel", "cuMemcpyAsync", "cuMemcpyPeer",
                                            "cuMemsetD8Async"};
    fake_operation operations[MOST_NODES] = {0};
    size_t count = random_below(seed, 4) ? 1 : 1 + random_below(seed, MOST_NODES);
    for (size_t i = 0; i < count; i++) {
        uint64_t start_ns = test_clock_wall(test_clock_now() + random_below(seed, 5000));
        operations[i] = (fake_operation){(fake_kind)random_below(seed, PROFI_COUNT(functions)),
                                         names[random_below(seed, NAMES)],
                                         .has_times = true,
                                         .start = start_ns,
                                         .end = start_ns + random_below(seed, 900),
                                         .device = (uint32_t)random_below(seed, DEVICES)};
        credit(thread, &operations[i]);
    }
    const char *function = count > 1 ? "cuGraphLaunch" : functions[operations->kind];
    puppet_do(thread, do_launch,
              &(fake_call){function, NULL, operations, count, .correlation = correlation});
}

static void play(uint64_t seed)
{
    uint32_t correlation = UINT32_MAX - 1000; /* it wraps on the way */
    for (int step = 0; step < STEPS; step++) {
        size_t thread = random_below(&seed, THREADS);
        uint64_t action = random_below(&seed, 100);
        test_clock_advance(1 + random_below(&seed, 100));
        if (action < 22 && model.depth[thread] < DEEPEST)
            start(thread, random_below(&seed, NAMES));
        else if (action < 50 && model.depth[thread])
            stop(thread);
        else if (action < 99)
            launch(thread, &seed, correlation += 14);
        else
            assert_ok(prof_flush(NULL));
    }
    test_clock_advance(1);
    for (size_t thread = 0; thread < THREADS; thread++)
        while (model.depth[thread])
            stop(thread);
    puppets_end();
}

static void compare(const prof_sample *got, const model_totals *wanted)
{
    assert_int_equal(uint_of(got, "calls"), wanted->calls);
    assert_int_equal(uint_of(got, "host_ns.total"), wanted->host_ns);
    assert_int_equal(uint_of(got, "operations"), wanted->operations);
    assert_int_equal(uint_of(got, "gpu_ns.total"), wanted->gpu_ns);
    assert_int_equal(uint_of(got, "gpu_ns.count"), wanted->outermost);
    assert_int_equal(uint_of(got, "gpu_ns.max"), wanted->most_gpu_ns);
    assert_int_equal(uint_of(got, "gpu_span_ns.total"), wanted->span_ns);
    assert_int_equal(uint_of(got, "other_threads_gpu_ns.total"), wanted->other_ns);
    assert_int_equal(uint_of(got, "other_threads_gpu_ns.mean"),
                     (wanted->other_ns + wanted->outermost / 2) / wanted->outermost);
    assert_int_equal(uint_of(got, "lost"), 0);
}

static void attribution_follows_a_naive_model(UNUSED_STATE)
{
    for (unsigned round = 0; round < 20; round++) {
        memset(&model, 0, sizeof model);
        fake_cupti_behave((fake_cupti_behaviour){.shared_buffers = round % 2, .seed = round});
        assert_ok(prof_init(NULL));
        play(random_seed(round));
        for (size_t name = 0; name < NAMES; name++)
            compare(totals_of(names[name]), &model.totals[name]);
        for (size_t id = 0; id < DEVICES; id++) {
            const prof_sample *device = prof_sample_child(read_with(prof_read_devices), id);
            assert_int_equal(uint_of(device, "kernel_ns") + uint_of(device, "memcpy_ns") +
                                 uint_of(device, "memset_ns"),
                             model.device_ns[id]);
        }
        assert_ok(prof_shutdown());
    }
}

int main(void)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    const struct CMUnitTest tests[] = {TEST(attribution_follows_a_naive_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
