#include "core/files.h"

#include "core/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SUFFIX_BYTES 32 /* for a rank, or a number */
#define ALL_SUFFIXES_BYTES ((size_t)4 * SUFFIX_BYTES)
#define SEGMENT_DIGITS 6
/* So many numbers are tried one by one, before the search begins to stride. */
#define NUMBERS_TRIED_IN_ORDER 16

const char *profi_extension_of(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

void profi_folder_of(const char *path, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
}

static bool begins_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

bool profi_is_device_name(const char *path)
{
    /* Folders such as /dev/shm and /proc/self/cwd hold ordinary files. */
    const char *name = basename(path);
    if (begins_with(path, "/dev/") && name == path + strlen("/dev/"))
        return true;
    return (begins_with(path, "/dev/fd/") || begins_with(path, "/proc/")) &&
           begins_with(name - strlen("/fd/"), "/fd/");
}

/* Copies `path`, with a word and a number put in before the character `at`. */
static void insert_number(const char *path, const char *at, const char *word, int digits,
                          uint64_t number, char out[PATH_MAX])
{
    char *end = mempcpy(out, path, (size_t)(at - path));
    end += snprintf(end, SUFFIX_BYTES, "%s%0*" PRIu64, word, digits, number);
    memcpy(end, at, strlen(at) + 1);
}

prof_status profi_expand_file_name(const char *pattern, const profi_process_info *process,
                                   char path[PATH_MAX])
{
    char plain[PATH_MAX];
    size_t used = 0;
    bool has_rank = false;
    for (const char *at = pattern; *at; at++) {
        if (used + sizeof process->host + ALL_SUFFIXES_BYTES > sizeof plain)
            return PROFI_FAIL(PROF_ERR_LIMIT, "the output path is too long");
        if (*at != '%' || *++at == '%')
            plain[used++] = *at;
        else if (*at == 'h')
            used += (size_t)snprintf(plain + used, sizeof process->host, "%s", process->host);
        else if (*at == 'p')
            used += (size_t)snprintf(plain + used, SUFFIX_BYTES, "%u", process->pid);
        else if (*at == 'r' && (has_rank = true))
            used += (size_t)snprintf(plain + used, SUFFIX_BYTES, "%d", PROFI_MAX(process->rank, 0));
        else
            return PROFI_FAIL(PROF_ERR_INVALID,
                              "the output path \"%s\" has an unknown pattern; use %%p (pid), "
                              "%%h (host), %%r (rank) or %%%%",
                              profi_path_label_of(pattern).text);
    }
    plain[used] = '\0';
    if (process->rank != PROFI_NO_RANK && !has_rank && !profi_is_device_name(plain))
        insert_number(plain, profi_extension_of(plain), ".rank", 1, (uint64_t)process->rank, path);
    else
        memcpy(path, plain, used + 1);
    return PROF_OK;
}

bool profi_absolute_file_name(const char *path, char absolute[PATH_MAX])
{
    *absolute = '\0';
    errno = ENOENT;
    if (!*path)
        return false;
    if (*path != '/' && !getcwd(absolute, PATH_MAX))
        return false;
    size_t used = strlen(absolute);
    errno = ENAMETOOLONG;
    return used + (size_t)snprintf(absolute + used, PATH_MAX - used, "%s%s", used > 1 ? "/" : "",
                                   path) <
           PATH_MAX - ALL_SUFFIXES_BYTES;
}

bool profi_join_pattern(const char *folder, const char *pattern, char joined[PATH_MAX])
{
    size_t used = 0;
    for (; *folder && used + 2 < PATH_MAX; folder++) {
        joined[used++] = *folder;
        if (*folder == '%')
            joined[used++] = '%';
    }
    errno = ENAMETOOLONG;
    return !*folder &&
           used + (size_t)snprintf(joined + used, PATH_MAX - used, "%s%s",
                                   used && joined[used - 1] != '/' ? "/" : "", pattern) <
               PATH_MAX;
}

bool profi_absolute_pattern(const char *pattern, char absolute[PATH_MAX])
{
    char folder[PATH_MAX] = "";
    return (*pattern == '/' || getcwd(folder, sizeof folder)) &&
           profi_join_pattern(folder, pattern, absolute);
}

void profi_number_file_name(const char *path, profi_name_form form, uint64_t number,
                            char numbered[PATH_MAX])
{
    const char *at = form == PROFI_OLDER ? path + strlen(path) : profi_extension_of(path);
    if (!number)
        memcpy(numbered, path, strlen(path) + 1);
    else if (form == PROFI_SEGMENT)
        insert_number(path, at, PROFI_SEGMENT_WORD, SEGMENT_DIGITS, number, numbered);
    else
        insert_number(path, at, ".", 1, number, numbered);
}

uint64_t profi_free_number(uint64_t first, bool (*is_taken)(void *context, uint64_t number),
                           void *context)
{
    /* Stride to a free number, then halve the distance from the last one that was taken. */
    uint64_t low = first, high = first;
    while (is_taken(context, high)) {
        low = high + 1;
        high += high - first < NUMBERS_TRIED_IN_ORDER ? 1 : high - first;
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (is_taken(context, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return high;
}

typedef struct {
    const char *path;
    profi_name_form form;
    char *numbered;
} name_search;

static bool has_file(void *context, uint64_t number)
{
    const name_search *search = context;
    struct stat about;
    profi_number_file_name(search->path, search->form, number, search->numbered);
    return lstat(search->numbered, &about) == 0;
}

uint64_t profi_free_file_name(const char *path, profi_name_form form, uint64_t first,
                              char numbered[PATH_MAX])
{
    uint64_t number = profi_free_number(first, has_file, &(name_search){path, form, numbered});
    profi_number_file_name(path, form, number, numbered);
    return number;
}

void profi_each_segment(const char *path, void (*visit)(const char *segment, void *context),
                        void *context)
{
    const char *name = basename(path);
    size_t stem = (size_t)(profi_extension_of(path) - name);
    char segment[PATH_MAX];
    if (strlen(path) + SUFFIX_BYTES >= PATH_MAX)
        return;
    profi_folder_of(path, segment);
    int descriptor = profi_open(segment, O_RDONLY | O_DIRECTORY, 0);
    DIR *folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, stem) != 0 ||
            !begins_with(entry->d_name + stem, PROFI_SEGMENT_WORD))
            continue;
        uint64_t number = strtoull(entry->d_name + stem + strlen(PROFI_SEGMENT_WORD), NULL, 10);
        profi_number_file_name(path, PROFI_SEGMENT, number, segment);
        if (!strcmp(basename(segment), entry->d_name))
            visit(segment, context);
    }
    if (folder)
        closedir(folder);
    else if (descriptor >= 0)
        close(descriptor);
}
