/* What has begun and not ended: live, in files, in reports and in timelines. */
#include "saved_files.h"

#include "fake_gpu.h"
#include "puppets.h"
#include "runtime/api.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int cuCtxSynchronize(void);

static void start(const char *name)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
}

static const prof_sample *saved_open(const char *pattern)
{
    prof_sample *open;
    prof_trace *trace = open_saved(pattern);
    assert_ok(prof_trace_read_open(trace, &open));
    prof_trace_close(trace);
    return keep(open);
}

static const prof_sample *row_with(const prof_sample *open, const char *counter)
{
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(open, i)); i++)
        if (prof_sample_find(row, counter))
            break;
    return row;
}

static uint64_t sum_of(const prof_sample *open, const char *counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < prof_sample_child_count(open); i++)
        if (prof_sample_find(prof_sample_child(open, i), counter))
            sum += uint_of(prof_sample_child(open, i), counter);
    return sum;
}

/* A report, or with PROF_REPORT_NONE a timeline. The next call frees it. */
static const char *output_of(const char *pattern, prof_report_format format)
{
    static char *text;
    size_t size;
    free(text);
    FILE *out = open_memstream(&text, &size);
    prof_trace *trace = open_saved(pattern);
    assert_ok(format == PROF_REPORT_NONE ? prof_trace_export(trace, PROF_EXPORT_CHROME, out)
                                         : prof_trace_report(trace, format, out));
    prof_trace_close(trace);
    fclose(out);
    return text;
}

static void check_each_sort(const prof_sample *open)
{
    assert_int_equal(prof_sample_child_count(open), 5);
    assert_int_equal(uint_of(child_named(open, "outer"), "regions"), 1);
    assert_string_equal(prof_sample_detail(child_named(open, "inner")), "outer > inner");
    assert_in_range(uint_of(child_named(open, "inner"), "age_ns"), 4 * MS,
                    uint_of(child_named(open, "outer"), "age_ns"));
    assert_string_equal(prof_sample_name(row_with(open, "spans")), "request");
    assert_string_equal(prof_sample_name(row_with(open, "ranges")), "load");
    assert_int_not_equal(uint_of(row_with(open, "visits"), "thread"),
                         uint_of(child_named(open, "outer"), "thread"));
}

static void enter(void *span)
{
    assert_ok(prof_span_enter(*(prof_span *)span));
}

static void each_sort_of_open_region_shows_everywhere(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "t.gpuprof", .flight_output = "f.gpuprof");
    prof_span span, ended;
    uint64_t range;
    start("outer");
    region("closed");
    start("inner");
    assert_ok(prof_span_begin("request", &span));
    assert_ok(prof_span_begin("request", &ended));
    assert_ok(profi_range_start("load", &range));
    assert_ok(prof_span_end(ended));
    puppet_do(0, enter, &span);
    sleep_ms(5);
    check_each_sort(read_with(prof_read_open));
    assert_contains(report_as(PROF_REPORT_TEXT), "region  outer > inner\n");
    assert_ok(prof_flight_save(NULL));
    check_each_sort(saved_open("f.gpuprof"));
    assert_ok(prof_shutdown());
    check_each_sort(saved_open("t.gpuprof"));
    assert_contains(
        output_of("t.gpuprof", PROF_REPORT_JSON),
        "{\"name\": \"inner\", \"in\": \"outer > inner\", \"regions\": 1, \"age_ns\": ");
    assert_contains(output_of("t.gpuprof", PROF_REPORT_NONE), "\"name\":\"inner (open)\"");
    assert_int_equal(saved_calls("t.gpuprof", "inner"), 0);
    puppets_end();
    assert_ok(prof_stop());
    assert_ok(prof_stop());
}

static void what_has_closed_is_not_open_in_a_later_part(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "t.gpuprof", .flight_output = "f.gpuprof");
    start("work");
    assert_ok(prof_flight_save("early.gpuprof"));
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());
    assert_int_equal(prof_sample_child_count(saved_open("early.gpuprof")), 1);
    assert_int_equal(prof_sample_child_count(saved_open("*.gpuprof")), 0);
    assert_null(strstr(output_of("t.gpuprof", PROF_REPORT_TEXT), "Still open"));
}

static void a_crowd_of_spans_is_counted_and_hides_no_other(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    prof_span span;
    for (int i = 0; i < 5000; i++)
        assert_ok(prof_span_begin("cancelled", &span));
    assert_ok(prof_span_begin("stuck", &span));
    const prof_sample *open = read_with(prof_read_open);
    assert_int_equal(sum_of(open, "spans"), 5001);
    assert_in_range(prof_sample_child_count(open), 3, 200);
    assert_contains(report_as(PROF_REPORT_TEXT), "span  stuck\n");
    for (int i = 0; i < 5000; i++) {
        char name[16];
        snprintf(name, sizeof name, "s%d", i);
        assert_ok(prof_span_begin(name, &span));
    }
    open = read_with(prof_read_open);
    assert_int_equal(sum_of(open, "spans") + sum_of(open, "unlisted"), 10001);
    assert_in_range(prof_sample_child_count(open), 3, 1025);
}

static void *wait_for_the_gpu(void *unused)
{
    fake_use_device(0);
    start("collect");
    assert_int_equal(cuCtxSynchronize(), 0);
    assert_ok(prof_stop());
    return unused;
}

static void check_stuck_launches(const prof_sample *open)
{
    const prof_sample *kernel = child_named(open, "spin(int*)");
    assert_int_equal(uint_of(kernel, "launches"), 2);
    assert_string_equal(prof_sample_detail(kernel), "step");
    assert_int_equal(sum_of(open, "launches"), 2);
    assert_string_equal(prof_sample_detail(child_named(open, "cuCtxSynchronize")), "collect");
}

static void a_stuck_kernel_and_the_thread_that_waits_for_it_are_named(UNUSED_STATE)
{
    INIT(.output = "t.gpuprof", .wait_ms = 50);
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    fake_kernel(stream, "finished", 1);
    AWAIT(prof_flush(NULL) == PROF_OK);
    fake_stream_hold(stream);
    start("step");
    fake_kernel(stream, "_Z4spinPi", 1);
    fake_kernel(stream, "_Z4spinPi", 1);
    assert_ok(prof_stop());
    pthread_t waiter;
    assert_int_equal(pthread_create(&waiter, NULL, wait_for_the_gpu, NULL), 0);
    AWAIT(row_with(read_with(prof_read_open), "waits"));
    check_stuck_launches(read_with(prof_read_open));
    assert_ok(prof_shutdown());
    fake_stream_release(stream);
    pthread_join(waiter, NULL);
    check_stuck_launches(saved_open("t.gpuprof"));
    assert_contains(output_of("t.gpuprof", PROF_REPORT_TEXT), "launch  spin, in step\n");
}

static void look_from_inside_a_launch(void)
{
    assert_string_equal(prof_sample_name(row_with(read_with(prof_read_open), "waits")),
                        "cuLaunchKernel");
}

static void a_launch_that_has_not_returned_is_a_wait(UNUSED_STATE)
{
    INIT(.events = PROF_OFF);
    fake_use_device(0);
    fake_launch(&(fake_call){"cuLaunchKernel", NULL, &(fake_operation){.name = "k", .ns = 1}, 1,
                             .before_return = look_from_inside_a_launch});
    assert_ok(prof_flush(NULL));
    assert_int_equal(prof_sample_child_count(read_with(prof_read_open)), 0);
}

static void *launch_without_a_context(void *unused)
{
    const int invalid_context = 201;
    fake_launch(&(fake_call){"cuLaunchKernel", NULL, &(fake_operation){.name = "k", .ns = 1}, 1,
                             .result = invalid_context});
    return unused;
}

static void a_launch_without_a_context_has_no_name_to_read(UNUSED_STATE)
{
    INIT(.events = PROF_OFF);
    fake_use_device(0);
    pthread_t stranger;
    assert_int_equal(pthread_create(&stranger, NULL, launch_without_a_context, NULL), 0);
    assert_int_equal(pthread_join(stranger, NULL), 0);
    assert_ok(prof_flush(NULL));
    assert_int_equal(sum_of(read_with(prof_read_open), "launches"), 0);
}

/* Its trace is named for its rank. */
static pid_t hang_in(const char *name, int rank)
{
    pid_t child = fork();
    if (child)
        return child;
    char text[16];
    snprintf(text, sizeof text, "%d", rank);
    setenv("RANK", text, 1);
    setenv("WORLD_SIZE", "4", 1);
    alarm(120);
    prof_init(&(prof_options){.size = sizeof(prof_options), HOST_ONLY, .output = "t.gpuprof"});
    prof_start("step", PROF_NO_STREAM);
    prof_start(name, PROF_NO_STREAM);
    for (;;)
        pause();
}

/* Of the file that the rank is writing; 0 until it shows both regions. */
static uint64_t age_on_disk(int rank)
{
    char name[32];
    const char *path = name;
    snprintf(name, sizeof name, "t.rank%d.gpuprof", rank);
    prof_trace *trace;
    prof_sample *open = NULL;
    if (prof_trace_open(&path, 1, NULL, &trace) == PROF_OK)
        assert_ok(prof_trace_read_open(trace, &open));
    prof_trace_close(trace);
    uint64_t ns = prof_sample_child(open, 1) ? uint_of(prof_sample_child(open, 1), "age_ns") : 0;
    prof_sample_free(open);
    return ns;
}

static void killed_ranks_show_their_age_and_which_is_elsewhere(UNUSED_STATE)
{
    pid_t ranks[4];
    for (int rank = 0; rank < 4; rank++)
        ranks[rank] = hang_in(rank == 2 ? "load" : "allreduce", rank);
    for (int rank = 0; rank < 4; rank++) {
        AWAIT(age_on_disk(rank) > 600 * MS);
        assert_int_equal(kill(ranks[rank], SIGKILL), 0);
        assert_int_equal(waitpid(ranks[rank], NULL, 0), ranks[rank]);
    }
    assert_int_equal(sum_of(saved_open("t.*"), "regions"), 8);
    assert_contains(output_of("t.*", PROF_REPORT_TEXT),
                    "  rank 2, not with the others: step > load\n"
                    "  ranks 0-1, 3: step > allreduce\n");
}

static void a_region_is_saved_when_it_passes_its_limit_and_again_in_the_same_file(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_when = "request > 20ms");
    start("unwatched");
    start("request");
    AWAIT(health_of("flight.saves"));
    assert_contains(saved_reason("f.gpuprof", "flight"),
                    "because \"request\" was still open after");
    assert_true(uint_of(child_named(saved_open("f.gpuprof"), "request"), "age_ns") > 20 * MS);
    assert_ok(prof_stop());
    assert_ok(prof_stop());
    assert_int_equal(health_of("flight.suppressed"), 0);
    assert_ok(prof_shutdown());
    assert_int_equal(count_files("*"), 1);
    assert_int_equal(saved_calls("f.gpuprof", "request"), 1);
}

static void each_span_that_hangs_is_saved_once(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_when = "request > 5ms",
         .flight_gap_ms = 1);
    prof_span span;
    for (uint64_t saves = 1; saves <= 2; saves++) {
        assert_ok(prof_span_begin("request", &span));
        AWAIT(health_of("flight.saves") == saves);
        sleep_ms(60);
        assert_int_equal(health_of("flight.saves"), saves);
    }
}

static void a_record_that_was_moved_away_is_not_replaced(UNUSED_STATE)
{
    INIT(HOST_ONLY, .flight_output = "f.gpuprof", .flight_when = "request > 5ms");
    start("request");
    AWAIT(health_of("flight.saves"));
    write_text("f.gpuprof", "mine");
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());
    assert_int_equal(bytes_in("f.gpuprof"), 4);
    assert_int_equal(saved_calls("f.*.gpuprof", "request"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(killed_ranks_show_their_age_and_which_is_elsewhere),
        TEST_IN_FOLDER(each_sort_of_open_region_shows_everywhere),
        TEST_IN_FOLDER(what_has_closed_is_not_open_in_a_later_part),
        TEST_IN_FOLDER(a_crowd_of_spans_is_counted_and_hides_no_other),
        TEST_IN_FOLDER(a_stuck_kernel_and_the_thread_that_waits_for_it_are_named),
        TEST_IN_FOLDER(a_launch_that_has_not_returned_is_a_wait),
        TEST_IN_FOLDER(a_launch_without_a_context_has_no_name_to_read),
        TEST_IN_FOLDER(a_region_is_saved_when_it_passes_its_limit_and_again_in_the_same_file),
        TEST_IN_FOLDER(each_span_that_hangs_is_saved_once),
        TEST_IN_FOLDER(a_record_that_was_moved_away_is_not_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
