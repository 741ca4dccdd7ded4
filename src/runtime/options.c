#include "runtime/options.h"

#include "core/names.h"
#include "core/process_info.h"
#include "core/text.h"
#include "services/flight_triggers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *field;
    const char *variable;
    size_t offset;
    const profi_word *words; /* the values of an enum, or the units of a number */
    uint64_t least, most;
    bool is_number;
    const char *valid;
    uint64_t defaults[2]; /* by preset */
} option_spec;

/* An option that is a string. */
typedef struct {
    const char *field;
    const char *variable;
    size_t offset;
} text_spec;

static const profi_word presets[] = {
    {"default", PROF_PRESET_DEFAULT}, {"embedded", PROF_PRESET_EMBEDDED}, {0}};
static const profi_word switches[] = {{"on", PROF_ON},     {"1", PROF_ON},    {"true", PROF_ON},
                                      {"yes", PROF_ON},    {"off", PROF_OFF}, {"0", PROF_OFF},
                                      {"false", PROF_OFF}, {"no", PROF_OFF},  {0}};
static const profi_word formats[] = {{"text", PROF_REPORT_TEXT},
                                     {"json", PROF_REPORT_JSON},
                                     {"none", PROF_REPORT_NONE},
                                     {"off", PROF_REPORT_NONE},
                                     {"0", PROF_REPORT_NONE},
                                     {"1", PROF_REPORT_TEXT},
                                     {0}};
static const profi_word policies[] = {{"wait", PROF_FULL_WAIT}, {"drop", PROF_FULL_DROP}, {0}};
static const profi_word captures[] = {{"always", PROF_CAPTURE_ALWAYS},
                                      {"cuda-profiler", PROF_CAPTURE_CUDA_PROFILER},
                                      {"cuda_profiler", PROF_CAPTURE_CUDA_PROFILER},
                                      {0}};
static const profi_word graph_details[] = {
    {"nodes", PROF_GRAPHS_NODES}, {"whole", PROF_GRAPHS_WHOLE}, {0}};
static const profi_word stack_kinds[] = {
    {"python", PROF_STACKS_PYTHON}, {"native", PROF_STACKS_NATIVE}, {"all", PROF_STACKS_ALL},
    {"on", PROF_STACKS_ALL},        {"1", PROF_STACKS_ALL},         {"off", PROF_STACKS_OFF},
    {"none", PROF_STACKS_OFF},      {"0", PROF_STACKS_OFF},         {0}};
static const profi_word no_units[] = {{"", 1}, {0}};
static const profi_word time_units[] = {{"", 1},        {"ms", 1},      {"s", 1000},
                                        {"min", 60000}, {"h", 3600000}, {0}};
static const profi_word size_units[] = {{"", 1},         {"b", 1},         {"k", 1 << 10},
                                        {"kb", 1 << 10}, {"kib", 1 << 10}, {"m", 1 << 20},
                                        {"mb", 1 << 20}, {"mib", 1 << 20}, {"g", 1 << 30},
                                        {"gb", 1 << 30}, {"gib", 1 << 30}, {0}};

#define FIELD(name, variable) #name, "GPUPROF_" variable, offsetof(prof_options, name)
#define YEAR_MS (UINT64_C(366) * 86400000)
#define GIB (1024 * PROFI_MIB)

/* The preset comes first, since the rest depend on it. */
/* clang-format off */
static const option_spec options[] = {
    {FIELD(preset, "PRESET"), presets, 0, PROF_PRESET_EMBEDDED, false,
     "default or embedded", {PROF_PRESET_DEFAULT, PROF_PRESET_EMBEDDED}},
    {FIELD(events, "EVENTS"), switches, 0, PROF_OFF, false, "on or off", {PROF_ON, PROF_ON}},
    {FIELD(kernels, "KERNELS"), switches, 0, PROF_OFF, false, "on or off", {PROF_ON, PROF_OFF}},
    {FIELD(report, "REPORT"), formats, 0, PROF_REPORT_NONE, false,
     "text, json or none", {PROF_REPORT_NONE, PROF_REPORT_NONE}},
    {FIELD(when_full, "WHEN_FULL"), policies, 0, PROF_FULL_DROP, false,
     "wait or drop", {PROF_FULL_WAIT, PROF_FULL_DROP}},
    {FIELD(wait_ms, "WAIT_MS"), time_units, 0, 86400000, true,
     "0 to 86400000 milliseconds", {5000, 0}},
    {FIELD(log_bytes, "LOG_BYTES"), size_units, 64 * PROFI_KIB, 16 * GIB, true,
     "a size from 64K to 16G", {16 * PROFI_MIB, 16 * PROFI_MIB}},
    {FIELD(activity_bytes, "ACTIVITY_BYTES"), size_units, PROFI_MIB, 16 * GIB, true,
     "a size from 1M to 16G", {256 * PROFI_MIB, 256 * PROFI_MIB}},
    {FIELD(table_bytes, "TABLE_BYTES"), size_units, 64 * PROFI_KIB, 64 * GIB, true,
     "a size from 64K to 64G", {256 * PROFI_MIB, 256 * PROFI_MIB}},
    {FIELD(delay_ms, "DELAY_MS"), time_units, 0, YEAR_MS, true, "0 to a year, in milliseconds", {0}},
    {FIELD(duration_ms, "DURATION_MS"), time_units, 0, YEAR_MS, true,
     "0 to a year, in milliseconds", {0}},
    {FIELD(sample_ms, "SAMPLE_MS"), time_units, 1, 86400000, true, "1 to 86400000 milliseconds", {100, 100}},
    {FIELD(capture, "CAPTURE"), captures, 0, PROF_CAPTURE_CUDA_PROFILER, false,
     "always or cuda-profiler", {PROF_CAPTURE_ALWAYS, PROF_CAPTURE_ALWAYS}},
    {FIELD(graphs, "GRAPHS"), graph_details, 0, PROF_GRAPHS_WHOLE, false,
     "nodes or whole", {PROF_GRAPHS_NODES, PROF_GRAPHS_NODES}},
    {FIELD(events_every, "EVENTS_EVERY"), no_units, 1, 1000000000, true, "1 to 1000000000", {1, 1}},
    {FIELD(output_bytes, "OUTPUT_BYTES"), size_units, PROFI_MIB, GIB << 20, true,
     "a size of 1M or more", {0}},
    {FIELD(flight_ms, "FLIGHT_MS"), time_units, 1, 86400000, true,
     "1 to 86400000 milliseconds", {30000, 30000}},
    {FIELD(flight_bytes, "FLIGHT_BYTES"), size_units, PROFI_MIB, 16 * GIB, true,
     "a size from 1M to 16G", {16 * PROFI_MIB, 16 * PROFI_MIB}},
    {FIELD(flight_gap_ms, "FLIGHT_GAP_MS"), time_units, 0, YEAR_MS, true,
     "0 to a year, in milliseconds", {60000, 60000}},
    {FIELD(prometheus_ms, "PROMETHEUS_MS"), time_units, 10, 86400000, true,
     "10 to 86400000 milliseconds", {10000, 10000}},
    {FIELD(stacks, "STACKS"), stack_kinds, 0, PROF_STACKS_OFF, false,
     "python, native, all or off", {PROF_STACKS_OFF, PROF_STACKS_OFF}},
};

static const text_spec texts[] = {
    {FIELD(cupti_path, "CUPTI_PATH")},
    {FIELD(output, "OUTPUT")},
    {FIELD(metrics, "METRICS")},
    {FIELD(metric_regions, "METRIC_REGIONS")},
    {FIELD(metric_kernels, "METRIC_KERNELS")},
    {FIELD(sample, "SAMPLE")},
    {FIELD(flight_output, "FLIGHT_OUTPUT")},
    {FIELD(flight_when, "FLIGHT_WHEN")},
    {FIELD(prometheus, "PROMETHEUS")},
    {FIELD(communication, "COMMUNICATION")},
    {FIELD(fold, "FOLD")},
};
/* clang-format on */

static const char **text_field(prof_options *in, const text_spec *option)
{
    return (const char **)((char *)in + option->offset);
}

static uint64_t get_field(const prof_options *from, const option_spec *option)
{
    const void *field = (const char *)from + option->offset;
    return option->is_number ? *(const uint64_t *)field : *(const uint32_t *)field;
}

static void set_field(prof_options *to, const option_spec *option, uint64_t value)
{
    void *field = (char *)to + option->offset;
    if (option->is_number)
        *(uint64_t *)field = value;
    else
        *(uint32_t *)field = (uint32_t)value;
}

static bool parse(const option_spec *option, const char *text, uint64_t *value)
{
    if (option->is_number)
        return profi_parse_amount(text, option->words, option->least, option->most, value);
    const profi_word *word = profi_word_find(option->words, text);
    if (word)
        *value = word->value;
    return word != NULL;
}

/* NULL if it is unset or blank. */
static const char *variable(const char *name)
{
    const char *text = secure_getenv(name);
    return text && text[strspn(text, PROFI_SPACES)] ? text : NULL;
}

static prof_status resolve(const option_spec *option, prof_options *resolved, bool from_environment)
{
    uint64_t value = get_field(resolved, option);
    bool never_wait =
        option->offset == offsetof(prof_options, wait_ms) && value == (uint64_t)PROF_NEVER_WAIT;
    if (never_wait || (value && value >= option->least && value <= option->most)) {
        set_field(resolved, option, never_wait ? 0 : value);
        return PROF_OK;
    }
    set_field(resolved, option, option->defaults[resolved->preset == PROF_PRESET_EMBEDDED]);
    if (value)
        return PROFI_FAIL(PROF_ERR_INVALID, "prof_options.%s is %" PRId64 "; it must be %s",
                          option->field, (int64_t)value, option->valid);

    const char *text = from_environment ? variable(option->variable) : NULL;
    if (!text)
        return PROF_OK;
    if (parse(option, text, &value)) {
        set_field(resolved, option, value);
        return PROF_OK;
    }
    /* Whoever misspelt GPUPROF_REPORT asked for output, and will find the reason in it. */
    if (option->offset == offsetof(prof_options, report))
        resolved->report = PROF_REPORT_TEXT;
    return PROFI_FAIL(PROF_ERR_INVALID, "%s is \"%s\"; it must be %s", option->variable,
                      profi_label_of(text).text, option->valid);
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

/* A function of its own, since the triggers take much stack. */
static PROFI_NOINLINE prof_status resolve_triggers(prof_options *resolved)
{
    profi_flight_triggers triggers = {0};
    prof_status status = profi_triggers_add(&triggers, resolved->flight_when);
    if (status != PROF_OK || !*triggers.text)
        resolved->flight_when = NULL;
    else if (!resolved->flight_output)
        resolved->flight_output = "flight.%p.gpuprof";
    return status;
}

static prof_status check_patterns(const char **patterns, const char *option)
{
    if (!*patterns || strlen(*patterns) < PROFI_PATTERNS_BYTES)
        return PROF_OK;
    *patterns = NULL;
    return PROFI_FAIL(PROF_ERR_INVALID, "the option %s is longer than the limit of %d bytes",
                      option, PROFI_PATTERNS_BYTES - 1);
}

prof_status profi_options_resolve(const prof_options *given, prof_options *resolved)
{
    *resolved = (prof_options){0};
    prof_status status =
        given ? profi_copy_sized("prof_options", given, offsetof(prof_options, events), resolved,
                                 sizeof *resolved)
              : PROF_OK;
    resolved->size = sizeof *resolved;
    bool report_is_given = resolved->report != PROF_REPORT_DEFAULT;
    /* A preset that comes from the environment does not shut the environment out. */
    bool from_environment = resolved->preset != PROF_PRESET_EMBEDDED;
    for (size_t i = 0; i < PROFI_COUNT(options); i++)
        if (resolve(&options[i], resolved, from_environment) != PROF_OK)
            status = PROF_ERR_INVALID;
    for (const text_spec *each = texts; each < texts + PROFI_COUNT(texts); each++) {
        const char **field = text_field(resolved, each);
        const char *text = *field || !from_environment ? *field : variable(each->variable);
        *field = text && *text ? text : NULL;
    }
    if (!resolved->metrics && (resolved->metric_regions || resolved->metric_kernels))
        resolved->metrics = "default";
    if (resolved->flight_when && resolve_triggers(resolved) != PROF_OK)
        status = PROF_ERR_INVALID;
    if (check_patterns(&resolved->communication, "communication") != PROF_OK)
        status = PROF_ERR_INVALID;
    if (check_patterns(&resolved->fold, "fold") != PROF_OK)
        status = PROF_ERR_INVALID;
    /* Under a launcher, the variable reaches every rank. */
    if (!report_is_given && profi_rank() > 0)
        resolved->report = PROF_REPORT_NONE;
    return status;
}

static prof_status set_from_text(prof_options *to, const option_spec *option, const char *text)
{
    uint64_t value;
    if (!parse(option, text, &value))
        return PROFI_FAIL(PROF_ERR_INVALID, "%s is \"%s\"; it must be %s", option->field,
                          profi_label_of(text).text, option->valid);
    bool never_wait = option->offset == offsetof(prof_options, wait_ms) && !value;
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
