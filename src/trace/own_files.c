#include "trace/own_files.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small files cost inodes, and the memory to remember them. */
#define MOST_FILES 256

typedef struct {
    struct stat about;
    char path[PATH_MAX];
} own_file;

bool profi_own_files_prepare(profi_own_files *own)
{
    return profi_vector_reserve(&own->files, sizeof(own_file), own->files.count + 1);
}

void profi_own_files_add(profi_own_files *own, const char *path)
{
    own_file *file = (own_file *)own->files.items + own->files.count;
    if (lstat(path, &file->about) != 0)
        return;
    snprintf(file->path, sizeof file->path, "%s", path);
    own->files.count++;
    own->bytes += (uint64_t)file->about.st_size;
}

static bool is_unchanged(const own_file *file)
{
    struct stat now;
    return lstat(file->path, &now) == 0 && now.st_ino == file->about.st_ino &&
           now.st_size == file->about.st_size && now.st_mtim.tv_sec == file->about.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->about.st_mtim.tv_nsec;
}

uint64_t profi_own_files_trim(profi_own_files *own, uint64_t bytes)
{
    uint64_t deleted = 0;
    while (own->bytes > bytes || own->files.count >= MOST_FILES) {
        const own_file *oldest = own->files.items;
        deleted += is_unchanged(oldest) && unlink(oldest->path) == 0;
        own->bytes -= (uint64_t)oldest->about.st_size;
        profi_vector_remove(&own->files, sizeof *oldest, 0);
    }
    return deleted;
}

void profi_own_files_free(profi_own_files *own)
{
    profi_vector_free(&own->files);
}
