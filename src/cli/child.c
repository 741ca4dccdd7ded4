/* Other processes, and the library that is injected into them. */
#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The terminal signals the whole group, but tells only the session's leader of a hangup. */
static bool program_got_it_too(const siginfo_t *about)
{
    return about->si_code == SI_KERNEL && !(about->si_signo == SIGHUP && getsid(0) == getpid());
}

static int wait_passing_signals(pid_t child, const sigset_t *watched)
{
    for (;;) {
        siginfo_t about;
        int status, number = sigwaitinfo(watched, &about);
        if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
            return status;
        if (number > 0 && number != SIGCHLD && !program_got_it_too(&about))
            kill(child, number);
    }
}

bool cli_run_program(char **arguments, int *wait_status)
{
    static const int passed_on[] = {SIGINT,  SIGTERM,  SIGHUP,  SIGQUIT,   SIGUSR1,
                                    SIGUSR2, SIGALRM,  SIGCHLD, SIGVTALRM, SIGPROF,
                                    SIGURG,  SIGWINCH, SIGPWR};
    sigset_t watched, original;
    sigemptyset(&watched);
    for (size_t i = 0; i < PROFI_COUNT(passed_on); i++)
        sigaddset(&watched, passed_on[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&watched, number);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched, &original);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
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
