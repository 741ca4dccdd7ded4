#include "core/last_thread.h"

#include "core/files.h"
#include "core/thread.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define OWN_PREFIX "gpuprof-"
#define ADOPTED_NAME OWN_PREFIX "cupti"
#define CHECK_PERIOD_NS (100 * PROFI_MS)

profi_thread_name profi_adopt_threads_begin(void)
{
    profi_thread_name callers = {""};
    prctl(PR_GET_NAME, callers.text);
    prctl(PR_SET_NAME, ADOPTED_NAME);
    return callers;
}

void profi_adopt_threads_end(const profi_thread_name *callers)
{
    prctl(PR_SET_NAME, callers->text);
}

/* The main thread stays listed after its end, but loses its folder. This takes no descriptor. */
static bool main_has_ended(void)
{
    char first;
    return readlink("/proc/self/cwd", &first, 1) < 0 && errno == ENOENT;
}

/* With the line feed that ends it. Empty if the thread has gone. */
static void read_name(const char *thread, char name[32])
{
    char path[sizeof "/proc/self/task//comm" + NAME_MAX];
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread);
    int file = profi_open(path, O_RDONLY, 0);
    ssize_t size = file < 0 ? 0 : read(file, name, 31);
    name[PROFI_MAX(size, 0)] = '\0';
    if (file >= 0)
        close(file);
}

/* Each worker's name counts once, since a thread that a subscriber starts inherits one too. */
static size_t count_own_threads(void)
{
    char seen[512], name[32];
    snprintf(name, sizeof name, "%d", (int)getpid());
    read_name(name, seen);
    size_t count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; threads && (thread = readdir(threads));) {
        read_name(thread->d_name, name);
        if (!strcmp(name, ADOPTED_NAME "\n")) {
            count++;
        } else if (!strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) && !strstr(seen, name)) {
            count++;
            snprintf(seen + strlen(seen), sizeof seen - strlen(seen), "%s", name);
        }
    }
    if (threads)
        closedir(threads);
    return count;
}

static void *call_exit(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    exit(0);
}

void profi_exit_after_last_thread(void)
{
    static _Atomic uint64_t next_check_ns;
    uint64_t now_ns = profi_real_ns();
    if (now_ns < next_check_ns)
        return;
    next_check_ns = now_ns + CHECK_PERIOD_NS;
    if (!main_has_ended())
        return;
    /* The folder has two links of its own, and one for each thread, the main one included. A
     * listing could miss a thread that hands over to a new one. */
    size_t own = count_own_threads();
    struct stat threads;
    pthread_t exiting;
    if (stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 2 + 1 + own &&
        profi_thread_start(&exiting, "exit", call_exit, NULL))
        pthread_detach(exiting);
}
