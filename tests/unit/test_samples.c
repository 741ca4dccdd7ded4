#include "checks.h"

#include "core/sample.h"

static void each_type_has_its_name_and_one_getter(UNUSED_STATE)
{
    static const struct {
        const char *name;
        prof_counter_type type;
        char getter;
    } types[] = {
        {"Int", PROF_COUNTER_INT, 'i'},
        {"UnsignedInt", PROF_COUNTER_UNSIGNED_INT, 'u'},
        {"Double", PROF_COUNTER_DOUBLE, 'd'},
        {"Percent", PROF_COUNTER_PERCENT, 'd'},
        {"Throughput", PROF_COUNTER_THROUGHPUT, 'u'},
        {"UtilizationLevel", PROF_COUNTER_UTILIZATION_LEVEL, 'u'},
    };
    for (size_t i = 0; i < PROFI_COUNT(types); i++) {
        prof_counter counter = {"x", {.u = 7}, types[i].type, false};
        profi_value got = {0};
        assert_string_equal(prof_counter_type_name(prof_counter_type_of(&counter)), types[i].name);
        assert_int_equal(prof_counter_int(&counter, &got.i),
                         types[i].getter == 'i' ? 0 : PROF_ERR_TYPE);
        assert_int_equal(prof_counter_uint(&counter, &got.u),
                         types[i].getter == 'u' ? 0 : PROF_ERR_TYPE);
        assert_int_equal(prof_counter_double(&counter, &got.d),
                         types[i].getter == 'd' ? 0 : PROF_ERR_TYPE);
        assert_int_equal(got.u, 7);
        assert_contains(prof_last_error(), types[i].name);
    }
    uint64_t untouched = 5;
    assert_fails(prof_counter_uint(NULL, &untouched), PROF_ERR_NOT_FOUND, "absent");
    assert_int_equal(untouched, 5);
}

static void counters_compare_by_name_alone(UNUSED_STATE)
{
    prof_counter a = {"a", {.u = 9}, PROF_COUNTER_INT, false};
    prof_counter other_a = {"a", {.d = 1}, PROF_COUNTER_DOUBLE, false};
    prof_counter b = {"b", {.u = 1}, PROF_COUNTER_INT, false};
    assert_int_equal(prof_counter_compare(&a, &other_a), 0);
    assert_true(prof_counter_compare(&a, &b) < 0 && prof_counter_compare(&b, &a) > 0);
    assert_true(prof_counter_compare(NULL, &a) < 0);
}

static void a_copy_outlives_its_source_and_the_run(UNUSED_STATE)
{
    INIT(HOST_ONLY);
    assert_ok(prof_start("outer", PROF_NO_STREAM));
    assert_ok(prof_record_uint("items", 3));
    assert_ok(prof_stop());
    prof_sample *tree, *copy;
    assert_ok(prof_read_tree(&tree));
    assert_ok(prof_sample_copy(tree, &copy));
    assert_int_equal(prof_sample_timestamp(copy), prof_sample_timestamp(tree));
    prof_sample_free(tree);
    assert_ok(prof_shutdown());

    const prof_sample *outer = child_named(keep(copy), "outer");
    assert_int_equal(prof_sample_source(copy), PROF_SOURCE_RUN);
    assert_int_equal(uint_of(outer, "items.total"), 3);
    assert_string_equal(prof_counter_name(prof_sample_counter(outer, 0)), "calls");
    assert_null(prof_sample_counter(outer, prof_sample_counter_count(outer)));
}

static void null_reads_as_an_empty_sample(UNUSED_STATE)
{
    assert_null(prof_sample_find(NULL, "calls"));
    assert_null(prof_sample_child(NULL, 0));
    assert_string_equal(prof_sample_name(NULL), "");
    assert_int_equal(prof_sample_source(NULL), PROF_SOURCE_NONE);
    prof_sample_free(NULL);
}

static void every_status_has_its_own_text(UNUSED_STATE)
{
    for (int status = PROF_OK; status <= PROF_ERR_FORMAT; status++)
        for (int other = status + 1; other <= PROF_ERR_FORMAT + 1; other++)
            assert_string_not_equal(prof_status_text((prof_status)status),
                                    prof_status_text((prof_status)other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_type_has_its_name_and_one_getter),  TEST(counters_compare_by_name_alone),
        TEST(a_copy_outlives_its_source_and_the_run), TEST(null_reads_as_an_empty_sample),
        TEST(every_status_has_its_own_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
