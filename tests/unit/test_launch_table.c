/* Which launches the table keeps, and how far it grows. */
#include "checks.h"

#include "collect/launch_table.h"

static bool has_no_memory;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return has_no_memory ? NULL : __real_calloc(count, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void add_settled(profi_launch_table *table, uint32_t correlation, uint32_t flags)
{
    static const profi_path root;
    profi_launch *launch = profi_launch_at(table, profi_launch_add(table, correlation));
    assert_non_null(launch);
    launch->path = &root;
    launch->flags = flags;
    table->unsettled--;
}

static void the_table_grows_only_for_launches_that_may_give_more_records(UNUSED_STATE)
{
    const uint32_t done = PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_HAS_RECORD;
    const uint32_t others[] = {
        PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_MISSING, done | PROFI_LAUNCH_FLAWED,
        PROFI_LAUNCH_GRAPH | PROFI_LAUNCH_HAS_RECORD, PROFI_LAUNCH_HAS_RECORD};
    for (uint32_t every = 10; every <= 1000; every *= 100) {
        profi_launch_table table = {0};
        for (uint32_t id = 1; id <= 2 * PROFI_LAUNCHES_KEPT; id++)
            add_settled(&table, 3 * id,
                        id % every ? done : others[id / every % PROFI_COUNT(others)]);
        for (uint32_t id = PROFI_LAUNCHES_KEPT + 1; id <= 2 * PROFI_LAUNCHES_KEPT; id++)
            assert_true(id % every || profi_launch_find(&table, 3 * id));
        assert_null(profi_launch_find(&table, 3));
        assert_true(profi_launch_table_bytes(&table) < (every == 10 ? 6 : 1) * PROFI_MIB);
        profi_launch_table_free(&table);
    }
}

static void the_table_keeps_launches_again_once_there_is_memory(UNUSED_STATE)
{
    const uint32_t many = PROFI_LAUNCHES_KEPT / 4;
    profi_launch_table table = {0};
    for (uint32_t id = 1; id <= 2 * many; id++) {
        add_settled(&table, id, PROFI_LAUNCH_GRAPH);
        has_no_memory = id < many / 2;
    }
    for (uint32_t id = many; id <= 2 * many; id++)
        assert_non_null(profi_launch_find(&table, id));
    profi_launch_table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_table_grows_only_for_launches_that_may_give_more_records),
        TEST(the_table_keeps_launches_again_once_there_is_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
