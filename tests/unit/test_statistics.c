#include "checks.h"
#include "random.h"

#include "analysis/totals/busy.h"
#include "analysis/totals/distribution.h"
#include "export/encoding.h"

#include <inttypes.h>
#include <math.h>

#define MOST_VALUES 3000

static bool lacks_memory;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_calloc(size_t count, size_t bytes), *__wrap_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes), *__wrap_realloc(void *old, size_t bytes);

void *__wrap_calloc(size_t count, size_t bytes)
{
    return lacks_memory ? NULL : __real_calloc(count, bytes);
}

void *__wrap_realloc(void *old, size_t bytes)
{
    return lacks_memory ? NULL : __real_realloc(old, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int by_value(const void *a, const void *b)
{
    return PROFI_ORDER(*(const double *)a, *(const double *)b);
}

static double value_of(const prof_sample *sample, const char *name)
{
    const prof_counter *counter = prof_sample_find(sample, name);
    assert_non_null(counter);
    return profi_value_as_double(counter->type, counter->value);
}

static void assert_describes(const prof_sample *sample, double *values, size_t count)
{
    static const struct {
        const char *name;
        size_t percent;
    } percentiles[] = {{"x.p50", 50}, {"x.p90", 90}, {"x.p99", 99}};
    qsort(values, count, sizeof *values, by_value);
    assert_int_equal(uint_of(sample, "x.count"), count);
    assert_true(value_of(sample, "x.min") == values[0]);
    assert_true(value_of(sample, "x.max") == values[count - 1]);
    for (size_t i = 0; i < PROFI_COUNT(percentiles); i++) {
        double exact = values[(count * percentiles[i].percent + 99) / 100 - 1];
        assert_true(fabs(value_of(sample, percentiles[i].name) - exact) <= fabs(exact) / 100);
    }
}

/* Half the rounds are times, the rest signed integers and doubles; each is merged from two. */
static void percentiles_are_within_one_percent(UNUSED_STATE)
{
    static const prof_counter_type types[] = {PROF_COUNTER_UNSIGNED_INT, PROF_COUNTER_INT,
                                              PROF_COUNTER_UNSIGNED_INT, PROF_COUNTER_DOUBLE};
    static double values[MOST_VALUES];
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t seed = random_seed(round);
        prof_counter_type type = types[round % PROFI_COUNT(types)];
        size_t count = 1 + random_below(&seed, round % 3 ? MOST_VALUES : 5);
        uint64_t most_bits = 1 + random_below(&seed, 40);
        profi_distribution halves[2] = {0};
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            int64_t number =
                (int64_t)random_below(&seed, 1ULL << random_below(&seed, most_bits + 1));
            number *= type != PROF_COUNTER_UNSIGNED_INT && random_below(&seed, 2) ? -1 : 1;
            sum += number;
            bool real = type == PROF_COUNTER_DOUBLE;
            values[i] = (double)number / (real ? 1024 : 1);
            if (type == PROF_COUNTER_UNSIGNED_INT)
                profi_distribution_add_ns(&halves[i % 2], (uint64_t)number, NULL);
            else
                profi_distribution_add(
                    &halves[i % 2], type,
                    real ? (profi_value){.d = values[i]} : (profi_value){.i = number}, NULL);
        }
        profi_distribution_merge(&halves[1], &halves[0], type);
        prof_sample *sample = profi_sample_create(PROF_SOURCE_REGION, 0, "", "");
        profi_distribution_describe(&halves[1], type, "x", sample);
        assert_describes(keep(sample), values, count);
        assert_true(value_of(sample, "x.total") ==
                    (double)sum / (type == PROF_COUNTER_DOUBLE ? 1024 : 1));
        profi_histogram_free(&halves[0].histogram, NULL);
        profi_histogram_free(&halves[1].histogram, NULL);
    }
}

/* The values cluster, so that bytes of the window overflow, and a few lie far outside it. */
static void a_histogram_counts_exactly_and_returns_its_room(UNUSED_STATE)
{
    static double values[10 * MOST_VALUES];
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = random_seed(round), width = 1ULL << random_below(&seed, 16);
        size_t count = 1 + random_below(&seed, PROFI_COUNT(values));
        profi_budget budget = {.limit = PROFI_MIB};
        profi_histogram histogram = {0}, twice = {0};
        for (size_t i = 0; i < count; i++) {
            uint64_t far = random_below(&seed, 100) ? 0 : random_below(&seed, 40);
            values[i] = (double)((1000 + random_below(&seed, width)) << far);
            profi_histogram_add(&histogram, profi_histogram_key(values[i]), &budget);
        }
        profi_histogram_merge(&twice, &histogram);
        profi_histogram_merge(&twice, &histogram);
        qsort(values, count, sizeof *values, by_value);
        for (unsigned percent = 1; percent <= 100; percent++) {
            size_t rank = (count * percent + 99) / 100;
            uint32_t key = profi_histogram_key(values[rank - 1]);
            double middle;
            assert_true(profi_histogram_percentiles(&histogram, 0, &percent, 1, &middle));
            assert_true(middle == profi_histogram_middle(key));
            uint64_t bound = (uint64_t)values[rank - 1], up_to;
            while (rank < count && profi_histogram_key(values[rank]) == key)
                rank++;
            profi_histogram_count_up_to(&twice, 0, &bound, 1, &up_to);
            assert_int_equal(up_to, 2 * rank);
        }
        profi_histogram_free(&histogram, &budget);
        profi_histogram_free(&twice, NULL);
        assert_int_equal(profi_budget_used(&budget), 0);
    }
}

static void without_room_percentiles_are_absent_and_the_rest_exact(UNUSED_STATE)
{
    profi_budget budget = {.limit = 0};
    profi_distribution times = {0};
    for (uint64_t ns = 1; ns <= 100; ns++)
        profi_distribution_add_ns(&times, ns, &budget);
    prof_sample *sample = profi_sample_create(PROF_SOURCE_REGION, 0, "", "");
    profi_distribution_describe(&times, PROF_COUNTER_UNSIGNED_INT, "x", sample);
    assert_int_equal(uint_of(keep(sample), "x.total"), 5050);
    assert_int_equal(uint_of(sample, "x.max"), 100);
    assert_int_equal(uint_of(sample, "x.p50"), ABSENT);
    profi_histogram_free(&times.histogram, &budget);
}

static void a_histogram_pays_nothing_for_memory_that_it_did_not_get(UNUSED_STATE)
{
    profi_budget budget = {.limit = PROFI_MIB};
    profi_distribution times = {0};
    for (uint64_t ns = 1000; ns < 100000; ns += 10) {
        lacks_memory = ns > 2000;
        profi_distribution_add_ns(&times, ns, &budget);
    }
    lacks_memory = false;
    assert_true(times.histogram.incomplete);
    profi_histogram_free(&times.histogram, &budget);
    assert_int_equal(profi_budget_used(&budget), 0);
}

/* The starts are in order, shuffled a little or a lot, and even or in far clusters. */
static void periods_that_start_together_keep_their_order(UNUSED_STATE)
{
    static profi_period periods[MOST_VALUES], scratch[MOST_VALUES / 2 + 1];
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = random_seed(round), disorder = 1ULL << random_below(&seed, 64);
        size_t count = 1 + random_below(&seed, MOST_VALUES);
        for (uint64_t i = 0, now_ns = 0; i < count; i++) {
            now_ns += round % 2 && !random_below(&seed, 100) ? PROFI_SECOND : round % 5;
            periods[i] = (profi_period){now_ns + random_below(&seed, disorder), i};
        }
        profi_periods_sort(periods, count, scratch);
        uint64_t sum = 0;
        for (size_t i = 0; i < count; sum += periods[i++].end_ns)
            assert_true(!i || periods[i - 1].start_ns < periods[i].start_ns ||
                        (periods[i - 1].start_ns == periods[i].start_ns &&
                         periods[i - 1].end_ns < periods[i].end_ns));
        assert_int_equal(sum, count * (count - 1) / 2);
    }
}

static void busy_time_is_the_union_in_any_order(UNUSED_STATE)
{
    enum {
        TICKS = 200000
    };
    static bool covered[TICKS];
    static profi_busy busy;
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = random_seed(round), expected = 0;
        memset(covered, 0, sizeof covered);
        memset(&busy, 0, sizeof busy);
        for (uint64_t left = random_below(&seed, 20000); left; left--) {
            uint64_t length = random_below(&seed, 2 + round);
            uint64_t start = 1 + random_below(&seed, TICKS - length - 1);
            profi_busy_add(&busy, start, start + length);
            for (uint64_t tick = start; tick < start + length; covered[tick++] = true)
                expected += !covered[tick];
            if (!random_below(&seed, 3000))
                profi_busy_settle(&busy);
        }
        profi_busy_settle(&busy);
        assert_int_equal(busy.busy_ns, expected);
        assert_int_equal(busy.late, 0);
        profi_busy_free(&busy);
    }
}

static void busy_time_is_bounded_and_admits_what_came_too_late(UNUSED_STATE)
{
    static profi_busy busy;
    const uint64_t count = 5 * PROFI_BUSY_STRETCHES_KEPT;
    for (uint64_t i = 1; i <= count; i++)
        profi_busy_add(&busy, 10 * i, 10 * i + 3);
    profi_busy_add(&busy, 14, 18);
    profi_busy_settle(&busy);
    assert_int_equal(busy.busy_ns, 3 * count);
    assert_int_equal(busy.late, 1);
    assert_true(busy.packed.capacity <= 8 * PROFI_BUSY_STRETCHES_KEPT);
    profi_busy_free(&busy);
}

/* Gaps and lengths of every size, filled in afterwards from the oldest on. */
static void busy_time_is_exact_for_spans_of_any_size(UNUSED_STATE)
{
    static profi_busy busy;
    uint64_t ends_ns[61] = {1};
    for (size_t bits = 1; bits < PROFI_COUNT(ends_ns); bits++) {
        ends_ns[bits] = ends_ns[bits - 1] + (UINT64_C(1) << bits);
        profi_busy_add(&busy, ends_ns[bits] - (UINT64_C(1) << bits) / 2, ends_ns[bits]);
    }
    for (size_t bits = 1; bits < PROFI_COUNT(ends_ns); bits++) {
        profi_busy_add(&busy, ends_ns[bits - 1], ends_ns[bits]);
        profi_busy_settle(&busy);
        assert_int_equal(busy.busy_ns, (ends_ns[60] + ends_ns[bits]) / 2 - 1);
    }
    profi_busy_free(&busy);
}

static void numbers_of_every_length_are_written_as_the_plain_way_does(UNUSED_STATE)
{
    uint64_t seed = random_seed(0);
    for (int round = 0; round < 20000; round++) {
        uint64_t number = random_below(&seed, UINT64_MAX) >> round % 64, unit = 1;
        uint8_t quick[2 * PROFI_NUMBER_BYTES], plain[2 * PROFI_NUMBER_BYTES];
        ptrdiff_t length = profi_proto_uint(plain, 1, number) - plain;
        assert_int_equal(profi_proto_large(quick, 1, number) - quick, length);
        assert_memory_equal(quick, plain, (size_t)length);

        *profi_write_uint(quick, number) = 0;
        sprintf((char *)plain, "%" PRIu64, number);
        assert_string_equal((char *)quick, (char *)plain);

        int decimals = 1 + (int)random_below(&seed, 9);
        for (int i = 0; i < decimals; i++)
            unit *= 10;
        number = (round % 3 ? number : number / 100000 * 100000) / 2;
        *profi_write_fixed(quick, (int64_t)number, unit, (size_t)decimals) = 0;
        length = sprintf((char *)plain, "%" PRIu64 ".%0*" PRIu64, number / unit, decimals,
                         number % unit);
        while (plain[length - 1] == '0')
            length--;
        plain[length - (plain[length - 1] == '.')] = 0;
        assert_string_equal((char *)quick, (char *)plain);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(percentiles_are_within_one_percent),
        TEST(a_histogram_counts_exactly_and_returns_its_room),
        TEST(without_room_percentiles_are_absent_and_the_rest_exact),
        TEST(a_histogram_pays_nothing_for_memory_that_it_did_not_get),
        TEST(periods_that_start_together_keep_their_order),
        TEST(busy_time_is_the_union_in_any_order),
        TEST(busy_time_is_exact_for_spans_of_any_size),
        TEST(busy_time_is_bounded_and_admits_what_came_too_late),
        TEST(numbers_of_every_length_are_written_as_the_plain_way_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
