/* A table whose rows become samples one at a time. A sample of a row takes over a kilobyte, and a
 * run can have 100,000 rows, of which a report shows few or needs only one at once. */
#pragma once

#include "analysis/views/views.h"

typedef struct {
    uint32_t item;                     /* says which row it is to the table's `describe` */
    uint32_t first_child, child_count; /* among the table's rows */
    bool has_counters;                 /* it may have custom counters, and so rates or a verdict */
    bool communication;                /* it is a communication kernel's */
} profi_row;

/* All zero is an empty table. The totals must outlive it, and be settled whenever it is used. They
 * may grow in between, which gives it no new rows. */
typedef struct profi_table {
    profi_view view;
    prof_sample *head; /* the totals of the run, or of the view's region */
    profi_vector rows; /* profi_row; the first stands for the head */
    /* Adds the row's sample to `parent`. If this is NULL, the head's children are the rows. */
    void (*describe)(const struct profi_table *table, uint32_t item, prof_sample *parent);
    profi_vector items, links; /* for `describe` */
    void (*free_items)(profi_vector *items);
    prof_sample *holder; /* of the sample that was asked for last */
    bool out_of_memory;
} profi_table;

/* The tables of a view: a row for each name, the tree, and a row for each kernel. In the first, an
 * item is the id of a path with that name. */
profi_table profi_table_of_regions(const profi_view *view);
profi_table profi_table_of_tree(const profi_view *view);
profi_table profi_table_of_kernels(const profi_view *view);

/* Takes over a sample, whose children become the rows. They keep any children of their own. */
profi_table profi_table_of_sample(prof_sample *sample);

/* Adds a row at the end of the head's rows, which must be the table's last. */
void profi_table_add(profi_table *table, profi_row row);

/* In these two, a NULL `parent` is the head. A row past the last is NULL. */
size_t profi_table_count(const profi_table *table, const profi_row *parent);
const profi_row *profi_table_row(const profi_table *table, const profi_row *parent, size_t index);

/* The sample lasts until the table's next is asked for. Without memory it lacks something, and the
 * table is marked. */
const prof_sample *profi_table_sample(profi_table *table, const profi_row *row);

/* Leaves the rows whose names hold the text, with all inside them and the rows around them. */
void profi_table_filter(profi_table *table, const char *text);

/* As profi_sort_rows(). Unless `top` is 0, only the first `top` rows of each parent are sure to be
 * in order, and the rows beneath them. So are any rows that have counters, and communication
 * kernels, which do not count towards `top`. */
void profi_table_sort(profi_table *table, const char *counter, size_t top);

/* Frees the table, and returns its head with all the rows beneath it. */
prof_sample *profi_table_into_sample(profi_table table);

void profi_table_free(profi_table *table);
