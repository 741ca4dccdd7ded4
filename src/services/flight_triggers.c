#include "services/flight_triggers.h"

#include "core/amounts.h"
#include "core/run_state.h"
#include "core/text.h"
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
    size_t used = strlen(triggers->text);
    const char *separator = used ? ", " : "";
    if (used + strlen(separator) + strlen(item) >= sizeof triggers->text)
        return refuse(item, "which makes the list too long");
    stpcpy(stpcpy(triggers->text + used, separator), item);
    return PROF_OK;
}

static prof_status add_signal(profi_flight_triggers *triggers, const char *item)
{
    int number = profi_signal_named(item);
    if (!number)
        return refuse(item, "which is neither a rule such as \"request > 50ms\" nor one of the "
                            "signals that can save the record: " PROFI_USABLE_SIGNALS);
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

static prof_status add_item(profi_flight_triggers *triggers, const char *text, size_t length)
{
    char item[ITEM_BYTES];
    if (!copy_trimmed(item, sizeof item, text, length))
        return refuse(item, "which is too long");
    const char *sign = strrchr(item, '>'); /* a region's name may hold a > too */
    return sign ? add_rule(triggers, item, sign) : add_signal(triggers, item);
}

prof_status profi_triggers_add(profi_flight_triggers *triggers, const char *list)
{
    profi_source_state errors = {0};
    while (*(list += strspn(list, "," PROFI_SPACES))) {
        size_t length = strcspn(list, ",");
        if (add_item(triggers, list, length) != PROF_OK)
            profi_source_add_warning(&errors, profi_last_error());
        list += length;
    }
    return errors.warning ? PROFI_FAIL(PROF_ERR_INVALID, "%s", errors.reason) : PROF_OK;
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
