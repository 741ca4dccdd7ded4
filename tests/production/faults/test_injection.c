/* Fails each allocation, each use of a file and each call to the GPU's libraries in turn, each time
 * in a new process. Usage: test_injection [N], to try only one failure in N. */
#include "checks.h"
#include "child.h"
#include "fake_gpu.h"
#include "injector.h"
#include "judge.h"
#include "random.h"
#include "scenarios.h"

#include <dirent.h>
#include <unistd.h>

static int stride = 1;

/* What the next child does. */
static void (*scenario)(void);
static fault next_fault;
static const char **struck; /* shared */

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
    int files = count_entries("/proc/self/fd");
    fault_arm(next_fault);
    scenario();
    *struck = fault_disarm();
    check_written_trace();
    assert_int_equal(count_entries("/proc/self/fd"), files);
    AWAIT(!library_thread_count());
}

static void play_in_child(void)
{
    if (scenario == scenario_run) {
        scratch_clear();
        /* An older trace, which has to be moved aside. */
        FILE *older = fopen(scratch_path("run.gpuprof"), "w");
        assert_true(older && fputs("older", older) >= 0 && !fclose(older));
    }
    int code = child_wait(child_start(play));
    if (code && getenv("GO_ON")) {
        fprintf(stderr, "\nCODE %d after %d lasting %d\n", code, next_fault.after,
                next_fault.lasting);
        *struck = "?";
        return;
    }
    if (code)
        fail_msg("exit code %d, with a fault after %d calls%s", code, next_fault.after,
                 next_fault.lasting ? " that lasts" : "");
}

static void learn(void (*wanted)(void))
{
    scenario = wanted;
    judge_forget();
    next_fault = (fault){FAULT_NONE};
    play_in_child();
    judge_has_learnt();
}

static void sweep(fault_kind kind, bool lasting, int step)
{
    uint64_t seed = random_seed(kind);
    int tried = 0, first_device = 0;
    for (int after = (int)random_below(&seed, (uint64_t)step);; after += step, tried++) {
        /* Reading a trace starts no thread and leaves no state, so it needs no new process. */
        next_fault = (fault){kind, after, lasting};
        (scenario == scenario_saved_trace ? play : play_in_child)();
        if (!*struck)
            break;
        /* The same few calls describe each of the fake's many devices. */
        if (step == 1 && !strcmp(*struck, "cuDeviceGetName")) {
            if (!first_device)
                first_device = after;
            else if (after - first_device < FAKE_DEVICES)
                after += (after - first_device) * (FAKE_DEVICES - 3);
        }
    }
    assert_true(tried > 0);
    print_message("%d %s failures\n", tried, lasting ? "lasting" : "single");
}

static void sweep_memory(void)
{
    sweep(FAULT_MEMORY, false, stride);
    sweep(FAULT_MEMORY, true, 3 * stride);
}

static void sweep_files(void)
{
    sweep(FAULT_FILE, false, 1);
    sweep(FAULT_FILE, true, 1);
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
    sweep_memory();
}

static void a_run_survives_each_failed_write(UNUSED_STATE)
{
    learn(scenario_run);
    sweep_files();
}

static void a_run_survives_each_failed_gpu_call(UNUSED_STATE)
{
    learn(scenario_run);
    sweep(FAULT_GPU, false, stride);
}

static void reading_a_trace_survives_each_failed_allocation(UNUSED_STATE)
{
    learn_saved_trace();
    sweep_memory();
}

static void reading_a_trace_survives_each_failed_read_and_write(UNUSED_STATE)
{
    learn_saved_trace();
    sweep_files();
}

static void the_tools_survive_each_failed_allocation(UNUSED_STATE)
{
    learn(scenario_tools);
    sweep_memory();
}

static void the_tools_survive_each_failed_gpu_call(UNUSED_STATE)
{
    learn(scenario_tools);
    sweep(FAULT_GPU, false, stride);
}

int main(int argc, char **argv)
{
    stride = argc > 1 ? atoi(argv[1]) : 1;
    if (stride < 1) {
        fputs("usage: test_injection [N], to try one failure in N\n", stderr);
        return 2;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    struck = shared_memory(sizeof *struck);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_survives_each_failed_allocation),
        cmocka_unit_test(a_run_survives_each_failed_write),
        cmocka_unit_test(a_run_survives_each_failed_gpu_call),
        cmocka_unit_test(reading_a_trace_survives_each_failed_allocation),
        cmocka_unit_test(reading_a_trace_survives_each_failed_read_and_write),
        cmocka_unit_test(the_tools_survive_each_failed_allocation),
        cmocka_unit_test(the_tools_survive_each_failed_gpu_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
