#include "cli/library_path.h"

#include "core/base.h"

#include <stdlib.h>
#include <string.h>

bool cli_find_library(char path[PATH_MAX])
{
    static const char *const folders[] = {INSTALLED_LIBRARY_FOLDER, "src", "."};
    char own_folder[PATH_MAX], candidate[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", own_folder))
        return false;
    *strrchr(own_folder, '/') = '\0';
    for (size_t i = 0; i < PROFI_COUNT(folders); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY_FILE, own_folder, folders[i]);
        if (realpath(candidate, path))
            return true;
    }
    return false;
}
