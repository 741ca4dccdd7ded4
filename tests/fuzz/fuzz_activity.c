/* Decodes any bytes as CUPTI's buffers, also in a live run, whose trace must read back whole. An
 * input is a byte for the option `graphs`, the wall clock, a byte for each thing that the program
 * does, kernel names, and buffers. */
#include "cuda/toolkit/toolkit.h"
#include "fake_gpu.h"
#include "fuzz.h"
#include "memory_file.h"
#include "test_clock.h"

#include <unistd.h>

#define NAMES 4
#define MOST_BUFFERS 4

static void act(uint8_t deed, uint32_t *correlation)
{
    static const char *const calls[] = {"cuLaunchKernel", "cuGraphLaunch", "cuMemcpyAsync",
                                        "cuMemcpy", "cuStreamSynchronize"};
    test_clock_advance(1000);
    if (deed == '(') {
        prof_start("region", PROF_NO_STREAM);
    } else if (deed == ')') {
        prof_stop();
    } else {
        uint32_t id = fake_cupti_callback_id(calls[(deed & 7U) % PROFI_COUNT(calls)]);
        fake_cupti_call(id, true, ++*correlation, 0);
        fake_cupti_call(id, false, *correlation, deed >> 7);
    }
}

/* CUPTI owns the names, so a record's pointer only picks one of them, or none. */
static void repoint_names(uint8_t *buffer, size_t used, char *const names[NAMES])
{
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {
        CUpti_ActivityKernel9 *kernel = (void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
            (uint8_t *)(&kernel->name + 1) <= buffer + used)
            kernel->name = kernel->name ? names[(uintptr_t)kernel->name % NAMES] : NULL;
    }
}

/* The pool's buffers are too large for a sanitizer to see a read past their records. */
static void decode_alone(fuzz_bytes records, bool whole_graphs, char *const texts[NAMES])
{
    if (!records.size)
        return;
    profi_names names;
    profi_budget budget = {.limit = 2048};
    size_t headroom = whole_graphs ? (records.size + 7) / 8 * 8 : 0;
    profi_batch batch = {.operations = malloc(headroom + records.size), .used_bytes = records.size};
    REQUIRE(batch.operations && profi_names_init(&names, &budget, 0));
    batch.records = (uint8_t *)batch.operations + headroom;
    repoint_names(memcpy(batch.records, records.data, records.size), records.size, texts);
    profi_decode_batch(&batch, &names);
    for (size_t i = 0; i < batch.count; i++)
        REQUIRE(batch.operations[i].kind < PROFI_OPERATION_KINDS &&
                batch.operations[i].symbol->length);
    free(batch.operations);
    profi_names_destroy(&names);
}

static void deliver(fuzz_bytes records, char *const names[NAMES])
{
    size_t size;
    uint8_t *buffer = fake_cupti_request(&size);
    REQUIRE(buffer);
    records = fuzz_take(&records, size);
    repoint_names(memcpy(buffer, records.data, records.size), records.size, names);
    fake_cupti_complete(buffer, records.size);
}

static uint64_t number_in(const prof_sample *sample, const char *counter)
{
    uint64_t number = 0;
    prof_counter_uint(prof_sample_find(sample, counter), &number);
    return number;
}

static void require_same_in_trace(const prof_sample *live, const char *path)
{
    static const char *const counters[] = {"kernels",      "kernel_ns", "memcpys",
                                           "memcpy_bytes", "memsets",   "memset_ns"};
    prof_trace *trace;
    prof_sample *saved, *health;
    REQUIRE(prof_trace_open(&path, 1, NULL, &trace) == PROF_OK);
    REQUIRE(prof_trace_read_kernels(trace, NULL, &saved) == PROF_OK);
    REQUIRE(prof_trace_read_health(trace, &health) == PROF_OK);
    REQUIRE(number_in(health, "lost.trace") == 0);
    for (size_t i = 0; i < PROFI_COUNT(counters); i++)
        REQUIRE(number_in(saved, counters[i]) == number_in(live, counters[i]));
    prof_sample_free(health);
    prof_sample_free(saved);
    prof_trace_close(trace);
}

static void run_live(fuzz_bytes program, fuzz_bytes buffers, bool whole_graphs,
                     char *const names[NAMES])
{
    uint64_t wall_ns = 0;
    for (int i = 0; i < 8; i++)
        wall_ns = wall_ns << 8 | fuzz_take_byte(&program);
    memory_file file = memory_file_open();
    test_clock_set(TEST_CLOCK_START_NS);
    test_clock_step_wall((int64_t)(wall_ns - test_clock_wall(TEST_CLOCK_START_NS)));
    fake_use_device(0);
    REQUIRE(
        prof_init(&(prof_options){.size = sizeof(prof_options),
                                  .preset = PROF_PRESET_EMBEDDED,
                                  .events = PROF_OFF,
                                  .kernels = PROF_ON,
                                  .graphs = whole_graphs ? PROF_GRAPHS_WHOLE : PROF_GRAPHS_NODES,
                                  .wait_ms = 10000,
                                  .output = file.path}) == PROF_OK);
    for (uint32_t correlation = 0; program.size;)
        act(fuzz_take_byte(&program), &correlation);
    for (int i = 0; i < MOST_BUFFERS && buffers.size; i++)
        deliver(fuzz_take_until(&buffers, PART_MARK), names);
    test_clock_advance(3600 * PROFI_SECOND); /* so that no record is awaited any more */

    prof_sample *live;
    REQUIRE(prof_read_kernels(NULL, &live) == PROF_OK);
    REQUIRE(prof_shutdown() == PROF_OK);
    require_same_in_trace(live, file.path);
    prof_sample_free(live);
    close(file.descriptor);
}

/* A run takes as long as hundreds of decodings, so only one input in 64 gets one. */
static bool gets_a_run(const uint8_t *data, size_t size)
{
    unsigned sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += data[i];
    return sum % 64 == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    profi_cupti.cuptiActivityGetNextRecord = cuptiActivityGetNextRecord;
    cuptiGetVersion(&profi_cupti.version);
    fuzz_bytes input = {data, size};
    bool whole_graphs = fuzz_take_byte(&input) & 1;
    fuzz_bytes program = fuzz_take_until(&input, PART_MARK);
    fuzz_bytes texts = fuzz_take_until(&input, PART_MARK);
    char *names[NAMES];
    for (size_t i = 0; i < NAMES; i++)
        names[i] = fuzz_text(fuzz_take_until(&texts, " "));
    for (fuzz_bytes buffers = input; buffers.size;)
        decode_alone(fuzz_take_until(&buffers, PART_MARK), whole_graphs, names);
    if (gets_a_run(data, size))
        run_live(program, input, whole_graphs, names);
    for (size_t i = 0; i < NAMES; i++)
        free(names[i]);
    return 0;
}
