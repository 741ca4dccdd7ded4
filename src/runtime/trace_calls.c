/* The public calls that read a trace as a live program reads itself. */
#include "analysis/views/view_kinds.h"
#include "core/large_stack.h"
#include "core/text.h"
#include "export/operations.h"
#include "report/report.h"
#include "trace/trace.h"

#include <stdlib.h>

static prof_status find_region(prof_trace *trace, const char *region, size_t length,
                               profi_view *view)
{
    view->region =
        profi_totals_of_name(&trace->totals, profi_names_find(&trace->names, region, length));
    return view->region ? PROF_OK
                        : PROFI_FAIL(PROF_ERR_NOT_FOUND, "the trace has no region named \"%s\"",
                                     profi_label_of(region).text);
}

static prof_status make_view(prof_trace *trace, profi_view_kind kind, const char *region,
                             prof_sample **result)
{
    PROFI_HOLD_FLOAT_TRAPS();
    if (!result)
        return PROFI_FAIL_NULL("result pointer");
    *result = NULL;
    if (!trace)
        return PROFI_FAIL_NULL("trace");
    if (kind == PROFI_VIEW_FINDINGS) /* a trace's also compare its processes */
        return profi_report_findings_of_trace(trace, result);
    const profi_view_recipe *recipe = &profi_view_recipes[kind];
    size_t length = 0;
    profi_view view;
    prof_status status =
        region || recipe->needs_region ? profi_name_check(region, &length) : PROF_OK;
    if (status == PROF_OK)
        status = (recipe->needs_path_kernels ? profi_trace_view
                                             : profi_trace_pooled_view)(trace, NULL, &view);
    if (status == PROF_OK && region)
        status = find_region(trace, region, length, &view);
    if (status == PROF_OK && region && recipe->needs_region_kernels)
        status = profi_trace_unpool(trace, (profi_unpooled){.region = view.region->name});
    return status == PROF_OK ? profi_sample_finish(recipe->make(&view), result) : status;
}

static prof_status read_view(prof_trace *trace, profi_view_kind kind, const char *region,
                             prof_sample **result)
{
    PROFI_KEEP_ERRNO();
    return PROFI_WITH_STACK(make_view)(trace, kind, region, result);
}

prof_status prof_trace_read(prof_trace *trace, const char *region, prof_sample **totals)
{
    return read_view(trace, PROFI_VIEW_REGION, region, totals);
}

prof_status prof_trace_read_tree(prof_trace *trace, prof_sample **tree)
{
    return read_view(trace, PROFI_VIEW_TREE, NULL, tree);
}

prof_status prof_trace_read_kernels(prof_trace *trace, const char *region, prof_sample **table)
{
    return read_view(trace, PROFI_VIEW_KERNELS, region, table);
}

prof_status prof_trace_read_lines(prof_trace *trace, const char *region, prof_sample **table)
{
    return read_view(trace, PROFI_VIEW_LINES, region, table);
}

prof_status prof_trace_read_shapes(prof_trace *trace, const char *region, prof_sample **table)
{
    return read_view(trace, PROFI_VIEW_SHAPES, region, table);
}

prof_status prof_trace_read_devices(prof_trace *trace, prof_sample **table)
{
    return read_view(trace, PROFI_VIEW_DEVICES, NULL, table);
}

prof_status prof_trace_read_findings(prof_trace *trace, prof_sample **findings)
{
    return read_view(trace, PROFI_VIEW_FINDINGS, NULL, findings);
}

prof_status prof_trace_read_open(prof_trace *trace, prof_sample **table)
{
    return read_view(trace, PROFI_VIEW_OPEN, NULL, table);
}

prof_status prof_trace_read_health(prof_trace *trace, prof_sample **health)
{
    return read_view(trace, PROFI_VIEW_HEALTH, NULL, health);
}

static prof_status write_report(prof_trace *trace, prof_report_format format, FILE *out)
{
    profi_report_data report = {0};
    prof_status status = profi_report_check(format, out);
    if (status == PROF_OK && !trace)
        return PROFI_FAIL_NULL("trace");
    if (status == PROF_OK && (status = profi_report_build_from_trace(
                                  trace, &(profi_report_request){0}, &report)) == PROF_OK)
        status = profi_report_write(&report, format, out);
    profi_report_free(&report);
    return status;
}

prof_status prof_trace_report(prof_trace *trace, prof_report_format format, FILE *out)
{
    PROFI_KEEP_ERRNO();
    return PROFI_WITH_STACK(write_report)(trace, format, out);
}

typedef struct {
    prof_subscriber subscriber;
    void *context;
    uint64_t lost;
    prof_status status;
} replay_target;

static void hand_out(replay_target *to, prof_sample *sample)
{
    if (profi_sample_finish(sample, &sample) == PROF_OK)
        to->subscriber(sample, to->context);
    else
        to->status = PROF_ERR_NO_MEMORY;
    prof_sample_free(sample);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    (void)steps;
    hand_out(context, profi_region_sample(region, region->path->name, true,
                                          ((replay_target *)context)->lost));
}

static void on_reading(void *context, const profi_reading *reading)
{
    if (!reading->kernel)
        hand_out(context, profi_tick_sample(reading, ((replay_target *)context)->lost));
}

static prof_status replay(prof_trace *trace, prof_subscriber subscriber, void *context)
{
    if (!trace || !subscriber)
        return PROFI_FAIL_NULL(trace ? "subscriber" : "trace");
    /* The first sample's `lost` must cover the damage in the last block. */
    profi_view view;
    prof_status status = profi_trace_pooled_view(trace, NULL, &view);
    if (status != PROF_OK)
        return status;
    replay_target to = {subscriber, context, profi_run_state_lost(view.state), PROF_OK};
    status = profi_trace_walk(trace, trace->window,
                              &(profi_sink){&to, .region = on_region, .reading = on_reading});
    return status == PROF_OK ? to.status : status;
}

prof_status prof_trace_replay(prof_trace *trace, prof_subscriber subscriber, void *context)
{
    PROFI_KEEP_ERRNO();
    return PROFI_WITH_STACK(replay)(trace, subscriber, context);
}

typedef struct {
    prof_operations_subscriber subscriber;
    void *context;
    uint64_t lost;
    bool out_of_memory;
    profi_operation_packer packer;
    profi_operations *list;
} operations_target;

static void hand_out_operations(operations_target *to)
{
    if (to->list->count && !profi_operations_give(&to->packer, to->list->items, to->list->count,
                                                  to->lost, to->subscriber, to->context))
        to->out_of_memory = true;
    to->list->count = 0;
}

static void on_operation(void *to, const profi_origin *origin, const profi_operation *operation)
{
    if (profi_operations_add(((operations_target *)to)->list, origin, operation))
        hand_out_operations(to);
}

static prof_status replay_operations(prof_trace *trace, prof_operations_subscriber subscriber,
                                     void *context)
{
    if (!trace || !subscriber)
        return PROFI_FAIL_NULL(trace ? "subscriber" : "trace");
    /* Only a whole walk tells what is lost. One without a sink costs far less than the totals. */
    prof_status status = profi_trace_walk(trace, trace->window, &(profi_sink){0});
    if (status != PROF_OK)
        return status;
    operations_target to = {subscriber, context, profi_run_state_lost(profi_trace_state(trace)),
                            .list = profi_operations_create()};
    if (!to.list)
        return PROFI_FAIL_NO_MEMORY();
    status = profi_trace_walk(trace, trace->window, &(profi_sink){&to, .operation = on_operation});
    hand_out_operations(&to);
    profi_operation_packer_free(&to.packer);
    free(to.list);
    return status == PROF_OK && to.out_of_memory ? PROFI_FAIL_NO_MEMORY() : status;
}

prof_status prof_trace_replay_operations(prof_trace *trace, prof_operations_subscriber subscriber,
                                         void *context)
{
    PROFI_KEEP_ERRNO();
    return PROFI_WITH_STACK(replay_operations)(trace, subscriber, context);
}
