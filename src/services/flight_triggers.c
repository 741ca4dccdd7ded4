#include "services/flight_triggers.h"

#include "core/amounts.h"
#include "core/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Other signals cannot be caught, or serve job control and debuggers. */
#define USABLE_SIGNALS                                                                             \
    "SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF, SIGURG, SIGWINCH, SIGPWR, "   \
    "SIGRTMIN+n and SIGRTMAX-n, and the fatal SIGTERM, SIGINT, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, " \
    "SIGILL, SIGPIPE and SIGXCPU"

#define ITEM_BYTES 512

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

/* Takes "SIGUSR1", "usr1" or "10". Gives 0 for a signal that is not usable. */
static int signal_named(const char *text)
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

static prof_status refuse(const char *item, const char *why)
{
    return PROFI_FAIL(PROF_ERR_INVALID, "flight_when (GPUPROF_FLIGHT_WHEN) has \"%s\", %s",
                      profi_label_of(item).text, why);
}

/* False if it does not fit. */
static bool copy_trimmed(char *to, size_t size, const char *text, size_t length)
{
    while (length && strchr(PROFI_SPACES, text[length - 1]))
        length--;
    snprintf(to, size, "%.*s", (int)PROFI_MIN(length, size - 1), text);
    return length < size;
}

static prof_status note_text(profi_flight_triggers *triggers, const char *item)
{
    size_t used = strlen(triggers->text), room = sizeof triggers->text - used;
    return (size_t)snprintf(triggers->text + used, room, "%s%s", used ? ", " : "", item) < room
               ? PROF_OK
               : refuse(item, "which makes the list too long");
}

static prof_status add_signal(profi_flight_triggers *triggers, const char *item)
{
    int number = signal_named(item);
    if (!number)
        return refuse(item, "which is neither a rule such as \"request > 50ms\" nor one of the "
                            "signals that can save the record: " USABLE_SIGNALS);
    if (triggers->signals & PROFI_SIGNAL_BIT(number))
        return PROF_OK;
    triggers->signals |= PROFI_SIGNAL_BIT(number);
    return note_text(triggers, item);
}

static prof_status add_rule(profi_flight_triggers *triggers, const char *item, const char *sign)
{
    profi_slow_rule rule;
    if (!copy_trimmed(rule.pattern, sizeof rule.pattern, item, (size_t)(sign - item)))
        return refuse(item, "whose pattern is longer than 255 bytes; shorten it with *");
    if (!*rule.pattern)
        return refuse(item, "which names no region; * stands for all");
    if (!profi_parse_time(sign + 1 + (sign[1] == '='), 0, &rule.ns))
        return refuse(item, "which must end in a time with its unit, such as 200us, 50ms or 2s");
    for (size_t i = 0; i < triggers->rule_count; i++)
        if (triggers->rules[i].ns == rule.ns && !strcmp(triggers->rules[i].pattern, rule.pattern))
            return PROF_OK;
    if (triggers->rule_count == PROFI_MAX_SLOW_RULES)
        return refuse(item, "which is past the limit of 32 rules");
    triggers->rules[triggers->rule_count++] = rule;
    return note_text(triggers, item);
}

prof_status profi_triggers_add(profi_flight_triggers *triggers, const char *list)
{
    prof_status status = PROF_OK;
    while (status == PROF_OK && *(list += strspn(list, "," PROFI_SPACES))) {
        char item[ITEM_BYTES];
        size_t length = strcspn(list, ",");
        if (!copy_trimmed(item, sizeof item, list, length))
            return refuse(item, "which is too long");
        const char *sign = strrchr(item, '>'); /* a region's name may hold a > too */
        status = sign ? add_rule(triggers, item, sign) : add_signal(triggers, item);
        list += length;
    }
    return status;
}

uint64_t profi_triggers_threshold(const profi_flight_triggers *triggers, const char *name)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < triggers->rule_count; i++)
        /* A pattern is itself the name of the regions that found no room for their own. */
        if (profi_list_matches(triggers->rules[i].pattern, name) ||
            !strcmp(triggers->rules[i].pattern, name))
            least = PROFI_MIN(least, triggers->rules[i].ns);
    return least;
}
