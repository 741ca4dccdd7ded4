#include "cli/comparison.h"

#include "analysis/demangle.h"
#include "cli/shape_hash.h"

#include <math.h>
#include <stdlib.h>

#define MOST_SHAPES 128

const char *const cli_kind_words[] = {"region", "kernel", "transfer"};
const char *const cli_clock_words[] = {"host", "event", "gpu"};
const char *const cli_verdict_words[] = {"within noise",  "slower",    "faster",
                                         "noise unknown", "only in A", "only in B"};

typedef struct {
    const profi_path *path;
    uint64_t gpu_ns; /* launched in this place itself */
} place;

typedef struct {
    cli_comparison *comparison;
    int side;
    profi_map rows;   /* the comparison's, by this trace's own name ids */
    profi_map places; /* by path id */
} reader;

static uint64_t key_of(cli_row_kind kind, cli_clock clock, const prof_name *name)
{
    return profi_map_key(name->id, kind * CLI_CLOCKS + clock);
}

/* The names of A stand for both traces. */
static cli_change *find_row(cli_comparison *comparison, cli_row_kind kind, cli_clock clock,
                            const prof_name *own)
{
    const prof_name *name = cli_allocated(
        profi_names_intern(&comparison->traces[CLI_A]->names, own->text, own->length));
    cli_change *row = cli_map_entry(&comparison->rows, key_of(kind, clock, name), sizeof *row);
    row->kind = kind;
    row->clock = clock;
    row->name = name;
    return row;
}

static cli_change *add_time(reader *from, cli_row_kind kind, cli_clock clock, const prof_name *name,
                            uint64_t ns)
{
    uint64_t key = key_of(kind, clock, name);
    cli_change *row = profi_map_get(&from->rows, key);
    if (PROFI_UNLIKELY(!row)) {
        row = find_row(from->comparison, kind, clock, name);
        cli_allocated(profi_map_put(&from->rows, key, row) ? row : NULL);
    }
    profi_batch_means_add(&row->sides[from->side], ns);
    return row;
}

static place *place_of(reader *from, const profi_path *path)
{
    place *found = cli_map_entry(&from->places, path->id, sizeof *found);
    found->path = path;
    return found;
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    reader *from = context;
    uint64_t ns = operation->end_ns - operation->start_ns;
    cli_change *row =
        add_time(from, operation->kind == PROFI_KERNEL ? CLI_KERNEL_ROW : CLI_TRANSFER_ROW,
                 CLI_GPU_CLOCK, operation->symbol, ns);
    /* Shapes that collide, or come too late, are pooled, which can only raise the noise. */
    uint64_t key = cli_shape_hash(operation);
    if (row->shapes.count >= MOST_SHAPES && !profi_map_get(&row->shapes, key))
        key = 0;
    profi_batch_means *shape = cli_map_entry(&row->shapes, key, sizeof row->sides);
    profi_batch_means_add(&shape[from->side], ns);
    place_of(from, origin ? origin->path : &from->comparison->traces[from->side]->paths.root)
        ->gpu_ns += ns;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    const prof_name *name = region->path->name;
    if (region->path->recursive) /* its time is part of the outer instance's */
        return;
    place_of(context, region->path);
    if (!region->replayed)
        add_time(context, CLI_REGION_ROW, CLI_HOST_CLOCK, name, region->host_ns);
    if (region->has_event)
        add_time(context, CLI_REGION_ROW, CLI_EVENT_CLOCK, name, region->event_ns);
    if (region->own_work_whole)
        add_time(context, CLI_REGION_ROW, CLI_GPU_CLOCK, name, region->work.gpu_ns);
}

static cli_change *host_row(const reader *from, const profi_path *path)
{
    return path->name
               ? profi_map_get(&from->rows, key_of(CLI_REGION_ROW, CLI_HOST_CLOCK, path->name))
               : NULL;
}

static bool is_covered(const reader *from, const profi_path *path)
{
    for (; path; path = path->parent)
        if (host_row(from, path) && host_row(from, path)->sides[!from->side].count)
            return true;
    return false;
}

/* After both walks: finds what no compared region accounts for. */
static void finish(reader *from)
{
    const place *in;
    for (uint32_t cursor = 0; (in = profi_map_next(&from->places, &cursor));) {
        if (is_covered(from, in->path))
            continue;
        from->comparison->outside_ns[from->side] += in->gpu_ns;
        if (host_row(from, in->path))
            host_row(from, in->path)->uncovered = true;
    }
    profi_map_free(&from->rows, NULL);
    profi_map_free(&from->places, free);
}

/* One kernel often runs at sizes whose times differ far more than its runs at any one size. This
 * compares like with like, and counts as noise whatever part of `change` another mix of sizes
 * explains. NaN unless each trace has two calls of every shape. */
static double noise_by_shape(const cli_change *row, double change)
{
    double squares = 0, like_for_like = 0;
    const profi_batch_means *shape;
    for (uint32_t cursor = 0; (shape = profi_map_next(&row->shapes, &cursor));) {
        double noise = profi_batch_means_noise(&shape[CLI_A], &shape[CLI_B]);
        if (isnan(noise))
            return noise;
        double weight = (double)shape[CLI_B].count / (double)row->sides[CLI_B].count;
        squares += pow(weight * noise, 2);
        like_for_like += weight * (profi_batch_means_mean(&shape[CLI_B]) -
                                   profi_batch_means_mean(&shape[CLI_A]));
    }
    return sqrt(squares) + fabs(change - like_for_like);
}

static void assess(cli_change *row)
{
    const profi_batch_means *a = &row->sides[CLI_A], *b = &row->sides[CLI_B];
    row->change_percent = row->noise_percent = (double)NAN;
    if (!a->count || !b->count) {
        row->verdict = a->count ? CLI_ONLY_IN_A : CLI_ONLY_IN_B;
        return;
    }
    double before = profi_batch_means_mean(a), change = profi_batch_means_mean(b) - before;
    double noise = profi_batch_means_noise(a, b);
    if (row->shapes.count > 1)
        noise = fmin(noise, noise_by_shape(row, change));
    row->change_percent = change == 0 ? 0 : 100 * change / before;
    row->noise_percent = 100 * noise / before;
    row->verdict = isnan(noise)            ? CLI_NOISE_UNKNOWN
                   : fabs(change) <= noise ? CLI_WITHIN_NOISE
                   : change > 0            ? CLI_SLOWER
                                           : CLI_FASTER;
}

/* The time that the change gains or loses over B's calls. */
static double effect_of(const cli_change *row)
{
    const profi_batch_means *a = &row->sides[CLI_A], *b = &row->sides[CLI_B];
    if (!a->count || !b->count)
        return (double)(a->total_ns + b->total_ns);
    return fabs((double)b->total_ns - profi_batch_means_mean(a) * (double)b->count);
}

static int largest_effect_first(const void *left, const void *right)
{
    const cli_change *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->kind != b->kind)
        return PROFI_ORDER(a->kind, b->kind);
    int order = PROFI_ORDER(effect_of(b), effect_of(a));
    order = order ? order : strcmp(a->name->text, b->name->text);
    return order ? order : PROFI_ORDER(a->clock, b->clock);
}

char *cli_change_name(const cli_change *change)
{
    char *name = change->kind == CLI_KERNEL_ROW ? profi_demangle(change->name->text) : NULL;
    return name ? name : cli_allocated(strdup(change->name->text));
}

profi_label cli_change_label(const cli_change *change)
{
    char *name = cli_change_name(change);
    profi_label label =
        change->kind == CLI_KERNEL_ROW ? profi_kernel_label(name) : profi_label_of(name);
    free(name);
    return label;
}

bool cli_trace_is_complete(prof_trace *trace)
{
    const profi_run_state *state = profi_trace_state(trace);
    bool warned = false;
    for (int i = 0; i < PROFI_SOURCES; i++)
        warned |= state->sources[i].warning;
    return !warned && !state->pending && !state->folded && !profi_run_state_lost(state);
}

static bool is_wanted(const cli_change *row, const char *filter)
{
    /* Regions that launch nothing would each add a row of zeros. */
    if (row->kind == CLI_REGION_ROW && row->clock == CLI_GPU_CLOCK && !row->sides[CLI_A].total_ns &&
        !row->sides[CLI_B].total_ns)
        return false;
    char *name = cli_change_name(row);
    bool matches = !filter || strcasestr(name, filter);
    free(name);
    return matches;
}

cli_comparison cli_compare(prof_trace *a, prof_trace *b, const char *filter)
{
    cli_comparison comparison = {.traces = {a, b}};
    reader readers[] = {{&comparison, .side = CLI_A}, {&comparison, .side = CLI_B}};
    for (int side = 0; side < CLI_SIDES; side++) {
        prof_trace *trace = comparison.traces[side];
        cli_check(profi_trace_walk(
            trace, trace->window,
            &(profi_sink){&readers[side], .operation = on_operation, .region = on_region}));
    }
    for (int side = 0; side < CLI_SIDES; side++)
        finish(&readers[side]);
    profi_vector *changes = &comparison.changes;
    if (!profi_map_sorted(&comparison.rows, largest_effect_first, changes))
        cli_allocated(NULL);
    cli_change **rows = changes->items;
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        assess(rows[i]);
        if (is_wanted(rows[i], filter))
            rows[kept++] = rows[i];
    }
    changes->count = kept;
    return comparison;
}

static void free_row(void *row)
{
    profi_map_free(&((cli_change *)row)->shapes, free);
    free(row);
}

void cli_comparison_free(cli_comparison *comparison)
{
    profi_vector_free(&comparison->changes);
    profi_map_free(&comparison->rows, free_row);
    for (int side = 0; side < CLI_SIDES; side++)
        prof_trace_close(comparison->traces[side]);
}
