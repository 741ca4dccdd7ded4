#include "analysis/debug_info/libdw.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const profi_libdw_api *profi_libdw_load(void)
{
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define ROW(result, function, parameters) {#function, offsetof(profi_libdw_api, function)},
        PROFI_LIBDW_FUNCTIONS(ROW)
#undef ROW
    };
    static _Atomic(profi_libdw_api *) loaded;
    profi_libdw_api *first = atomic_load(&loaded);
    if (first)
        return first;
    void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    profi_libdw_api *api = library ? malloc(sizeof *api) : NULL;
    bool complete = api != NULL;
    for (size_t i = 0; complete && i < PROFI_COUNT(functions); i++) {
        void *function = dlsym(library, functions[i].name);
        memcpy((char *)api + functions[i].offset, &function, sizeof function);
        complete = function != NULL;
    }
    if (complete && api->elf_version(EV_CURRENT) &&
        atomic_compare_exchange_strong(&loaded, &first, api))
        return api;
    free(api);
    return first;
}
