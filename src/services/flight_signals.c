#include "services/flight_signals.h"

#include "core/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define LAST_SIGNAL 64

static const struct {
    int number;
    const char *name;
} named[] = {{SIGUSR1, "USR1"},   {SIGUSR2, "USR2"},     {SIGHUP, "HUP"},   {SIGQUIT, "QUIT"},
             {SIGALRM, "ALRM"},   {SIGVTALRM, "VTALRM"}, {SIGPROF, "PROF"}, {SIGURG, "URG"},
             {SIGWINCH, "WINCH"}, {SIGPWR, "PWR"}};

static atomic_int received;
static uint64_t caught;
static struct sigaction before[LAST_SIGNAL + 1];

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
    return !*end && offset >= -LAST_SIGNAL && offset <= LAST_SIGNAL ? base + (int)offset : 0;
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

static void on_signal(int number)
{
    atomic_store(&received, number);
}

static bool is_handled_by(int number, void (*handler)(int))
{
    struct sigaction now;
    return sigaction(number, NULL, &now) == 0 && now.sa_handler == handler;
}

int profi_signals_find_foreign(uint64_t signals)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (signals & profi_signal_bit(number) && !is_handled_by(number, on_signal) &&
            !is_handled_by(number, SIG_DFL) && !is_handled_by(number, SIG_IGN))
            return number;
    return 0;
}

void profi_signals_catch(uint64_t signals)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (signals & ~caught & profi_signal_bit(number))
            sigaction(number, &action, &before[number]);
    caught |= signals;
}

void profi_signals_restore(void)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (caught & profi_signal_bit(number) && is_handled_by(number, on_signal))
            sigaction(number, &before[number], NULL);
    caught = 0;
}

int profi_signals_take(void)
{
    return atomic_load(&received) ? atomic_exchange(&received, 0) : 0;
}
