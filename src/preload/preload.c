/* The shim that `gpuprof run` preloads. It tells the library when the process is about to end
 * without its exit handlers, and hides the library's handler of fatal signals from the program.
 * It is loaded into every child, so it needs only the C library. */
#include "core/preload.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The parameters' names differ from those in the C library's headers, which are reserved. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

profi_preload_slot profi_preload_hooks_1;

/* clang-format off */
#define REPLACED(X)                                                                                \
    X(_exit) X(quick_exit) X(execve) X(execvpe) X(fexecve) X(sigaction) X(signal) X(sysv_signal)   \
    X(raise) X(daemon)
/* clang-format on */

#define FIELD(name) __typeof__(name) *(name);
static struct {
    REPLACED(FIELD)
} next;

static void find(const char *name, void *function)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    memcpy(function, &symbol, sizeof symbol);
}

/* dlsym() is not safe in a signal handler, so this runs at the start, or at a still earlier call.
 */
__attribute__((constructor)) static void find_next(void)
{
    static atomic_bool found;
    if (found)
        return;
#define FIND(name) find(#name, &next.name);
    REPLACED(FIND)
    found = true;
}

static const profi_preload_hooks *enter(void)
{
    find_next();
    return atomic_load(&profi_preload_hooks_1);
}

static void before_exit(void)
{
    const profi_preload_hooks *hooks = enter();
    if (hooks)
        hooks->before_exit();
}

void _exit(int status)
{
    before_exit();
    next._exit(status);
    __builtin_unreachable();
}

void _Exit(int status)
{
    _exit(status);
}

void quick_exit(int status)
{
    before_exit();
    next.quick_exit(status);
    __builtin_unreachable();
}

/* ---- exec ---- */

/* Programs search a path by trying each folder, so a file that is not there is no news. */
static const profi_preload_hooks *before_exec(const char *path)
{
    const profi_preload_hooks *hooks = enter();
    if (!hooks || (path && access(path, F_OK) != 0 && errno == ENOENT))
        return NULL;
    hooks->before_exec();
    return hooks;
}

static int after_exec(const profi_preload_hooks *hooks, int result)
{
    if (hooks)
        hooks->after_failed_exec();
    return result;
}

int execve(const char *path, char *const arguments[], char *const variables[])
{
    const profi_preload_hooks *hooks = before_exec(path);
    return after_exec(hooks, next.execve(path, arguments, variables));
}

int execvpe(const char *name, char *const arguments[], char *const variables[])
{
    const profi_preload_hooks *hooks = before_exec(NULL);
    return after_exec(hooks, next.execvpe(name, arguments, variables));
}

int fexecve(int descriptor, char *const arguments[], char *const variables[])
{
    const profi_preload_hooks *hooks = before_exec(NULL);
    return after_exec(hooks, next.fexecve(descriptor, arguments, variables));
}

/* The parent ends inside the C library, and only a failure returns to it. */
int daemon(int keeps_folder, int keeps_streams)
{
    const profi_preload_hooks *hooks = before_exec(NULL);
    return after_exec(hooks, next.daemon(keeps_folder, keeps_streams));
}

/* The C library's other forms of exec do not go through those above. */

int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

int execvp(const char *name, char *const arguments[])
{
    return execvpe(name, arguments, environ);
}

typedef enum {
    PLAIN,
    SEARCHING,
    WITH_VARIABLES
} list_form;

static int exec_list(list_form form, const char *path, const char *first, va_list rest)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, char *))
        count++;
    va_end(counted);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    char **variables = form == WITH_VARIABLES ? va_arg(rest, char **) : environ;
    return (form == SEARCHING ? execvpe : execve)(path, arguments, variables);
}

#define LIST_FORM(name, form)                                                                      \
    int name(const char *path, const char *first, ...)                                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(form, path, first, rest);                                           \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
LIST_FORM(execl, PLAIN)
LIST_FORM(execlp, SEARCHING)
LIST_FORM(execle, WITH_VARIABLES)

/* ---- Signals ---- */

/* Takes the handler that was just set, and the one before it. Returns what the program sees. */
static sighandler_t after_setting(int number, bool to_default, sighandler_t before)
{
    const profi_preload_hooks *hooks = enter();
    if (hooks && to_default)
        hooks->after_signal_reset(number);
    return hooks && (void (*)(void))before == (void (*)(void))hooks->default_action ? SIG_DFL
                                                                                    : before;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    find_next();
    bool to_default = action && action->sa_handler == SIG_DFL;
    int result = next.sigaction(number, action, before);
    sighandler_t found = before && !result ? before->sa_handler : SIG_DFL;
    if (!result && after_setting(number, to_default, found) != found)
        *before = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

sighandler_t signal(int number, sighandler_t handler)
{
    find_next();
    return after_setting(number, handler == SIG_DFL, next.signal(number, handler));
}

/* What signal() is called in a program that is compiled as strict ISO C. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    find_next();
    return after_setting(number, handler == SIG_DFL, next.sysv_signal(number, handler));
}

/* A handler with SA_RESETHAND has been reset by the kernel when it raises its signal again. */
int raise(int number)
{
    after_setting(number, true, SIG_DFL);
    return next.raise(number);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
