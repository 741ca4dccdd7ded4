/* A signal does not say whether it was sent to this process alone or to its whole group, where the
 * program has got it too. So a second process waits in the group, and is asked whether it got the
 * same one. */
#include "cli/cli.h"

#include "core/thread.h"
#include "trace/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Slurm and systemd signal a job's processes one after another. */
#define PATIENCE_NS (50 * PROFI_MS)

/* A signal that `pkill` sends to the command by its name must not reach the witness too. */
static void take_another_name(void)
{
    static const char name[] = "signal-witness";
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_DUMPABLE, 0);
    size_t size = 0;
    FILE *words = fopen("/proc/self/cmdline", "re");
    while (words && getc(words) != EOF)
        size++;
    if (words)
        fclose(words);
    strncpy(program_invocation_name, name, size);
}

static _Noreturn void answer_questions(int channel)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    take_another_name();
    for (siginfo_t asked, own; read(channel, &asked, sizeof asked) == sizeof asked;) {
        sigemptyset(&signals);
        sigaddset(&signals, asked.si_signo);
        bool same = false;
        while (!same && sigtimedwait(&signals, &own, &(struct timespec){0, PATIENCE_NS}) > 0)
            same = own.si_pid == asked.si_pid;
        send(channel, &same, sizeof same, MSG_NOSIGNAL);
    }
    /* The command has been killed, and cannot remove its list. */
    const char *list = getenv(PROFI_TRACE_LIST_VARIABLE);
    if (list)
        unlink(list);
    _exit(0);
}

cli_witness cli_witness_start(void)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        return (cli_witness){0};
    close(ends[pid != 0]);
    if (!pid)
        answer_questions(ends[1]);
    return (cli_witness){pid, ends[0]};
}

bool cli_witness_saw(cli_witness witness, const siginfo_t *about)
{
    bool same = false;
    if (witness.pid && kill(witness.pid, SIGCONT) == 0 &&
        send(witness.channel, about, sizeof *about, MSG_NOSIGNAL) > 0)
        recv(witness.channel, &same, sizeof same, 0);
    return same;
}

void cli_witness_stop(cli_witness witness)
{
    if (!witness.pid)
        return;
    kill(witness.pid, SIGKILL);
    waitpid(witness.pid, NULL, 0);
    close(witness.channel);
}
