#include "judge.h"

#include "checks.h"
#include "child.h"
#include "injector.h"

#include "core/base.h"
#include "core/sample.h"
#include "core/text.h"

#include <math.h>
#include <pthread.h>

#define MOST_FACTS 4096
#define KEY_BYTES 192

/* These follow the real clock, or count the losses. */
static const char varying[] =
    "host_ns*, run_ns, interval_ns, sync_ns*, *span_ns*, busy_ns, utilization*, launch_delay_ns*, "
    "self_ns, idle.*, longest_ns, communication.exposed_ns, other_threads_gpu_ns*, "
    "thread, age_ns, lost*, folded, late_operations, method, stable, noise*";

/* Nothing is lost with these: they describe the device. */
static const char optional[] = "peak_bandwidth, *peak*, "
                               "throttle_reasons";

typedef struct {
    char key[KEY_BYTES]; /* label/row/row counter */
    double value;
    bool is_sum, is_optional;
} fact;

typedef struct {
    size_t count;
    fact items[MOST_FACTS];
} facts;

static facts *reference;
static bool learning;
static prof_trace *judged_trace;
static atomic_bool call_failed;

void judge_forget(void)
{
    reference = reference ? reference : shared_memory(sizeof *reference);
    reference->count = 0;
    learning = true;
}

void judge_has_learnt(void)
{
    learning = false;
}

void judge_by_health_of(prof_trace *trace)
{
    judged_trace = trace;
}

bool is_in_trouble(const prof_sample *source)
{
    /* Sampling warns until its first tick, so that says nothing. */
    return !uint_of(source, "on") ||
           (uint_of(source, "warning") && !strstr(prof_sample_detail(source), "so far"));
}

bool loss_is_admitted(void)
{
    if (call_failed)
        return true;
    prof_sample *health;
    fault_spares_thread = true;
    prof_status status =
        judged_trace ? prof_trace_read_health(judged_trace, &health) : prof_read_health(&health);
    fault_spares_thread = false;
    bool admitted = status != PROF_OK || uint_of(health, "lost") || uint_of(health, "folded");
    for (size_t i = 0; i < prof_sample_child_count(health); i++)
        admitted |= is_in_trouble(prof_sample_child(health, i));
    prof_sample_free(health);
    return admitted;
}

bool succeeded(prof_status status)
{
    if (status == PROF_OK)
        return true;
    if (learning || !*prof_last_error())
        fail_msg("\"%s\", with the message \"%s\"", prof_status_text(status), prof_last_error());
    fault_spares_thread = true;
    profi_set_error("%s", ""); /* so that the next failure cannot pass on this one's message */
    fault_spares_thread = false;
    return false;
}

bool took_effect(prof_status status)
{
    if (status != PROF_OK)
        call_failed = true;
    return succeeded(status);
}

static fact *find(facts *among, const char *key)
{
    for (size_t i = 0; i < among->count; i++)
        if (!strcmp(among->items[i].key, key))
            return &among->items[i];
    return NULL;
}

static void add(facts *to, const char *place, const char *counter, fact added)
{
    assert_in_range(snprintf(added.key, KEY_BYTES, "%s %s", place, counter), 0, KEY_BYTES - 1);
    assert_true(to->count < MOST_FACTS);
    to->items[to->count++] = added;
}

static void flatten(const char *place, const prof_sample *sample, facts *to)
{
    prof_source source = prof_sample_source(sample);
    bool has_sums = source != PROF_SOURCE_INSTANCE && source != PROF_SOURCE_TICK &&
                    source != PROF_SOURCE_MEASUREMENT;
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(sample, i)); i++) {
        fact found = {.value = profi_value_as_double(counter->type, counter->value)};
        if (learning) {
            bool is_plain =
                !strchr(counter->name, '.') && counter->type == PROF_COUNTER_UNSIGNED_INT;
            found.is_sum =
                has_sums && (is_plain || profi_list_matches("*.total, *.count", counter->name));
            found.is_optional = profi_list_matches(optional, counter->name);
        }
        bool counts_runs = !strncmp(place, "measurement", strlen("measurement")) && learning &&
                           profi_list_matches("calls, *.total, *.count", counter->name);
        if (!learning || !(counts_runs || profi_list_matches(varying, counter->name)))
            add(to, place, counter->name, found);
    }
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(sample, i)); i++) {
        /* A kernel may stay mangled, and a device may have no name. */
        char inner[KEY_BYTES];
        snprintf(inner, sizeof inner, "%s/%s", place,
                 prof_sample_source(row) == PROF_SOURCE_KERNEL   ? prof_sample_detail(row)
                 : prof_sample_source(row) == PROF_SOURCE_DEVICE ? "device"
                                                                 : prof_sample_name(row));
        flatten(inner, row, to);
    }
}

static void compare(const char *label, facts *got)
{
    size_t length = strlen(label);
    for (const fact *wanted = reference->items; wanted < reference->items + reference->count;
         wanted++) {
        if (strncmp(wanted->key, label, length) != 0 || !strchr(" /", wanted->key[length]))
            continue;
        const fact *found = find(got, wanted->key);
        if (found ? fabs(found->value - wanted->value) <= 1e-9 * fabs(wanted->value)
                  : wanted->is_optional)
            continue;
        if (found && !(wanted->is_sum && fabs(found->value) < fabs(wanted->value)))
            fail_msg("%s is %.12g, not %.12g", wanted->key, found->value, wanted->value);
        if (!loss_is_admitted())
            fail_msg("%s is %s, and no loss is admitted", wanted->key, found ? "less" : "absent");
    }
}

void judge_sample(const char *label, const prof_sample *sample)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* subscribers come here too */
    static facts got;
    pthread_mutex_lock(&lock);
    got.count = 0;
    flatten(label, sample, learning ? reference : &got);
    if (!learning)
        compare(label, &got);
    pthread_mutex_unlock(&lock);
}

void judge_read(const char *label, prof_status status, prof_sample **sample)
{
    if (status == PROF_ERR_NOT_FOUND && !loss_is_admitted())
        fail_msg("%s: %s, and no loss is admitted", label, prof_last_error());
    if (succeeded(status))
        judge_sample(label, *sample);
    else
        assert_true((*sample != NULL) == (status == PROF_PENDING));
    prof_sample_free(*sample);
}

void judge_amount(const char *label, double value)
{
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "%s value", label);
    if (learning)
        add(reference, label, "value", (fact){.value = value});
    else if (value < find(reference, key)->value && !loss_is_admitted())
        fail_msg("%s is %.12g, not %.12g, and no loss is admitted", label, value,
                 find(reference, key)->value);
}
