#ifndef PROFI_TEXT_H
#define PROFI_TEXT_H

#include "core/base.h"
#include "core/sample.h"

#include <locale.h>

/* Writing users' text so that it stays text. */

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

/* Numbers for people: three figures and a unit. */

typedef struct {
    char text[32];
} profi_figure;

profi_figure profi_figure_ns(uint64_t ns);
profi_figure profi_figure_bytes(uint64_t bytes);

/* By the counter's type and name; "-" if it is NULL. */
profi_figure profi_figure_of(const prof_counter *counter);

/* Lists as people type them: apart by commas, with any spaces around, in any letter case. */

#define PROFI_SPACES " \t\r\n"

/* Whether any of the shell patterns matches all of the text. */
bool profi_list_matches(const char *patterns, const char *text);

/* The same for any part of the text. */
bool profi_list_matches_within(const char *patterns, const char *text);

/* Takes the next word, in lower case, off a list that spaces may separate too. */
bool profi_list_next_word(const char **list, char *word, size_t size);

#endif
