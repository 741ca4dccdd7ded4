#include "services/flight_triggers.h"

#include "core/amounts.h"
#include "core/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Other signals cannot be caught, report faults, or must go on ending or stopping the program. */
#define USABLE_SIGNALS                                                                             \
    "SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF, SIGURG, SIGWINCH, SIGPWR, "   \
    "SIGRTMIN+n and SIGRTMAX-n"

#define LAST_SIGNAL 64
#define ITEM_BYTES 512

static const struct {
    int number;
    const char *name;
} named[] = {{SIGUSR1, "USR1"},   {SIGUSR2, "USR2"},     {SIGHUP, "HUP"},   {SIGQUIT, "QUIT"},
             {SIGALRM, "ALRM"},   {SIGVTALRM, "VTALRM"}, {SIGPROF, "PROF"}, {SIGURG, "URG"},
             {SIGWINCH, "WINCH"}, {SIGPWR, "PWR"}};

static atomic_int received;
static uint64_t caught;
static struct sigaction before[LAST_SIGNAL + 1];

static uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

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
        if (signals & signal_bit(number) && !is_handled_by(number, on_signal) &&
            !is_handled_by(number, SIG_DFL) && !is_handled_by(number, SIG_IGN))
            return number;
    return 0;
}

void profi_signals_catch(uint64_t signals)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (signals & ~caught & signal_bit(number))
            sigaction(number, &action, &before[number]);
    caught |= signals;
}

void profi_signals_restore(void)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (caught & signal_bit(number) && is_handled_by(number, on_signal))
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
    if (triggers->signals & signal_bit(number))
        return PROF_OK;
    triggers->signals |= signal_bit(number);
    return note_text(triggers, item);
}

static prof_status add_rule(profi_flight_triggers *triggers, const char *item, const char *sign)
{
    profi_slow_rule rule;
    if (!copy_trimmed(rule.pattern, sizeof rule.pattern, item, (size_t)(sign - item)))
        return refuse(item, "whose pattern is longer than 255 bytes; shorten it with *");
    if (!*rule.pattern)
        return refuse(item, "which names no region; * stands for all");
    if (!profi_parse_time(sign + 1 + (sign[1] == '='), true, &rule.ns))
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
        if (profi_list_matches(triggers->rules[i].pattern, name))
            least = PROFI_MIN(least, triggers->rules[i].ns);
    return least;
}
