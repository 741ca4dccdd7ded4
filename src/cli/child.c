/* Other processes, and the library that is injected into them. */
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void pass_on(const siginfo_t *about, pid_t child, cli_witness witness)
{
    if (!cli_witness_saw(witness, about) || getpgid(child) != getpgrp()) {
        kill(child, about->si_signo);
    } else if (about->si_signo < SIGRTMIN) {
        /* The witness may have got a repeat as one signal with the first. It would then deny
         * having seen the repeat, so that is dropped here. */
        sigset_t same;
        sigemptyset(&same);
        sigaddset(&same, about->si_signo);
        sigtimedwait(&same, NULL, &(struct timespec){0});
    }
}

static int wait_passing_signals(pid_t child, const sigset_t *watched)
{
    cli_witness witness = cli_witness_start();
    int status;
    for (siginfo_t about; waitpid(child, &status, WNOHANG) != child;)
        if (sigwaitinfo(watched, &about) > 0 && about.si_signo != SIGCHLD)
            pass_on(&about, child, witness);
    cli_witness_stop(witness);
    return status;
}

/* Returns 0, or the errno that says why the program cannot be started. */
static int start_program(char **arguments, const sigset_t *blocked, sighandler_t on_child,
                         pid_t *child)
{
    int failure[2], error = 0;
    pid_t parent = getpid();
    if (pipe2(failure, O_CLOEXEC) != 0 || (*child = fork()) < 0)
        return errno;
    if (!*child) {
        /* SIGKILL cannot be passed on, so the program is set to die when the command does. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, blocked, NULL);
        if (getppid() == parent)
            execvp(arguments[0], arguments);
        _exit(write(failure[1], &errno, sizeof errno) < 0 ? 126 : 127);
    }
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) > 0)
        waitpid(*child, NULL, 0);
    close(failure[0]);
    return error;
}

bool cli_run_program(char **arguments, int *wait_status)
{
    /* The shell must see this process stop and go on with the rest of the job. */
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t watched, original;
    sigfillset(&watched);
    for (size_t i = 0; i < PROFI_COUNT(job_control); i++)
        sigdelset(&watched, job_control[i]);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* if ignored, it would leave no status */
    sigprocmask(SIG_BLOCK, &watched, &original);

    pid_t child = 0;
    int error = start_program(arguments, &original, on_child, &child);
    if (!error)
        *wait_status = wait_passing_signals(child, &watched);
    /* Signals that came as the program ended are dropped, so that the report is still printed. */
    while (sigtimedwait(&watched, NULL, &(struct timespec){0}) > 0)
        ;
    sigprocmask(SIG_SETMASK, &original, NULL);
    errno = error;
    return !error;
}

void cli_exit_like(int wait_status)
{
    if (WIFEXITED(wait_status))
        exit(WEXITSTATUS(wait_status));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the program's core is the one that matters */
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    exit(128 + WTERMSIG(wait_status));
}

int cli_call_apart(int (*function)(void *), void *argument)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        exit(function(argument));
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        cli_fail("a process could not be started: %s", strerror(errno));
    return status;
}

bool cli_find_library(char path[PATH_MAX])
{
    static const char *const folders[] = {INSTALLED_LIBRARY_FOLDER, "src", "."};
    char own_folder[PATH_MAX], candidate[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", own_folder))
        return false;
    *strrchr(own_folder, '/') = '\0';
    for (size_t i = 0; i < PROFI_COUNT(folders); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY_FILE, own_folder, folders[i]);
        if (realpath(candidate, path))
            return true;
    }
    return false;
}
