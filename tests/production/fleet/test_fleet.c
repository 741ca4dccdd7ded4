/* The option `prometheus`, under the test clock. Each test works in an empty folder. */
#include "checks.h"
#include "test_clock.h"

#include "export/prometheus.h"
#include "runtime/lifecycle.h"

#ifdef WITH_GPU
#include "fake_gpu.h"
#endif

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OFTEN HOST_ONLY, .prometheus = "app.prom", .prometheus_ms = 10
#define SELDOM HOST_ONLY, .prometheus = "app.prom", .prometheus_ms = 3600000
#define TRY_INIT(...) prof_init(&(prof_options){.size = sizeof(prof_options), __VA_ARGS__})
#define OF(labels) "{process=\"app\"," labels "}"
#define OF_RUN "{process=\"app\"}"
#define CALLS(region) "region_calls_total" OF("region=\"" region "\"")

static char folder[64];
static char *text; /* of the file that was read last */
static atomic_bool disk_is_stalled, disk_is_full;

static void wait_for_disk(void)
{
    while (disk_is_stalled)
        sleep_ms(2);
}

/* The library calls these two in place of the C library's. */
int flock(int descriptor, int operation)
{
    wait_for_disk();
    return (int)syscall(SYS_flock, descriptor, operation);
}

int rename(const char *from, const char *to)
{
    wait_for_disk();
    errno = ENOSPC;
    return disk_is_full ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

static size_t for_each_file(int (*act)(const char *path))
{
    glob_t found;
    glob("{*,.[!.]*}", GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; act && i < count; i++)
        act(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static int enter_folder(UNUSED_STATE)
{
    stpcpy(folder, "/tmp/gpuprof-fleet-XXXXXX");
    return !mkdtemp(folder) || chdir(folder);
}

static int leave_folder(void **state)
{
    disk_is_stalled = disk_is_full = false;
    end_test(state);
    free(text);
    text = NULL;
    if (chdir(folder) != 0)
        return -1;
    for_each_file(remove);
    return rmdir(folder);
}

static bool read_file(const char *path)
{
    FILE *file = fopen(path, "r");
    size_t size = 1;
    free(text);
    text = calloc(1, size);
    if (!text)
        abort();
    bool has_text = file && getdelim(&text, &size, '\0', file) > 0;
    if (file)
        fclose(file);
    return has_text;
}

/* NaN if it is absent. */
static double value_of(const char *series)
{
    char start[256];
    snprintf(start, sizeof start, "\ngpuprof_%s ", series);
    const char *line = text ? strstr(text, start) : NULL;
    return line ? strtod(line + strlen(start), NULL) : (double)NAN;
}

static bool file_has(const char *series, double value)
{
    return read_file("app.prom") && value_of(series) == value;
}

/* Line by line, since a sanitizer's strstr() measures all that is left. */
static size_t lines_of(const char *start)
{
    size_t count = 0, length = strlen(start);
    for (const char *line = text; *line; line = rawmemchr(line, '\n'), line++)
        count += !strncmp(line, start, length);
    return count;
}

static void region(const char *name, uint64_t ns)
{
    assert_ok(prof_start(name, PROF_NO_STREAM));
    test_clock_advance(ns);
    assert_ok(prof_stop());
}

static void end_and_read(void)
{
    assert_ok(prof_shutdown());
    assert_true(read_file("app.prom"));
}

static bool is_in_trouble(const char *words)
{
    prof_sample *health;
    assert_ok(prof_read_health(&health));
    const prof_sample *source = child_named(health, "prometheus");
    bool found = uint_of(source, "warning") && strstr(prof_sample_detail(source), words);
    prof_sample_free(health);
    return found;
}

static void the_file_follows_the_run_and_tells_when_it_has_ended(UNUSED_STATE)
{
    mode_t mask = umask(0077);
    INIT(OFTEN);
    for (int calls = 1; calls <= 3; calls++) {
        region("step", MS);
        AWAIT(file_has(CALLS("step"), calls));
    }
    assert_close(value_of("running" OF_RUN), 1);
    assert_close(value_of("write_period_seconds" OF_RUN), 0.01);
    assert_close(value_of("source_on" OF("source=\"prometheus\"")), 1);
    assert_contains(prof_sample_detail(source_named("prometheus")), "/app.prom");

    region("step", 600000 * MS);
    assert_int_equal(prof_start(NULL, PROF_NO_STREAM), PROF_ERR_INVALID);
    prof_stop();
    end_and_read();
    umask(mask);
    assert_close(value_of(CALLS("step")), 4);
    assert_close(value_of("running" OF_RUN), 0);
    assert_close(value_of("last_write_timestamp_seconds" OF_RUN),
                 (double)test_clock_wall(test_clock_now()) / 1e9);
    assert_close(value_of("lost_records_total" OF_RUN), 1);
    assert_close(value_of("lost_records_by_cause_total" OF("cause=\"refused\"")), 1);
    struct stat about;
    assert_int_equal(stat("app.prom", &about), 0);
    assert_int_equal(about.st_mode & 0777, 0644);
    assert_int_equal(for_each_file(NULL), 1);
}

static void buckets_are_exact_at_their_bounds(UNUSED_STATE)
{
    static const char start[] =
        "gpuprof_region_host_latency_seconds_bucket{process=\"app\",region=\"step\",le=\"";
    INIT(SELDOM);
    region("step", 0);
    end_and_read();
    uint64_t bounds[25];
    const char *at = text;
    for (size_t i = 0; i < 25; i++) {
        at = strstr(at, start) + strlen(start);
        bounds[i] = (uint64_t)llround(strtod(at, NULL) * 1e9);
        double round = (double[]){1e3, 2.5e3, 5e3}[i % 3] * pow(10, floor((double)i / 3));
        assert_in_range(bounds[i], round * 63 / 64, round);
    }

    INIT(SELDOM);
    region("step", 0);
    for (size_t i = 0; i < 25; i++) {
        region("step", bounds[i]);
        assert_ok(prof_start("another place", PROF_NO_STREAM));
        region("step", bounds[i] + 1);
        assert_ok(prof_stop());
    }
    end_and_read();
    at = text;
    for (size_t i = 0; i < 25; i++) {
        at = strchr(strstr(at, start), ' ');
        assert_int_equal(strtoull(at, NULL, 10), 2 * i + 2);
    }
    assert_close(value_of("region_host_latency_seconds_bucket" OF("region=\"step\",le=\"+Inf\"")),
                 51);
    assert_close(value_of("region_host_latency_seconds_sum" OF("region=\"step\"")),
                 value_of("region_host_seconds_sum" OF("region=\"step\"")));
    assert_int_equal(lines_of("gpuprof_region_event_latency"), 0);
    assert_int_equal(lines_of("gpuprof_region_gpu_latency"), 0);
}

static void a_histogram_that_found_no_room_is_absent(UNUSED_STATE)
{
    INIT(SELDOM, .table_bytes = 64 << 10);
    for (int name = 0; name < 8; name++)
        for (uint64_t ns = 64; ns < 1000 * MS; ns += ns / 64)
            region((char[]){(char)('a' + name), '\0'}, ns);
    assert_int_equal(uint_of(totals_of("h"), "host_ns.p50"), ABSENT);
    end_and_read();
    assert_true(value_of("region_host_seconds_count" OF("region=\"h\"")) > 1000);
    assert_null(strstr(text, "latency_seconds_bucket{process=\"app\",region=\"h\""));
}

static void *record_until_told(void *done)
{
    for (unsigned i = 0; !*(atomic_bool *)done; i++, sleep_ms(1)) {
        prof_start((char[]){(char)('a' + i % 20), '\0'}, PROF_NO_STREAM);
        test_clock_advance(i);
        prof_stop();
    }
    return NULL;
}

static void a_reader_only_sees_whole_files(UNUSED_STATE)
{
    INIT(OFTEN);
    static atomic_bool done;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, record_until_told, &done), 0);
    AWAIT(read_file("app.prom"));
    double calls = 0;
    for (int versions = 0; versions < 30;) {
        assert_true(read_file("app.prom"));
        const char *end = "# TYPE gpuprof_region_gpu_latency_seconds histogram\n";
        assert_true(strlen(text) > strlen(end));
        assert_string_equal(text + strlen(text) - strlen(end), end);
        double now = value_of(CALLS("a"));
        assert_false(now < calls);
        versions += now > calls;
        calls = fmax(now, calls);
    }
    done = true;
    pthread_join(thread, NULL);
}

static void many_names_give_few_series_and_frequent_ones_get_in(UNUSED_STATE)
{
    INIT(SELDOM);
    AWAIT(read_file("app.prom"));
    for (int i = 0; i < 50000; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %d", i);
        assert_ok(prof_start(name, PROF_NO_STREAM));
        region("inner", 1);
        for (int counter = 0; i < 400 && counter < 3; counter++)
            assert_ok(prof_record_uint((char[]){(char)('a' + counter), '\0'}, 1));
        assert_ok(prof_stop());
    }
    for (int i = 0; i < 100; i++) {
        assert_ok(prof_start("late", PROF_NO_STREAM));
        assert_ok(prof_record_uint("tokens", 2));
        assert_ok(prof_stop());
    }
    end_and_read();
    assert_close(value_of(CALLS("inner")), 50000);
    assert_close(value_of("region_value_sum" OF("region=\"late\",counter=\"tokens\"")), 200);
    assert_int_equal(lines_of("gpuprof_region_calls_total"), 401);
    assert_close(value_of("omitted_names" OF("kind=\"region\"")), 50002 - 401);
    assert_int_equal(lines_of("gpuprof_region_value_sum"), 801);
    assert_close(value_of("omitted_names" OF("kind=\"counter\"")), 399 * 3 - 800);
}

/* In turns of one place each. Returns 0 if the region is left out. */
static uint64_t calls_in_digest(profi_roster *roster, const char *name)
{
    profi_run *run;
    assert_ok(profi_run_enter(&run));
    profi_view view = profi_run_view(run);
    profi_digest digest;
    profi_digest_begin(&digest, roster);
    size_t turns = 1, places = run->totals.paths.count;
    while (!profi_digest_take(&digest, &view, 0))
        turns++;
    profi_run_leave(run);
    assert_int_equal(turns, places);
    assert_ok(profi_digest_describe(&digest));
    uint64_t calls = 0;
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(digest.tables[PROFI_REGIONS_TABLE], i)); i++)
        calls += strcmp(prof_sample_name(row), name) ? 0 : uint_of(row, "calls");
    profi_digest_free(&digest);
    return calls;
}

static void a_name_that_gets_in_late_is_never_shown_in_part(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    for (int i = 0; i < 400; i++)
        region((char[]){(char)('a' + i / 20), (char)('a' + i % 20), '\0'}, 1);
    region("late", 1);
    assert_ok(prof_start("aa", PROF_NO_STREAM));
    for (int i = 0; i < 100; i++)
        region("late", 1);
    assert_ok(prof_stop());
    profi_roster roster = {0};
    assert_int_equal(calls_in_digest(&roster, "late"), 0);
    assert_int_equal(calls_in_digest(&roster, "late"), 101);
    profi_roster_free(&roster);
}

static void a_bad_path_starts_nothing_and_harms_no_file(UNUSED_STATE)
{
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = "missing/app.prom", .output = "trace"),
                 PROF_ERR_IO, "missing/app.prom cannot be written: No such file");
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = folder), PROF_ERR_IO, "it is a folder");
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = "./"), PROF_ERR_IO, "it is a folder");
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = "%q.prom"), PROF_ERR_INVALID, "unknown pattern");
    char long_name[3000] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = long_name), PROF_ERR_IO, "too long");
    assert_fails(TRY_INIT(OFTEN, .output = "missing/trace"), PROF_ERR_IO, "missing/trace");
    assert_int_equal(for_each_file(NULL), 0);

    assert_int_equal(mkfifo("pipe", 0600) | symlink("pipe", "link"), 0);
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = "pipe"), PROF_ERR_IO, "not a regular file");
    assert_fails(TRY_INIT(HOST_ONLY, .prometheus = "link"), PROF_ERR_IO, "not a regular file");
}

static void a_run_that_starts_by_itself_waits_for_its_folder(UNUSED_STATE)
{
    setenv("GPUPROF_PROMETHEUS", "later/app.prom", 1);
    setenv("GPUPROF_PROMETHEUS_MS", "10", 1);
    prof_status status = prof_start("step", PROF_NO_STREAM);
    unsetenv("GPUPROF_PROMETHEUS");
    unsetenv("GPUPROF_PROMETHEUS_MS");
    assert_fails(status, PROF_ERR_IO, "later/app.prom");
    assert_ok(prof_stop());
    assert_true(is_in_trouble("No such file"));
    assert_int_equal(symlink(".", "later"), 0);
    AWAIT(file_has(CALLS("step"), 1));
}

static void a_joining_init_starts_it_with_the_totals_so_far(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    region("step", 1);
    assert_int_equal(TRY_INIT(HOST_ONLY, .prometheus = "missing/app.prom"), PROF_ERR_IO);
    assert_int_equal(TRY_INIT(HOST_ONLY, .prometheus = "not.prom", .output = "missing/trace"),
                     PROF_ERR_IO);
    INIT(OFTEN);
    INIT(HOST_ONLY, .prometheus = "nor.prom");
    assert_ok(prof_shutdown());
    assert_ok(prof_shutdown());
    AWAIT(file_has(CALLS("step"), 1));
    assert_close(value_of("running" OF_RUN), 1);
    end_and_read();
    assert_int_equal(for_each_file(NULL), 1);
}

static void failures_show_in_the_health_sample_and_then_pass(UNUSED_STATE)
{
    INIT(OFTEN);
    region("step", 1);
    AWAIT(file_has(CALLS("step"), 1));
    disk_is_full = true;
    AWAIT(is_in_trouble("app.prom cannot be written: No space left"));
    region("step", 1);
    assert_true(file_has(CALLS("step"), 1));
    disk_is_full = false;
    AWAIT(file_has(CALLS("step"), 2) && !is_in_trouble(""));
    assert_true(value_of("write_failures_total" OF_RUN) >= 1);
}

static void it_outlasts_a_change_of_folder_and_a_cleaning(UNUSED_STATE)
{
    INIT(OFTEN);
    AWAIT(read_file("app.prom"));
    assert_int_equal(mkdir("elsewhere", 0700) || unlink(".app.prom.lock") || chdir("elsewhere"), 0);
    AWAIT(access("../.app.prom.lock", F_OK) == 0);
    region("step", 1);
    assert_ok(prof_shutdown());
    assert_int_equal(chdir(".."), 0);
    assert_true(file_has(CALLS("step"), 1));
}

static void end_during_a_stall_and_await_the_last_write(void)
{
    region("step", 1);
    assert_true(is_in_trouble("does not answer"));
    assert_ok(prof_shutdown());
    disk_is_stalled = false;
    AWAIT(file_has("running" OF_RUN, 0) && access(".app.prom.lock", F_OK) != 0);
    assert_close(value_of(CALLS("step")), 1);
}

static void a_stalled_disk_holds_up_neither_the_program_nor_its_end(UNUSED_STATE)
{
    INIT(OFTEN);
    disk_is_stalled = true;
    AWAIT(is_in_trouble("does not answer"));
    end_during_a_stall_and_await_the_last_write();
}

static void a_stalled_disk_does_not_hold_up_the_start(UNUSED_STATE)
{
    disk_is_stalled = true;
    INIT(OFTEN);
    end_during_a_stall_and_await_the_last_write();
}

static void a_forked_child_has_a_file_of_its_own(UNUSED_STATE)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* it allows no thread after a fork */
#endif
    INIT(SELDOM);
    region("parent", 1);
    AWAIT(read_file("app.prom"));
    for (int child = 0; child < 2; child++) {
#ifdef __SANITIZE_ADDRESS__
        sleep_ms(300); /* ASan's allocator stays locked in the child if another thread was in it */
#endif
        if (fork() == 0)
            _exit(prof_start("child", PROF_NO_STREAM) || prof_stop() || prof_shutdown());
        int status;
        wait(&status);
        assert_int_equal(status, 0);
    }
    assert_true(read_file("app.1.prom"));
    assert_close(value_of("region_calls_total{process=\"app.1\",region=\"child\"}"), 1);
    assert_int_equal(lines_of("gpuprof_region_calls_total"), 1);
    end_and_read();
    assert_close(value_of(CALLS("parent")), 1);
    assert_int_equal(for_each_file(NULL), 2);
}

#ifdef WITH_GPU
static void the_last_write_waits_for_the_gpu_and_limits_kernels(UNUSED_STATE)
{
    static char names[900][16];
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    INIT(.prometheus = "app.prom");
    for (int i = 0; i < 900; i++) {
        snprintf(names[i], sizeof *names, "nccl%d", i);
        assert_ok(prof_start("step", stream));
        fake_kernel(stream, names[i], i < 600 ? 3 * US : 3 * MS);
        assert_ok(prof_stop());
    }
    end_and_read();
    assert_close(
        value_of("region_gpu_latency_seconds_bucket" OF("region=\"step\",le=\"0.000999423\"")),
        600);
    assert_close(
        value_of("region_event_latency_seconds_bucket" OF("region=\"step\",le=\"0.000999423\"")),
        600);
    assert_close(value_of("region_gpu_latency_seconds_count" OF("region=\"step\"")), 900);
    assert_close(value_of("region_gpu_latency_seconds_sum" OF("region=\"step\"")), 0.9018);
    assert_close(value_of("communication_seconds_total" OF_RUN), 0.9018);
    assert_int_equal(lines_of("gpuprof_kernel_seconds_count"), 800);
    assert_close(value_of("omitted_names" OF("kind=\"kernel\"")), 100);
}

static void a_table_that_grows_between_turns_counts_once(UNUSED_STATE)
{
    static char names[200][16];
    fake_use_device(0);
    INIT(.events = PROF_OFF);
    profi_digest digest;
    profi_digest_begin(&digest, NULL);
    bool whole = false;
    for (int i = 0; !whole; i++) {
        if (i < 200) {
            snprintf(names[i], sizeof *names, "nccl%d", i);
            fake_kernel(NULL, names[i], 10);
            assert_ok(prof_flush(NULL));
        }
        if (i < 100)
            continue;
        profi_run *run;
        assert_ok(profi_run_enter(&run));
        profi_view view = profi_run_view(run);
        whole = profi_digest_take(&digest, &view, 0);
        profi_run_leave(run);
    }
    assert_ok(profi_digest_describe(&digest));
    const prof_sample *kernels = digest.tables[PROFI_KERNELS_TABLE];
    size_t count = prof_sample_child_count(kernels);
    assert_in_range(count, 129, 200);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(uint_of(prof_sample_child(kernels, i), "calls"), 1);
    assert_int_equal(uint_of(digest.tables[PROFI_DEVICES_TABLE], "communication_ns"), 10 * count);
    profi_digest_free(&digest);
}
#endif

#define IN_FOLDER(function) cmocka_unit_test_setup_teardown(function, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_file_follows_the_run_and_tells_when_it_has_ended),
        IN_FOLDER(a_forked_child_has_a_file_of_its_own),
        IN_FOLDER(a_stalled_disk_holds_up_neither_the_program_nor_its_end),
        IN_FOLDER(a_stalled_disk_does_not_hold_up_the_start),
        IN_FOLDER(buckets_are_exact_at_their_bounds),
        IN_FOLDER(a_histogram_that_found_no_room_is_absent),
        IN_FOLDER(a_reader_only_sees_whole_files),
        IN_FOLDER(many_names_give_few_series_and_frequent_ones_get_in),
        IN_FOLDER(a_name_that_gets_in_late_is_never_shown_in_part),
        IN_FOLDER(a_bad_path_starts_nothing_and_harms_no_file),
        IN_FOLDER(a_run_that_starts_by_itself_waits_for_its_folder),
        IN_FOLDER(a_joining_init_starts_it_with_the_totals_so_far),
        IN_FOLDER(failures_show_in_the_health_sample_and_then_pass),
        IN_FOLDER(it_outlasts_a_change_of_folder_and_a_cleaning),
#ifdef WITH_GPU
        IN_FOLDER(the_last_write_waits_for_the_gpu_and_limits_kernels),
        TEST(a_table_that_grows_between_turns_counts_once),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
