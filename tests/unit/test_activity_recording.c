/* Plays the callbacks and raw buffers that a real CUPTI gave on a GPU into the library. */
#include "checks.h"
#include "fake_gpu.h"
#include "puppets.h"
#include "test_clock.h"

#include <cupti_activity.h>
#include <cupti_version.h>

#define MOST 16

static uint8_t *buffers[MOST];
static struct {
    uintptr_t address;
    char text[256];
} names[MOST];
static size_t name_count;
static int expectations;

static uint32_t next_number(char **rest)
{
    return (uint32_t)strtoul(strsep(rest, " "), NULL, 10);
}

/* The records point to names in the process that was recorded. */
static void repoint_names(uint8_t *buffer, size_t used)
{
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {
        CUpti_ActivityKernel9 *kernel = (void *)record;
        for (size_t i = 0; record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && i < name_count;
             i++)
            if ((uintptr_t)kernel->name == names[i].address)
                kernel->name = names[i].text;
    }
}

static void complete(char *rest)
{
    uint8_t *buffer = buffers[next_number(&rest)];
    size_t used = strlen(rest) / 2;
    for (size_t i = 0; i < used; i++)
        buffer[i] = (uint8_t)strtoul((char[]){rest[2 * i], rest[2 * i + 1], '\0'}, NULL, 16);
    repoint_names(buffer, used);
    fake_cupti_complete(buffer, used);
}

static fake_executable graph;

/* The recording lacks the making of its graph. The fakes give this one the same ids. */
static void make_graph_with_regions(void)
{
    fake_use_device(0);
    fake_stream stream = fake_stream_create();
    fake_capture_begin(stream);
    assert_ok(prof_start("its kernels", PROF_NO_STREAM));
    for (int i = 0; i < 10; i++)
        fake_kernel(stream, "spin", 1);
    assert_ok(prof_stop());
    fake_launch(&(fake_call){"cuMemsetD8Async", stream, &(fake_operation){.kind = FAKE_MEMSET},
                             .count = 1});
    assert_ok(prof_start("its copy", PROF_NO_STREAM));
    fake_launch(
        &(fake_call){"cuMemcpyAsync", stream, &(fake_operation){.kind = FAKE_MEMCPY}, .count = 1});
    assert_ok(prof_stop());
    graph = fake_graph_instantiate(fake_capture_end(stream));
    assert_ok(prof_flush(NULL)); /* the clock stands still, so it cannot order the threads */
}

static void act(void *line)
{
    char *rest = line;
    const char *verb = strsep(&rest, " ");
    if (!strcmp(verb, "start")) {
        assert_ok(prof_start(rest, PROF_NO_STREAM));
    } else if (!strcmp(verb, "stop")) {
        assert_ok(prof_stop());
    } else if (!strcmp(verb, "enter") || !strcmp(verb, "exit")) {
        uint32_t id = next_number(&rest), correlation = next_number(&rest);
        if (id != fake_cupti_callback_id("cuGraphLaunch"))
            fake_cupti_call(id, !strcmp(verb, "enter"), correlation,
                            rest ? (int)next_number(&rest) : 0);
        else if (!strcmp(verb, "exit"))
            fake_launch(
                &(fake_call){"cuGraphLaunch", .correlation = correlation, .parameters = &graph});
    } else if (!strcmp(verb, "node")) {
        fake_cupti_node_created();
    } else if (!strcmp(verb, "request")) {
        buffers[next_number(&rest)] = fake_cupti_request(&(size_t){0});
    } else if (!strcmp(verb, "name")) {
        names[name_count].address = strtoull(strsep(&rest, " "), NULL, 16);
        snprintf(names[name_count++].text, sizeof names->text, "%s", rest);
    } else if (!strcmp(verb, "complete")) {
        complete(rest);
    }
}

static void expect(char *rest)
{
    const prof_sample *totals = totals_of(strsep(&rest, " "));
    assert_int_equal(uint_of(totals, "operations"), next_number(&rest));
    assert_int_equal(uint_of(totals, "gpu_ns.total"), next_number(&rest));
    assert_int_equal(uint_of(totals, "gpu_ns.count"), uint_of(totals, "calls"));
    expectations++;
}

static void the_recording_gives_the_totals_seen_on_the_gpu(UNUSED_STATE)
{
    static char line[1 << 15];
    FILE *file = fopen(RECORDINGS_DIR "/activity.txt", "r");
    assert_non_null(fgets(line, sizeof line, file));
    uint32_t loaded;
    cuptiGetVersion(&loaded);
    if (strtoul(line + strlen("0 cupti "), NULL, 10) / 100 != loaded / 100) {
        fclose(file);
        skip(); /* its records have other sizes */
    }
    test_clock_set(TEST_CLOCK_START_NS); /* a real machine may have started after the recording */
    assert_ok(prof_init(NULL));
    make_graph_with_regions();
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        size_t thread = next_number(&rest);
        if (!strncmp(rest, "expect ", strlen("expect ")))
            expect(rest + strlen("expect "));
        else
            puppet_do(thread, act, rest);
    }
    fclose(file);
    puppets_end();

    assert_int_equal(expectations, 4);
    assert_int_equal(uint_of(totals_of("second"), "failed_launches"), 3);
    assert_int_equal(uint_of(totals_of("copy"), "memcpy_bytes"), 6 << 16);
    assert_int_equal(uint_of(totals_of("capture"), "gpu_ns.total"), ABSENT);
    assert_int_equal(uint_of(totals_of("its kernels"), "kernels"), 30);
    assert_int_equal(uint_of(totals_of("its kernels"), "gpu_ns.count"), 3);
    assert_int_equal(uint_of(totals_of("its copy"), "operations"), 3);
    assert_int_equal(uint_of(totals_of("its copy"), "memcpy_bytes"), 3 * 4096);
    const prof_sample *spin = child_named(kernels_of("second"), "kernels::spin(unsigned long)");
    assert_int_equal(uint_of(spin, "grid_y") * uint_of(spin, "block_x"), 3 * 64);
    assert_int_equal(health_of("lost"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(the_recording_gives_the_totals_seen_on_the_gpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
