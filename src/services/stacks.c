/* Call stacks at launches: finds what can give them, and names native frames for a reader. */
#include "services/stacks.h"

#include "analysis/debug_info/libdw.h"
#include "analysis/debug_info/symbols.h"
#include "record/native.h"
#include "record/python.h"

#include <stdlib.h>

/* Threads that keep making new stacks must not hold a reader for ever. */
#define MOST_ROUNDS_OF_NAMING 4

typedef struct {
    profi_stack_table *table;
    bool attached;          /* the recorder owns the table from then on */
    pthread_mutex_t naming; /* taken with no other lock held; guards `symbols` */
    profi_symbols symbols;
    uint32_t readers_naming; /* under the run's lock, as is `trouble` */
    char trouble[sizeof((profi_symbols){0}).trouble];
} stack_service;

static bool includes(prof_stacks chosen, prof_stacks kind)
{
    return chosen == kind || chosen == PROF_STACKS_ALL;
}

static void load(profi_request *request)
{
    profi_source_state *python = &request->python_stacks, *native = &request->native_stacks;
    if (includes(request->options.stacks, PROF_STACKS_PYTHON))
        python->on = profi_python_load(python->reason, sizeof python->reason);
    if (includes(request->options.stacks, PROF_STACKS_NATIVE)) {
        native->on = true;
        native->warning = !profi_native_load(native->reason, sizeof native->reason);
        profi_libdw_load(); /* now, so that no reader needs the loader's lock */
    }
}

static prof_status prepare(profi_run *run, const profi_request *request, void **prepared)
{
    if (run->services[PROFI_STACKS_SERVICE] ||
        !(request->python_stacks.on || request->native_stacks.on))
        return PROF_OK;
    stack_service *stacks = calloc(1, sizeof *stacks);
    if (!stacks || !(stacks->table = profi_stack_table_create(&run->recorder->names))) {
        free(stacks);
        profi_set_error("out of memory");
        return profi_run_note_failure(run, PROFI_SOURCE_STACKS, PROF_ERR_NO_MEMORY);
    }
    pthread_mutex_init(&stacks->naming, NULL);
    *prepared = stacks;
    return PROF_OK;
}

static void attach(profi_run *run, void *prepared)
{
    stack_service *stacks = run->services[PROFI_STACKS_SERVICE] = prepared;
    stacks->attached = true;
    atomic_store(&run->recorder->stacks, stacks->table);
}

/* A process without Python lacks nothing if it has native stacks. */
static void describe_request(const profi_request *request, profi_source_state *source)
{
    const profi_source_state *python = &request->python_stacks, *native = &request->native_stacks;
    *source = native->on ? *native : *python;
    if (!native->on || !*python->reason || !strcmp(python->reason, PROFI_NO_PYTHON))
        return;
    source->warning |= !python->on;
    snprintf(source->reason, sizeof source->reason, "%.400s; %.400s", python->reason,
             native->reason);
}

static void start(profi_run *run, const profi_request *request)
{
    const stack_service *stacks = run->services[PROFI_STACKS_SERVICE];
    bool python = request->python_stacks.on, native = request->native_stacks.on;
    bool adds =
        stacks && ((python && !stacks->table->python) || (native && !stacks->table->native));
    if (!adds && (stacks || python || native || !*request->python_stacks.reason))
        return;
    profi_run_lock(run);
    describe_request(request, &run->sources[PROFI_SOURCE_STACKS]);
    profi_run_unlock(run);
    if (!adds)
        return;
    stacks->table->python = python |= stacks->table->python;
    stacks->table->native = native |= stacks->table->native;
    run->options.stacks = !native  ? PROF_STACKS_PYTHON
                          : python ? PROF_STACKS_ALL
                                   : PROF_STACKS_NATIVE;
}

static void name_round(stack_service *stacks, profi_run *run)
{
    stacks->readers_naming++;
    profi_run_unlock(run);
    pthread_mutex_lock(&stacks->naming);
    profi_vector sites = profi_stack_table_take_unnamed(stacks->table);
    for (size_t i = 0; i < sites.count; i++)
        profi_symbols_name(&stacks->symbols, profi_vector_pointer(&sites, i));
    profi_symbols_close(&stacks->symbols);
    profi_vector_free(&sites);
    profi_run_lock(run);
    memcpy(stacks->trouble, stacks->symbols.trouble, sizeof stacks->trouble);
    pthread_mutex_unlock(&stacks->naming);
    stacks->readers_naming--;
}

void profi_run_name_frames(profi_run *run)
{
    stack_service *stacks = run->services[PROFI_STACKS_SERVICE];
    for (int round = 0; stacks && round < MOST_ROUNDS_OF_NAMING &&
                        (stacks->readers_naming || profi_stack_table_has_unnamed(stacks->table));
         round++)
        name_round(stacks, run);
}

static void describe(void *self, profi_run *run, profi_run_state *state)
{
    const stack_service *stacks = self;
    /* A trace's reader looks for the binaries itself, and says what it finds. */
    if (state == &run->shown)
        profi_symbols_warn(stacks->trouble, state);
}

static void add_usage(void *self, profi_usage *usage)
{
    usage->working_bytes += profi_stack_table_cache_bytes(((stack_service *)self)->table);
}

static void destroy(void *self)
{
    stack_service *stacks = self;
    if (!stacks->attached)
        profi_stack_table_destroy(stacks->table);
    free(stacks);
}

const profi_service profi_stacks_service = {
    .load = load,
    .prepare = prepare,
    .attach = attach,
    .start = start,
    .state = describe,
    .usage = add_usage,
    .destroy = destroy,
    .is_input = true,
};
