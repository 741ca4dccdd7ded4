/* The report of a trace, which has more than a live run's, and whose rows can be chosen. */
#include "report/report.h"

#include "analysis/findings/findings.h"
#include "analysis/idle/gaps.h"
#include "analysis/views/balance.h"
#include "analysis/views/launchers.h"
#include "core/base.h"
#include "report/page_rows.h"
#include "report/text.h"
#include "trace/trace.h"

static profi_processes processes_of(const prof_trace *trace)
{
    return (profi_processes){trace->process_count, &trace->current_process};
}

static prof_status add_balance(const prof_trace *trace, const profi_view *view,
                               profi_balance *balance, profi_report_data *report)
{
    for (size_t i = 0; i < trace->process_count; i++) {
        const profi_trace_summary *summary = &trace->processes[i].summary;
        profi_balance_identify(balance, i, &summary->process,
                               summary->state.now_ns - summary->state.start_ns);
    }
    balance->approximate = trace->approximate;
    prof_status status = profi_balance_describe(balance, view, &report->processes, &report->spread);
    if (status != PROF_OK)
        return status;
    prof_sample_free(report->findings);
    return profi_sample_finish(profi_view_findings(view, report->processes), &report->findings);
}

static prof_status show_by_shape(const profi_view *view, const profi_kernels_by_shape *shapes,
                                 profi_report_data *report)
{
    prof_sample *kernels = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    profi_kernels_describe(&shapes->rows, profi_run_state_lost(view->state), kernels);
    if (shapes->out_of_memory)
        profi_sample_spoil(kernels);
    report->by_shape = true;
    prof_status status = profi_sample_finish(kernels, &kernels);
    profi_table_free(&report->kernels);
    report->kernels = profi_table_of_sample(kernels);
    return status;
}

/* A gap may lie in a region that never ended, which no walk gives. */
static void give_open_regions(prof_trace *trace, const profi_sink *sink)
{
    for (uint32_t process = 0; process < trace->process_count; process++) {
        const profi_vector *notes = &trace->open[process].notes;
        trace->current_process = process;
        for (size_t i = 0; i < notes->count; i++) {
            const profi_open_note *open = (const profi_open_note *)notes->items + i;
            profi_region region = {open->path, open->start_ns, profi_open_age(open),
                                   .thread = open->thread};
            if (profi_open_nests(open) || open->sort == PROFI_OPEN_RANGE)
                sink->region(sink->context, &region, PROFI_LEAF_STEPS);
        }
    }
}

static prof_status add_gaps(prof_trace *trace, const profi_view *view, profi_report_data *report)
{
    profi_gap_search search;
    profi_sink sink = profi_gap_search_begin(&search, view, processes_of(trace));
    /* The window is lifted, since the host may be in a region that began outside it. */
    profi_period window = trace->window;
    trace->window = (profi_period){0, UINT64_MAX};
    trace->only = search.periods;
    trace->only_count = search.count;
    prof_status status = search.count ? profi_trace_walk(trace, trace->window, &sink) : PROF_OK;
    if (search.count)
        give_open_regions(trace, &sink);
    trace->window = window;
    trace->only = NULL;
    trace->only_count = 0;
    report->gaps = profi_gap_search_end(&search, view, trace->run.start_ns);
    return status == PROF_OK ? profi_sample_finish(report->gaps, &report->gaps) : status;
}

/* The findings say in which region a dominant kernel ran, so that one cannot stay pooled. */
static prof_status view_for_findings(prof_trace *trace, profi_sink *also, profi_view *view)
{
    prof_status status = profi_trace_pooled_view(trace, also, view);
    const prof_name *kernel = NULL;
    if (status != PROF_OK || !trace->totals.pooled || trace->totals.unpooled.kernel)
        return status;
    if (!profi_find_dominant_kernel(&trace->totals, &kernel))
        return PROFI_FAIL_NO_MEMORY();
    return profi_trace_unpool(trace, (profi_unpooled){.kernel = kernel});
}

static prof_status sum_trace(prof_trace *trace, const profi_report_request *request,
                             profi_view *view, profi_report_data *report)
{
    bool by_shape = request->by_shape;
    profi_kernels_by_shape shapes = {0};
    profi_balance balance;
    profi_sink shapes_sink = profi_kernels_by_shape_sink(&shapes);
    profi_sink balance_sink = profi_balance_sink(&balance);
    balance_sink.next = by_shape ? &shapes_sink : NULL;
    bool several = trace->process_count > 1;

    prof_status status =
        profi_balance_init(&balance, processes_of(trace))
            ? view_for_findings(trace, several ? &balance_sink : balance_sink.next, view)
            : PROFI_FAIL_NO_MEMORY();
    if (status == PROF_OK)
        status = profi_report_build(view, report);
    if (status == PROF_OK && several)
        status = add_balance(trace, view, &balance, report);
    if (status == PROF_OK && by_shape)
        status = show_by_shape(view, &shapes, report);
    profi_balance_free(&balance);
    profi_kernels_free(&shapes.rows);
    return status;
}

prof_status profi_report_findings_of_trace(prof_trace *trace, prof_sample **findings)
{
    profi_view view;
    if (trace->process_count == 1) {
        prof_status status = view_for_findings(trace, NULL, &view);
        return status == PROF_OK ? profi_sample_finish(profi_view_findings(&view, NULL), findings)
                                 : status;
    }
    profi_report_data report = {0};
    prof_status status = sum_trace(trace, &(profi_report_request){0}, &view, &report);
    if (status == PROF_OK) {
        *findings = report.findings;
        report.findings = NULL;
    }
    profi_report_free(&report);
    return status;
}

enum {
    GPU,
    EVENTS,
    HOST,
    CLOCKS
};

static const char *const counters[][CLOCKS] = {
    [PROFI_SORT_TOTAL] = {"gpu_ns.total", "event_ns.total", "host_ns.total"},
    [PROFI_SORT_MEAN] = {"gpu_ns.mean", "event_ns.mean", "host_ns.mean"},
    [PROFI_SORT_MAX] = {"gpu_ns.max", "event_ns.max", "host_ns.max"},
    [PROFI_SORT_CALLS] = {"calls", "calls", "calls"},
    [PROFI_SORT_HOST] = {"gpu_ns.total", NULL, "host_ns.total"},
    [PROFI_SORT_NAME] = {NULL, NULL, NULL},
};

/* Of the clocks that measured anything, the one nearest to the GPU. */
static int best_clock(profi_table *regions)
{
    int best = HOST;
    const profi_row *row;
    for (size_t i = 0; best != GPU && (row = profi_table_row(regions, NULL, i)); i++) {
        const prof_sample *region = profi_table_sample(regions, row);
        for (int clock = GPU; clock < best; clock++)
            if (profi_sample_uint(region, counters[PROFI_SORT_TOTAL][clock]))
                best = clock;
    }
    return best;
}

/* The kernels by shape are a sample, which is filtered and sorted as one. */
static bool has_sampled_kernels(const profi_report_data *report)
{
    return !report->kernels.describe;
}

static void list_kernels_again(profi_report_data *report)
{
    profi_vector_free(&report->kernels.rows);
    report->kernels = profi_table_of_sample(report->kernels.head);
}

static void sort_tables(profi_report_data *report, profi_sort_key key)
{
    int clock = key == PROFI_SORT_HOST ? HOST : best_clock(&report->regions);
    profi_table_sort(&report->tree, counters[key][clock], report->top);
    profi_table_sort(&report->regions, counters[key][clock], report->top);
    if (has_sampled_kernels(report))
        profi_sort_rows(report->kernels.head, counters[key][GPU]);
    else
        profi_table_sort(&report->kernels, counters[key][GPU], report->top);
    profi_sort_rows(report->transfers, counters[key][GPU]);
    report->sorted = true;
}

/* Returns whether any child is left. A row that matches keeps all that is inside it. */
static bool keep_matches(prof_sample *parent, const char *text)
{
    prof_sample **rows = parent->children.items;
    size_t kept = 0;
    for (size_t i = 0; i < parent->children.count; i++) {
        if (strcasestr(rows[i]->name, text) || keep_matches(rows[i], text))
            rows[kept++] = rows[i];
        else
            prof_sample_free(rows[i]);
    }
    parent->children.count = kept;
    return kept != 0;
}

static void filter_tables(profi_report_data *report, const char *text)
{
    profi_table_filter(&report->tree, text);
    profi_table_filter(&report->regions, text);
    if (has_sampled_kernels(report))
        keep_matches(report->kernels.head, text);
    else
        profi_table_filter(&report->kernels, text);
    prof_sample *tables[] = {report->lines, report->transfers, report->spread};
    for (size_t i = 0; i < PROFI_COUNT(tables); i++)
        if (tables[i])
            keep_matches(tables[i], text);
}

static prof_status walk_trace(void *trace, const profi_sink *sink)
{
    return profi_trace_walk(trace, ((prof_trace *)trace)->window, sink);
}

static prof_status show_by_region(prof_trace *trace, const profi_report_request *request,
                                  profi_report_data *report)
{
    profi_launcher_limits limits = {SIZE_MAX, request->filter, SIZE_MAX, SIZE_MAX};
    /* A filter may keep any kernel for the sake of a region. */
    if (!request->filter && (request->top || request->for_text)) {
        limits.most_kernels = profi_text_most_rows(report, PROFI_TEXT_USUAL_ROWS);
        if (request->sorted || request->top)
            profi_table_sort(&report->kernels, counters[request->sort][GPU], limits.most_kernels);
    } else if (!request->filter && request->for_page && !request->sorted) {
        limits.most_kernels = PROFI_PAGE_MOST_ROWS;
    }
    if (request->for_page) {
        limits.most_each = request->top ? request->top : SIZE_MAX;
        /* The overall limit also counts kernels that `top` will hide, so a small `top` lifts it. */
        if (!request->top || request->top > PROFI_PAGE_MOST_LAUNCHERS / request->top)
            limits.most_in_all = PROFI_PAGE_MOST_LAUNCHERS;
    }
    return profi_kernels_add_launchers(&report->kernels, limits, walk_trace, trace);
}

prof_status profi_report_build_from_trace(prof_trace *trace, const profi_report_request *request,
                                          profi_report_data *report)
{
    PROFI_HOLD_FLOAT_TRAPS();
    *report = (profi_report_data){0};
    profi_view view;
    prof_status status = sum_trace(trace, request, &view, report);
    if (status == PROF_OK && request->gaps)
        status = add_gaps(trace, &view, report);
    report->top = request->top;
    if (status == PROF_OK && request->by_region)
        status = show_by_region(trace, request, report);
    if (status != PROF_OK)
        return status;
    if (request->filter)
        filter_tables(report, request->filter);
    if (request->sorted || request->top)
        sort_tables(report, request->sort);
    if (has_sampled_kernels(report))
        list_kernels_again(report);
    return profi_report_is_whole(report) ? PROF_OK : PROFI_FAIL_NO_MEMORY();
}
