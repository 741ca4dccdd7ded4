#include "services/flight_signals.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    int number;
    const char *name;
} named[] = {{SIGUSR1, "USR1"},   {SIGUSR2, "USR2"},     {SIGHUP, "HUP"},   {SIGQUIT, "QUIT"},
             {SIGALRM, "ALRM"},   {SIGVTALRM, "VTALRM"}, {SIGPROF, "PROF"}, {SIGURG, "URG"},
             {SIGWINCH, "WINCH"}, {SIGPWR, "PWR"},       {SIGTERM, "TERM"}, {SIGINT, "INT"},
             {SIGABRT, "ABRT"},   {SIGSEGV, "SEGV"},     {SIGBUS, "BUS"},   {SIGFPE, "FPE"},
             {SIGILL, "ILL"},     {SIGPIPE, "PIPE"},     {SIGXCPU, "XCPU"}};

static atomic_int received;
static _Atomic uint64_t caught;
static struct sigaction before[PROFI_LAST_SIGNAL + 1];

profi_signal_name profi_signal_name_of(int number)
{
    profi_signal_name name = {""};
    for (size_t i = 0; i < PROFI_COUNT(named); i++)
        if (named[i].number == number)
            snprintf(name.text, sizeof name.text, "SIG%s", named[i].name);
    if (number >= SIGRTMIN && number <= SIGRTMAX)
        snprintf(name.text, sizeof name.text, "SIGRTMIN+%d", number - SIGRTMIN);
    return name;
}

/* `base`, plus the number in `text` if there is one. 0 if it holds anything else. */
static int offset_from(int base, const char *text)
{
    char *end;
    long offset = strtol(text, &end, 10);
    return !*end && offset >= -PROFI_LAST_SIGNAL && offset <= PROFI_LAST_SIGNAL ? base + (int)offset
                                                                                : 0;
}

int profi_signal_named(const char *text)
{
    char joined[32] = "";
    for (size_t used = 0; profi_list_next_word(&text, joined + used, sizeof joined - used);)
        used = strlen(joined);
    const char *word = strncmp(joined, "sig", 3) ? joined : joined + 3;
    if (!strncmp(word, "rtmin", 5) || !strncmp(word, "rtmax", 5)) {
        int number = offset_from(word[3] == 'i' ? SIGRTMIN : SIGRTMAX, word + 5);
        return number >= SIGRTMIN && number <= SIGRTMAX ? number : 0;
    }
    for (size_t i = 0; i < PROFI_COUNT(named); i++) {
        const char *name = named[i].name;
        char lower[sizeof joined];
        profi_list_next_word(&name, lower, sizeof lower);
        if (!strcmp(word, lower))
            return named[i].number;
    }
    int number = offset_from(0, word);
    return *profi_signal_name_of(number).text ? number : 0;
}

void profi_signals_note(int number)
{
    if (number && caught & PROFI_SIGNAL_BIT(number))
        atomic_store(&received, number);
}

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_IGN && !profi_ending_is_default(action);
}

static void on_signal(int number, siginfo_t *about, void *context)
{
    profi_signals_note(number);
    const struct sigaction *programs = &before[number];
    if (is_handler(programs) && programs->sa_flags & SA_SIGINFO)
        programs->sa_sigaction(number, about, context);
    else if (is_handler(programs))
        programs->sa_handler(number);
}

static struct sigaction action_of(int number)
{
    struct sigaction now = {0};
    sigaction(number, NULL, &now);
    return now;
}

int profi_signals_find_foreign(uint64_t signals)
{
    for (int number = 1; number <= PROFI_LAST_SIGNAL; number++) {
        if (!(signals & PROFI_SIGNAL_BIT(number)))
            continue;
        struct sigaction now = action_of(number);
        if (is_handler(&now) && now.sa_sigaction != on_signal)
            return number;
    }
    return 0;
}

/* A fatal signal keeps its effect. If that is to end the process, services/ending.c handles it. */
static void catch_signal(int number)
{
    struct sigaction action = before[number] = action_of(number);
    if (!is_handler(&action)) {
        if (PROFI_FATAL_SIGNALS & PROFI_SIGNAL_BIT(number) &&
            (action.sa_handler == SIG_IGN || profi_signal_can_end_process(number)))
            return;
        action = (struct sigaction){.sa_flags = SA_RESTART | SA_ONSTACK};
    }
    action.sa_sigaction = on_signal;
    action.sa_flags |= SA_SIGINFO;
    sigaction(number, &action, NULL);
}

void profi_signals_catch(uint64_t signals)
{
    uint64_t added = signals & ~atomic_fetch_or(&caught, signals);
    for (int number = 1; number <= PROFI_LAST_SIGNAL; number++)
        if (added & PROFI_SIGNAL_BIT(number))
            catch_signal(number);
}

uint64_t profi_signals_fatal(void)
{
    return caught & PROFI_FATAL_SIGNALS;
}

void profi_signals_restore(void)
{
    for (int number = 1; number <= PROFI_LAST_SIGNAL; number++)
        if (caught & PROFI_SIGNAL_BIT(number) && action_of(number).sa_sigaction == on_signal)
            sigaction(number, &before[number], NULL);
    caught = 0;
}

int profi_signals_take(void)
{
    return atomic_load(&received) ? atomic_exchange(&received, 0) : 0;
}
