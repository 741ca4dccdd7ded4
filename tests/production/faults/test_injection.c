/* Fails each allocation, each use of a file and each call to the GPU's libraries in turn.
 * Usage: test_injection [N [PATTERN]], to try one failure in N, in the tests that match. */
#include "checks.h"
#include "child.h"
#include "fake_gpu.h"
#include "injector.h"
#include "judge.h"
#include "random.h"
#include "scenarios.h"

#include <dirent.h>
#include <unistd.h>

/* A lasting failure differs little from the one before it. */
#define LASTING_STRIDE 7

static int stride = 1;

/* What the next child does. */
static void (*scenario)(void);
static struct {
    fault fault;
    const char *struck;
} * turn; /* shared */

static int count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    assert_non_null(entries);
    int count = 0;
    while (readdir(entries))
        count++;
    closedir(entries);
    return count;
}

/* Leaks of memory are for LeakSanitizer, when this process exits. */
static void play(void)
{
    if (scenario == scenario_stacks)
        start_unwinder();
    int files = count_entries("/proc/self/fd");
    if (scenario == scenario_counters)
        start_run_for_counters();
    fault_arm(turn->fault);
    scenario();
    turn->struck = fault_disarm();
    check_written_files();
    assert_int_equal(count_entries("/proc/self/fd"), files);
    if (scenario != scenario_saved_trace)
        AWAIT(!library_thread_count());
}

static void in_child(void (*run)(void))
{
    if (scenario != scenario_saved_trace) {
        scratch_clear();
        FILE *older = fopen(scratch_path("run.gpuprof"), "w");
        assert_true(older && fputs(OLDER_FILE, older) >= 0 && !fclose(older));
    }
    int code = child_wait(child_start(run));
    if (code)
        fail_msg("exit code %d, with a%s failure after %d calls", code,
                 turn->fault.lasting ? " lasting" : "", turn->fault.after);
}

static void learn(void (*wanted)(void))
{
    if (wanted == scenario_counters && !HAS_COUNTERS)
        skip();
    scenario = wanted;
    judge_forget();
    turn->fault = (fault){FAULT_NONE};
    in_child(play);
    judge_has_learnt();
}

/* The same few calls describe each of the fake's many devices, so most of those are passed over. */
static int calls_to_skip(int *first_device)
{
    if (stride > 1 || strcmp(turn->struck, "cuDeviceGetName") != 0)
        return 0;
    *first_device = *first_device ? *first_device : turn->fault.after;
    int calls_each = turn->fault.after - *first_device;
    return calls_each < FAKE_DEVICES ? calls_each * (FAKE_DEVICES - 3) : 0;
}

static void sweep_from_here(void)
{
    fault *next = &turn->fault;
    int step = next->lasting ? LASTING_STRIDE * stride : stride;
    if (next->kind == FAULT_FILE) /* these are few */
        step = 1 + stride / 5;
    uint64_t seed = random_seed(next->kind);
    int tried = 0, first_device = 0;
    for (next->after = (int)random_below(&seed, (uint64_t)step);; tried++) {
        if (scenario == scenario_saved_trace)
            play();
        else
            in_child(play);
        if (!turn->struck)
            break;
        next->after += step + calls_to_skip(&first_device);
    }
    assert_true(tried > 0 || step > 1);
    print_message("%d %s failures\n", tried, next->lasting ? "lasting" : "single");
}

/* Reading a trace starts no thread and leaves no state, so one child does all of its turns. */
static void sweep(fault_kind kind)
{
    for (int lasting = 0; lasting <= (kind != FAULT_GPU); lasting++) {
        turn->fault = (fault){kind, .lasting = lasting};
        if (scenario == scenario_saved_trace)
            in_child(sweep_from_here);
        else
            sweep_from_here();
    }
}

static void learn_saved_trace(void)
{
    learn(scenario_run);
    assert_int_equal(rename(scratch_path("run.gpuprof"), scratch_path("saved.gpuprof")), 0);
    learn(scenario_saved_trace);
}

static void a_run_survives_each_failed_allocation(UNUSED_STATE)
{
    learn(scenario_run);
    sweep(FAULT_MEMORY);
}

static void a_run_survives_each_failed_write(UNUSED_STATE)
{
    learn(scenario_run);
    sweep(FAULT_FILE);
}

static void a_run_survives_each_failed_gpu_call(UNUSED_STATE)
{
    learn(scenario_run);
    sweep(FAULT_GPU);
}

static void serving_survives_each_failed_allocation(UNUSED_STATE)
{
    learn(scenario_serving);
    sweep(FAULT_MEMORY);
}

static void serving_survives_each_failed_write(UNUSED_STATE)
{
    learn(scenario_serving);
    sweep(FAULT_FILE);
}

static void reading_a_trace_survives_each_failed_allocation(UNUSED_STATE)
{
    learn_saved_trace();
    sweep(FAULT_MEMORY);
}

static void reading_a_trace_survives_each_failed_read_and_write(UNUSED_STATE)
{
    learn_saved_trace();
    sweep(FAULT_FILE);
}

static void the_tools_survive_each_failed_allocation(UNUSED_STATE)
{
    learn(scenario_tools);
    sweep(FAULT_MEMORY);
}

static void the_tools_survive_each_failed_gpu_call(UNUSED_STATE)
{
    learn(scenario_tools);
    sweep(FAULT_GPU);
}

static void stacks_survive_each_failed_allocation(UNUSED_STATE)
{
    learn(scenario_stacks);
    sweep(FAULT_MEMORY);
}

static void counters_survive_each_failed_allocation(UNUSED_STATE)
{
    learn(scenario_counters);
    sweep(FAULT_MEMORY);
}

static void counters_survive_each_failed_gpu_call(UNUSED_STATE)
{
    learn(scenario_counters);
    sweep(FAULT_GPU);
}

int main(int argc, char **argv)
{
    fake_cupti_pose_as(FAKE_CUPTI_RESTARTABLE);
    stride = argc > 1 ? atoi(argv[1]) : 1;
    if (stride < 1) {
        fputs("usage: test_injection [N [PATTERN]]\n", stderr);
        return 2;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    turn = shared_memory(sizeof *turn);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_survives_each_failed_allocation),
        cmocka_unit_test(a_run_survives_each_failed_write),
        cmocka_unit_test(a_run_survives_each_failed_gpu_call),
        cmocka_unit_test(serving_survives_each_failed_allocation),
        cmocka_unit_test(serving_survives_each_failed_write),
        cmocka_unit_test(reading_a_trace_survives_each_failed_allocation),
        cmocka_unit_test(reading_a_trace_survives_each_failed_read_and_write),
        cmocka_unit_test(the_tools_survive_each_failed_allocation),
        cmocka_unit_test(the_tools_survive_each_failed_gpu_call),
        cmocka_unit_test(stacks_survive_each_failed_allocation),
        cmocka_unit_test(counters_survive_each_failed_allocation),
        cmocka_unit_test(counters_survive_each_failed_gpu_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
