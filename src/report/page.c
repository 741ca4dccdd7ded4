/* The report as one web page: the files of page/, and the data as JSON, from which they draw it. */
#include "report/report.h"

#include "core/base.h"
#include "report/flame.h"
#include "report/page_rows.h"
#include "report/page_timeline.h"

#include <inttypes.h>

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" PAGE_FOLDER "/" file "\"\n"            \
            ".byte 0\n.popsection");                                                               \
    extern const char symbol[] PROFI_HIDDEN /* NOLINT(bugprone-macro-parentheses) */

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_common_js, "common.js");
EMBED(page_tables_js, "tables.js");
EMBED(page_flame_js, "flame.js");
EMBED(page_tracks_js, "tracks.js");
EMBED(page_painter_js, "painter.js");
EMBED(page_timeline_js, "timeline.js");
EMBED(page_js, "page.js");

#define LABEL_WIDTH 90

/* Escapes "<", so that no name can end the script element. In JSON it can only be in a string. */
static ssize_t write_escaped(void *out, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *bracket; (bracket = memchr(text, '<', (size_t)(end - text)));
         text = bracket + 1) {
        fwrite(text, 1, (size_t)(bracket - text), out);
        fputs("\\u003c", out);
    }
    fwrite(text, 1, (size_t)(end - text), out);
    return (ssize_t)size;
}

static const char *kernel_name(profi_report_data *report, size_t index)
{
    return profi_table_sample(&report->kernels, profi_table_row(&report->kernels, NULL, index))
        ->name;
}

static prof_status write_data(prof_trace *trace, profi_report_data *report, FILE *page)
{
    profi_page_omissions left_out;
    prof_status status = profi_page_trim_rows(report, &left_out);
    if (status != PROF_OK)
        return status;
    FILE *out = fopencookie(page, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!out)
        return PROFI_FAIL_NO_MEMORY();
    fprintf(out,
            "{\"rows_left_out\": %" PRIu64 ", \"frames_left_out\": %d, \"files\": ", left_out.rows,
            left_out.frames);
    for (size_t i = 0; i < trace->process_count; i++) {
        fputc(i ? ',' : '[', out);
        profi_write_json_string(out, basename(trace->processes[i].path));
    }
    fputs("], \"labels\": [", out);
    size_t count = profi_table_count(&report->kernels, NULL);
    for (size_t i = 0; i < count && (!report->top || i < report->top); i++) {
        fputs(i ? "," : "", out);
        profi_write_json_string(out, profi_labels_find(&report->labels, kernel_name(report, i)));
    }
    fprintf(out, "], \"by_shape\": %d, \"timeline\": ", report->by_shape);
    profi_page_timeline line;
    status = profi_page_timeline_build(&line, trace, report);
    if (status == PROF_OK)
        status = profi_page_timeline_write(&line, &report->labels, out);
    profi_page_timeline_free(&line);
    fputs(", \"report\": ", out);
    profi_report_write_json(report, &(profi_json_output){.stream = out});
    fputc('}', out);
    fclose(out);
    return status != PROF_OK || profi_report_is_whole(report) ? status : PROFI_FAIL_NO_MEMORY();
}

/* Copies the template up to a marker, and returns what follows that. */
static const char *write_up_to(const char *rest, const char *marker, FILE *out)
{
    const char *at = strstr(rest, marker);
    fwrite(rest, 1, (size_t)(at - rest), out);
    return at + strlen(marker);
}

prof_status profi_report_write_page(prof_trace *trace, profi_report_data *report, FILE *out)
{
    PROFI_HOLD_FLOAT_TRAPS();
    for (size_t i = 0; i < profi_table_count(&report->kernels, NULL); i++)
        profi_labels_add(&report->labels, kernel_name(report, i));
    profi_labels_make(&report->labels, LABEL_WIDTH);
    prof_status status = profi_flame_build(trace, &report->labels, &report->flame);
    if (status != PROF_OK)
        return status;
    const char *rest = write_up_to(page_html, "@STYLE@", out);
    fputs(page_css, out);
    rest = write_up_to(rest, "@DATA@", out);
    locale_t callers = profi_c_locale_begin();
    status = write_data(trace, report, out);
    profi_c_locale_end(callers);
    rest = write_up_to(rest, "@SCRIPT@", out);
    const char *const scripts[] = {page_common_js,  page_tables_js,   page_flame_js, page_tracks_js,
                                   page_painter_js, page_timeline_js, page_js};
    for (size_t i = 0; i < PROFI_COUNT(scripts); i++)
        fputs(scripts[i], out);
    fputs(rest, out);
    return status;
}
