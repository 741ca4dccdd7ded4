/* Records 20 regions named "task", and then ends in the way that its first argument names. */
#include <gpuprof.h>

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SMALL_STACK 16384

static const char *way, *detail;
static volatile sig_atomic_t signals_seen;

static bool is(const char *name)
{
    return !strcmp(way, name);
}

static int number(void)
{
    return (int)strtol(detail, NULL, 10);
}

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

static void record(void)
{
    for (int i = 0; i < 20; i++) {
        prof_start("task", PROF_NO_STREAM);
        prof_stop();
    }
}

static void count_signal(int which)
{
    signals_seen += which != 0;
}

static void exit_at_once(int which)
{
    _exit(which);
}

static void raise_again(int which)
{
    raise(which);
}

static void handle(int which, void (*handler)(int), unsigned flags)
{
    sigaction(which, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, NULL);
}

#define KEEPS_ERRNO(call)                                                                          \
    do {                                                                                           \
        errno = EDOM;                                                                              \
        (void)(call);                                                                              \
        if (errno != EDOM)                                                                         \
            errx(99, "%s changed errno", #call);                                                   \
    } while (0)

static void ignore_sample(const prof_sample *sample, void *context)
{
    (void)sample, (void)context;
}

/* The calls that go deepest, and some that fail. The trace is t.gpuprof. */
static void call_everything(void)
{
    FILE *out = fopen("/dev/null", "w");
    prof_sample *sample = NULL;
    prof_trace *trace = NULL;
    KEEPS_ERRNO(record());
    KEEPS_ERRNO(prof_stop());
    KEEPS_ERRNO(prof_read_health(&sample));
    prof_sample_free(sample);
    KEEPS_ERRNO(prof_report(PROF_REPORT_TEXT, out));
    KEEPS_ERRNO(prof_flight_save("absent/f.gpuprof"));
    KEEPS_ERRNO(prof_flight_save("saved"));
    KEEPS_ERRNO(prof_shutdown());
    KEEPS_ERRNO(prof_trace_open(&(const char *){"absent"}, 1, NULL, &trace));
    KEEPS_ERRNO(prof_trace_open(&(const char *){"t.gpuprof"}, 1, NULL, &trace));
    if (!trace)
        errx(99, "%s", prof_last_error());
    KEEPS_ERRNO(prof_trace_report(trace, PROF_REPORT_JSON, out));
    KEEPS_ERRNO(prof_trace_replay(trace, ignore_sample, NULL));
    KEEPS_ERRNO(prof_trace_export(trace, PROF_EXPORT_PERFETTO, out));
    KEEPS_ERRNO(prof_trace_read_tree(trace, &sample));
    prof_sample_free(sample);
    KEEPS_ERRNO(prof_trace_close(trace));
    fclose(out);
}

static void *on_thread(void *unused)
{
    if (is("small_stack"))
        call_everything();
    else if (usleep(300000) == 0)
        record();
    if (is("small_stack_exit"))
        exit(7);
    if (is("pthread_exit"))
        puts("the last thread"); /* only exit() flushes this */
    return unused;
}

static pthread_t start_small_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN));
    pthread_setattr_default_np(&attributes); /* which the library's threads must not take */
    if (pthread_create(&thread, &attributes, on_thread, NULL) != 0)
        errx(99, "no thread");
    return thread;
}

static void call_on_fiber(void)
{
    static ucontext_t caller, fiber;
    static char memory[32 * SMALL_STACK];
    size_t below = sizeof memory - SMALL_STACK;
    getcontext(&fiber);
    fiber.uc_link = &caller;
    fiber.uc_stack = (stack_t){.ss_sp = memory + below, .ss_size = SMALL_STACK};
    makecontext(&fiber, call_everything, 0);
    swapcontext(&caller, &fiber);
    for (size_t i = 0; i < below; i++)
        if (memory[i])
            errx(99, "the stack overflowed");
}

static void start_children(void)
{
    pid_t child;
    posix_spawnp(&child, "true", NULL, NULL, (char *[]){(char[]){"true"}, NULL}, environ);
    waitpid(child, NULL, 0);
    /* NOLINTBEGIN(*vfork*,*Vfork*): the child that shares our memory must not end our run */
    if (!(child = vfork())) {
        execlp("absent-program", "absent-program", (char *)NULL);
        _exit(1);
    }
    /* NOLINTEND(*vfork*,*Vfork*) */
    waitpid(child, NULL, 0);
    record();
}

static bool ends_by_call(void)
{
    if (is("_exit"))
        _exit(7);
    else if (is("_Exit"))
        _Exit(7);
    else if (is("quick_exit"))
        quick_exit(7);
    else if (is("execlp"))
        execlp("sh", "sh", "-c", "exit $0", "7", (char *)NULL);
    else if (is("execle"))
        execle("/bin/sh", "sh", "-c", "exit $CODE", (char *)NULL, (const char *[]){"CODE=7", NULL});
    else if (is("failed_exec") && execl("/", "/", (char *)NULL) < 0 && errno == EACCES)
        record();
    else if (is("daemon") && daemon(1, 1) == 0)
        _exit(0);
    else if (is("children"))
        start_children();
    else if (is("pthread_exit") && pthread_detach(start_small_thread()) == 0)
        pthread_exit(NULL);
    else
        return false;
    if (*detail)
        raise(number());
    return true;
}

static _Noreturn void allocate_for_ever(void)
{
    say("ready");
    for (;;) {
        void *volatile memory = malloc(5000);
        free(memory);
    }
}

static void end_by_signal(void)
{
    struct sigaction seen;
    if (is("handler_exits"))
        handle(number(), exit_at_once, 0);
    else if (is("handler_raises"))
        handle(number(), raise_again, SA_RESETHAND);
    else if (is("handled_before"))
        signal(number(), count_signal), signal(number(), SIG_DFL);
    else if (is("looks") && (sigaction(number(), NULL, &seen) || seen.sa_handler != SIG_DFL ||
                             signal(number(), SIG_DFL) != SIG_DFL))
        errx(99, "a handler can be seen");
    else if (is("allocates"))
        allocate_for_ever();
    if (is("fault"))
        *(volatile int *)(uintptr_t)number() = 1;
    else
        raise(number());
    printf("survived %d\n", signals_seen);
}

/* Ends at the end of its input. */
static void count_signals(void)
{
    handle(number(), count_signal, SA_RESTART);
    say("ready");
    while (getchar() != EOF)
        printf("%d\n", signals_seen), fflush(stdout);
}

int main(int argc, char **argv)
{
    way = argc > 1 ? argv[1] : "";
    detail = argc > 2 ? argv[2] : "";
    prctl(PR_SET_DUMPABLE, 0); /* no core files */
    if (is("handles"))
        handle(number(), count_signal, 0);
    if (is("small_stack") || is("small_stack_exit")) {
        pthread_join(start_small_thread(), NULL);
    } else if (is("fiber")) {
        call_on_fiber();
    } else {
        record();
        if (is("counts"))
            count_signals();
        else if (!ends_by_call())
            end_by_signal();
    }
    return 0;
}
