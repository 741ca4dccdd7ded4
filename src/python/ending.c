/* Ends the run in a worker process, which skips the exit handlers that would do so. Python runs a
 * signal's handler only between its own instructions, so one written in Python could not end a
 * worker that is stuck in a call. */
#include "native.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

atomic_bool native_needs_notice = true;

static atomic_bool is_ending;
static atomic_long shutdowns; /* how many it takes to end the run */
static sem_t terminated;

static void end_run(void)
{
    is_ending = native_needs_notice = true;
    prof_flush(NULL); /* in case some other user keeps the run open */
    for (long i = 0; i < shutdowns; i++)
        prof_shutdown();
}

/* A region after the end would start a new run, so it is left to wait for the process to go. */
bool native_before_region(void)
{
    if (is_ending) {
        PyEval_SaveThread();
        for (;;)
            pause();
    }
    native_needs_notice = false;
    PyObject *result = CALL_PACKAGE("before_recording", NULL);
    Py_XDECREF(result);
    return result != NULL;
}

static void on_sigterm(int number)
{
    (void)number;
    sem_post(&terminated);
}

static void *await_sigterm(void *unused)
{
    while (sem_wait(&terminated) != 0)
        ;
    end_run();
    signal(SIGTERM, SIG_DFL);
    kill(getpid(), SIGTERM);
    return unused;
}

static bool sigterm_goes_to(void (*handler)(int))
{
    struct sigaction now;
    return sigaction(SIGTERM, NULL, &now) == 0 && now.sa_handler == handler;
}

static PyObject *catch_sigterm(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    if (!sigterm_goes_to(SIG_DFL))
        Py_RETURN_NONE;
    sem_init(&terminated, 0, 0);
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, await_sigterm, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    /* A second SIGTERM ends the process at once. */
    struct sigaction action = {.sa_handler = on_sigterm,
                               .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    if (started)
        sigaction(SIGTERM, &action, NULL);
    Py_RETURN_NONE;
}

static PyObject *end_before_exit(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    end_run();
    Py_RETURN_NONE;
}

static PyObject *count_init(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    shutdowns++;
    Py_RETURN_NONE;
}

/* The child has no thread to wait for the signal. */
static void in_forked_child(void)
{
    if (sigterm_goes_to(on_sigterm))
        signal(SIGTERM, SIG_DFL);
    is_ending = false;
    native_needs_notice = true;
}

void native_ending_init(void)
{
    shutdowns = 1; /* for a run that starts by itself */
    pthread_atfork(NULL, NULL, in_forked_child);
}

PyMethodDef native_ending_functions[] = {
    {"catch_sigterm", catch_sigterm, METH_NOARGS, NULL},
    {"end_before_exit", end_before_exit, METH_NOARGS, NULL},
    {"count_init", count_init, METH_NOARGS, NULL},
    {0},
};
