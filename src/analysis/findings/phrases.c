/* The pieces that findings' sentences are made of. */
#include "analysis/findings/rules.h"
#include "analysis/names/demangle.h"

#include <inttypes.h>
#include <stdlib.h>

static profi_phrase name_region(const profi_examination *exam, const char *before,
                                const profi_path *path)
{
    profi_phrase phrase;
    profi_series_name name = profi_series_name_of(exam->series, path);
    snprintf(phrase.text, sizeof phrase.text, "%s\"%s\"", before,
             profi_label_of(profi_series_text(&name)).text);
    return phrase;
}

profi_phrase profi_phrase_region(const profi_examination *exam, const profi_path *path)
{
    return name_region(exam, "", path);
}

profi_phrase profi_phrase_in(const profi_examination *exam, const profi_path *path)
{
    if (!path)
        return (profi_phrase){"in regions too many to keep track of"};
    while (path->helpers)
        path = path->parent;
    return path->name ? name_region(exam, "in ", path) : (profi_phrase){"outside any region"};
}

profi_phrase profi_phrase_kernel(const prof_name *symbol)
{
    if (!symbol)
        return (profi_phrase){PROFI_OTHER_NAME};
    profi_phrase phrase;
    char *name = profi_demangle(symbol->text);
    snprintf(phrase.text, sizeof phrase.text, "%s",
             profi_kernel_label(name ? name : symbol->text).text);
    free(name);
    return phrase;
}

profi_phrase profi_phrase_count(uint64_t count, const char *noun)
{
    char digits[24];
    profi_phrase phrase;
    char *at = phrase.text;
    for (int i = 0, length = snprintf(digits, sizeof digits, "%" PRIu64, count); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    snprintf(at, sizeof phrase.text - (size_t)(at - phrase.text), " %s%s", noun,
             count == 1 ? "" : "s");
    return phrase;
}

profi_phrase profi_phrase_percent(uint64_t part, uint64_t whole)
{
    profi_phrase phrase;
    double percent = 100 * (double)part / (double)PROFI_MAX(whole, 1);
    bool near_an_end = percent < 10 || (percent > 99 && part < whole);
    snprintf(phrase.text, sizeof phrase.text, "%.*f%%", near_an_end, percent);
    return phrase;
}

profi_figure profi_phrase_time(const profi_examination *exam, uint64_t ns)
{
    return profi_figure_ns(ns - PROFI_MIN(profi_run_state_zero_ns(exam->view->state), ns));
}
