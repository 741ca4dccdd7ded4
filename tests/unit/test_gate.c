/* How often the gate of `gpuprof diff` is wrong, on made-up runs with several kinds of noise. */
#include "checks.h"
#include "random.h"

#include "analysis/diff/judgement.h"

#include <math.h>

#define PAIRS 200
#define MOST_KERNELS 40

typedef struct {
    unsigned runs, steps, kernels;
    double deviation;    /* of each call */
    double drift;        /* the deviation of a level that changes slowly */
    double offset;       /* the deviation of each run's level */
    double stall_chance; /* that a call is long, by a factor with a heavy tail */
    double percentile;
    bool one_kernel_slows, tail_slows, no_region;
} program;

static double uniform(uint64_t *dice)
{
    return ((double)(random_next(dice) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *dice)
{
    double radius = sqrt(-2 * log(uniform(dice)));
    return radius * cos(2 * M_PI * uniform(dice));
}

static uint64_t call_ns(const program *kind, double level, double factor, uint64_t *dice)
{
    if (kind->tail_slows && uniform(dice) > 0.05)
        factor = 1;
    if (uniform(dice) < kind->stall_chance)
        factor *= pow(uniform(dice), -1 / 1.5);
    return (uint64_t)(1e6 * factor * fmax(level + kind->deviation * normal(dice), 0.01));
}

static void add_run(profi_comparison *comparison, int side, const program *kind, double factor,
                    uint64_t *dice)
{
    const prof_name *names[MOST_KERNELS + 1];
    for (unsigned i = 0; i <= kind->kernels; i++)
        names[i] = profi_names_intern(&comparison->names, &(char){(char)('0' + i)}, 1);
    profi_path root = {0}, step = {&root, names[kind->kernels], .id = 1};
    profi_sink sink = profi_comparison_begin_run(comparison, side, 0);
    double level = 1 + kind->offset * normal(dice), drift = kind->drift * normal(dice);
    for (unsigned i = 0; i < kind->steps; i++) {
        drift = 0.95 * drift + sqrt(1 - 0.95 * 0.95) * kind->drift * normal(dice);
        profi_region region = {.path = &step, .own_work_whole = true};
        for (unsigned k = 0; k < kind->kernels; k++) {
            uint64_t ns =
                call_ns(kind, level + drift, k && kind->one_kernel_slows ? 1 : factor, dice);
            sink.operation(sink.context, &(profi_origin){.path = kind->no_region ? &root : &step},
                           &(profi_operation){.end_ns = ns, .symbol = names[k]});
            region.host_ns = region.work.gpu_ns += ns;
        }
        if (!kind->no_region)
            sink.region(sink.context, &region, PROFI_LEAF_STEPS);
    }
    profi_comparison_end_run(comparison, UINT64_MAX);
}

typedef struct {
    unsigned of[PROFI_FAILED + 1];
} outcomes;

/* B's times are `factor` times A's, and the limit is 5%. */
static outcomes judge_pairs(program kind, double factor)
{
    outcomes counts = {0};
    for (uint64_t pair = 0; pair < PAIRS; pair++) {
        uint64_t dice = random_seed(pair);
        profi_comparison comparison;
        profi_comparison_init(&comparison);
        comparison.percentile = kind.percentile;
        for (unsigned run = 0; run < kind.runs; run++) {
            add_run(&comparison, PROFI_A, &kind, 1, &dice);
            add_run(&comparison, PROFI_B, &kind, factor, &dice);
        }
        assert_int_equal(profi_comparison_finish(&comparison, NULL), PROF_OK);
        profi_judgement judgement = {5, .small_percent = PROFI_USUAL_SMALL_PERCENT};
        profi_judge(&comparison, &judgement);
        counts.of[judgement.outcome]++;
        profi_comparison_free(&comparison);
    }
    print_message("times %.2f: %u passed, %u undecided, %u failed\n", factor,
                  counts.of[PROFI_PASSED], counts.of[PROFI_UNDECIDED], counts.of[PROFI_FAILED]);
    return counts;
}

/* Returns how many equal pairs passed. */
static unsigned assert_trusted(program kind, double factor)
{
    outcomes equal = judge_pairs(kind, 1), slower = judge_pairs(kind, factor);
    assert_true(equal.of[PROFI_FAILED] <= 2);
    assert_true(slower.of[PROFI_FAILED] >= PAIRS - 2);
    return equal.of[PROFI_PASSED];
}

static void independent_noise(UNUSED_STATE)
{
    assert_true(assert_trusted((program){1, 100, 1, .deviation = 0.05}, 1.1) >= PAIRS - 2);
}

static void noise_that_drifts(UNUSED_STATE)
{
    program kind = {1, 200, 1, .deviation = 0.02, .drift = 0.02};
    assert_true(assert_trusted(kind, 1.1) >= PAIRS - 4);
}

/* Here the mean is too uncertain for many pairs to pass, but the median shows a slowdown. */
static void noise_with_a_heavy_tail(UNUSED_STATE)
{
    assert_trusted((program){1, 200, 1, .deviation = 0.03, .stall_chance = 0.03}, 1.1);
}

static void noise_between_runs(UNUSED_STATE)
{
    assert_trusted((program){5, 20, 1, .deviation = 0.02, .offset = 0.015}, 1.1);
    /* One run on each side would take such offsets for changes. */
    program kind = {3, 20, 1, .deviation = 0.02, .offset = 0.05};
    assert_true(judge_pairs(kind, 1).of[PROFI_FAILED] <= 2);
    kind.runs = 1;
    assert_true(judge_pairs(kind, 1).of[PROFI_FAILED] > 20);
}

static void many_noisy_rows(UNUSED_STATE)
{
    assert_true(assert_trusted((program){1, 30, MOST_KERNELS, .deviation = 0.15}, 1.1) >=
                PAIRS - 10);
    program kind = {1, 60, 8, .deviation = 0.05, .one_kernel_slows = true};
    assert_true(judge_pairs(kind, 1.1).of[PROFI_FAILED] >= PAIRS - 2);
}

static void small_rows_fail_together(UNUSED_STATE)
{
    program kind = {1, 20, MOST_KERNELS, .deviation = 0.03, .no_region = true};
    assert_true(assert_trusted(kind, 1.1) >= PAIRS - 2);
}

static void a_slowdown_that_noise_hides_does_not_pass(UNUSED_STATE)
{
    program kind = {1, 10, 1, .deviation = 0.2};
    assert_true(judge_pairs(kind, 1.1).of[PROFI_PASSED] <= PAIRS / 20);
    assert_true(judge_pairs(kind, 1).of[PROFI_FAILED] <= 2);
}

static void a_percentile_shows_what_the_mean_does_not(UNUSED_STATE)
{
    program kind = {1, 1000, 1, .deviation = 0.02, .tail_slows = true, .no_region = true};
    assert_int_equal(judge_pairs(kind, 1.3).of[PROFI_PASSED], PAIRS);
    kind.percentile = 99;
    assert_true(assert_trusted(kind, 1.3) >= PAIRS - 2);
}

static void a_long_series_keeps_its_percentiles_whatever_its_period(UNUSED_STATE)
{
    profi_thinned_times times = {0};
    for (uint64_t i = 0; i < 1000000; i++)
        assert_true(profi_thinned_times_add(&times, i % 64));
    assert_in_range(times.kept.count, 2048, 4096);
    assert_in_range((uint64_t)profi_thinned_times_quantile(&times, 0.5).value, 29, 34);
    assert_in_range((uint64_t)profi_thinned_times_quantile(&times, 0.99).value, 62, 63);
    profi_vector_free(&times.kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(independent_noise),
        TEST(noise_that_drifts),
        TEST(noise_with_a_heavy_tail),
        TEST(noise_between_runs),
        TEST(many_noisy_rows),
        TEST(small_rows_fail_together),
        TEST(a_slowdown_that_noise_hides_does_not_pass),
        TEST(a_percentile_shows_what_the_mean_does_not),
        TEST(a_long_series_keeps_its_percentiles_whatever_its_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
