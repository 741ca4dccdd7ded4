/* The table of kernels. The totals have a row for each kernel in each path, and a kernel's are
 * merged only when its row is described. */
#include "analysis/views/table.h"

#include <stdlib.h>

#define NO_LINK UINT32_MAX

typedef struct {
    const profi_kernel_totals *totals;
    uint32_t next; /* of the same kernel */
} kernel_link;

typedef struct {
    const prof_name *symbol;
    uint64_t ns;
    uint32_t first_link; /* NO_LINK if it gave only hardware counters */
} kernel_item;

typedef struct {
    profi_table *table;
    profi_vector numbers; /* uint32_t, by symbol id: 1 + the index of its item, or 0 */
} table_builder;

static kernel_item *item_of(table_builder *builder, const prof_name *symbol)
{
    profi_vector *items = &builder->table->items;
    if (!profi_vector_extend(&builder->numbers, sizeof(uint32_t), symbol->id + (size_t)1))
        return NULL;
    uint32_t *number = (uint32_t *)builder->numbers.items + symbol->id;
    if (*number)
        return (kernel_item *)items->items + *number - 1;
    kernel_item *added = profi_vector_push(items, sizeof *added);
    if (added) {
        *added = (kernel_item){symbol, .first_link = NO_LINK};
        *number = (uint32_t)items->count;
    }
    return added;
}

/* Leaves out the row of `except`, which may be NULL. */
static bool link_rows(table_builder *builder, const profi_map *rows, const prof_name *except)
{
    profi_vector *links = &builder->table->links;
    const profi_kernel_totals *row;
    for (uint32_t cursor = 0; (row = profi_map_next(rows, &cursor));) {
        if (row->symbol == except)
            continue;
        kernel_item *item = item_of(builder, row->symbol);
        kernel_link *link = item ? profi_vector_push(links, sizeof *link) : NULL;
        if (!link)
            return false;
        *link = (kernel_link){row, item->first_link};
        item->first_link = (uint32_t)links->count - 1;
        item->ns += (uint64_t)row->durations.sum.integer;
    }
    return true;
}

static bool link_inside(table_builder *builder, const profi_totals *totals, const prof_name *name)
{
    bool *inside = calloc(totals->paths.count, sizeof *inside);
    bool linked = inside != NULL;
    for (size_t id = 1; linked && id < totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        const profi_path *outer = profi_path_outer(sums->path);
        inside[id] = sums->path->name == name || (outer && inside[outer->id]);
        linked = !inside[id] || link_rows(builder, &sums->kernels, NULL);
    }
    free(inside);
    return linked;
}

static bool link_all(table_builder *builder, const profi_totals *totals)
{
    bool linked = link_rows(builder, &totals->other_kernels, NULL);
    for (size_t id = 1; linked && id < totals->paths.count; id++)
        linked =
            link_rows(builder, &profi_totals_of_path(totals, id)->kernels, totals->names->other);
    const profi_measured_kernel *kernel;
    for (uint32_t at = 0; linked && (kernel = profi_map_next(&totals->kernel_counters, &at));)
        linked = item_of(builder, kernel->symbol) != NULL;
    return linked;
}

static int longest_first(const void *left, const void *right)
{
    const kernel_item *a = left, *b = right;
    int order = PROFI_ORDER(a->first_link == NO_LINK, b->first_link == NO_LINK);
    order = order ? order : PROFI_ORDER(b->ns, a->ns);
    return order ? order : strcmp(a->symbol->text, b->symbol->text);
}

/* Hardware counters are kept for the whole run, not by region. */
static const profi_measured_kernel *measured(const profi_table *table, const kernel_item *item)
{
    const profi_view *view = &table->view;
    return view->region ? NULL : profi_map_get(&view->totals->kernel_counters, item->symbol->id);
}

static prof_sample *describe_launches(const profi_table *table, const kernel_item *item,
                                      prof_sample *parent)
{
    const kernel_link *links = table->links.items, *first = &links[item->first_link];
    profi_kernel_totals sum = {.symbol = item->symbol};
    for (uint32_t at = item->first_link; first->next != NO_LINK && at != NO_LINK;
         at = links[at].next)
        profi_kernel_merge(&sum, links[at].totals);
    const profi_kernel_totals *kernel = first->next == NO_LINK ? first->totals : &sum;
    const profi_view *view = &table->view;
    prof_sample *row = profi_kernel_describe(kernel, profi_run_state_lost(view->state), parent);
    profi_kernel_describe_occupancy(kernel, profi_view_device_source(view), row);
    profi_histogram_free(&sum.durations.histogram, NULL);
    return row;
}

static void describe_measured(const profi_measured_kernel *kernel, prof_sample *row)
{
    prof_counter *calls = (prof_counter *)prof_sample_find(row, "calls");
    if (calls)
        calls->value.u += kernel->launches;
    else
        profi_sample_add_uint(row, "calls", kernel->launches);
    profi_counters_describe(&kernel->counters, row);
    profi_derive(row, ".mean", NULL, &(profi_device_identity){0});
}

static void describe(const profi_table *table, uint32_t index, prof_sample *parent)
{
    const kernel_item *item = (const kernel_item *)table->items.items + index;
    prof_sample *row = item->first_link == NO_LINK ? profi_kernel_row(parent, item->symbol)
                                                   : describe_launches(table, item, parent);
    if (measured(table, item))
        describe_measured(measured(table, item), row);
}

profi_table profi_table_of_kernels(const profi_view *view)
{
    profi_table table = {*view, view->region ? profi_view_region(view) : profi_view_run(view),
                         .describe = describe};
    table_builder builder = {.table = &table};
    table.out_of_memory = !(view->region ? link_inside(&builder, view->totals, view->region->name)
                                         : link_all(&builder, view->totals));
    profi_vector_free(&builder.numbers);
    kernel_item *items = table.items.items;
    if (items)
        qsort(items, table.items.count, sizeof *items, longest_first);
    for (uint32_t i = 0; items && i < table.items.count; i++)
        profi_table_add(
            &table, (profi_row){i, .has_counters = measured(&table, &items[i]) != NULL,
                                .communication = items[i].first_link != NO_LINK &&
                                                 profi_kernel_is_communication(items[i].symbol)});
    return table;
}

prof_sample *profi_view_kernels(const profi_view *view)
{
    return profi_table_into_sample(profi_table_of_kernels(view));
}
