/* The accounts against a plain reckoning, and findings through the API. The rules themselves are
 * tested in command/reports/test_findings.py. */
#include "checks.h"
#include "fake_gpu.h"
#include "random.h"
#include "test_clock.h"

#include "analysis/idle/accounts.h"

#include <unistd.h>

#define STEP_NS (20 * US)

/* The union leaves room for the name's text, which is empty. */
static union {
    prof_name name;
    char room[sizeof(prof_name) + 1];
} symbol;
static profi_path root, outer = {&root, &symbol.name, .id = 1},
                        inner = {&outer, &symbol.name, .id = 2};

static void begin(profi_accounts *accounts)
{
    *accounts = (profi_accounts){0};
    assert_true(profi_accounts_add_path(accounts, &root) &&
                profi_accounts_add_path(accounts, &outer) &&
                profi_accounts_add_path(accounts, &inner));
}

static void add_instance(profi_accounts *accounts, uint64_t start_ns, uint64_t ns, uint32_t thread)
{
    profi_accounts_add_instance(
        accounts, &(profi_region){&inner, start_ns, ns, .thread = thread, .own_work_whole = true});
}

/* Each step spends 3 us in `outer`, which never closes, and 7 us in `inner`. Then it launches a
 * kernel, which starts 2 us later and runs for 8. */
static void add_step(profi_accounts *accounts, uint64_t step, uint32_t thread)
{
    uint64_t at = PROFI_SECOND + step * STEP_NS;
    add_instance(accounts, at + US, 7 * US, thread);
    profi_joined kernel = {{at + 12 * US, at + STEP_NS, .symbol = &symbol.name},
                           {&outer, at + 10 * US, US, thread, .single = true}};
    profi_accounts_add_operations(accounts, &kernel, 1);
}

static uint64_t host_ns_in(const profi_ledger *ledger, const profi_path *path)
{
    uint64_t ns = 0;
    const profi_stake *stake;
    for (uint32_t cursor = 0; (stake = profi_map_next(&ledger->stakes, &cursor));)
        ns += stake->path == path ? stake->host_ns : 0;
    return ns;
}

static void records_in_disorder_and_reads_between_change_nothing(UNUSED_STATE)
{
    enum {
        STEPS = 400000,
        SHUFFLED = 20000
    };
    static uint32_t order[SHUFFLED];
    profi_accounts accounts;
    begin(&accounts);
    uint64_t seed = 1, halfway_bytes = 0;
    for (uint32_t first = 0; first < STEPS; first += SHUFFLED) {
        for (uint32_t i = 0; i < SHUFFLED; i++) {
            uint64_t other = random_below(&seed, i + 1);
            order[i] = order[other];
            order[other] = first + i;
        }
        for (uint32_t i = 0; i < SHUFFLED; i++) {
            add_step(&accounts, order[i], 1 + order[i] % 3);
            if (i == SHUFFLED / 2 && first % (5 * SHUFFLED) == 0)
                assert_non_null(profi_accounts_ledger(&accounts, 0));
        }
        if (first < STEPS / 2)
            halfway_bytes = PROFI_MAX(halfway_bytes, profi_accounts_bytes(&accounts));
    }
    const profi_ledger *ledger = profi_accounts_ledger(&accounts, 0);
    assert_int_equal(ledger->gaps, STEPS - 1);
    assert_int_equal(ledger->launch_ns, 2 * US * (STEPS - 1));
    assert_int_equal(host_ns_in(ledger, &inner), 7 * US * (STEPS - 1));
    assert_int_equal(host_ns_in(ledger, &outer), 3 * US * (STEPS - 1));
    assert_true(profi_accounts_bytes(&accounts) < halfway_bytes + PROFI_MIB);
    profi_accounts_free(&accounts);
}

static void a_flood_of_regions_or_threads_takes_bounded_memory(UNUSED_STATE)
{
    for (uint32_t threads = 1; threads <= 100000; threads *= 100000) {
        profi_accounts accounts;
        begin(&accounts);
        for (uint64_t step = 0; step < 10; step++)
            add_step(&accounts, step, 1);
        const uint64_t flood = 500000;
        for (uint64_t step = 10; step < flood; step++) {
            add_instance(&accounts, PROFI_SECOND + step * STEP_NS, 7 * US,
                         1 + (uint32_t)(step % threads));
            assert_true(step % 1000 || profi_accounts_bytes(&accounts) < 5 * PROFI_MIB);
        }
        add_step(&accounts, flood, 1);
        const profi_ledger *ledger = profi_accounts_ledger(&accounts, 0);
        assert_int_equal(ledger->host_ns, 100 * US + (flood - 10) * STEP_NS);
        /* The first gaps were put down to their regions before those were forgotten. */
        assert_true(host_ns_in(ledger, &inner) >= 7 * US * 10);
        assert_int_equal(host_ns_in(ledger, &inner) + host_ns_in(ledger, &outer), ledger->host_ns);
        profi_accounts_free(&accounts);
    }
}

static void run_kernel(uint64_t ns)
{
    uint64_t start = test_clock_wall(test_clock_now() + US);
    fake_operation kernel = {FAKE_KERNEL,       "kernel",          .has_times = true,
                             .start = start,    .end = start + ns, .grid = {1000, 1, 1},
                             .block = {1, 1, 1}};
    fake_launch(&(fake_call){"cuLaunchKernel", .operations = &kernel, .count = 1});
    test_clock_advance(US + ns);
}

static void starve(int steps)
{
    fake_use_device(0);
    for (int step = 0; step < steps; step++) {
        assert_ok(prof_start("load", PROF_NO_STREAM));
        test_clock_advance(5 * MS);
        assert_ok(prof_stop());
        run_kernel(MS);
    }
}

static void check_starved(const prof_sample *findings, uint64_t ns)
{
    assert_int_equal(prof_sample_child_count(findings), 1);
    const prof_sample *finding = child_named(findings, "starved");
    assert_int_equal(prof_sample_source(finding), PROF_SOURCE_FINDING);
    assert_int_equal(uint_of(finding, "ns"), ns);
    assert_int_equal(uint_of(finding, "end_ns") - uint_of(finding, "start_ns"), 5 * MS);
    assert_contains(prof_sample_verdict(finding), "\"load\"");
    assert_contains(prof_sample_detail(finding), "another thread");
    assert_int_equal(prof_sample_source(child_named(finding, "load")), PROF_SOURCE_REGION);
}

static void a_program_reads_its_findings_as_it_runs_and_from_its_trace(UNUSED_STATE)
{
    char path[64];
    snprintf(path, sizeof path, "findings.%d.gpuprof", getpid());
    INIT(.output = path);
    assert_ok(prof_start("epoch", PROF_NO_STREAM));
    starve(5);
    check_starved(read_with(prof_read_findings), 20 * MS);
    starve(5);
    check_starved(read_with(prof_read_findings), 45 * MS);
    const prof_sample *device = prof_sample_child(read_with(prof_read_devices), 0);
    assert_int_equal(uint_of(child_named(device, "load"), "idle.host_ns"), 45 * MS);
    assert_ok(prof_stop());
    assert_ok(prof_shutdown());

    prof_trace *trace;
    prof_sample *findings;
    assert_ok(prof_trace_open(&(const char *){path}, 1, NULL, &trace));
    assert_ok(prof_trace_read_findings(trace, &findings));
    check_starved(keep(findings), 45 * MS);
    assert_fails(prof_trace_read_findings(trace, NULL), PROF_ERR_INVALID, "NULL");
    assert_fails(prof_trace_read_findings(NULL, &findings), PROF_ERR_INVALID, "trace");
    prof_trace_close(trace);
    unlink(path);
}

static void check_unexamined(const char *reason)
{
    const prof_sample *findings = read_with(prof_read_findings);
    assert_int_equal(prof_sample_child_count(findings), 0);
    assert_contains(prof_sample_verdict(findings), reason);
    assert_int_equal(uint_of(prof_sample_child(read_with(prof_read_devices), 0), "idle.host_ns"),
                     ABSENT);
}

static void a_pause_is_not_idle_time(UNUSED_STATE)
{
    INIT();
    fake_use_device(0);
    run_kernel(MS);
    assert_ok(prof_pause());
    run_kernel(50 * MS);
    assert_ok(prof_resume());
    run_kernel(MS);
    check_unexamined("paused");
}

static void the_time_of_lost_records_is_not_idle_time(UNUSED_STATE)
{
    INIT();
    fake_use_device(0);
    run_kernel(MS);
    fake_operation broken = {FAKE_KERNEL, "kernel", .has_times = true};
    fake_launch(&(fake_call){"cuLaunchKernel", .operations = &broken, .count = 1});
    test_clock_advance(50 * MS);
    run_kernel(MS);
    check_unexamined("lost");
}

static void events_are_a_finding_only_if_they_could_cost_a_hundredth(UNUSED_STATE)
{
    INIT(.kernels = PROF_OFF);
    fake_use_device(0);
    for (int i = 0; i < 100; i++) {
        assert_ok(prof_start("tiny", NULL));
        test_clock_advance(10 * US);
        assert_ok(prof_stop());
    }
    const prof_sample *finding = child_named(read_with(prof_read_findings), "event-cost");
    assert_int_equal(uint_of(finding, "count"), 100);
    assert_non_null(child_named(finding, "tiny"));
    assert_contains(prof_sample_detail(finding), "fewer and longer regions");
    test_clock_advance(100 * MS);
    assert_int_equal(prof_sample_child_count(read_with(prof_read_findings)), 0);
}

/* The host launches 100 kernels of 100 us at once, each in a region with a stream. */
static const prof_sample *findings_of_queued_regions(uint64_t gap_ns)
{
    INIT(.kernels = PROF_ON);
    fake_use_device(0);
    test_clock_advance(6000 * MS);
    uint64_t start = test_clock_wall(test_clock_now() + 10 * US);
    for (int i = 0; i < 100; i++, start += 100 * US + gap_ns) {
        fake_operation kernel = {FAKE_KERNEL,
                                 "kernel",
                                 .has_times = true,
                                 .start = start,
                                 .end = start + 100 * US,
                                 .grid = {1000, 1, 1},
                                 .block = {1, 1, 1}};
        assert_ok(prof_start("short", NULL));
        fake_launch(&(fake_call){"cuLaunchKernel", .operations = &kernel, .count = 1});
        assert_ok(prof_stop());
    }
    test_clock_advance(11 * MS);
    return read_with(prof_read_findings);
}

static void events_that_space_out_queued_kernels_are_a_finding_after_any_start_up(UNUSED_STATE)
{
    const prof_sample *finding = child_named(findings_of_queued_regions(3 * US), "event-cost");
    assert_int_equal(uint_of(finding, "ns"), 100 * 2244);
    assert_contains(prof_sample_verdict(finding), "\"short\" has 100% of them");
    assert_contains(prof_sample_verdict(finding), "2.2% of the span");
    assert_contains(prof_sample_detail(finding), "gpu_ns needs none");
}

static void events_are_no_finding_if_the_device_is_never_idle(UNUSED_STATE)
{
    assert_int_equal(prof_sample_child_count(findings_of_queued_regions(0)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(records_in_disorder_and_reads_between_change_nothing),
        TEST(a_flood_of_regions_or_threads_takes_bounded_memory),
        TEST(a_program_reads_its_findings_as_it_runs_and_from_its_trace),
        TEST(a_pause_is_not_idle_time),
        TEST(the_time_of_lost_records_is_not_idle_time),
        TEST(events_are_a_finding_only_if_they_could_cost_a_hundredth),
        TEST(events_that_space_out_queued_kernels_are_a_finding_after_any_start_up),
        TEST(events_are_no_finding_if_the_device_is_never_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
