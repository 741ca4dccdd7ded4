#include "analysis/diff/comparison.h"

#include "analysis/names/demangle.h"
#include "analysis/totals/totals.h"
#include "core/base.h"

#include <math.h>
#include <stdlib.h>

#define MOST_SHAPES 128

/* A path that all the runs of a rank share. */
typedef struct shared_path {
    const struct shared_path *parent; /* NULL for the root */
    const prof_name *name;
    uint32_t id;
    uint64_t gpu_ns[PROFI_SIDES]; /* launched in this path, leaving out the regions inside it */
} shared_path;

static uint64_t key_of(profi_change_kind kind, profi_change_clock clock, const prof_name *name)
{
    return profi_map_key(name->id, kind * PROFI_CLOCKS + clock);
}

/* Returns the allocation, and fails the comparison if it is NULL. */
static void *needed(profi_comparison *comparison, void *allocation)
{
    comparison->out_of_memory |= !allocation;
    return allocation;
}

static const prof_name *shared_name(profi_comparison *comparison, const prof_name *own)
{
    return profi_names_intern(&comparison->names, own->text, own->length);
}

/* Finds or adds the row that the rank's runs share. NULL without memory. */
static profi_change *shared_row(profi_comparison *comparison, profi_change_kind kind,
                                profi_change_clock clock, const prof_name *own)
{
    const prof_name *name = shared_name(comparison, own);
    profi_map *rows = &comparison->rank->rows;
    size_t bytes =
        sizeof(profi_change) + profi_comparison_measures(comparison) * sizeof(profi_difference);
    profi_change *row = name ? profi_map_ensure(rows, key_of(kind, clock, name), bytes) : NULL;
    if (row && !row->name) {
        *row = (profi_change){kind, clock, .name = name, .rank = comparison->rank};
        row->demangled = kind == PROFI_KERNEL_CHANGE ? profi_demangle(name->text) : NULL;
    }
    return row;
}

/* Returns the row, or NULL without memory. */
static profi_change *add_time(profi_comparison *comparison, profi_change_kind kind,
                              profi_change_clock clock, const prof_name *name, uint64_t ns)
{
    uint64_t key = key_of(kind, clock, name);
    profi_change *row = profi_map_get(&comparison->run_rows, key);
    if (PROFI_UNLIKELY(!row)) {
        row = shared_row(comparison, kind, clock, name);
        if (!row || !profi_map_put(&comparison->run_rows, key, row))
            return needed(comparison, NULL);
        if (row->name == comparison->names.other)
            comparison->run_fold = PROFI_CERTAIN_FOLD;
    }
    bool added =
        profi_batch_means_add(&row->series, ns) && profi_thinned_times_add(&row->times, ns);
    return needed(comparison, added ? row : NULL);
}

/* The rows do not show every folded region: one may lie in another of its name that has no time. */
static void look_for_fold(profi_comparison *comparison, const profi_path *own)
{
    if (own->catch_all || !strcmp(own->name->text, PROFI_OTHER_NAME))
        comparison->run_fold = PROFI_CERTAIN_FOLD;
    else if (!comparison->run_fold && strpbrk(own->name->text, "*?["))
        comparison->run_fold = PROFI_POSSIBLE_FOLD;
}

/* `own` is NULL if the launch is unknown. Returns NULL without memory. */
static shared_path *share_path(profi_comparison *comparison, const profi_path *own)
{
    profi_map *paths = &comparison->rank->paths;
    if (!own || !own->parent)
        return needed(comparison, profi_map_ensure(paths, UINT64_MAX, sizeof(shared_path)));
    shared_path *path = profi_map_get(&comparison->run_paths, own->id);
    if (PROFI_LIKELY(path))
        return path;
    look_for_fold(comparison, own);
    const shared_path *parent = share_path(comparison, own->parent);
    const prof_name *name = parent ? shared_name(comparison, own->name) : NULL;
    path = name ? profi_map_ensure(paths, profi_map_key(parent->id, name->id), sizeof *path) : NULL;
    if (path && !path->name)
        *path = (shared_path){parent, name, .id = paths->count};
    return needed(comparison,
                  path && profi_map_put(&comparison->run_paths, own->id, path) ? path : NULL);
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_comparison *comparison = context;
    uint64_t ns = operation->end_ns - operation->start_ns;
    profi_change *row = add_time(
        comparison, operation->kind == PROFI_KERNEL ? PROFI_KERNEL_CHANGE : PROFI_TRANSFER_CHANGE,
        PROFI_GPU_CLOCK, operation->symbol, ns);
    if (!row)
        return;
    /* Shapes that collide, or come too late, are pooled, which can only raise the noise. */
    uint64_t key = profi_shape_hash(operation);
    if (row->shapes.count >= MOST_SHAPES && !profi_map_get(&row->shapes, key))
        key = 0;
    profi_batch_means *shape = profi_map_ensure(&row->shapes, key, PROFI_SIDES * sizeof *shape);
    comparison->out_of_memory |= !shape || !profi_batch_means_add(&shape[comparison->side], ns);
    shared_path *path = share_path(comparison, origin ? origin->path : NULL);
    if (path)
        path->gpu_ns[comparison->side] += ns;
    comparison->run_gpu_ns += ns;
    profi_period *span = &comparison->run_span;
    span->start_ns =
        span->end_ns ? PROFI_MIN(span->start_ns, operation->start_ns) : operation->start_ns;
    span->end_ns = PROFI_MAX(span->end_ns, operation->end_ns);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    profi_comparison *comparison = context;
    const prof_name *name = region->path->name;
    if (region->path->recursive) { /* its time is part of the outer instance's */
        look_for_fold(comparison, region->path);
        return;
    }
    share_path(comparison, region->path);
    if (!region->replayed)
        add_time(comparison, PROFI_REGION_CHANGE, PROFI_HOST_CLOCK, name, region->host_ns);
    if (region->has_event)
        add_time(comparison, PROFI_REGION_CHANGE, PROFI_EVENT_CLOCK, name, region->event_ns);
    if (!region->own_work_whole)
        return;
    uint64_t ns = region->work.gpu_ns;
    add_time(comparison, PROFI_REGION_CHANGE, PROFI_GPU_CLOCK, name, ns);
    ns += region->work.other_threads_gpu_ns +
          (comparison->without_helper_regions ? 0 : region->helpers_gpu_ns);
    if (region->other_work_whole)
        add_time(comparison, PROFI_REGION_CHANGE, PROFI_ALL_THREADS_CLOCK, name, ns);
}

/* Only whole instances are compared. */
static void ignore_cut_region(void *context, const profi_path *path, uint64_t host_ns)
{
    (void)context;
    (void)path;
    (void)host_ns;
}

void profi_comparison_init(profi_comparison *comparison)
{
    /* The names come from traces, whose own budgets bound them. */
    *comparison = (profi_comparison){.budget.limit = UINT64_MAX};
    comparison->out_of_memory = !profi_names_init(&comparison->names, &comparison->budget, 0);
}

profi_sink profi_comparison_begin_run(profi_comparison *comparison, int side, int32_t rank)
{
    comparison->side = side;
    comparison->rank = needed(
        comparison, profi_map_ensure(&comparison->ranks, (uint32_t)rank, sizeof *comparison->rank));
    if (comparison->out_of_memory)
        return (profi_sink){0};
    comparison->rank->number = rank;
    return (profi_sink){comparison, .operation = on_operation, .region = on_region,
                        .cut_region = ignore_cut_region};
}

static void end_row(const profi_comparison *comparison, profi_change *row)
{
    int side = comparison->side;
    profi_estimates_add(&row->of[PROFI_OF_MEAN].sides[side],
                        profi_batch_means_estimate(&row->series));
    profi_estimates_add(&row->of[PROFI_OF_MEDIAN].sides[side],
                        profi_thinned_times_quantile(&row->times, 0.5));
    if (comparison->percentile > 0)
        profi_estimates_add(
            &row->of[PROFI_OF_PERCENTILE].sides[side],
            profi_thinned_times_quantile(&row->times, comparison->percentile / 100));
    row->calls[side] += row->series.count;
    row->total_ns[side] += row->series.total;
    profi_vector_free(&row->times.kept);
    profi_vector_free(&row->series.groups);
    row->times = (profi_thinned_times){0};
    row->series = (profi_batch_means){0};
}

static profi_change *region_row(const profi_compared_rank *rank, const shared_path *path,
                                profi_change_clock clock)
{
    return path->name ? profi_map_get(&rank->rows, key_of(PROFI_REGION_CHANGE, clock, path->name))
                      : NULL;
}

/* The time of the current run's outermost regions, each name once. A region that never closed, or
 * that a window cut, has no time, and leaves those inside it outermost. */
static uint64_t outermost_ns(profi_comparison *comparison, profi_change_clock clock)
{
    uint64_t ns = 0;
    profi_map counted = {0};
    const shared_path *path;
    for (uint32_t cursor = 0; (path = profi_map_next(&comparison->run_paths, &cursor));) {
        profi_change *outermost = NULL;
        for (const shared_path *above = path; above; above = above->parent) {
            profi_change *row = region_row(comparison->rank, above, clock);
            outermost = row && row->series.count ? row : outermost;
        }
        if (!outermost || profi_map_get(&counted, outermost->name->id))
            continue;
        ns += outermost->series.total;
        comparison->out_of_memory |= !profi_map_put(&counted, outermost->name->id, outermost);
    }
    profi_map_free(&counted, NULL);
    return ns;
}

void profi_comparison_end_run(profi_comparison *comparison, uint64_t length_ns)
{
    if (comparison->out_of_memory)
        return;
    uint64_t host_ns = outermost_ns(comparison, PROFI_HOST_CLOCK);
    uint64_t event_ns = outermost_ns(comparison, PROFI_EVENT_CLOCK);
    uint64_t regions_ns = PROFI_MIN(PROFI_MAX(host_ns, event_ns), length_ns);
    profi_compared_rank *rank = comparison->rank;
    rank->runs[comparison->side]++;
    rank->measured_ns[comparison->side] += PROFI_MAX(regions_ns, comparison->run_gpu_ns);
    rank->gpu_ns[comparison->side] += comparison->run_gpu_ns;
    rank->span_ns[comparison->side] += profi_period_ns(comparison->run_span);
    profi_change *row;
    for (uint32_t cursor = 0; (row = profi_map_next(&comparison->run_rows, &cursor));)
        end_row(comparison, row);
    profi_map_free(&comparison->run_rows, NULL);
    profi_map_free(&comparison->run_paths, NULL);
    comparison->run_fold = PROFI_NO_FOLD;
    comparison->run_gpu_ns = 0;
    comparison->run_span = (profi_period){0};
}

static bool is_covered(const profi_compared_rank *rank, const shared_path *path)
{
    for (; path; path = path->parent) {
        const profi_change *row = region_row(rank, path, PROFI_HOST_CLOCK);
        if (row && profi_change_is_shared(row))
            return true;
    }
    return false;
}

/* Finds the work and the regions that no compared region accounts for. */
static void find_uncovered(profi_compared_rank *rank)
{
    const shared_path *path;
    for (uint32_t cursor = 0; (path = profi_map_next(&rank->paths, &cursor));) {
        if (is_covered(rank, path))
            continue;
        for (int side = 0; side < PROFI_SIDES; side++)
            rank->outside_ns[side] += path->gpu_ns[side];
        if (region_row(rank, path, PROFI_HOST_CLOCK))
            region_row(rank, path, PROFI_HOST_CLOCK)->uncovered = true;
    }
}

/* One kernel often runs at sizes whose times differ far more than its runs at any one size. This
 * compares like with like, and counts as noise whatever part of the change another mix of sizes
 * explains. It changes nothing unless each side has two calls of every shape. */
static void narrow_by_shape(const profi_change *row, profi_difference *mean)
{
    double squares = 0, like_for_like = 0;
    const profi_batch_means *shape;
    for (uint32_t cursor = 0; (shape = profi_map_next(&row->shapes, &cursor));) {
        profi_estimates sides[PROFI_SIDES] = {0};
        for (int side = 0; side < PROFI_SIDES; side++) {
            if (shape[side].count < 2)
                return;
            profi_estimates_add(&sides[side], profi_batch_means_estimate(&shape[side]));
        }
        profi_noise noise = profi_noise_between(&sides[PROFI_A], &sides[PROFI_B]);
        double weight = (double)shape[PROFI_B].count / (double)row->calls[PROFI_B];
        squares += pow(weight * profi_noise_margin(&noise, PROFI_USUAL_RISK), 2);
        like_for_like += weight * (sides[PROFI_B].mean - sides[PROFI_A].mean);
    }
    profi_noise unit = {{1, (double)INFINITY}, {(double)NAN, 0}, 0}, by_shape = mean->noise;
    by_shape.within.error = sqrt(squares) / profi_noise_margin(&unit, PROFI_USUAL_RISK);
    by_shape.within.freedom = unit.within.freedom;
    by_shape.bias = fabs(profi_difference_ns(mean) - like_for_like);
    if (profi_noise_margin(&by_shape, PROFI_USUAL_RISK) <
        profi_noise_margin(&mean->noise, PROFI_USUAL_RISK))
        mean->noise = by_shape;
}

static void assess(profi_change *row, profi_measure_kind measure)
{
    profi_difference *difference = &row->of[measure];
    const profi_estimates *a = &difference->sides[PROFI_A], *b = &difference->sides[PROFI_B];
    difference->change_percent = difference->noise_percent = (double)NAN;
    if (!a->runs || !b->runs) {
        difference->verdict = a->runs ? PROFI_ONLY_IN_A : PROFI_ONLY_IN_B;
        return;
    }
    difference->noise = profi_noise_between(a, b);
    if (measure == PROFI_OF_MEAN && row->shapes.count > 1)
        narrow_by_shape(row, difference);
    double change = profi_difference_ns(difference);
    double noise = profi_noise_margin(&difference->noise, PROFI_USUAL_RISK);
    difference->change_percent = change == 0 ? 0 : 100 * change / a->mean;
    difference->noise_percent = 100 * noise / a->mean;
    difference->verdict = isnan(noise)            ? PROFI_NOISE_UNKNOWN
                          : fabs(change) <= noise ? PROFI_WITHIN_NOISE
                          : change > 0            ? PROFI_SLOWER
                                                  : PROFI_FASTER;
}

/* The time that the change gains or loses over the calls of one run of B. */
static double effect_of(const profi_change *row)
{
    if (!profi_change_is_shared(row))
        return profi_per_run(row->rank, row->total_ns, row->calls[PROFI_A] ? PROFI_A : PROFI_B);
    return fabs(profi_difference_ns(&row->of[PROFI_OF_MEAN])) *
           profi_per_run(row->rank, row->calls, PROFI_B);
}

static int largest_effect_first(const void *left, const void *right)
{
    const profi_change *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->kind != b->kind)
        return PROFI_ORDER(a->kind, b->kind);
    int order = PROFI_ORDER(effect_of(b), effect_of(a));
    order = order ? order : strcmp(a->name->text, b->name->text);
    order = order ? order : PROFI_ORDER(a->clock, b->clock);
    return order ? order : PROFI_ORDER(a->rank->number, b->rank->number);
}

/* A region's GPU time says nothing if it launches nothing, nor that of all threads if no other
 * thread does. */
static bool says_nothing(const profi_change *row)
{
    if (row->kind != PROFI_REGION_CHANGE || row->clock < PROFI_GPU_CLOCK)
        return false;
    const profi_change *own =
        profi_map_get(&row->rank->rows, key_of(row->kind, PROFI_GPU_CLOCK, row->name));
    bool nothing = true;
    for (int side = 0; side < PROFI_SIDES; side++)
        nothing &= row->total_ns[side] <= (row == own ? 0 : own->total_ns[side]);
    return nothing;
}

prof_status profi_comparison_finish(profi_comparison *comparison, const char *filter)
{
    profi_vector *changes = &comparison->changes;
    comparison->is_filtered = filter != NULL;
    profi_compared_rank *rank;
    for (uint32_t at = 0;
         !comparison->out_of_memory && (rank = profi_map_next(&comparison->ranks, &at));) {
        find_uncovered(rank);
        profi_change *row;
        for (uint32_t cursor = 0; (row = profi_map_next(&rank->rows, &cursor));) {
            if (says_nothing(row) || (filter && !strcasestr(profi_change_name(row), filter)))
                continue;
            row->wanted = true;
            for (profi_measure_kind measure = 0; measure < profi_comparison_measures(comparison);
                 measure++)
                assess(row, measure);
            comparison->out_of_memory |= !profi_vector_push_pointer(changes, row);
        }
    }
    if (changes->count)
        qsort(changes->items, changes->count, sizeof(void *), largest_effect_first);
    return comparison->out_of_memory ? PROFI_FAIL_NO_MEMORY() : PROF_OK;
}

static void free_shape(void *shape)
{
    for (int side = 0; side < PROFI_SIDES; side++)
        profi_vector_free(&((profi_batch_means *)shape)[side].groups);
    free(shape);
}

static void free_row(void *row)
{
    profi_map_free(&((profi_change *)row)->shapes, free_shape);
    profi_vector_free(&((profi_change *)row)->series.groups);
    profi_vector_free(&((profi_change *)row)->times.kept);
    free(((profi_change *)row)->demangled);
    free(row);
}

static void free_rank(void *rank)
{
    profi_map_free(&((profi_compared_rank *)rank)->rows, free_row);
    profi_map_free(&((profi_compared_rank *)rank)->paths, free);
    free(rank);
}

void profi_comparison_free(profi_comparison *comparison)
{
    profi_vector_free(&comparison->changes);
    profi_map_free(&comparison->ranks, free_rank);
    profi_map_free(&comparison->run_rows, NULL);
    profi_map_free(&comparison->run_paths, NULL);
    profi_names_destroy(&comparison->names);
}
