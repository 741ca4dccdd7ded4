/* The command has nothing better to do without memory than to say so. */
#ifndef GPUPROF_CLI_MEMORY_H
#define GPUPROF_CLI_MEMORY_H

#include "cli/cli.h"

static inline void *cli_allocated(void *pointer)
{
    if (!pointer)
        cli_fail("out of memory");
    return pointer;
}

/* The key's value, which is added, zeroed, if it is new. */
static inline void *cli_map_entry(profi_map *map, uint64_t key, size_t bytes)
{
    void *value = profi_map_get(map, key);
    return PROFI_LIKELY(value) ? value : cli_allocated(profi_map_emplace(map, key, bytes));
}

static inline prof_sample *cli_finished(prof_sample *sample)
{
    cli_check(profi_sample_finish(sample, &sample));
    return sample;
}

#endif
