#include "services/flight_triggers.h"

#include "core/text.h"
#include "runtime/options.h"
#include "services/flight_signals.h"

#include <string.h>

#define ITEM_BYTES 512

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
    int number = profi_signal_named(item);
    if (!number)
        return refuse(item, "which is neither a rule such as \"request > 50ms\" nor one of the "
                            "signals that can save the record: " PROFI_USABLE_SIGNALS);
    if (triggers->signals & profi_signal_bit(number))
        return PROF_OK;
    triggers->signals |= profi_signal_bit(number);
    return note_text(triggers, item);
}

static prof_status add_rule(profi_flight_triggers *triggers, const char *item, const char *sign)
{
    profi_slow_rule rule;
    if (!copy_trimmed(rule.pattern, sizeof rule.pattern, item, (size_t)(sign - item)))
        return refuse(item, "whose pattern is longer than 255 bytes; shorten it with *");
    if (!*rule.pattern)
        return refuse(item, "which names no region; * stands for all");
    if (!profi_options_parse_time(sign + 1 + (sign[1] == '='), true, &rule.ns))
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
        const char *sign = strrchr(item, '>'); /* a name may hold others */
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
