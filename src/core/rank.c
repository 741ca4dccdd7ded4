/* A process's rank, from the variables of the launchers that started it. */
#include "core/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_ANCESTORS 16

typedef struct {
    const char *rank, *size; /* `size` is NULL if the launcher has no such variable */
} launcher;

/* Innermost first: mpirun is often started by a scheduler. A batch script has a task number too, so
 * Slurm's size is that of a step. */
static const launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PALS_RANKID", NULL},
    {"PMIX_RANK", NULL},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

/* Negative if it holds no number. */
static long number_in(const char *variable)
{
    const char *text = variable ? secure_getenv(variable) : NULL;
    char *end;
    long number = text ? strtol(text, &end, 10) : -1;
    return text && end != text && !*end && number < INT32_MAX ? number : -1;
}

static const launcher *innermost_launcher(void)
{
    const launcher *end = launchers + PROFI_COUNT(launchers);
    bool is_alone = false;
    for (const launcher *each = launchers; each < end; each++)
        is_alone |= number_in(each->size) == 1;
    for (const launcher *each = launchers; each < end; each++) {
        long rank = number_in(each->rank);
        if (rank > 0 || (!rank && (each->size ? number_in(each->size) > 1 : !is_alone)))
            return each;
    }
    return NULL;
}

/* The number after `key` in a file of /proc/PID whose items end with `end`, or -1. */
static long number_of_process(long pid, const char *file, char end, const char *key)
{
    char path[64], *item = NULL;
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, file);
    FILE *items = profi_open_to_read(path);
    size_t length = strlen(key);
    long number = -1;
    for (size_t size = 0; items && number < 0 && getdelim(&item, &size, end, items) > 0;)
        if (!strncmp(item, key, length) && (item[length] == '=' || item[length] == ':'))
            number = strtol(item + length + 1, NULL, 10);
    free(item);
    if (items)
        fclose(items);
    return number;
}

static bool shares_variable(long pid, const char *variable)
{
    return number_of_process(pid, "environ", '\0', variable) == number_in(variable);
}

/* torchrun may be started by mpirun, and mpirun in a container that has a RANK of its own. */
static bool is_rank_inherited(const launcher *other)
{
    /* The variable that an ancestor has without the other was set further out. */
    long pid = getppid();
    for (int i = 0; i < MOST_ANCESTORS && pid > 0; i++) {
        bool has_rank = shares_variable(pid, "RANK");
        if (has_rank != shares_variable(pid, other->rank))
            return has_rank;
        pid = has_rank ? number_of_process(pid, "status", '\n', "PPid") : 0;
    }
    /* Failing that, the inner job is the one with more processes. */
    return number_in("WORLD_SIZE") <= PROFI_MAX(number_in(other->size), number_in(other->rank));
}

int32_t profi_rank(void)
{
    PROFI_KEEP_ERRNO();
    const launcher *other = innermost_launcher();
    long rank = number_in("RANK"), others = other ? number_in(other->rank) : PROFI_NO_RANK;
    /* A RANK alone is somebody's own. */
    bool counts = rank >= 0 && number_in("WORLD_SIZE") > 1 &&
                  (!other || rank == others || !is_rank_inherited(other));
    return (int32_t)(counts ? rank : others);
}
