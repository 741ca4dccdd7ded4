/* What the cmocka tests share. */
#ifndef TEST_CHECKS_H
#define TEST_CHECKS_H

#include <gpuprof.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define ABSENT UINT64_MAX
#define US UINT64_C(1000)
#define MS (1000 * US)

#define assert_ok(call) assert_int_equal(call, PROF_OK)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_close(value, expected) check_close(value, expected, __FILE__, __LINE__)
#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        assert_contains(prof_last_error(), words);                                                 \
    } while (0)

/* A test that gets a run to itself. */
#define TEST(function) cmocka_unit_test_teardown(function, end_test)
#define UNUSED_STATE __attribute__((unused)) void **state /* NOLINT(bugprone-macro-parentheses) */

#define INIT(...) assert_ok(prof_init(&(prof_options){.size = sizeof(prof_options), __VA_ARGS__}))
#define HOST_ONLY .events = PROF_OFF, .kernels = PROF_OFF

void check_contains(const char *text, const char *part, const char *file, int line);
void check_close(double value, double expected, const char *file, int line);
int end_test(void **state);

/* These samples and texts are freed when the test ends. */
const prof_sample *keep(prof_sample *sample);
const prof_sample *totals_of(const char *region);
const prof_sample *pending_totals_of(const char *region);
const prof_sample *last_of(const char *region);
const prof_sample *read_with(prof_status (*read)(prof_sample **));
const prof_sample *kernels_of(const char *region);
const prof_sample *gauges_now(const char *which, const prof_sample *since);
const char *report_as(prof_report_format format);

uint64_t uint_of(const prof_sample *sample, const char *counter); /* ABSENT if it is */
double double_of(const prof_sample *sample, const char *counter);
prof_counter_type type_in(const prof_sample *sample, const char *counter);
uint64_t health_of(const char *counter);

/* Fails if there is none. */
const prof_sample *child_named(const prof_sample *parent, const char *name);
const prof_sample *source_named(const char *name);
prof_counter_info directory_entry(const char *name);

/* For what a thread of the library does in its own time. The limit only ends a test that hangs. */
#define AWAIT(condition)                                                                           \
    for (int tries = 0; !(condition); sleep_ms(2))                                                 \
    assert_true(tries++ < 30000)

void sleep_ms(unsigned ms);

#endif
