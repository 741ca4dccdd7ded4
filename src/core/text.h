/* Writing users' text so that it stays text. */
#ifndef PROFI_TEXT_H
#define PROFI_TEXT_H

#include "core/base.h"

#include <locale.h>

#define PROFI_LABEL_CHARACTERS 64

/* Text that is safe on a terminal, and short. */
typedef struct {
    char text[4 * PROFI_LABEL_CHARACTERS + 1];
} profi_label;

/* Shows control characters and invalid UTF-8 as \xNN, and cuts the middle out of long text. */
profi_label profi_label_of(const char *text);

/* The same for a file's path, which is cut only if it is very long. */
typedef struct {
    char text[400];
} profi_path_label;

profi_path_label profi_path_label_of(const char *path);

/* The same escapes, at any length. */
void profi_write_plain(FILE *out, const char *text);

/* A JSON string with its quotes. Invalid UTF-8 is shown as \xNN, so that names stay distinct. */
void profi_write_json_string(FILE *out, const char *text);

/* Between these, this thread prints numbers with a decimal point, whatever the host's locale. */
locale_t profi_c_locale_begin(void);
void profi_c_locale_end(locale_t previous);

#endif
