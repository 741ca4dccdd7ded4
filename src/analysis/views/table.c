#include "analysis/views/table.h"

#include <stdlib.h>

static profi_row *row_at(const profi_table *table, size_t index)
{
    return (profi_row *)table->rows.items + index;
}

void profi_table_add(profi_table *table, profi_row row)
{
    size_t index = PROFI_MAX(table->rows.count, 1);
    if (!profi_vector_extend(&table->rows, sizeof row, index + 1)) {
        table->out_of_memory = true;
        return;
    }
    *row_at(table, index) = row;
    *row_at(table, 0) = (profi_row){.first_child = 1, .child_count = (uint32_t)index};
}

profi_table profi_table_of_sample(prof_sample *sample)
{
    profi_table table = {.head = sample};
    const prof_sample *row;
    for (uint32_t i = 0; (row = prof_sample_child(sample, i)); i++)
        profi_table_add(&table,
                        (profi_row){i, .has_counters = true,
                                    .communication = profi_sample_uint(row, "communication")});
    return table;
}

size_t profi_table_count(const profi_table *table, const profi_row *parent)
{
    return table->rows.count ? (parent ? parent : row_at(table, 0))->child_count : 0;
}

const profi_row *profi_table_row(const profi_table *table, const profi_row *parent, size_t index)
{
    if (index >= profi_table_count(table, parent))
        return NULL;
    return row_at(table, (parent ? parent : row_at(table, 0))->first_child + index);
}

const prof_sample *profi_table_sample(profi_table *table, const profi_row *row)
{
    static const union {
        prof_sample sample;
        char with_name[sizeof(prof_sample) + 1];
    } nothing = {.sample.detail = ""};
    if (!table->describe)
        return prof_sample_child(table->head, row->item);
    if (!table->holder)
        table->holder = profi_sample_create(PROF_SOURCE_RUN, 0, "", "");
    if (prof_sample_child_count(table->holder))
        prof_sample_free(profi_vector_pointer(&table->holder->children, 0));
    if (table->holder)
        table->holder->children.count = 0;
    table->describe(table, row->item, table->holder);
    const prof_sample *sample = prof_sample_child(table->holder, 0);
    table->out_of_memory |= !sample || sample->out_of_memory;
    return sample ? sample : &nothing.sample;
}

/* Returns whether any child is left. */
static bool keep_matches(profi_table *table, profi_row *parent, const char *text)
{
    profi_row *rows = row_at(table, parent->first_child);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < parent->child_count; i++)
        if (strcasestr(profi_table_sample(table, &rows[i])->name, text) ||
            keep_matches(table, &rows[i], text))
            rows[kept++] = rows[i];
    return (parent->child_count = kept) != 0;
}

void profi_table_filter(profi_table *table, const char *text)
{
    if (table->rows.count)
        keep_matches(table, row_at(table, 0), text);
}

typedef struct {
    profi_standing standing; /* first, so that profi_standing_compare() can sort these */
    profi_row row;
} ranked_row;

/* Communication kernels have a table of their own, so they use up none of the others' places. */
static bool takes_place(const profi_row *row, size_t *places_left)
{
    if (row->communication)
        return true;
    if (!*places_left)
        return false;
    --*places_left;
    return true;
}

/* Sorts the rows, and moves those that can no longer be shown to `passed`. Returns how many. */
static size_t keep_best(profi_vector *best, size_t top, profi_row *passed)
{
    ranked_row *all = best->items;
    if (all)
        qsort(all, best->count, sizeof *all, profi_standing_compare);
    size_t kept = 0, moved = 0, places_left = top;
    for (size_t i = 0; all && i < best->count; i++) {
        if (takes_place(&all[i].row, &places_left) || all[i].row.has_counters) {
            all[kept++] = all[i];
        } else {
            passed[moved++] = all[i].row;
            free((char *)all[i].standing.name);
        }
    }
    best->count = kept;
    return moved;
}

/* A row's name is copied only while the row is in the running. */
static bool sort_children(profi_table *table, const profi_row *parent, const char *counter,
                          size_t top)
{
    profi_row *rows = row_at(table, parent->first_child);
    profi_vector best = {0};
    size_t seen = 0, passed = 0;
    for (size_t most = 2 * top; seen < parent->child_count; seen++) {
        profi_standing standing =
            profi_standing_of(profi_table_sample(table, &rows[seen]), counter);
        char *name = strdup(standing.name);
        ranked_row *added = name ? profi_vector_push(&best, sizeof *added) : NULL;
        if (!added) {
            free(name);
            break;
        }
        *added = (ranked_row){{standing.value, name}, rows[seen]};
        if (best.count == most) {
            passed += keep_best(&best, top, rows + passed);
            most = 2 * best.count;
        }
    }
    keep_best(&best, SIZE_MAX, rows + passed);
    memmove(rows + best.count, rows, passed * sizeof *rows);
    for (size_t i = 0; i < best.count; i++) {
        const ranked_row *each = (const ranked_row *)best.items + i;
        rows[i] = each->row;
        free((char *)each->standing.name);
    }
    profi_vector_free(&best);
    return seen == parent->child_count;
}

static void sort_beneath(profi_table *table, const profi_row *parent, const char *counter,
                         size_t top)
{
    if (parent->child_count > 1 && !sort_children(table, parent, counter, top))
        table->out_of_memory = true;
    size_t places_left = top ? top : SIZE_MAX;
    const profi_row *row;
    for (size_t i = 0; (row = profi_table_row(table, parent, i)); i++)
        if (takes_place(row, &places_left))
            sort_beneath(table, row, counter, top);
}

void profi_table_sort(profi_table *table, const char *counter, size_t top)
{
    if (table->rows.count)
        sort_beneath(table, row_at(table, 0), counter, top);
}

static void describe_beneath(const profi_table *table, const profi_row *parent, prof_sample *sample)
{
    const profi_row *row;
    for (size_t i = 0; (row = profi_table_row(table, parent, i)); i++) {
        table->describe(table, row->item, sample);
        if (prof_sample_child(sample, i))
            describe_beneath(table, row, profi_vector_pointer(&sample->children, i));
    }
}

prof_sample *profi_table_into_sample(profi_table table)
{
    prof_sample *head = table.head;
    if (table.out_of_memory)
        profi_sample_spoil(head);
    else if (table.describe)
        describe_beneath(&table, NULL, head);
    table.head = NULL;
    profi_table_free(&table);
    return head;
}

void profi_table_free(profi_table *table)
{
    prof_sample_free(table->head);
    prof_sample_free(table->holder);
    profi_vector_free(&table->rows);
    profi_vector_free(&table->links);
    (table->free_items ? table->free_items : profi_vector_free)(&table->items);
    *table = (profi_table){0};
}
