#include "cuda/spares.h"

#include "core/containers.h"

#include <pthread.h>
#include <stdlib.h>

#define SPARE_BYTES (32 * PROFI_KIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static profi_map spares;
static atomic_bool any_is_lent;

/* Each is a buffer of its own, since CUPTI reads back what it has written. */
void *profi_spare_lend(size_t *size)
{
    void *data = calloc(1, SPARE_BYTES);
    pthread_mutex_lock(&lock);
    bool is_lent = data && profi_map_put(&spares, (uintptr_t)data, data);
    atomic_store(&any_is_lent, spares.count != 0);
    pthread_mutex_unlock(&lock);
    *size = is_lent ? SPARE_BYTES : 0;
    if (is_lent)
        return data;
    free(data);
    return NULL;
}

bool profi_is_spare(const void *data)
{
    pthread_mutex_lock(&lock);
    bool is_spare = profi_map_get(&spares, (uintptr_t)data);
    pthread_mutex_unlock(&lock);
    return is_spare;
}

void profi_spare_free(void *data)
{
    pthread_mutex_lock(&lock);
    free(profi_map_remove(&spares, (uintptr_t)data));
    atomic_store(&any_is_lent, spares.count != 0);
    pthread_mutex_unlock(&lock);
}

bool profi_spares_are_lent(void)
{
    return atomic_load(&any_is_lent);
}

void profi_spares_write_off(void)
{
    atomic_store(&any_is_lent, false);
}
