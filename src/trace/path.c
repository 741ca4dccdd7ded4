#include "trace/path.h"

#include "core/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ALL_SUFFIXES_BYTES ((size_t)4 * PROFI_SUFFIX_BYTES)
#define PART_WORD ".part"
#define PART_DIGITS 6

const char *profi_trace_extension_of(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

/* "a/b.gpuprof" with ".rank" and 3 gives "a/b.rank3.gpuprof". */
static void add_suffix(const char *path, const char *word, int digits, uint64_t number,
                       char out[PATH_MAX])
{
    const char *extension = profi_trace_extension_of(path);
    char *end = mempcpy(out, path, (size_t)(extension - path));
    end += snprintf(end, PROFI_SUFFIX_BYTES, "%s%0*" PRIu64, word, digits, number);
    memcpy(end, extension, strlen(extension) + 1);
}

void profi_trace_path_numbered(const char *path, uint64_t number, char numbered[PATH_MAX])
{
    if (number)
        add_suffix(path, ".", 1, number, numbered);
    else
        memcpy(numbered, path, strlen(path) + 1);
}

prof_status profi_trace_path_expand(const char *pattern, const profi_process_info *process,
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
            used += (size_t)snprintf(plain + used, PROFI_SUFFIX_BYTES, "%u", process->pid);
        else if (*at == 'r' && (has_rank = true))
            used += (size_t)snprintf(plain + used, PROFI_SUFFIX_BYTES, "%d",
                                     PROFI_MAX(process->rank, 0));
        else
            return PROFI_FAIL(PROF_ERR_INVALID,
                              "the output path \"%s\" has an unknown pattern; use %%p (pid), "
                              "%%h (host), %%r (rank) or %%%%",
                              profi_path_label_of(pattern).text);
    }
    plain[used] = '\0';
    if (process->rank != PROFI_NO_RANK && !has_rank)
        add_suffix(plain, ".rank", 1, (uint64_t)process->rank, path);
    else
        memcpy(path, plain, used + 1);
    return PROF_OK;
}

bool profi_trace_path_absolute(const char *path, char absolute[PATH_MAX])
{
    *absolute = '\0';
    if (*path != '/' && !getcwd(absolute, PATH_MAX))
        return false;
    size_t used = strlen(absolute);
    errno = ENAMETOOLONG;
    return used + (size_t)snprintf(absolute + used, PATH_MAX - used, "%s%s", used > 1 ? "/" : "",
                                   path) <
           PATH_MAX - ALL_SUFFIXES_BYTES;
}

bool profi_trace_place_of(const char *path, char place[PATH_MAX])
{
    struct stat about;
    return realpath(path, place) && strlen(place) + ALL_SUFFIXES_BYTES < PATH_MAX &&
           stat(place, &about) == 0 && S_ISREG(about.st_mode);
}

void profi_trace_folder_of(const char *path, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
}

bool profi_trace_rename_to_part(const char *path, uint64_t *number, char part[PATH_MAX])
{
    struct stat about;
    uint64_t next = *number;
    do
        add_suffix(path, PART_WORD, PART_DIGITS, ++next, part);
    while (lstat(part, &about) == 0);
    if (rename(path, part) != 0)
        return false;
    *number = next;
    return true;
}

void profi_trace_each_part(const char *path, void (*visit)(const char *part, void *context),
                           void *context)
{
    const char *name = basename(path), *extension = profi_trace_extension_of(path);
    size_t stem = (size_t)(extension - name);
    char part[PATH_MAX];
    profi_trace_folder_of(path, part);
    DIR *folder = strlen(path) + PROFI_SUFFIX_BYTES < PATH_MAX ? opendir(part) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, stem) != 0 ||
            strncmp(entry->d_name + stem, PART_WORD, strlen(PART_WORD)) != 0)
            continue;
        add_suffix(path, PART_WORD, PART_DIGITS,
                   strtoull(entry->d_name + stem + strlen(PART_WORD), NULL, 10), part);
        if (!strcmp(basename(part), entry->d_name))
            visit(part, context);
    }
    if (folder)
        closedir(folder);
}
