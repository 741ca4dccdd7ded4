#pragma once

#include "runtime/typed_texts.h"
#include "services/run.h"

typedef struct {
    prof_options options; /* its strings point into `texts`, the given options or the environment */
    profi_option_origins origins;
    profi_text_store texts;
} profi_settings;

/* What happens about a bad variable, besides the error. */
typedef enum {
    PROFI_SAY_NOTHING,
    PROFI_COMPLAIN,
    PROFI_COMPLAIN_AND_GO_ON /* the line also tells what stands in for a limit */
} profi_manner;

/* Fills every field: from `given` (which may be NULL), else the environment, else the default;
 * wait_ms is then literal. The error names every bad value. Such a field has its default, except
 * that a limit stays a limit, and that a bad GPUPROF_REPORT gives text. */
prof_status profi_options_resolve(const prof_options *given, profi_manner manner,
                                  profi_settings *settings);

/* Of each GPUPROF_* variable that is no option. */
void profi_options_complain_of_unknown(void);

/* Makes the paths in the variables absolute, for the programs that this one starts elsewhere. */
void profi_options_pin_paths(const profi_settings *settings);

/* Copies a struct that begins with its size into today's zeroed one, which has `size` bytes. The
 * caller's may be of an older or newer version, but has at least `least` bytes. */
prof_status profi_copy_sized(const char *type, const void *given, size_t least, void *copy,
                             size_t size);
