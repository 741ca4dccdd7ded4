#include "runtime/options.h"

#include "core/amounts.h"
#include "core/files.h"
#include "core/names.h"
#include "core/process_info.h"
#include "core/text.h"
#include "services/complaints.h"
#include "services/flight_triggers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "GPUPROF_"
#define DEFAULT_FLIGHT_OUTPUT "flight.%p.gpuprof"
#define GUESSED_DURATION_MS 60000
#define MOST_SLIPS 3

_Static_assert(sizeof(prof_options) <= 64 * sizeof(uint32_t), "each option needs a bit");

typedef struct {
    const char *field;
    const char *variable;
    size_t offset;
    const profi_word *words; /* the values of an enum, or words for a number */
    uint64_t least, most;
    bool (*parse_number)(const char *text, uint64_t *value); /* NULL for an enum */
    const char *valid;
    uint64_t defaults[2]; /* by preset */
} option_spec;

typedef enum {
    NAMES,   /* patterns, in which "off" may be a name */
    CHOICES, /* from here on, "off" is none */
    PATH,
    PATH_PATTERN
} text_kind;

/* An option that is a string. */
typedef struct {
    const char *field;
    const char *variable;
    size_t offset;
    text_kind kind;
    const char *when_on; /* what "on" stands for, or NULL */
} text_spec;

static const profi_word presets[] = {
    {"default", PROF_PRESET_DEFAULT}, {"embedded", PROF_PRESET_EMBEDDED}, {0}};
/* clang-format off */
#define SWITCHES(on, off) \
    {"on", on}, {"1", on}, {"true", on}, {"yes", on}, {"enabled", on}, \
    {"off", off}, {"0", off}, {"false", off}, {"no", off}, {"none", off}, {"disabled", off}
/* clang-format on */
static const profi_word switches[] = {SWITCHES(PROF_ON, PROF_OFF), {0}};
static const profi_word formats[] = {{"text", PROF_REPORT_TEXT},
                                     {"json", PROF_REPORT_JSON},
                                     SWITCHES(PROF_REPORT_TEXT, PROF_REPORT_NONE),
                                     {0}};
static const profi_word policies[] = {{"wait", PROF_FULL_WAIT}, {"drop", PROF_FULL_DROP}, {0}};
static const profi_word captures[] = {{"always", PROF_CAPTURE_ALWAYS},
                                      {"cuda-profiler", PROF_CAPTURE_CUDA_PROFILER},
                                      {"cuda_profiler", PROF_CAPTURE_CUDA_PROFILER},
                                      {0}};
static const profi_word graph_details[] = {
    {"nodes", PROF_GRAPHS_NODES}, {"whole", PROF_GRAPHS_WHOLE}, {0}};
static const profi_word stack_kinds[] = {{"python", PROF_STACKS_PYTHON},
                                         {"native", PROF_STACKS_NATIVE},
                                         {"all", PROF_STACKS_ALL},
                                         SWITCHES(PROF_STACKS_ALL, PROF_STACKS_OFF),
                                         {0}};
static const profi_word no_limit[] = {{"unlimited", 0}, {"none", 0}, {"off", 0}, {"false", 0}, {0}};

/* A time that is not 0 never rounds to 0, which can mean no limit. */
static bool parse_ms(const char *text, uint64_t *ms)
{
    uint64_t ns;
    if (!profi_parse_time(text, PROFI_MS, &ns))
        return false;
    *ms = ns && ns < PROFI_MS ? 1 : (ns + PROFI_MS / 2) / PROFI_MS;
    return true;
}

#define FIELD(name, variable) #name, PREFIX variable, offsetof(prof_options, name)
#define IS(option, name) ((option)->offset == offsetof(prof_options, name))
#define YEAR_MS (UINT64_C(366) * 86400000)
#define GIB (1024 * PROFI_MIB)

/* The preset comes first, since the rest depend on it. */
/* clang-format off */
static const option_spec options[] = {
    {FIELD(preset, "PRESET"), presets, 0, PROF_PRESET_EMBEDDED, NULL,
     "default or embedded", {PROF_PRESET_DEFAULT, PROF_PRESET_EMBEDDED}},
    {FIELD(events, "EVENTS"), switches, 0, PROF_OFF, NULL, "on or off", {PROF_ON, PROF_ON}},
    {FIELD(kernels, "KERNELS"), switches, 0, PROF_OFF, NULL, "on or off", {PROF_ON, PROF_OFF}},
    {FIELD(report, "REPORT"), formats, 0, PROF_REPORT_NONE, NULL,
     "text, json or none", {PROF_REPORT_NONE, PROF_REPORT_NONE}},
    {FIELD(when_full, "WHEN_FULL"), policies, 0, PROF_FULL_DROP, NULL,
     "wait or drop", {PROF_FULL_WAIT, PROF_FULL_DROP}},
    {FIELD(wait_ms, "WAIT_MS"), NULL, 0, 86400000, parse_ms,
     "0 to 86400000 milliseconds", {5000, 0}},
    {FIELD(log_bytes, "LOG_BYTES"), NULL, 64 * PROFI_KIB, 16 * GIB, profi_parse_size,
     "a size from 64K to 16G", {16 * PROFI_MIB, 16 * PROFI_MIB}},
    {FIELD(activity_bytes, "ACTIVITY_BYTES"), NULL, PROFI_MIB, 16 * GIB, profi_parse_size,
     "a size from 1M to 16G", {256 * PROFI_MIB, 256 * PROFI_MIB}},
    {FIELD(table_bytes, "TABLE_BYTES"), NULL, 64 * PROFI_KIB, 64 * GIB, profi_parse_size,
     "a size from 64K to 64G", {256 * PROFI_MIB, 256 * PROFI_MIB}},
    {FIELD(delay_ms, "DELAY_MS"), NULL, 0, YEAR_MS, parse_ms,
     "0 to a year, in milliseconds", {0}},
    {FIELD(duration_ms, "DURATION_MS"), no_limit, 0, YEAR_MS, parse_ms,
     "0 to a year, in milliseconds", {0}},
    {FIELD(sample_ms, "SAMPLE_MS"), NULL, 1, 86400000, parse_ms,
     "1 to 86400000 milliseconds", {100, 100}},
    {FIELD(capture, "CAPTURE"), captures, 0, PROF_CAPTURE_CUDA_PROFILER, NULL,
     "always or cuda-profiler", {PROF_CAPTURE_ALWAYS, PROF_CAPTURE_ALWAYS}},
    {FIELD(graphs, "GRAPHS"), graph_details, 0, PROF_GRAPHS_WHOLE, NULL,
     "nodes or whole", {PROF_GRAPHS_NODES, PROF_GRAPHS_NODES}},
    {FIELD(events_every, "EVENTS_EVERY"), NULL, 1, 1000000000, profi_parse_count,
     "1 to 1000000000", {1, 1}},
    {FIELD(output_bytes, "OUTPUT_BYTES"), no_limit, PROFI_MIB, GIB << 20, profi_parse_size,
     "a size of 1M or more", {0}},
    {FIELD(flight_ms, "FLIGHT_MS"), NULL, 1, 86400000, parse_ms,
     "1 to 86400000 milliseconds", {30000, 30000}},
    {FIELD(flight_bytes, "FLIGHT_BYTES"), NULL, PROFI_MIB, 16 * GIB, profi_parse_size,
     "a size from 1M to 16G", {16 * PROFI_MIB, 16 * PROFI_MIB}},
    {FIELD(flight_gap_ms, "FLIGHT_GAP_MS"), NULL, 0, YEAR_MS, parse_ms,
     "0 to a year, in milliseconds", {60000, 60000}},
    {FIELD(prometheus_ms, "PROMETHEUS_MS"), NULL, 10, 86400000, parse_ms,
     "10 to 86400000 milliseconds", {10000, 10000}},
    {FIELD(stacks, "STACKS"), stack_kinds, 0, PROF_STACKS_OFF, NULL,
     "python, native, all or off", {PROF_STACKS_OFF, PROF_STACKS_OFF}},
};

static const text_spec texts[] = {
    {FIELD(cupti_path, "CUPTI_PATH"), PATH, NULL},
    {FIELD(output, "OUTPUT"), PATH_PATTERN, "trace.gpuprof"},
    {FIELD(metrics, "METRICS"), CHOICES, "default"},
    {FIELD(metric_regions, "METRIC_REGIONS"), NAMES, NULL},
    {FIELD(metric_kernels, "METRIC_KERNELS"), NAMES, NULL},
    {FIELD(sample, "SAMPLE"), CHOICES, "nvml"},
    {FIELD(flight_output, "FLIGHT_OUTPUT"), PATH_PATTERN, DEFAULT_FLIGHT_OUTPUT},
    {FIELD(flight_when, "FLIGHT_WHEN"), CHOICES, NULL},
    {FIELD(prometheus, "PROMETHEUS"), PATH_PATTERN, "gpuprof.prom"},
    {FIELD(communication, "COMMUNICATION"), NAMES, NULL},
    {FIELD(fold, "FOLD"), NAMES, NULL},
};
/* clang-format on */

static const char **text_field(prof_options *in, const text_spec *option)
{
    return (const char **)((char *)in + option->offset);
}

static uint64_t get_field(const prof_options *from, const option_spec *option)
{
    const void *field = (const char *)from + option->offset;
    return option->parse_number ? *(const uint64_t *)field : *(const uint32_t *)field;
}

static void set_field(prof_options *to, const option_spec *option, uint64_t value)
{
    void *field = (char *)to + option->offset;
    if (option->parse_number)
        *(uint64_t *)field = value;
    else
        *(uint32_t *)field = (uint32_t)value;
}

/* If it fails, `value` is the nearest that is allowed, or is left alone. */
static bool parse(const option_spec *option, const char *text, uint64_t *value)
{
    const profi_word *word = option->words ? profi_word_find(option->words, text) : NULL;
    uint64_t number;
    if (word)
        *value = word->value;
    if (word || !option->parse_number || !option->parse_number(text, &number))
        return word != NULL;
    *value = number < option->least ? option->least : PROFI_MIN(number, option->most);
    return *value == number;
}

typedef struct {
    profi_settings *settings;
    profi_manner manner;
    bool from_environment;
    profi_source_state trouble; /* all the errors so far */
} resolution;

/* NULL if it is unset or blank, or does not count. */
static const char *variable(const resolution *work, const char *name)
{
    const char *text = work->from_environment ? secure_getenv(name) : NULL;
    return text && !profi_text_is_blank(text) ? text : NULL;
}

/* Takes the last error. `name` is that of the variable which is to blame, or NULL. */
static void note_error(resolution *work, const char *name)
{
    profi_source_add_warning(&work->trouble, profi_last_error());
    if (name && work->manner != PROFI_SAY_NOTHING)
        profi_complain(name, profi_last_error());
}

static void refuse_variable(resolution *work, const option_spec *option, const char *text,
                            uint64_t value)
{
    if (!value && IS(option, output_bytes))
        value = option->least;
    if (!value && IS(option, duration_ms))
        value = GUESSED_DURATION_MS;
    /* Whoever misspelt GPUPROF_REPORT asked for output. */
    set_field(&work->settings->options, option, IS(option, report) ? PROF_REPORT_TEXT : value);
    work->settings->origins.budget_is_guessed |=
        IS(option, output_bytes) || IS(option, flight_bytes);
    char instead[64] = "";
    if (work->manner == PROFI_COMPLAIN_AND_GO_ON && option->parse_number == profi_parse_size)
        snprintf(instead, sizeof instead, " (using %" PRIu64 "%s)",
                 value >> (value < PROFI_MIB ? 10 : 20), value < PROFI_MIB ? "K" : "M");
    else if (work->manner == PROFI_COMPLAIN_AND_GO_ON && option->parse_number == parse_ms)
        snprintf(instead, sizeof instead, " (using %" PRIu64 " ms)", value);
    profi_set_error("%s is \"%s\"; it must be %s%s", option->variable, profi_label_of(text).text,
                    option->valid, instead);
    note_error(work, option->variable);
}

static bool switches_on(const option_spec *option, uint64_t value)
{
    if (option->words == switches)
        return value == PROF_ON;
    return IS(option, stacks) ? value != PROF_STACKS_OFF
                              : IS(option, capture) && value != PROF_CAPTURE_ALWAYS;
}

static void resolve(resolution *work, const option_spec *option)
{
    prof_options *resolved = &work->settings->options;
    uint64_t value = get_field(resolved, option);
    bool never_wait = IS(option, wait_ms) && value == (uint64_t)PROF_NEVER_WAIT;
    if (never_wait || (value && value >= option->least && value <= option->most)) {
        set_field(resolved, option, never_wait ? 0 : value);
        return;
    }
    const char *text = value ? NULL : variable(work, option->variable);
    if (value) {
        profi_set_error("prof_options.%s is %" PRId64 "; it must be %s", option->field,
                        (int64_t)value, option->valid);
        note_error(work, NULL);
    }
    value = option->defaults[resolved->preset == PROF_PRESET_EMBEDDED];
    if (text && !parse(option, text, &value)) {
        refuse_variable(work, option, text, value);
        return;
    }
    set_field(resolved, option, value);
    if (text && switches_on(option, value))
        work->settings->origins.from_variables |= PROFI_OPTION_BIT(option->offset);
}

prof_status profi_copy_sized(const char *type, const void *given, size_t least, void *copy,
                             size_t size)
{
    uint32_t given_size = *(const uint32_t *)given;
    if (given_size < least || given_size > 4096)
        return PROFI_FAIL(PROF_ERR_INVALID, "%s.size is %" PRIu32 "; set it to sizeof(%s)", type,
                          given_size, type);
    for (size_t at = size; at < given_size; at++)
        if (((const char *)given)[at])
            return PROFI_FAIL(PROF_ERR_INVALID,
                              "%s has a field set that this version of the library does not know; "
                              "upgrade it",
                              type);
    memcpy(copy, given, PROFI_MIN(given_size, size));
    return PROF_OK;
}

/* Leaves out the triggers that are bad. A function of its own, since they take much stack. */
static PROFI_NOINLINE const char *good_triggers(resolution *work, const char *list,
                                                const char *name)
{
    profi_flight_triggers triggers = {0};
    if (profi_triggers_add(&triggers, list) != PROF_OK) {
        note_error(work, name);
        list = profi_text_keep(&work->settings->texts, triggers.text, strlen(triggers.text));
    }
    return *triggers.text ? list : NULL;
}

static void resolve_text(resolution *work, const text_spec *option)
{
    profi_settings *settings = work->settings;
    const char **field = text_field(&settings->options, option);
    const char *name = *field ? NULL : option->variable,
               *text = name ? variable(work, name) : *field;
    const profi_word *word = text && option->kind != NAMES ? profi_word_find(switches, text) : NULL;
    *field = NULL;
    if (!text || profi_text_is_blank(text) || (word && word->value == PROF_OFF))
        return;
    if (word && option->when_on)
        text = option->when_on;
    text = option->kind >= PATH
               ? profi_text_as_path(&settings->texts, text, option->kind == PATH_PATTERN)
               : profi_text_unwrapped(&settings->texts, text);
    bool is_stored = IS(option, communication) || IS(option, fold);
    if (!text || (is_stored && strlen(text) >= PROFI_PATTERNS_BYTES)) {
        profi_set_error("%s%s is longer than the limit of %d bytes", name ? "" : "prof_options.",
                        name ? name : option->field,
                        (is_stored ? PROFI_PATTERNS_BYTES : PATH_MAX) - 1);
        note_error(work, name);
        return;
    }
    *field = IS(option, flight_when) ? good_triggers(work, text, name) : text;
    if (*field && name)
        settings->origins.from_variables |= PROFI_OPTION_BIT(option->offset);
}

prof_status profi_options_resolve(const prof_options *given, profi_manner manner,
                                  profi_settings *settings)
{
    prof_options *resolved = &settings->options;
    *resolved = (prof_options){0};
    settings->origins = (profi_option_origins){0};
    settings->texts.used = 0;
    resolution work = {.settings = settings, .manner = manner};
    if (given && profi_copy_sized("prof_options", given, offsetof(prof_options, events), resolved,
                                  sizeof *resolved) != PROF_OK)
        note_error(&work, NULL);
    resolved->size = sizeof *resolved;
    bool report_is_given = resolved->report != PROF_REPORT_DEFAULT;
    /* A preset that comes from the environment does not shut the environment out. */
    work.from_environment = resolved->preset != PROF_PRESET_EMBEDDED;
    for (size_t i = 0; i < PROFI_COUNT(options); i++)
        resolve(&work, &options[i]);
    for (size_t i = 0; i < PROFI_COUNT(texts); i++)
        resolve_text(&work, &texts[i]);
    if (work.from_environment && manner != PROFI_SAY_NOTHING)
        profi_options_complain_of_unknown();
    if (!resolved->metrics && (resolved->metric_regions || resolved->metric_kernels))
        resolved->metrics = "default";
    if (resolved->flight_when && !resolved->flight_output)
        resolved->flight_output = DEFAULT_FLIGHT_OUTPUT;
    /* Under a launcher, the variable reaches every rank. */
    if (!report_is_given && resolved->report != PROF_REPORT_NONE && profi_rank() > 0)
        resolved->report = PROF_REPORT_NONE;
    return work.trouble.warning ? PROFI_FAIL(PROF_ERR_INVALID, "%s", work.trouble.reason) : PROF_OK;
}

/* The variable whose name is most like this one. */
static const char *nearest_variable(const char *name, size_t *distance)
{
    const char *nearest = NULL;
    *distance = SIZE_MAX;
    for (size_t i = 0; i < PROFI_COUNT(options) + PROFI_COUNT(texts); i++) {
        const char *known = i < PROFI_COUNT(options) ? options[i].variable
                                                     : texts[i - PROFI_COUNT(options)].variable;
        size_t own = profi_word_distance(name, known);
        nearest = own < *distance ? known : nearest;
        *distance = PROFI_MIN(own, *distance);
    }
    return nearest;
}

void profi_options_complain_of_unknown(void)
{
    /* Those of `gpuprof run`, of environment modules, and of the build and its tests. */
    static const char others[] =
        "TRACE_LIST, EPOCH_NS, ROOT, DIR, HOME, VERSION, SANITIZE, WERROR, "
        "*PYTHON, PYTHONS, TEST_SEED, WORKLOADS";
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char name[128], message[PROFI_MESSAGE_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        size_t distance;
        const char *nearest = nearest_variable(name, &distance), *value = secure_getenv(name);
        if (!value || !*value || !strcmp(name, nearest) ||
            profi_list_matches(others, name + strlen(PREFIX)))
            continue;
        bool is_near = distance <= MOST_SLIPS;
        snprintf(message, sizeof message, "%s is no option, and is ignored%s%s%s",
                 profi_label_of(name).text, is_near ? "; did you mean " : "",
                 is_near ? nearest : "", is_near ? "?" : "");
        profi_complain(name, message);
    }
}

/* To replace a variable, unlike to add one, is safe while other threads read the environment. */
void profi_options_pin_paths(const profi_settings *settings)
{
    prof_options resolved = settings->options;
    for (const text_spec *each = texts; each < texts + PROFI_COUNT(texts); each++) {
        const char *pattern = *text_field(&resolved, each);
        char absolute[PATH_MAX];
        if (each->kind == PATH_PATTERN &&
            settings->origins.from_variables & PROFI_OPTION_BIT(each->offset) && *pattern != '/' &&
            profi_absolute_pattern(pattern, absolute))
            setenv(each->variable, absolute, 1);
    }
}

static prof_status set_from_text(prof_options *to, const option_spec *option, const char *text)
{
    uint64_t value = 0;
    bool is_blank = profi_text_is_blank(text);
    if (!is_blank && !parse(option, text, &value))
        return PROFI_FAIL(PROF_ERR_INVALID, "%s is \"%s\"; it must be %s", option->field,
                          profi_label_of(text).text, option->valid);
    bool never_wait = IS(option, wait_ms) && !value && !is_blank;
    set_field(to, option, never_wait ? (uint64_t)PROF_NEVER_WAIT : value);
    return PROF_OK;
}

prof_status prof_options_set(prof_options *to, const char *name, const char *value)
{
    PROFI_HOLD_FLOAT_TRAPS();
    if (!to || !name || !value)
        return PROFI_FAIL_NULL(!to ? "options pointer" : name ? "value" : "name");
    /* The caller's struct may be of an older version, which lacks the later fields. */
    for (const option_spec *each = options; each < options + PROFI_COUNT(options); each++)
        if (!strcmp(name, each->field) && each->offset < to->size)
            return set_from_text(to, each, value);
    for (const text_spec *each = texts; each < texts + PROFI_COUNT(texts); each++)
        if (!strcmp(name, each->field) && each->offset < to->size) {
            *text_field(to, each) = value;
            return PROF_OK;
        }
    return PROFI_FAIL(PROF_ERR_INVALID, "there is no option \"%s\"%s", profi_label_of(name).text,
                      to->size ? "" : "; start from prof_default_options()");
}
