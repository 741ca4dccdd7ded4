#include "analysis/comparison.h"

#include "analysis/demangle.h"
#include "analysis/totals.h"
#include "core/base.h"

#include <math.h>
#include <stdlib.h>

#define MOST_SHAPES 128

typedef struct {
    const profi_path *path; /* NULL for work in no region */
    uint64_t gpu_ns;        /* launched in this path, leaving out the regions inside it */
} path_time;

static void series_add(profi_series *series, uint64_t ns)
{
    if (series->count >> series->doublings == PROFI_SERIES_GROUPS) {
        uint64_t *groups = series->group_ns;
        for (size_t i = 0; i < PROFI_SERIES_GROUPS; i++)
            groups[i] = i < PROFI_SERIES_GROUPS / 2 ? groups[2 * i] + groups[2 * i + 1] : 0;
        series->doublings++;
    }
    series->group_ns[series->count++ >> series->doublings] += ns;
    series->total_ns += ns;
}

static uint64_t full_groups(const profi_series *series)
{
    return series->count >> series->doublings;
}

static double variance_of_mean(const profi_series *series)
{
    double groups = (double)full_groups(series), sum = 0, squares = 0;
    for (size_t i = 0; i < full_groups(series); i++)
        sum += (double)series->group_ns[i];
    for (size_t i = 0; i < full_groups(series); i++)
        squares += pow((double)series->group_ns[i] - sum / groups, 2);
    return squares / (groups - 1) / ldexp((double)series->count, (int)series->doublings);
}

/* Student's t at 0.995. The degrees of freedom are rounded down, and to 30 at most. */
static double critical_t(double freedom)
{
    static const double table[] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355,
                                   3.250,  3.169, 3.106, 3.055, 3.012, 2.977, 2.947, 2.921,
                                   2.898,  2.878, 2.861, 2.845, 2.831, 2.819, 2.807, 2.797,
                                   2.787,  2.779, 2.771, 2.763, 2.756, 2.750};
    /* Rounding must not take a whole number down to the next. */
    size_t whole = (size_t)(freedom + 1e-9);
    return table[PROFI_MIN(whole, PROFI_COUNT(table)) - 1];
}

/* Half the width of Welch's 99% confidence interval for the difference of the two means, in ns.
 * NaN unless each series has at least two times. */
static double noise_between(const profi_series *a, const profi_series *b)
{
    if (a->count < 2 || b->count < 2)
        return (double)NAN;
    double of_a = variance_of_mean(a), of_b = variance_of_mean(b), both = of_a + of_b;
    if (both == 0)
        return 0;
    double freedom =
        both * both /
        (of_a * of_a / (double)(full_groups(a) - 1) + of_b * of_b / (double)(full_groups(b) - 1));
    return critical_t(freedom) * sqrt(both);
}

static uint64_t key_of(profi_change_kind kind, profi_change_clock clock, const prof_name *name)
{
    return profi_map_key(name->id, kind * PROFI_CLOCKS + clock);
}

/* Returns the allocation, and fails the comparison if it is NULL. */
static void *needed(const profi_compared_run *from, void *allocation)
{
    if (PROFI_UNLIKELY(!allocation))
        from->comparison->out_of_memory = true;
    return allocation;
}

/* Finds or adds the row that both runs share. NULL without memory. */
static profi_change *shared_row(profi_comparison *comparison, profi_change_kind kind,
                                profi_change_clock clock, const prof_name *own)
{
    const prof_name *name = profi_names_intern(comparison->names, own->text, own->length);
    profi_change *row =
        name ? profi_map_ensure(&comparison->rows, key_of(kind, clock, name), sizeof *row) : NULL;
    if (row && !row->name) {
        *row = (profi_change){kind, clock, .name = name};
        row->demangled = kind == PROFI_KERNEL_CHANGE ? profi_demangle(name->text) : NULL;
    }
    return row;
}

/* Returns the row, or NULL without memory. */
static profi_change *add_time(profi_compared_run *from, profi_change_kind kind,
                              profi_change_clock clock, const prof_name *name, uint64_t ns)
{
    uint64_t key = key_of(kind, clock, name);
    profi_change *row = profi_map_get(&from->rows, key);
    if (PROFI_UNLIKELY(!row)) {
        row = shared_row(from->comparison, kind, clock, name);
        if (!row || !profi_map_put(&from->rows, key, row))
            return needed(from, NULL);
    }
    series_add(&row->sides[from->side], ns);
    return row;
}

static void add_to_path(profi_compared_run *from, const profi_path *path, uint64_t gpu_ns)
{
    path_time *in = needed(from, profi_map_ensure(&from->paths, path ? path->id : 0, sizeof *in));
    if (in)
        *in = (path_time){path && path->parent ? path : NULL, in->gpu_ns + gpu_ns};
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_compared_run *from = context;
    uint64_t ns = operation->end_ns - operation->start_ns;
    profi_change *row = add_time(
        from, operation->kind == PROFI_KERNEL ? PROFI_KERNEL_CHANGE : PROFI_TRANSFER_CHANGE,
        PROFI_GPU_CLOCK, operation->symbol, ns);
    if (!row)
        return;
    /* Shapes that collide, or come too late, are pooled, which can only raise the noise. */
    uint64_t key = profi_shape_hash(operation);
    if (row->shapes.count >= MOST_SHAPES && !profi_map_get(&row->shapes, key))
        key = 0;
    profi_series *shape = needed(from, profi_map_ensure(&row->shapes, key, sizeof row->sides));
    if (shape)
        series_add(&shape[from->side], ns);
    add_to_path(from, origin ? origin->path : NULL, ns);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    const prof_name *name = region->path->name;
    if (region->path->recursive) /* its time is part of the outer instance's */
        return;
    add_to_path(context, region->path, 0);
    if (!region->replayed)
        add_time(context, PROFI_REGION_CHANGE, PROFI_HOST_CLOCK, name, region->host_ns);
    if (region->has_event)
        add_time(context, PROFI_REGION_CHANGE, PROFI_EVENT_CLOCK, name, region->event_ns);
    if (region->own_work_whole)
        add_time(context, PROFI_REGION_CHANGE, PROFI_GPU_CLOCK, name, region->work.gpu_ns);
}

static profi_change *host_row(const profi_compared_run *from, const profi_path *path)
{
    return path && path->name ? profi_map_get(&from->rows, key_of(PROFI_REGION_CHANGE,
                                                                  PROFI_HOST_CLOCK, path->name))
                              : NULL;
}

static bool is_covered(const profi_compared_run *from, const profi_path *path)
{
    for (; path; path = path->parent)
        if (host_row(from, path) && host_row(from, path)->sides[!from->side].count)
            return true;
    return false;
}

/* Finds the work and the regions that no compared region accounts for. */
static void find_uncovered(profi_compared_run *from)
{
    const path_time *in;
    for (uint32_t cursor = 0; (in = profi_map_next(&from->paths, &cursor));) {
        if (is_covered(from, in->path))
            continue;
        from->outside_ns += in->gpu_ns;
        if (host_row(from, in->path))
            host_row(from, in->path)->uncovered = true;
    }
}

/* One kernel often runs at sizes whose times differ far more than its runs at any one size. This
 * compares like with like, and counts as noise whatever part of `change` another mix of sizes
 * explains. NaN unless each run has two calls of every shape. */
static double noise_by_shape(const profi_change *row, double change)
{
    double squares = 0, like_for_like = 0;
    const profi_series *shape;
    for (uint32_t cursor = 0; (shape = profi_map_next(&row->shapes, &cursor));) {
        double noise = noise_between(&shape[PROFI_A], &shape[PROFI_B]);
        if (isnan(noise))
            return noise;
        double weight = (double)shape[PROFI_B].count / (double)row->sides[PROFI_B].count;
        squares += pow(weight * noise, 2);
        like_for_like +=
            weight * (profi_series_mean(&shape[PROFI_B]) - profi_series_mean(&shape[PROFI_A]));
    }
    return sqrt(squares) + fabs(change - like_for_like);
}

static void assess(profi_change *row)
{
    const profi_series *a = &row->sides[PROFI_A], *b = &row->sides[PROFI_B];
    row->change_percent = row->noise_percent = (double)NAN;
    if (!a->count || !b->count) {
        row->verdict = a->count ? PROFI_ONLY_IN_A : PROFI_ONLY_IN_B;
        return;
    }
    double before = profi_series_mean(a), change = profi_series_mean(b) - before;
    double noise = noise_between(a, b);
    if (row->shapes.count > 1)
        noise = fmin(noise, noise_by_shape(row, change));
    row->change_percent = change == 0 ? 0 : 100 * change / before;
    row->noise_percent = 100 * noise / before;
    row->verdict = isnan(noise)            ? PROFI_NOISE_UNKNOWN
                   : fabs(change) <= noise ? PROFI_WITHIN_NOISE
                   : change > 0            ? PROFI_SLOWER
                                           : PROFI_FASTER;
}

/* The time that the change gains or loses over B's calls. */
static double effect_of(const profi_change *row)
{
    const profi_series *a = &row->sides[PROFI_A], *b = &row->sides[PROFI_B];
    if (!a->count || !b->count)
        return (double)(a->total_ns + b->total_ns);
    return fabs((double)b->total_ns - profi_series_mean(a) * (double)b->count);
}

static int largest_effect_first(const void *left, const void *right)
{
    const profi_change *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->kind != b->kind)
        return PROFI_ORDER(a->kind, b->kind);
    int order = PROFI_ORDER(effect_of(b), effect_of(a));
    order = order ? order : strcmp(a->name->text, b->name->text);
    return order ? order : PROFI_ORDER(a->clock, b->clock);
}

static bool is_wanted(const profi_change *row, const char *filter)
{
    /* Regions that launch nothing would each add a row of zeros. */
    if (row->kind == PROFI_REGION_CHANGE && row->clock == PROFI_GPU_CLOCK &&
        !row->sides[PROFI_A].total_ns && !row->sides[PROFI_B].total_ns)
        return false;
    return !filter || strcasestr(profi_change_name(row), filter);
}

void profi_comparison_init(profi_comparison *comparison, profi_names *names)
{
    *comparison = (profi_comparison){
        names, .runs = {{comparison, .side = PROFI_A}, {comparison, .side = PROFI_B}}};
}

/* Only whole instances are compared. */
static void ignore_cut_region(void *context, const profi_path *path, uint64_t host_ns)
{
    (void)context;
    (void)path;
    (void)host_ns;
}

profi_sink profi_comparison_sink(profi_comparison *comparison, int side)
{
    return (profi_sink){&comparison->runs[side], .operation = on_operation, .region = on_region,
                        .cut_region = ignore_cut_region};
}

prof_status profi_comparison_finish(profi_comparison *comparison, const char *filter)
{
    profi_vector *changes = &comparison->changes;
    if (comparison->out_of_memory ||
        !profi_map_sorted(&comparison->rows, largest_effect_first, changes))
        return PROFI_FAIL_NO_MEMORY();
    for (int side = 0; side < PROFI_SIDES; side++)
        find_uncovered(&comparison->runs[side]);
    profi_change **rows = changes->items;
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        assess(rows[i]);
        if (is_wanted(rows[i], filter))
            rows[kept++] = rows[i];
    }
    changes->count = kept;
    return PROF_OK;
}

static void free_row(void *row)
{
    profi_map_free(&((profi_change *)row)->shapes, free);
    free(((profi_change *)row)->demangled);
    free(row);
}

void profi_comparison_free(profi_comparison *comparison)
{
    profi_vector_free(&comparison->changes);
    profi_map_free(&comparison->rows, free_row);
    for (int side = 0; side < PROFI_SIDES; side++) {
        profi_map_free(&comparison->runs[side].rows, NULL);
        profi_map_free(&comparison->runs[side].paths, free);
    }
}
