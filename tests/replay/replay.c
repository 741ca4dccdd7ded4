/* Plays a workload through the public API and the fakes, and prints the JSON report. */
#include "puppets.h"
#include "test_clock.h"
#include "workload.h"

#include "core/containers.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const workload_row *rows[PROF_MAX_DEPTH];
    size_t depth;
} open_regions;

typedef struct {
    const workload_row *first;
    const fake_operation *operations;
    size_t count;
} launch;

static open_regions threads[MAX_PUPPETS];
static size_t thread_count;

static void check(prof_status status)
{
    if (status != PROF_OK)
        errx(1, "%s", prof_last_error());
}

static void start_region(void *row)
{
    check(prof_start(((const workload_row *)row)->operation.name, PROF_NO_STREAM));
}

static void stop_region(void *unused)
{
    (void)unused;
    check(prof_stop());
}

/* The driver function under a runtime call. */
static const char *function_for(const launch *call)
{
    const char *api = call->first->api;
    if (call->first->is_sync && strstr(api, "Stream"))
        return "cuStreamSynchronize";
    if (call->first->is_sync)
        return strstr(api, "Event") ? "cuEventSynchronize" : "cuCtxSynchronize";
    if (call->first->operation.kind == FAKE_MEMSET && !strstr(api, "Graph"))
        return "cuMemsetD8Async";
    if (call->first->operation.kind != FAKE_KERNEL && !strstr(api, "Graph"))
        return strstr(api, "Memcpy") && !strstr(api, "Async") ? "cuMemcpy" : "cuMemcpyAsync";
    if (call->count > 1 || strstr(api, "Graph"))
        return "cuGraphLaunch";
    if (strstr(api, "Cooperative"))
        return "cuLaunchCooperativeKernel";
    return strstr(api, "Ex") ? "cuLaunchKernelEx" : "cuLaunchKernel";
}

static uint64_t call_ns;

/* Other threads' events during this call have yet to be played, so their time stands still. */
static void pass_call_time(void)
{
    test_clock_lead(call_ns);
}

static void make_launch(void *argument)
{
    const launch *call = argument;
    fake_use_device((int)(call->first->operation.device % FAKE_DEVICES));
    call_ns =
        call->first->host_end_ns - PROFI_MIN(call->first->host_start_ns, call->first->host_end_ns);
    fake_launch(&(fake_call){
        function_for(call), NULL, call->operations, call->first->is_sync ? 0 : call->count,
        .correlation = call->first->correlation, .before_return = pass_call_time});
    test_clock_lead(0);
}

/* Of two regions that end together, the later one stops first, as the collector takes it to. It
 * could not correct their order if one of its passes fell between the two stops. */
static bool stops_before(const workload_row *a, const workload_row *b)
{
    return a->host_end_ns == b->host_end_ns ? a > b : a->host_end_ns < b->host_end_ns;
}

static void stop_regions_until(uint64_t ns)
{
    for (;;) {
        open_regions *next = NULL;
        for (open_regions *open = threads; open < threads + thread_count; open++)
            if (open->depth && open->rows[open->depth - 1]->host_end_ns <= ns &&
                (!next || stops_before(open->rows[open->depth - 1], next->rows[next->depth - 1])))
                next = open;
        if (!next)
            return;
        uint64_t end_ns = TEST_CLOCK_START_NS + next->rows[--next->depth]->host_end_ns;
        test_clock_set(PROFI_MAX(end_ns, test_clock_now()));
        puppet_do((size_t)(next - threads), stop_region, NULL);
    }
}

static bool same_call(const workload_row *a, const workload_row *b)
{
    return !b->is_region && !a->is_sync && !b->is_sync && a->thread == b->thread &&
           a->correlation == b->correlation && a->host_start_ns == b->host_start_ns;
}

/* Returns how many rows the launch took. */
static size_t play_launch(workload_row *row, const workload_row *end, profi_map *ids_in_flight)
{
    /* A real id comes round again only after four billion calls, long after its records. */
    if (!row->is_sync && profi_map_get(ids_in_flight, row->correlation)) {
        check(prof_flush(NULL));
        profi_map_free(ids_in_flight, NULL);
    }
    size_t count = 1;
    while (row + count < end && same_call(row, row + count))
        count++;
    fake_operation *operations = calloc(count, sizeof *operations);
    if (!operations || !profi_map_put(ids_in_flight, row->correlation, row))
        err(1, "replay");
    for (size_t i = 0; i < count; i++) {
        operations[i] = row[i].operation;
        operations[i].start = test_clock_wall(TEST_CLOCK_START_NS + operations[i].start);
        operations[i].end = test_clock_wall(TEST_CLOCK_START_NS + operations[i].end);
    }
    puppet_do(row->thread, make_launch, &(launch){row, operations, count});
    free(operations);
    return count;
}

static void play(const workload *table)
{
    profi_map ids_in_flight = {0};
    for (workload_row *row = table->rows, *end = row + table->count; row < end;) {
        stop_regions_until(row->host_start_ns);
        test_clock_set(TEST_CLOCK_START_NS + row->host_start_ns);
        thread_count = PROFI_MAX(thread_count, row->thread + 1);
        if (row->is_region) {
            puppet_do(row->thread, start_region, row);
            open_regions *open = &threads[row->thread];
            open->rows[open->depth++] = row++;
        } else {
            row += play_launch(row, end, &ids_in_flight);
        }
    }
    stop_regions_until(UINT64_MAX);
    puppets_end();
    profi_map_free(&ids_in_flight, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        errx(2, "usage: replay WORKLOAD.tsv [OUT.gpuprof]");
    workload table = workload_read(argv[1]);
    const char *seed = getenv("GPUPROF_TEST_SEED");
    unsigned number = seed ? (unsigned)strtoul(seed, NULL, 10) : 0;
    fake_cupti_behave((fake_cupti_behaviour){.shared_buffers = number % 2, .seed = number});
    check(prof_init(&(prof_options){.size = sizeof(prof_options), .output = argv[2]}));
    play(&table);
    check(prof_report(PROF_REPORT_JSON, stdout));
    check(prof_shutdown());
    workload_free(&table);
    return 0;
}
