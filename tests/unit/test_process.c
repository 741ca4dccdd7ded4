/* Exit, fork, unloading and the search for CUPTI. Each scenario runs in a process of its own. */
#include "checks.h"
#include "fake_gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_CODE 3

static void region_with_kernel(const char *name)
{
    fake_use_device(0);
    prof_start(name, NULL);
    fake_kernel(NULL, "kernel", MS);
    prof_stop();
}

static void host_region(const char *name)
{
    prof_start(name, PROF_NO_STREAM);
    prof_stop();
}

static void region_at_exit(void)
{
    host_region("at exit");
}

static void plain_exit(void)
{
    atexit(region_at_exit);
    host_region("before CUDA");
    region_with_kernel("work");
}

static void exit_with_cupti_unused(void)
{
    host_region("idle");
}

static void exit_with_cupti_attached_late(void)
{
    prof_init(&(prof_options){.size = sizeof(prof_options), .kernels = PROF_OFF});
    region_with_kernel("early");
    prof_init(NULL);
    region_with_kernel("late");
}

static void cupti_chosen_early_and_loaded_late(void)
{
    prof_init(&(prof_options){
        .size = sizeof(prof_options), .kernels = PROF_OFF, .cupti_path = FAKE_CUPTI});
    prof_init(&(prof_options){.size = sizeof(prof_options), .kernels = PROF_OFF});
    prof_switch_kernels(PROF_ON);
    region_with_kernel("late");
}

static void exit_with_a_stuck_kernel(void)
{
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    fake_stream_hold(stream);
    prof_start("stuck", stream);
    fake_kernel(stream, "kernel", 1);
    prof_stop();
}

static void *record_for_ever(void *unused)
{
    for (;;) {
        region_with_kernel("endless");
        prof_flush(NULL);
    }
    return unused;
}

static void exit_under_threads(void)
{
    pthread_t thread;
    region_with_kernel("endless");
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, record_for_ever, NULL);
    sleep_ms(50);
}

static void fork_in_a_region(void)
{
    region_with_kernel("parent");
    prof_start("around", PROF_NO_STREAM);
#ifdef __SANITIZE_ADDRESS__
    sleep_ms(300); /* ASan's allocator stays locked in the child if another thread was in it */
#endif
    if (fork() == 0) {
        prof_start("child", NULL);
        prof_stop();
        exit(prof_stop());
    }
    int status;
    wait(&status);
    prof_stop();
    fprintf(stderr, "child status %d\n", status);
}

static void *register_for_ever(void *unused)
{
    for (const prof_name *name;;)
        prof_name_register("name", &name);
    return unused;
}

static void fork_while_names_are_registered(void)
{
    const prof_name *name;
    pthread_t thread;
    prof_name_register("name", &name);
    pthread_create(&thread, NULL, register_for_ever, NULL);
    int status = 0;
    for (int i = 0; i < 50 && !status; i++) {
        sleep_ms(1);
        if (fork() == 0) {
            alarm(20);
            _exit(prof_name_register("name", &name));
        }
        wait(&status);
    }
    fprintf(stderr, "child status %d\n", status);
}

static void *work_in_plugin(void *unused)
{
    const char *(*work)(void);
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    void *symbol = dlsym(plugin, "plugin_work");
    memcpy(&work, &symbol, sizeof work);
    fprintf(stderr, "plugin: %s\n", work());
    dlclose(plugin);
    return unused;
}

static void plugin_second(void)
{
    prof_start("outer", PROF_NO_STREAM);
    work_in_plugin(NULL);
    prof_stop();
}

static void plugin_first(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work_in_plugin, NULL);
    pthread_join(thread, NULL);
    prof_pause();
    host_region("paused");
    prof_resume();
    plugin_second();
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }
    SCENARIO(plain_exit),
    SCENARIO(exit_with_cupti_unused),
    SCENARIO(exit_under_threads),
    SCENARIO(exit_with_cupti_attached_late),
    SCENARIO(fork_in_a_region),
    SCENARIO(fork_while_names_are_registered),
    SCENARIO(exit_with_a_stuck_kernel),
    SCENARIO(plugin_first),
    SCENARIO(plugin_second),
    SCENARIO(cupti_chosen_early_and_loaded_late),
};

/* Returns what the scenario printed. */
static const char *output_of(const char *variables, const char *scenario)
{
    static char output[1 << 16];
    char command[1024];
    snprintf(command, sizeof command, "%s /proc/%d/exe %s 2>&1", variables, getpid(), scenario);
    FILE *pipe = popen(command, "r");
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    int status = pclose(pipe);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != EXIT_CODE)
        fail_msg("%s ended with status %d:\n%s", scenario, status, output);
    return output;
}

#define FOUND_CUPTI "GPUPROF_CUPTI_PATH=" FAKE_CUPTI
#define JSON FOUND_CUPTI " GPUPROF_REPORT=json"
#define TEXT FOUND_CUPTI " GPUPROF_REPORT=text"

static void nothing_is_printed_unasked(UNUSED_STATE)
{
    assert_string_equal(output_of(FOUND_CUPTI, "plain_exit"), "");
    assert_string_equal(output_of(TEXT, "nothing"), "");
}

static void the_report_at_exit_is_whole(UNUSED_STATE)
{
    const char *json = output_of(JSON, "plain_exit");
    assert_contains(json, "\"pending\": false");
    assert_contains(json, "\"kernel_ns\": 1000000,");
    assert_contains(json, "\"event_ns.total\": 1000000,");
    assert_contains(json, "\"at exit\"");
    assert_contains(output_of(JSON, "exit_with_cupti_attached_late"), "\"kernel_ns\": 1000000,");
    assert_contains(output_of(TEXT, "exit_with_cupti_unused"), "  idle\n");
}

static void a_misspelt_report_format_still_reports_and_says_so(UNUSED_STATE)
{
    assert_contains(output_of(FOUND_CUPTI " GPUPROF_REPORT=jsno", "plain_exit"),
                    "text, json or none");
}

static void exit_waits_only_until_the_deadline(UNUSED_STATE)
{
    assert_contains(output_of(TEXT " GPUPROF_WAIT_MS=50", "exit_with_a_stuck_kernel"), "pending");
}

static void exit_is_safe_while_threads_record(UNUSED_STATE)
{
    for (int i = 0; i < 10; i++)
        assert_contains(output_of(TEXT, "exit_under_threads"), "  endless\n");
}

static void a_forked_child_starts_afresh_without_cuda(UNUSED_STATE)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* it allows no thread after a fork */
#endif
    const char *text = output_of(TEXT, "fork_in_a_region");
    const char *parents = strstr(text, "child status 0\n");
    assert_non_null(parents);
    assert_contains(text, "forked");
    assert_true(strstr(text, "  child\n") < parents && strstr(text, "  parent\n") > parents);
}

static void a_child_may_register_names_whenever_it_was_forked(UNUSED_STATE)
{
    assert_contains(output_of(TEXT, "fork_while_names_are_registered"), "child status 0\n");
}

static void two_copies_record_as_one_whichever_is_first(UNUSED_STATE)
{
    static const char *const orders[] = {"plugin_first", "plugin_second"};
    for (size_t i = 0; i < 2; i++) {
        const char *text = output_of(TEXT, orders[i]);
        assert_contains(text, "plugin: \"calls\" is a built-in counter");
        assert_contains(text, "    plugin\n");
        assert_null(strstr(text, "paused"));
        assert_null(strstr(strstr(text, "gpuprof report") + 1, "gpuprof report"));
    }
}

static void a_missing_cupti_is_explained_and_events_go_on(UNUSED_STATE)
{
    const char *json =
        output_of("GPUPROF_REPORT=json GPUPROF_CUPTI_PATH=/no/libcupti.so", "plain_exit");
    assert_contains(json, "CUPTI could not be loaded: /no/libcupti.so");
    assert_contains(json, "\"event_ns.total\": 1000000,");
    assert_null(strstr(json, "gpu_ns"));
    assert_contains(output_of("GPUPROF_REPORT=text GPUPROF_CUPTI_PATH=libm.so.6", "plain_exit"),
                    "is not CUPTI 12.1");
}

static void a_chosen_cupti_serves_later_loads(UNUSED_STATE)
{
    assert_contains(output_of("GPUPROF_REPORT=json", "cupti_chosen_early_and_loaded_late"),
                    "\"kernel_ns\": 1000000,");
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (!strcmp(argv[1], scenarios[i].name))
            scenarios[i].run();
    if (argc > 1)
        return EXIT_CODE;

    const struct CMUnitTest tests[] = {
        TEST(nothing_is_printed_unasked),
        TEST(the_report_at_exit_is_whole),
        TEST(a_misspelt_report_format_still_reports_and_says_so),
        TEST(exit_waits_only_until_the_deadline),
        TEST(exit_is_safe_while_threads_record),
        TEST(a_forked_child_starts_afresh_without_cuda),
        TEST(a_child_may_register_names_whenever_it_was_forked),
        TEST(two_copies_record_as_one_whichever_is_first),
        TEST(a_chosen_cupti_serves_later_loads),
        TEST(a_missing_cupti_is_explained_and_events_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
