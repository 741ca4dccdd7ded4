#include "child.h"

#include "checks.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define HANG_SECONDS 240

static char folder[] = "/tmp/gpuprof-faults-XXXXXX";
static pid_t folder_owner;

/* An exit in mid-call leaves threads unjoined, and a second's sleep in each child adds up. */
const char *__tsan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0 report_thread_leaks=0";
}

pid_t child_start(void (*run)(void))
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child)
        return child;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(HANG_SECONDS);
    run();
    exit(0);
}

int child_wait(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

size_t library_thread_count(void)
{
    glob_t found;
    assert_int_equal(glob("/proc/self/task/*/comm", 0, NULL, &found), 0);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(found.gl_pathv[i], "r"); /* NULL if it has just ended */
        /* CUPTI's own thread never ends. */
        count += file && fgets(name, sizeof name, file) && strstr(name, "gpuprof-") &&
                 !strstr(name, "gpuprof-cupti");
        if (file)
            fclose(file);
    }
    globfree(&found);
    return count;
}

void *shared_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind;
    return place->level ? remove(path) : 0;
}

void scratch_clear(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

__attribute__((constructor)) static void make_folder(void)
{
    folder_owner = getpid();
    if (!mkdtemp(folder))
        abort();
}

__attribute__((destructor)) static void remove_folder(void)
{
    if (getpid() != folder_owner)
        return;
    scratch_clear();
    rmdir(folder);
}

const char *scratch_path(const char *name)
{
    static char paths[4][PATH_MAX];
    static size_t calls;
    char *path = paths[calls++ % 4];
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}
