/* Processes die at random moments. Each trace must open, say that it was cut short, and hold every
 * request, with its kernel, that had finished a few beats earlier.
 *
 * A starved machine can make any thread late, so a process's age is counted in beats. A beat lasts
 * at least BEAT_MS, and ends only when each thread has run until it slept again. On an idle machine
 * the beats keep time with the clock; on a busy one, no thread is blamed for waiting its turn. */
#include "saved_files.h"

#include "core/thread.h"
#include "fake_gpu.h"
#include "noise.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef ONE_IN
#define ONE_IN 1
#endif
#define KILLS (200 / ONE_IN)
#define OTHER_DEATHS (20 / ONE_IN)
#define AT_ONCE (44 / ONE_IN)
#define LONGEST_LIFE_NS (1200 * MS)
#define STARTUP_NS (4 * MS)
#define BEAT_MS 20
#define BEAT_NS (BEAT_MS * MS)
/* 50 ms end within the third, and a thread that is woken late in a beat may run in the next. */
#define MOST_LACKING_BEATS 4
#define MOST_REQUESTS 120 /* which fit the budget, so that no segment is deleted */

typedef enum {
    BY_KILL,
    BY_EXIT,
    BY_CRASH
} death;

/* In memory that the child shares. */
typedef struct {
    death death;
    bool rotates, was_killed;
    uint64_t life_ns;
    pid_t pid;
    atomic_bool started;
    _Atomic uint64_t requests; /* one in each beat */
    _Atomic uint64_t due_ns;   /* when it is to die; 0 until its last beat begins */
} victim;

/* A thread that has ended counts as asleep. */
static bool is_asleep(const char *thread)
{
    char path[300], status[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread);
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, status, sizeof status - 1);
    close(file);
    return size <= 0 || strstr(status, ") S ");
}

static void finish_beat(void)
{
    sleep_ms(BEAT_MS);
    DIR *threads = opendir("/proc/self/task");
    assert_non_null(threads);
    for (struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.' && strtol(entry->d_name, NULL, 10) != getpid())
            AWAIT(is_asleep(entry->d_name));
    closedir(threads);
}

/* Death comes at a random point of the last beat, so that it can find the threads at work. */
static void begin_beat(victim *self)
{
    if (!self->due_ns && self->requests == self->life_ns / BEAT_NS)
        self->due_ns = profi_real_ns() + self->life_ns % BEAT_NS;
}

static bool is_due(const victim *one)
{
    return one->due_ns && profi_real_ns() >= one->due_ns;
}

static void die_if_due(const victim *self)
{
    if (self->death == BY_KILL || !is_due(self))
        return;
    if (self->death == BY_EXIT)
        _exit(0);
    signal(SIGSEGV, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    raise(SIGSEGV);
}

static _Noreturn void live(victim *self)
{
    /* With %p, a budget would cover the other victims' files, and delete them. */
    char path[32];
    snprintf(path, sizeof path, "%d.t.gpuprof", getpid());
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (prof_init(&(prof_options){
            .size = sizeof(prof_options), .output = path, .output_bytes = self->rotates * MIB}))
        _exit(1);
    self->started = true;
    fake_use_device(0);
    uint64_t random = self->life_ns;
    for (;; finish_beat()) {
        begin_beat(self);
        die_if_due(self);
        if (self->requests == MOST_REQUESTS)
            continue;
        prof_start("request", NULL);
        fake_kernel(NULL, "kernel", 1000);
        prof_record_uint("serial", self->requests);
        record_noise(self->rotates ? 600 : 0, &random);
        prof_stop();
        self->requests++;
    }
}

static void begin_life(victim *one)
{
    begin_beat(one);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid)
        live(one);
    one->pid = pid;
}

/* Its status is left to be collected. */
static bool has_ended(const victim *one)
{
    siginfo_t ending = {0};
    return waitid(P_PID, (id_t)one->pid, &ending, WEXITED | WNOHANG | WNOWAIT) || ending.si_pid;
}

/* Returns whether it is still to be killed. */
static bool kill_if_due(victim *one)
{
    if (one->death != BY_KILL || one->was_killed)
        return false;
    if (!is_due(one) && !has_ended(one))
        return true;
    one->was_killed = true;
    kill(one->pid, SIGKILL);
    return false;
}

static void live_and_die(victim *victims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        begin_life(&victims[i]);
        while (victims[i].life_ns < STARTUP_NS && kill_if_due(&victims[i]))
            profi_sleep_ns(20 * US);
    }
    for (bool any = true; any; sleep_ms(1)) {
        any = false;
        for (size_t i = 0; i < count; i++)
            any |= kill_if_due(&victims[i]);
    }
    for (size_t i = 0; i < count; i++) {
        static const int statuses[] = {[BY_KILL] = SIGKILL, [BY_EXIT] = 0, [BY_CRASH] = SIGSEGV};
        int status;
        assert_int_equal(waitpid(victims[i].pid, &status, 0), victims[i].pid);
        assert_int_equal(status, statuses[victims[i].death]);
    }
}

static void note_request(const prof_sample *request, void *found)
{
    uint64_t serial = uint_of(request, "serial");
    assert_in_range(serial, 0, MOST_REQUESTS - 1);
    assert_false(((bool *)found)[serial]);
    assert_int_equal(uint_of(request, "gpu_ns"), 1000);
    ((bool *)found)[serial] = true;
}

/* The time, in beats, from the first request that the trace lacks to the end of the last beat. */
static uint64_t check_trace(const victim *one)
{
    char pattern[32];
    snprintf(pattern, sizeof pattern, "%d.t*", one->pid);
    if (!one->started && !count_files(pattern))
        return 0;
    assert_contains(saved_reason(pattern, "trace"), "was cut short");
    bool found[MOST_REQUESTS] = {0};
    prof_trace *trace = open_saved(pattern);
    assert_ok(prof_trace_replay(trace, note_request, found));
    prof_trace_close(trace);
    for (uint64_t i = 0; i < one->requests; i++)
        if (!found[i])
            return (one->requests - i) * BEAT_NS;
    return 0;
}

static void a_trace_lacks_only_its_last_moments(UNUSED_STATE)
{
    enum {
        ALL = KILLS + OTHER_DEATHS
    };
    victim *victims = mmap(NULL, ALL * sizeof *victims, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(victims != MAP_FAILED);
    uint64_t random = random_seed(0), longest_ns = 0;
    for (size_t i = 0; i < ALL; i++) {
        victims[i].death = i < KILLS ? BY_KILL : i % 2 ? BY_EXIT : BY_CRASH;
        victims[i].rotates = i % 11 == 0;
        victims[i].life_ns = random_below(&random, i % 5 ? LONGEST_LIFE_NS : STARTUP_NS);
    }
    for (size_t first = 0; first < ALL; first += AT_ONCE)
        live_and_die(victims + first, PROFI_MIN(AT_ONCE, ALL - first));
    for (size_t i = 0; i < ALL; i++) {
        uint64_t lacks_ns = check_trace(&victims[i]);
        longest_ns = PROFI_MAX(longest_ns, lacks_ns);
    }
    print_message("%zu files lack at most %" PRIu64 " ms\n", count_files("*.t.gpuprof"),
                  longest_ns / MS);
    assert_true(longest_ns <= MOST_LACKING_BEATS * BEAT_NS);
    munmap(victims, ALL * sizeof *victims);
}

/* A file's block waits 500 ms, so the quickest of several rounds tells, even under load. */
static void a_pipe_is_kept_up_to_date_too(UNUSED_STATE)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    INIT(HOST_ONLY, .output = "pipe");
    uint64_t quickest_ns = UINT64_MAX;
    for (int round = 0; round < 5; round++) {
        char bytes[4096];
        assert_ok(prof_flush(NULL));
        while (read(reader, bytes, sizeof bytes) > 0)
            ;
        uint64_t since_ns = profi_real_ns();
        region("work");
        AWAIT(read(reader, bytes, sizeof bytes) > 0);
        quickest_ns = PROFI_MIN(quickest_ns, profi_real_ns() - since_ns);
    }
    assert_true(quickest_ns < 400 * MS);
    assert_ok(prof_shutdown());
    close(reader);
}

static atomic_int copies;

/* Keeps what a kill would leave now. */
static void copy_trace(void)
{
    char name[32];
    snprintf(name, sizeof name, "copy%d", copies++);
    FILE *from = fopen("t.gpuprof", "r"), *to = fopen(name, "w");
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
    fclose(from);
    fclose(to);
}

static void a_kill_at_any_write_keeps_what_was_drafted(UNUSED_STATE)
{
    assert_ok(TRY_INIT(HOST_ONLY, .output = "t.gpuprof"));
    assert_ok(prof_flush(NULL));
    before_write = copy_trace;
    bool shrank = false;
    for (uint64_t requests = 1; requests <= 12; requests++) {
        serve(1);
        AWAIT(saved_calls("t.gpuprof", "request") == requests);
        uint64_t with_drafts = bytes_in("t.gpuprof");
        if (requests % 4 == 0)
            assert_ok(prof_flush(NULL));
        shrank |= bytes_in("t.gpuprof") < with_drafts;
    }
    before_write = NULL;
    assert_ok(prof_shutdown());
    assert_true(shrank);
    assert_whole("t.gpuprof");

    uint64_t calls = 0;
    for (int i = 0; i < copies; i++) {
        char name[32];
        snprintf(name, sizeof name, "copy%d", i);
        uint64_t found = saved_calls(name, "request");
        assert_in_range(found, calls, calls + 4);
        calls = found;
    }
    assert_int_equal(calls, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_trace_lacks_only_its_last_moments),
        TEST_IN_FOLDER(a_pipe_is_kept_up_to_date_too),
        TEST_IN_FOLDER(a_kill_at_any_write_keeps_what_was_drafted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
