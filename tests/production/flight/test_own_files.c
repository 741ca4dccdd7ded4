/* The library's files and the host's stay apart, whatever the host does with its descriptors. */
#include "saved_files.h"

#include "core/files.h"

#include <sys/wait.h>
#include <unistd.h>

#define DESCRIPTORS 128

/* As a careless daemon: puts a file of its own at every number above 2. */
static void take_all_descriptors(const char *path)
{
    closefrom(3);
    int own = open(path, O_RDWR | O_CREAT, 0666);
    for (int other = own + 1; other < DESCRIPTORS; other++)
        assert_int_equal(dup2(own, other), other);
}

static bool host_has_all_descriptors(void)
{
    for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++)
        if (fcntl(descriptor, F_GETFD) != 0)
            return false;
    return true;
}

static void assert_host_is_unharmed(void)
{
    assert_true(host_has_all_descriptors());
    assert_int_equal(bytes_in("host"), 0);
    closefrom(3);
}

static void a_trace_goes_on_whole_after_the_host_takes_every_descriptor(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "t.gpuprof", .output_bytes = MIB);
    for (int round = 0; round < 6; round++) {
        serve(50);
        assert_ok(prof_flush(NULL));
        take_all_descriptors("host");
    }
    assert_ok(prof_shutdown());
    assert_host_is_unharmed();
    assert_int_equal(saved_calls("t.*", "request"), 300);
    assert_whole("t.*");
}

static void descriptors_may_be_taken_in_the_middle_of_a_write(UNUSED_STATE)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* under a sanitizer, the workers share the host's descriptors */
#endif
    if (close_range(INT_MAX, INT_MAX, 0) != 0)
        skip(); /* and so they do before Linux 5.9 */
    INIT(HOST_ONLY, .output = "t.gpuprof", .flight_when = "slow > 1ms",
         .flight_output = "f.gpuprof", .prometheus = "app.prom", .prometheus_ms = 10);
    disk_is_stalled = true;
    assert_ok(prof_start("slow", PROF_NO_STREAM));
    sleep_ms(5);
    assert_ok(prof_stop());
    AWAIT(stalled_writes == 3);
    take_all_descriptors("host");
    disk_is_stalled = false;
    assert_ok(prof_shutdown());
    assert_host_is_unharmed();
    assert_int_equal(saved_calls("t.gpuprof", "slow"), 1);
    assert_int_equal(saved_calls("f.gpuprof", "slow"), 1);
    assert_whole("t.gpuprof");
    assert_int_equal(count_files("*.tmp") + count_files(".app*"), 0);
}

static void an_open_trace_is_read_after_the_host_takes_every_descriptor(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "t.gpuprof");
    serve(5);
    assert_ok(prof_shutdown());
    prof_trace *trace = open_saved("t.gpuprof");
    take_all_descriptors("host");
    prof_sample *totals;
    assert_ok(prof_trace_read(trace, "request", &totals));
    assert_int_equal(uint_of(keep(totals), "calls"), 5);
    take_all_descriptors("host");
    prof_trace_close(trace);
    assert_host_is_unharmed();
}

static void a_forked_child_keeps_the_hosts_descriptors(UNUSED_STATE)
{
    INIT(HOST_ONLY, .output = "/dev/null", .prometheus = "app.prom");
    AWAIT(count_files("app.prom"));
    take_all_descriptors("/dev/null");
    if (fork() == 0)
        _exit(!host_has_all_descriptors());
    int status;
    wait(&status);
    assert_int_equal(status, 0);
    assert_ok(prof_shutdown());
    assert_host_is_unharmed();
}

/* This is all that protects a worker on a kernel before Linux 5.9. */
static void a_file_among_the_hosts_descriptors_is_reopened_and_locked_again(UNUSED_STATE)
{
    profi_file file, rival;
    assert_true(profi_file_open(&file, "ours", O_WRONLY | O_CREAT, 0666) && profi_file_lock(&file));
    assert_true(profi_file_write(&file, "one ", 4));
    take_all_descriptors("host");
    assert_true(profi_file_write(&file, "two", 3));
    assert_true(profi_file_begins_with("ours", "one two"));
    assert_true(profi_file_open(&rival, "ours", O_RDONLY, 0));
    assert_false(profi_file_lock(&rival));

    /* Neither another file with its name, nor the host's descriptor for it, is ours. */
    take_all_descriptors("ours");
    assert_true(profi_file_close(&rival));
    assert_int_equal(unlink("ours"), 0);
    write_text("ours", "the user");
    assert_false(profi_file_write(&file, "three", 5));
    assert_int_equal(profi_file_move_aside(&file, PROFI_OLDER, 1), 0);
    profi_file_discard(&file);
    assert_true(profi_file_begins_with("ours", "the user"));
    assert_host_is_unharmed();
}

static void no_file_takes_the_place_of_a_closed_standard_descriptor(UNUSED_STATE)
{
    if (fork() == 0) {
        closefrom(0);
        int descriptor = profi_open("ours", O_WRONLY | O_CREAT, 0666);
        _exit(descriptor != 3 || open("host", O_WRONLY | O_CREAT, 0666) != 0 || dup(0) != 1);
    }
    int status;
    wait(&status);
    assert_int_equal(status, 0);
}

static void a_free_name_is_found_among_many(UNUSED_STATE)
{
    char name[PATH_MAX];
    for (uint64_t number = 1; number <= 100; number++) {
        assert_int_equal(profi_free_file_name("t.gpuprof", PROFI_SIBLING, 1, name), number);
        write_text(name, "");
    }
    assert_string_equal(name, "t.100.gpuprof");
}

static void metrics_do_not_replace_another_kind_of_file(UNUSED_STATE)
{
    write_text("notes", "precious");
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = "notes"), PROF_ERR_IO, "another kind of file");
    assert_int_equal(bytes_in("notes"), strlen("precious"));
    for (int run = 0; run < 2; run++) {
        INIT(HOST_ONLY, .prometheus = "metrics");
        assert_ok(prof_shutdown());
    }
    assert_int_equal(count_files("*"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_trace_goes_on_whole_after_the_host_takes_every_descriptor),
        TEST_IN_FOLDER(descriptors_may_be_taken_in_the_middle_of_a_write),
        TEST_IN_FOLDER(an_open_trace_is_read_after_the_host_takes_every_descriptor),
        TEST_IN_FOLDER(a_forked_child_keeps_the_hosts_descriptors),
        TEST_IN_FOLDER(a_file_among_the_hosts_descriptors_is_reopened_and_locked_again),
        TEST_IN_FOLDER(no_file_takes_the_place_of_a_closed_standard_descriptor),
        TEST_IN_FOLDER(a_free_name_is_found_among_many),
        TEST_IN_FOLDER(metrics_do_not_replace_another_kind_of_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
