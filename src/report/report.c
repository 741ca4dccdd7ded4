#include "report/report.h"

#include "analysis/findings.h"
#include "analysis/idle.h"
#include "analysis/numbered.h"
#include "core/base.h"
#include "core/text.h"
#include "report/width.h"

#include <errno.h>
#include <stdlib.h>

static prof_sample *describe_collectives(const profi_view *view)
{
    prof_sample *table = profi_sample_create(PROF_SOURCE_RUN, view->state->now_ns, "", "");
    profi_collectives_describe(&view->totals->collectives, table);
    return table;
}

prof_status profi_report_build(const profi_view *view, profi_report_data *report)
{
    PROFI_HOLD_FLOAT_TRAPS();
    *report = (profi_report_data){.pending = view->state->pending, .bold = "", .plain = ""};
    bool failed = profi_sample_finish(profi_view_regions(view), &report->regions) ||
                  profi_sample_finish(profi_view_tree(view), &report->tree) ||
                  profi_sample_finish(profi_view_kernels(view), &report->kernels) ||
                  profi_sample_finish(profi_view_transfers(view), &report->transfers) ||
                  profi_sample_finish(profi_view_accounted_devices(view), &report->devices) ||
                  profi_sample_finish(profi_view_waits(view), &report->waits) ||
                  profi_sample_finish(profi_view_findings(view, NULL), &report->findings) ||
                  profi_sample_finish(profi_view_open(view), &report->open) ||
                  profi_sample_finish(describe_collectives(view), &report->collectives) ||
                  profi_sample_finish(profi_numbered_names(report->regions), &report->numbered) ||
                  profi_sample_finish(profi_view_health(view), &report->health);
    if (!failed && view->open_count > 1)
        failed = profi_sample_finish(
            profi_open_whereabouts(view->open, view->open_count, view->state->now_ns),
            &report->whereabouts);
    if (!failed && (view->state->sources[PROFI_SOURCE_STACKS].on || view->totals->stacks.count))
        failed = profi_sample_finish(profi_view_bare_lines(view), &report->lines);
    return failed ? PROF_ERR_NO_MEMORY : PROF_OK;
}

void profi_report_label_kernels(profi_report_data *report, size_t width)
{
    for (size_t i = 0; i < prof_sample_child_count(report->kernels); i++)
        profi_labels_add(&report->labels, prof_sample_child(report->kernels, i)->name);
    profi_labels_make(&report->labels, width);
}

void profi_report_free(profi_report_data *report)
{
    profi_labels_free(&report->labels);
    prof_sample_free(report->findings);
    prof_sample_free(report->waits);
    prof_sample_free(report->regions);
    prof_sample_free(report->tree);
    prof_sample_free(report->kernels);
    prof_sample_free(report->lines);
    prof_sample_free(report->transfers);
    prof_sample_free(report->collectives);
    prof_sample_free(report->numbered);
    prof_sample_free(report->devices);
    prof_sample_free(report->health);
    prof_sample_free(report->open);
    prof_sample_free(report->whereabouts);
    prof_sample_free(report->gaps);
    prof_sample_free(report->processes);
    prof_sample_free(report->spread);
    prof_sample_free(report->flame);
}

prof_status profi_report_check(prof_report_format format, FILE *out)
{
    if (format != PROF_REPORT_TEXT && format != PROF_REPORT_JSON)
        return PROFI_FAIL(PROF_ERR_INVALID,
                          "the format is %d; it must be PROF_REPORT_TEXT or PROF_REPORT_JSON",
                          (int)format);
    return out ? PROF_OK : PROFI_FAIL_NULL("output stream");
}

static void write_for_terminal(profi_report_data report, size_t columns, FILE *out)
{
    report.columns = columns;
    profi_report_label_kernels(&report, profi_report_label_width(&report));
    profi_report_write_text(&report, out);
    profi_labels_free(&report.labels);
}

/* In one write, so that it is not torn by other output, nor slowed by an unbuffered stream. */
prof_status profi_report_write(const profi_report_data *report, prof_report_format format,
                               FILE *out)
{
    PROFI_HOLD_FLOAT_TRAPS();
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return PROFI_FAIL_NO_MEMORY();
    locale_t callers = profi_c_locale_begin();
    if (format == PROF_REPORT_JSON)
        profi_report_write_json(report, memory);
    else
        write_for_terminal(*report, profi_terminal_columns(out), memory);
    profi_c_locale_end(callers);

    bool failed = ferror(memory);
    prof_status status = fclose(memory) || failed || !text ? PROFI_FAIL_NO_MEMORY() : PROF_OK;
    if (status == PROF_OK && (fwrite(text, 1, size, out) != size || fflush(out)))
        status = PROFI_FAIL(PROF_ERR_IO, "the report could not be written: %s", strerror(errno));
    free(text);
    return status;
}
