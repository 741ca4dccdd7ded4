/* The finished files that may be deleted again to stay within a budget. */
#include "core/files.h"

#include <string.h>
#include <unistd.h>

/* Small files cost inodes, and the memory to remember them. */
#define MOST_KEPT_FILES 256

typedef struct {
    struct stat about;
    char path[PATH_MAX];
} kept_file;

bool profi_kept_files_prepare(profi_kept_files *kept)
{
    errno = ENOMEM;
    return profi_vector_reserve(&kept->files, sizeof(kept_file), kept->files.count + 1);
}

void profi_kept_files_add(profi_kept_files *kept, const char *path)
{
    kept_file *file = (kept_file *)kept->files.items + kept->files.count;
    if (lstat(path, &file->about) != 0)
        return;
    snprintf(file->path, sizeof file->path, "%s", path);
    kept->files.count++;
    kept->bytes += (uint64_t)file->about.st_size;
}

static bool is_older(const kept_file *file, const kept_file *other)
{
    const struct timespec *a = &file->about.st_mtim, *b = &other->about.st_mtim;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec;
    return a->tv_nsec != b->tv_nsec ? a->tv_nsec < b->tv_nsec
                                    : strverscmp(file->path, other->path) < 0;
}

void profi_kept_files_add_by_age(profi_kept_files *kept, const char *path)
{
    size_t last = kept->files.count, at = last;
    profi_kept_files_add(kept, path);
    if (kept->files.count == last)
        return;
    kept_file *files = kept->files.items, added = files[last];
    while (at && is_older(&added, &files[at - 1]))
        at--;
    memmove(files + at + 1, files + at, (last - at) * sizeof added);
    files[at] = added;
}

static bool is_unchanged(const kept_file *file)
{
    struct stat now;
    return lstat(file->path, &now) == 0 && now.st_ino == file->about.st_ino &&
           now.st_size == file->about.st_size && now.st_mtim.tv_sec == file->about.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->about.st_mtim.tv_nsec;
}

bool profi_kept_files_take_back(profi_kept_files *kept, const char *path)
{
    for (size_t i = kept->files.count; i--;) {
        const kept_file *file = (const kept_file *)kept->files.items + i;
        if (strcmp(file->path, path) != 0 || !is_unchanged(file))
            continue;
        kept->bytes -= (uint64_t)file->about.st_size;
        profi_vector_remove(&kept->files, sizeof *file, i);
        return true;
    }
    return false;
}

uint64_t profi_kept_files_trim(profi_kept_files *kept, uint64_t budget, uint64_t needed)
{
    uint64_t deleted = 0, room = budget - PROFI_MIN(needed, budget);
    while (kept->bytes > room || kept->files.count >= MOST_KEPT_FILES) {
        const kept_file *oldest = kept->files.items;
        deleted += is_unchanged(oldest) && unlink(oldest->path) == 0;
        kept->bytes -= (uint64_t)oldest->about.st_size;
        profi_vector_remove(&kept->files, sizeof *oldest, 0);
    }
    return deleted;
}

void profi_kept_files_free(profi_kept_files *kept)
{
    profi_vector_free(&kept->files);
}
