/* Resolves any variables and fields, and gives the texts to the parsers that they are for. It
 * starts no run and opens no file. An input is lines of the environment, then a prof_options. */
#include "core/files.h"
#include "core/text.h"
#include "fuzz.h"
#include "runtime/options.h"
#include "services/flight_triggers.h"

#include <unistd.h>

#define MOST_VARIABLES 16
#define LARGEST_OPTIONS 4096

/* The caller vouches for `size` and the pointers, so a field's bytes only pick a text, or none. */
static prof_options *make_options(fuzz_bytes fields, char *const texts[MOST_VARIABLES])
{
    uint32_t size = 0;
    memcpy(&size, fields.data, PROFI_MIN(fields.size, sizeof size));
    prof_options *all = calloc(1, LARGEST_OPTIONS);
    REQUIRE(all);
    memcpy(all, fields.data, PROFI_MIN(fields.size, LARGEST_OPTIONS));
    const char **pointers[] = {
        &all->cupti_path,     &all->output,        &all->metrics,       &all->metric_regions,
        &all->metric_kernels, &all->sample,        &all->flight_output, &all->flight_when,
        &all->prometheus,     &all->communication, &all->fold};
    for (size_t i = 0; i < PROFI_COUNT(pointers); i++)
        *pointers[i] = *pointers[i] ? texts[(uintptr_t)*pointers[i] % MOST_VARIABLES] : NULL;
    /* No release has had a size that ends inside a field. */
    all->size = size &= ~UINT32_C(7);
    prof_options *fitted = realloc(all, size && size <= LARGEST_OPTIONS ? size : sizeof size);
    REQUIRE(fitted);
    return fitted;
}

static void check_path(const char *pattern)
{
    profi_process_info process = {.pid = UINT32_MAX, .rank = profi_rank()};
    memset(process.host, 'h', sizeof process.host - 1);
    char path[PATH_MAX], numbered[PATH_MAX];
    if (!pattern || profi_expand_file_name(pattern, &process, path) != PROF_OK)
        return;
    REQUIRE(strchr(pattern, '%') || process.rank != PROFI_NO_RANK || !strcmp(path, pattern));
    profi_number_file_name(path, PROFI_SIBLING, UINT64_MAX, numbered);
    REQUIRE(strlen(numbered) == strlen(path) + strlen(".18446744073709551615"));
}

static void check_patterns(const char *list)
{
    if (!list)
        return;
    profi_list_matches(list, "model.layer[0].attention");
    profi_list_matches_within(list, "void gemm<float, 128>(float*)");
    for (char word[16]; profi_list_next_word(&list, word, sizeof word);)
        REQUIRE(*word && !strpbrk(word, ", ABCXYZ"));
}

/* What they keep as their text must give the same triggers again. */
static void check_triggers(const char *list)
{
    if (!list)
        return;
    profi_flight_triggers triggers = {0}, again = {0};
    REQUIRE(profi_triggers_add(&triggers, list) == PROF_OK);
    REQUIRE(profi_triggers_add(&again, triggers.text) == PROF_OK);
    REQUIRE(again.signals == triggers.signals && again.rule_count == triggers.rule_count);
    REQUIRE(profi_triggers_threshold(&again, "request") ==
            profi_triggers_threshold(&triggers, "request"));
}

/* Whatever was wrong, each field ends up with a value that is accepted as it is. */
static void check_resolved(prof_options resolved)
{
    static profi_settings again;
    int64_t wait_ms = resolved.wait_ms;
    resolved.wait_ms = wait_ms ? wait_ms : PROF_NEVER_WAIT;
    REQUIRE(profi_options_resolve(&resolved, PROFI_SAY_NOTHING, &again) == PROF_OK);
    resolved.wait_ms = wait_ms;
    REQUIRE(!memcmp(&resolved, &again.options, sizeof resolved));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_bytes input = {data, size}, lines = fuzz_take_until(&input, PART_MARK);
    char *variables[MOST_VARIABLES + 1] = {0}, **outer = environ;
    for (size_t i = 0; i < MOST_VARIABLES && lines.size; i++)
        variables[i] = fuzz_text(fuzz_take_until(&lines, "\n"));
    prof_options *given = input.size ? make_options(input, variables) : NULL;
    static profi_settings settings;

    environ = variables;
    prof_status status = profi_options_resolve(given, PROFI_SAY_NOTHING, &settings);
    prof_options resolved = settings.options;
    REQUIRE(status == PROF_OK ||
            (status == PROF_ERR_INVALID &&
             (strstr(prof_last_error(), "GPUPROF_") || strstr(prof_last_error(), "prof_options"))));
    check_triggers(resolved.flight_when);
    check_path(resolved.output);
    check_path(resolved.flight_output);
    check_path(resolved.prometheus);
    check_patterns(resolved.metrics);
    check_patterns(resolved.metric_regions);
    check_patterns(resolved.metric_kernels);
    check_patterns(resolved.sample);
    environ = variables + MOST_VARIABLES;
    check_resolved(resolved);
    environ = outer;

    free(given);
    for (size_t i = 0; i < MOST_VARIABLES; i++)
        free(variables[i]);
    return 0;
}
