/* Processes die at random moments. Each trace must open, say that it was cut short, and hold every
 * request, with its kernel, that had finished a second earlier. */
#include "saved_files.h"

#include "core/thread.h"
#include "fake_gpu.h"
#include "noise.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef ONE_IN
#define ONE_IN 1
#endif
#define KILLS (200 / ONE_IN)
#define OTHER_DEATHS (20 / ONE_IN)
#define AT_ONCE (44 / ONE_IN)
#define LONGEST_LIFE_NS (2200 * MS)
#define STARTUP_NS (4 * MS)
#define PERIOD_MS 20
#define MOST_REQUESTS 120 /* which fit the budget, so that no segment is deleted */
/* A starved machine can make any one process late; a fault makes the same moment late again. */
#define MOST_TRIES 5

typedef enum {
    BY_KILL,
    BY_EXIT,
    BY_CRASH
} death;

/* In memory that the child shares. */
typedef struct {
    death death;
    bool rotates;
    uint64_t life_ns, born_ns;
    pid_t pid;
    atomic_bool started;
    _Atomic uint64_t died_ns, requests;
    uint64_t finished_ns[MOST_REQUESTS];
} victim;

static void die_if_due(victim *self)
{
    if (self->death == BY_KILL || profi_real_ns() < self->born_ns + self->life_ns)
        return;
    self->died_ns = profi_real_ns();
    if (self->death == BY_EXIT)
        _exit(0);
    signal(SIGSEGV, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    raise(SIGSEGV);
}

static _Noreturn void live(victim *self, const char *path)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (prof_init(&(prof_options){
            .size = sizeof(prof_options), .output = path, .output_bytes = self->rotates * MIB}))
        _exit(1);
    self->started = true;
    fake_use_device(0);
    uint64_t random = self->life_ns;
    for (;; sleep_ms(PERIOD_MS)) {
        die_if_due(self);
        if (self->requests == MOST_REQUESTS)
            continue;
        prof_start("request", NULL);
        fake_kernel(NULL, "kernel", 1000);
        prof_record_uint("serial", self->requests);
        record_noise(self->rotates ? 600 : 0, &random);
        prof_stop();
        self->finished_ns[self->requests] = profi_real_ns();
        self->requests++;
    }
}

static void begin_life(victim *one)
{
    one->started = false;
    one->died_ns = one->requests = 0;
    one->born_ns = profi_real_ns();
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid)
        live(one, "%p.t.gpuprof");
    one->pid = pid;
}

/* Returns whether it is still to be killed. */
static bool kill_if_due(victim *one)
{
    if (one->death != BY_KILL || one->died_ns)
        return false;
    if (profi_real_ns() < one->born_ns + one->life_ns)
        return true;
    one->died_ns = profi_real_ns();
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

/* How long before its death the first request that the trace lacks had finished. */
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
            return one->died_ns - PROFI_MIN(one->finished_ns[i], one->died_ns);
    return 0;
}

static void a_trace_lacks_less_than_its_last_second(UNUSED_STATE)
{
    enum {
        ALL = KILLS + OTHER_DEATHS
    };
    victim *victims = mmap(NULL, ALL * sizeof *victims, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(victims != MAP_FAILED);
    uint64_t random = random_seed(0), longest_ns = 0, repeats = 0;
    for (size_t i = 0; i < ALL; i++) {
        victims[i].death = i < KILLS ? BY_KILL : i % 2 ? BY_EXIT : BY_CRASH;
        victims[i].rotates = i % 11 == 0;
        victims[i].life_ns = random_below(&random, i % 5 ? LONGEST_LIFE_NS : STARTUP_NS);
    }
    for (size_t first = 0; first < ALL; first += AT_ONCE)
        live_and_die(victims + first, PROFI_MIN(AT_ONCE, ALL - first));
    for (size_t i = 0; i < ALL; i++) {
        uint64_t lacks_ns;
        for (int tries = 1; (lacks_ns = check_trace(&victims[i])) >= PROFI_SECOND; tries++) {
            assert_true(tries < MOST_TRIES);
            live_and_die(&victims[i], 1);
            repeats++;
        }
        longest_ns = PROFI_MAX(longest_ns, lacks_ns);
    }
    print_message("%zu files lack at most %" PRIu64 " ms; %" PRIu64 " deaths were repeated\n",
                  count_files("*.t.gpuprof"), longest_ns / MS, repeats);
    munmap(victims, ALL * sizeof *victims);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_trace_lacks_less_than_its_last_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
