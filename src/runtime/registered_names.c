/* The names of prof_name_register. They need no run, and stay valid in a forked child. */
#include "core/names.h"
#include "runtime/api.h"

#define REGISTERED_NAMES_BYTES (64 * PROFI_MIB / 3 * 8)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static profi_budget budget = {.limit = REGISTERED_NAMES_BYTES};
static profi_names names;

/* Another thread may have been adding a name. The table is whole at every moment, but an arena is
 * not, so the child begins a new one. */
static void in_forked_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_mutex_init(&names.lock, NULL);
    names.memory = (profi_arena){0};
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, in_forked_child);
}

prof_status profi_name_register(const char *name, const prof_name **handle)
{
    if (!handle)
        return PROFI_FAIL_NULL("result pointer");
    *handle = NULL;
    size_t length;
    prof_status status = profi_name_check(name, &length);
    if (status != PROF_OK)
        return status;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    if (names.other || profi_names_init(&names, &budget, 0))
        *handle = profi_names_intern(&names, name, length);
    pthread_mutex_unlock(&lock);
    return *handle
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_LIMIT, "there is no room for the name: registered names are "
                                            "limited to 64 MiB in all, or memory has run out");
}
