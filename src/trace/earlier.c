/* Finding the parts that earlier processes left under a pattern, so that a budget covers them. */
#include "trace/output.h"

#include "core/text.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define DIGITS "0123456789"
/* Stands for the pid in an expanded pattern. No process has it. */
#define ANY_PID 4294967295U
#define ANY_PID_TEXT "4294967295"
/* The numbers that we add to names are short. A longer one is the user's, such as a date. */
#define MOST_DIGITS 5
#define MOST_SEGMENT_DIGITS 19
#define MOST_PID_DIGITS 7

bool profi_trace_may_have_segments(const char *path)
{
    struct stat about;
    profi_block_header first;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode))
        return false; /* to open a pipe would disturb its reader */
    return !profi_file_read_at(path, sizeof(profi_file_header), &first, sizeof first) ||
           first.records_before;
}

static bool falls_under(const char *path, profi_disk_budget budget)
{
    struct stat about;
    profi_file_header header;
    return lstat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_uid == geteuid() &&
           profi_file_read_at(path, 0, &header, sizeof header) &&
           !memcmp(header.magic, PROFI_FILE_MAGIC, PROFI_MAGIC_BYTES) && header.budget == budget;
}

static bool skip_text(const char **at, const char *text)
{
    bool found = !strncmp(*at, text, strlen(text));
    *at += found ? strlen(text) : 0;
    return found;
}

static bool skip_number(const char **at, const char *prefix, size_t most_digits)
{
    const char *number = *at;
    size_t digits = skip_text(&number, prefix) ? strspn(number, DIGITS) : 0;
    if (!digits || digits > most_digits)
        return false;
    *at = number + digits;
    return true;
}

/* Passes over `text` up to `end`, with any pid in the place of ANY_PID. */
static bool skip_pattern(const char **at, const char *text, const char *end, long *pid)
{
    while (text < end) {
        if (skip_text(&text, ANY_PID_TEXT)) {
            *pid = strtol(*at, NULL, 10);
            if (!skip_number(at, "", MOST_PID_DIGITS))
                return false;
        } else if (**at == *text++) {
            ++*at;
        } else {
            return false;
        }
    }
    return true;
}

/* Whether `path` is `wanted` with the numbers and endings that we add, and its writer has ended. */
static bool is_left_over(const char *path, const char *wanted, profi_disk_budget budget)
{
    const char *at = path, *extension = profi_extension_of(wanted);
    long pid = 0;
    if (!skip_pattern(&at, wanted, extension, &pid))
        return false;
    skip_number(&at, ".", MOST_DIGITS);
    int stem = (int)(at - path);
    bool is_segment = skip_number(&at, PROFI_SEGMENT_WORD, MOST_SEGMENT_DIGITS);
    const char *ending = at;
    if (!skip_pattern(&at, extension, extension + strlen(extension), &pid))
        return false;
    bool is_older = skip_number(&at, ".", MOST_DIGITS);
    skip_text(&at, PROFI_DRAFT_SUFFIX);
    if (*at || !falls_under(path, budget))
        return false;
    if (is_older)
        return true;
    if (pid && pid != getpid() && (kill((pid_t)pid, 0) == 0 || errno == EPERM))
        return false;
    /* A run locks only its newest segment, so that lock says whether the run has ended. */
    char newest[PATH_MAX];
    snprintf(newest, sizeof newest, "%.*s%s", stem, path, ending);
    return !profi_file_is_locked(is_segment ? newest : path);
}

/* Gives a shell pattern that matches all the files that is_left_over() accepts, and more. */
static void widen(const char *wanted, char *out)
{
    for (const char *at = wanted, *end = profi_extension_of(wanted); at < end;) {
        if (skip_text(&at, ANY_PID_TEXT)) {
            *out++ = '*';
            continue;
        }
        if (strchr("*?[\\", *at))
            *out++ = '\\';
        *out++ = *at++;
    }
    memcpy(out, "*", sizeof "*");
}

bool profi_trace_family_of(const char *pattern, profi_process_info process, char family[PATH_MAX])
{
    char name[PATH_MAX];
    process.pid = ANY_PID;
    return profi_expand_file_name(pattern, &process, name) == PROF_OK &&
           profi_absolute_file_name(name, family);
}

uint64_t profi_trace_adopt_earlier(const char *family, profi_disk_budget budget,
                                   profi_kept_files *kept)
{
    char wide[2 * PATH_MAX];
    glob_t found = {0};
    uint64_t deleted = 0;
    widen(family, wide);
    glob(wide, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (!is_left_over(found.gl_pathv[i], family, budget) || !profi_kept_files_prepare(kept))
            continue;
        profi_kept_files_add_by_age(kept, found.gl_pathv[i]);
        deleted += profi_kept_files_trim(kept, UINT64_MAX, 0); /* only their number is limited */
    }
    globfree(&found);
    return deleted;
}
