#include "cuda/toolkit/toolkit.h"

#include "cuda/process.h"

#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#define OLDEST_MAJOR 12
#define NEWEST_MAJOR 13
#define TEGRA_PROFILING_DEVICE "/dev/nvgpu/igpu0/prof"

profi_cupti_api profi_cupti;

typedef struct {
    const char *prefix;
    char path[PATH_MAX];
} loaded_search;

static int match_loaded(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    loaded_search *search = argument;
    const char *slash = strrchr(object->dlpi_name, '/');
    if (!slash || strncmp(slash + 1, search->prefix, strlen(search->prefix)) != 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

static void *open_file(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_NODELETE);
}

static void *open_below(const char *root, int major)
{
    char pattern[PATH_MAX + 256];
    snprintf(pattern, sizeof pattern,
             "%s/{.,lib64,lib,extras/CUPTI/lib64,../extras/CUPTI/lib64,../../cuda_cupti/lib,"
             "lib/python3*/site-packages/nvidia/{cu%d,cuda_cupti}/lib}/libcupti.so.%d",
             root, major, major);
    glob_t found;
    void *library = NULL;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !library; i++)
            library = open_file(found.gl_pathv[i]);
    globfree(&found);
    return library;
}

static void *search(char reason[PROFI_MESSAGE_BYTES])
{
    loaded_search cudart = {"libcudart.so", ""};
    if (dl_iterate_phdr(match_loaded, &cudart))
        *strrchr(cudart.path, '/') = '\0';
    const char *roots[] = {
        cudart.path,
        secure_getenv("VIRTUAL_ENV"),
        secure_getenv("CONDA_PREFIX"),
        secure_getenv("CUDA_HOME"),
        secure_getenv("CUDA_PATH"),
        "/usr/local/cuda{,-*}",
    };

    /* A CUPTI of a later major version than the driver's cannot work with it. */
    int newest =
        profi_driver.version ? PROFI_MIN(profi_driver.version / 1000, NEWEST_MAJOR) : NEWEST_MAJOR;
    for (int major = newest; major >= OLDEST_MAJOR; major--) {
        char name[32];
        snprintf(name, sizeof name, "libcupti.so.%d", major);
        void *library = open_file(name);
        for (size_t i = 0; i < PROFI_COUNT(roots) && !library; i++)
            if (roots[i] && *roots[i])
                library = open_below(roots[i], major);
        if (library)
            return library;
    }

    int used = snprintf(reason, PROFI_MESSAGE_BYTES,
                        "no libcupti.so.%d was found; install CUPTI or set GPUPROF_CUPTI_PATH. "
                        "Tried: the library path",
                        newest);
    for (size_t i = 0; i < PROFI_COUNT(roots) && used < PROFI_MESSAGE_BYTES; i++)
        if (roots[i] && *roots[i])
            used += snprintf(reason + used, PROFI_MESSAGE_BYTES - (size_t)used, ", %s", roots[i]);
    return NULL;
}

static void *find(char reason[PROFI_MESSAGE_BYTES])
{
    loaded_search wanted = {"libcupti.so", ""};
    if (!dl_iterate_phdr(match_loaded, &wanted) && !profi_cupti_chosen(wanted.path))
        return search(reason);
    void *library = open_file(wanted.path);
    if (!library)
        snprintf(reason, PROFI_MESSAGE_BYTES, "CUPTI could not be loaded: %s", dlerror());
    return library;
}

static void describe(profi_cupti_api *api)
{
    uint32_t version = api->version;
    if (version >= PROFI_CUPTI_13_0)
        snprintf(api->description, sizeof api->description, "CUPTI %u.%u%s (%s)", version / 10000,
                 version / 100 % 100,
                 version == PROFI_CUPTI_13_0 ? " before Update 1, which mends its crashes" : "",
                 api->path);
    else
        snprintf(api->description, sizeof api->description, "CUPTI 12, API version %u (%s)",
                 version, api->path);
}

bool profi_cupti_load(char reason[PROFI_MESSAGE_BYTES])
{
#define SYMBOL(function) {#function, offsetof(profi_cupti_api, function)},
    static const profi_symbol symbols[] = {PROFI_CUPTI_FUNCTIONS(SYMBOL)};
    static atomic_bool loaded;
    if (atomic_load(&loaded))
        return true;
    void *library = find(reason);
    struct link_map *object;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &object) != 0)
        return false;

    profi_cupti_api api = {.library = library, .path = object->l_name};
    const char *missing = profi_symbols_resolve(library, symbols, PROFI_COUNT(symbols), &api);
    if (!missing && api.cuptiGetVersion(&api.version) != CUPTI_SUCCESS) {
        snprintf(reason, PROFI_MESSAGE_BYTES,
                 "%s does nothing without a working driver, like every CUPTI from 13.3 on; to list "
                 "metrics without one, name CUPTI 12.6 to 13.1 in GPUPROF_CUPTI_PATH",
                 object->l_name);
        return false;
    }
    if (api.version < PROFI_CUPTI_12_1 || api.version / 10000 > NEWEST_MAJOR) {
        snprintf(reason, PROFI_MESSAGE_BYTES, "%s is not CUPTI 12.1 to %d.x (API version %u)",
                 object->l_name, NEWEST_MAJOR, api.version);
        return false;
    }
    profi_symbols_resolve(
        library, &(profi_symbol){"cuptiGetGraphExecId", offsetof(profi_cupti_api, executable_id)},
        1, &api);
    describe(&api);
    profi_symbols_publish(&loaded, &profi_cupti, &api, sizeof api);
    return true;
}

/* On Tegra, CUPTI 12 refuses all but root, and CUPTI 13 can crash without the profiling device. */
bool profi_cupti_is_permitted(char reason[PROFI_MESSAGE_BYTES])
{
    if (access("/dev/nvgpu", F_OK) != 0 && access("/dev/nvhost-ctrl-gpu", F_OK) != 0)
        return true;
    bool needs_root = profi_cupti.version < PROFI_CUPTI_13_0;
    if (needs_root ? geteuid() == 0 : access(TEGRA_PROFILING_DEVICE, R_OK | W_OK) == 0)
        return true;
    snprintf(reason, PROFI_MESSAGE_BYTES, "on Tegra, %s traces kernels only for %s",
             profi_cupti.description,
             needs_root ? "root" : "a user who can read and write " TEGRA_PROFILING_DEVICE);
    return false;
}
