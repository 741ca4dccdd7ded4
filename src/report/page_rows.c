#include "report/page_rows.h"

#include <stdlib.h>

typedef struct {
    profi_vector weights; /* uint64_t, of all rows at any depth */
    uint64_t least;       /* a lighter row goes */
    size_t ties_left;     /* so many of just that weight may stay */
    uint64_t left_out;
    bool is_flat; /* the rows beneath a row have their own limit, and stay or go with it */
    bool out_of_memory;
} trimming;

static uint64_t own_weight(const prof_sample *row)
{
    static const char *const times[] = {"gpu_ns.total",  "host_ns.total", "event_ns.total",
                                        "sync_ns.total", "gpu_ns",        "host_ns",
                                        "sync_ns",       "work_ns.range"};
    uint64_t most = 0;
    for (size_t i = 0; i < PROFI_COUNT(times); i++)
        most = PROFI_MAX(most, profi_sample_uint(row, times[i]));
    return most;
}

static void weigh(trimming *job, const prof_sample *row)
{
    uint64_t *weight = profi_vector_push(&job->weights, sizeof *weight);
    if (weight)
        *weight = own_weight(row);
    job->out_of_memory |= !weight;
}

static int heaviest_first(const void *a, const void *b)
{
    return PROFI_ORDER(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Uses up the weights. Returns whether there were too many. */
static bool find_least_weight(trimming *job, size_t most)
{
    uint64_t *weights = job->weights.items;
    size_t count = job->weights.count;
    job->weights.count = 0;
    if (count <= most)
        return false;
    qsort(weights, count, sizeof *weights, heaviest_first);
    job->least = weights[most - 1];
    job->ties_left = 0;
    for (size_t i = 0; i < most; i++)
        job->ties_left += weights[i] == job->least;
    return true;
}

static bool stays(trimming *job, const prof_sample *row, bool encloses_one_that_stays)
{
    uint64_t weight = own_weight(row);
    bool wins_tie = weight == job->least && job->ties_left;
    bool kept = encloses_one_that_stays || weight > job->least || wins_tie;
    job->ties_left -= wins_tie;
    job->left_out += !kept;
    return kept;
}

static void weigh_rows(trimming *job, profi_table *table, const profi_row *parent)
{
    const profi_row *row;
    for (size_t i = 0; (row = profi_table_row(table, parent, i)); i++) {
        weigh(job, profi_table_sample(table, row));
        if (!job->is_flat)
            weigh_rows(job, table, row);
    }
}

/* Returns whether any child is left. */
static bool drop_rows(trimming *job, profi_table *table, profi_row *parent)
{
    profi_row *rows = (profi_row *)table->rows.items + parent->first_child;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < parent->child_count; i++) {
        bool encloses = !job->is_flat && drop_rows(job, table, &rows[i]);
        if (stays(job, profi_table_sample(table, &rows[i]), encloses))
            rows[kept++] = rows[i];
    }
    parent->child_count = kept;
    return kept != 0;
}

static void trim_table(trimming *job, profi_table *table)
{
    if (table->rows.count > PROFI_PAGE_MOST_ROWS)
        weigh_rows(job, table, NULL);
    if (find_least_weight(job, PROFI_PAGE_MOST_ROWS))
        drop_rows(job, table, table->rows.items);
}

static void weigh_children(trimming *job, const prof_sample *parent)
{
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(parent, i)); i++) {
        weigh(job, row);
        weigh_children(job, row);
    }
}

static bool drop_children(trimming *job, prof_sample *parent)
{
    prof_sample **rows = parent->children.items;
    size_t kept = 0;
    for (size_t i = 0; i < parent->children.count; i++) {
        if (stays(job, rows[i], drop_children(job, rows[i])))
            rows[kept++] = rows[i];
        else
            prof_sample_free(rows[i]);
    }
    parent->children.count = kept;
    return kept != 0;
}

static void trim_sample(trimming *job, prof_sample *sample, size_t most)
{
    weigh_children(job, sample);
    if (find_least_weight(job, most))
        drop_children(job, sample);
}

static uint64_t sum_of_rows(const prof_sample *parent, const char *counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < prof_sample_child_count(parent); i++)
        sum += profi_sample_uint(prof_sample_child(parent, i), counter);
    return sum;
}

/* One frame stands for the outermost frames that go, so that the others' shares stay true. */
static void trim_flame(trimming *job, prof_sample *flame)
{
    size_t count = prof_sample_child_count(flame);
    uint64_t gpu_ns = sum_of_rows(flame, "gpu_ns"), host_ns = sum_of_rows(flame, "host_ns");
    trim_sample(job, flame, PROFI_PAGE_MOST_FRAMES);
    if (prof_sample_child_count(flame) == count)
        return;
    gpu_ns -= sum_of_rows(flame, "gpu_ns");
    host_ns -= sum_of_rows(flame, "host_ns");
    prof_sample *rest = profi_sample_add_child(flame, PROF_SOURCE_REGION, "(left out)", "");
    profi_sample_add_uint(rest, "gpu_ns", gpu_ns);
    profi_sample_add_uint(rest, "host_ns", host_ns);
    job->out_of_memory |= !prof_sample_find(rest, "host_ns");
}

prof_status profi_page_trim_rows(profi_report_data *report, profi_page_omissions *left_out)
{
    trimming job = {0};
    profi_table *tables[] = {&report->tree, &report->regions, &report->kernels};
    prof_sample *samples[] = {report->lines, report->waits, report->spread};
    for (size_t i = 0; !report->top && i < PROFI_COUNT(tables); i++) {
        job.is_flat = tables[i] == &report->kernels;
        trim_table(&job, tables[i]);
    }
    for (size_t i = 0; !report->top && i < PROFI_COUNT(samples); i++)
        trim_sample(&job, samples[i], PROFI_PAGE_MOST_ROWS);
    left_out->rows = job.left_out;
    trim_flame(&job, report->flame);
    profi_vector_free(&job.weights);
    left_out->frames = job.left_out > left_out->rows;
    return job.out_of_memory ? PROFI_FAIL_NO_MEMORY() : PROF_OK;
}
