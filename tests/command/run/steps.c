/* An NVTX program that does what its arguments say, such as: push load sleep 5 pop exit 3. */
#ifdef LINKS_LIBRARY
#include <gpuprof.h>
#endif
#ifdef WITH_GPU
#include "fake_gpu.h"
#endif
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char **last_read;

static const char *word(void)
{
    if (!*++last_read)
        errx(99, "a step lacks its argument");
    return *last_read;
}

static int number(void)
{
    return (int)strtol(word(), NULL, 10);
}

static bool is(const char *step)
{
    return !strcmp(*last_read, step);
}

/* The child takes the steps up to the next "exit"; the parent waits, and goes on after them. */
static void fork_child(void)
{
    pid_t child = fork();
    if (!child)
        return;
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status)
        errx(99, "the child failed");
    while (!is("exit"))
        word();
    word();
}

static void exec_the_rest(char *program)
{
    *last_read = program;
    execv(program, last_read);
    err(99, "%s", program);
}

static void print_next_signal(int awaited)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, awaited);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("waiting");
    fflush(stdout);
    printf("%d\n", sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 20}));
}

static bool nvtx_step(void)
{
    if (is("push"))
        nvtxRangePushA(word());
    else if (is("pop"))
        nvtxRangePop();
    else if (is("mark"))
        nvtxMarkA(word());
    else
        return false;
    return true;
}

static bool library_step(void)
{
#ifdef LINKS_LIBRARY
    prof_status status;
    if (is("init"))
        status = prof_init(NULL);
    else if (is("shutdown"))
        status = prof_shutdown();
    else if (is("start"))
        status = prof_start(word(), PROF_NO_STREAM);
    else if (is("stop"))
        status = prof_stop();
    else if (is("items"))
        status = prof_record_int("items", number());
    else if (is("pause"))
        status = prof_pause();
    else if (is("resume"))
        status = prof_resume();
    else
        return false;
    if (status != PROF_OK)
        errx(99, "%s", prof_last_error());
    return true;
#else
    return false;
#endif
}

#ifdef WITH_GPU
/* What the real driver does as it initialises. */
static void load_injection(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *symbol = library ? dlsym(library, "InitializeInjection") : NULL;
    int (*initialize)(void);
    memcpy(&initialize, &symbol, sizeof symbol);
    if (!symbol || !initialize())
        errx(99, "nothing was injected");
}
#endif

static bool gpu_step(void)
{
#ifdef WITH_GPU
    if (is("cuInit")) {
        load_injection();
        fake_use_device(0);
    } else if (is("kernel")) {
        fake_kernel(NULL, word(), 1000);
    } else if (is("cuProfilerStart") || is("cuProfilerStop")) {
        fake_launch(&(fake_call){.function = *last_read});
    } else {
        return false;
    }
    return true;
#else
    return false;
#endif
}

int main(int argc, char **argv)
{
    for (last_read = argv + 1; last_read < argv + argc; last_read++) {
        if (is("sleep"))
            usleep(1000 * (useconds_t)number());
        else if (is("exit"))
            exit(number());
        else if (is("raise"))
            raise(number());
        else if (is("await"))
            print_next_signal(number());
        else if (is("cd") && chdir(word()) == 0)
            continue;
        else if (is("fork"))
            fork_child();
        else if (is("exec"))
            exec_the_rest(argv[0]);
        else if (!nvtx_step() && !library_step() && !gpu_step())
            errx(99, "%s is not a step", *last_read);
    }
    return 0;
}
