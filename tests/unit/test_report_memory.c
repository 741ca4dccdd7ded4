/* A report that runs out of memory inside the C library, which the linker's wrapping cannot reach.
 */
#include "checks.h"

#include <stdatomic.h>
#include <stdlib.h>

#define LARGE_BYTES 100000

static atomic_bool refuses_large_blocks;

void *__libc_malloc(size_t bytes); /* NOLINT(bugprone-reserved-identifier): glibc's name */

void *malloc(size_t size)
{
    return refuses_large_blocks && size > LARGE_BYTES ? NULL : __libc_malloc(size);
}

static void a_report_that_cannot_be_gathered_fails_and_writes_nothing(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    for (int i = 0; i < 400; i++) {
        char name[200];
        snprintf(name, sizeof name, "%0150d", i);
        assert_ok(prof_start(name, PROF_NO_STREAM));
        assert_ok(prof_stop());
    }
    assert_true(strlen(report_as(PROF_REPORT_JSON)) > LARGE_BYTES);
    FILE *out = tmpfile();
    refuses_large_blocks = true;
    prof_status status = prof_report(PROF_REPORT_JSON, out);
    refuses_large_blocks = false;
    assert_int_equal(status, PROF_ERR_NO_MEMORY);
    assert_int_equal(ftell(out), 0);
    fclose(out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_report_that_cannot_be_gathered_fails_and_writes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
