/* The head of the text report: what to fix, and the accounts of time that this rests on. */
#include "report/text.h"

#include <inttypes.h>
#include <string.h>

#define INDENT 13 /* the width of a cell and the spaces after it */
#define WIDTH 100
#define MOST_FINDINGS 5
#define MOST_ROWS 5
#define MOST_DEVICES 8

/* Breaks lines at spaces. The text has been escaped already. */
static void write_wrapped(FILE *out, const char *text, size_t length, int indent, int column)
{
    for (const char *end = text + length; text < end; text += strspn(text, " ")) {
        size_t word = PROFI_MIN(strcspn(text, " "), (size_t)(end - text));
        /* A number stays with its unit. */
        if (text[word - 1] >= '0' && text[word - 1] <= '9' && text + word < end)
            word += 1 + strcspn(text + word + 1, " ");
        if (column > indent && (size_t)column + 1 + word > WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", (int)word, text);
        text += word;
    }
}

static void write_paragraph(FILE *out, const char *text, int indent)
{
    fprintf(out, "%*s", indent, "");
    write_wrapped(out, text, strlen(text), indent, indent);
    fputc('\n', out);
}

static void write_finding(FILE *out, const profi_report_data *report, const prof_sample *finding)
{
    const char *text = finding->verdict, *stop = strstr(text, ". ");
    size_t length = stop ? (size_t)(stop - text) + 1 : strlen(text);
    uint64_t gain_ns = profi_sample_uint(finding, "ns");
    fprintf(out, "\n%s" PROFI_CELL "  ", report->bold,
            gain_ns ? profi_figure_ns(gain_ns).text : "unknown");
    write_wrapped(out, text, length, INDENT, INDENT);
    fprintf(out, "%s\n", report->plain);
    if (stop)
        write_paragraph(out, stop + strlen(". "), INDENT);
    int column = fprintf(out, "%*sFix:", INDENT, "");
    write_wrapped(out, finding->detail, strlen(finding->detail), INDENT, column);
    fputc('\n', out);
}

void profi_text_findings(FILE *out, const profi_report_data *report)
{
    size_t count = prof_sample_child_count(report->findings);
    size_t most = profi_text_most_rows(report, MOST_FINDINGS);
    if (!count && !prof_sample_child_count(report->devices))
        return;
    fprintf(out, "\n%sFindings%s%s\n", report->bold, count ? ", by the most time to gain" : "",
            report->plain);
    write_paragraph(out, prof_sample_verdict(report->findings), 2);
    for (size_t i = 0; i < PROFI_MIN(count, most); i++)
        write_finding(out, report, prof_sample_child(report->findings, i));
    profi_text_rest(out, count, most);
}

static void write_share(FILE *out, const prof_sample *device, uint64_t ns, const char *what,
                        const char *name)
{
    if (ns)
        fprintf(out, PROFI_CELL " %6.1f%%  %s%s\n", profi_figure_ns(ns).text,
                100 * (double)ns / (double)profi_sample_uint(device, "span_ns"), what, name);
}

static void write_account(FILE *out, const profi_report_data *report, const prof_sample *device)
{
    static const char *const causes[][2] = {
        {"idle.launch_ns", "idle: between a launching call and its start"},
        {"idle.queued_ns", "idle: the next operation was already queued"},
        {"idle.unknown_ns", "idle: the next operation's launch was not recorded"}};
    fprintf(out, "\n%sThe span of device %" PRIu64 ", %s%s\n", report->bold,
            profi_sample_uint(device, "id"),
            profi_figure_ns(profi_sample_uint(device, "span_ns")).text, report->plain);
    write_share(out, device, profi_sample_uint(device, "busy_ns"), "busy", "");
    write_share(out, device, profi_sample_uint(device, "communication.exposed_ns"),
                "  with no kernel but communication", "");
    write_share(out, device, profi_sample_uint(device, "idle.host_ns"),
                "idle: waiting for the host", "");
    const prof_sample *region;
    size_t most = profi_text_most_rows(report, MOST_ROWS);
    for (size_t i = 0; i < most && (region = prof_sample_child(device, i)); i++) {
        bool outside = !strcmp(region->name, PROFI_NO_REGION_NAME);
        write_share(out, device, profi_sample_uint(region, "idle.host_ns"),
                    outside ? "  outside any region" : "  in ",
                    outside ? "" : profi_label_of(region->name).text);
    }
    for (size_t i = 0; i < PROFI_COUNT(causes); i++)
        write_share(out, device, profi_sample_uint(device, causes[i][0]), causes[i][1], "");
}

static void write_waits(FILE *out, const profi_report_data *report)
{
    size_t count = prof_sample_child_count(report->waits);
    size_t most = profi_text_most_rows(report, MOST_ROWS);
    if (count)
        fprintf(out, "\n%sHost blocked%s\n" PROFI_CELL PROFI_CELL "  region: call\n", report->bold,
                report->plain, "calls", "blocked");
    bool is_old = count != 0;
    for (size_t i = 0; i < PROFI_MIN(count, most); i++) {
        const prof_sample *row = prof_sample_child(report->waits, i);
        is_old &= !*row->detail; /* formats 1 and 2 do not name the call */
        fprintf(out, " %10" PRIu64 PROFI_CELL "  %s: %s%s\n", profi_sample_uint(row, "calls"),
                profi_figure_ns(profi_sample_uint(row, "sync_ns")).text,
                profi_label_of(row->name).text,
                *row->detail ? profi_label_of(row->detail).text : "(call not recorded)",
                profi_sample_uint(row, "pageable") ? ", of pageable memory" : "");
    }
    profi_text_rest(out, count, most);
    if (is_old)
        write_paragraph(
            out,
            "In a trace from version 0.2.0 or earlier, blocked time and the sync column "
            "leave out asynchronous copies of pageable memory, on which CUDA may block. Findings "
            "count them.",
            2);
}

void profi_text_accounts(FILE *out, const profi_report_data *report)
{
    const prof_sample *device;
    size_t most = profi_text_most_rows(report, MOST_DEVICES);
    for (size_t i = 0; i < most && (device = prof_sample_child(report->devices, i)); i++)
        if (prof_sample_find(device, "idle.host_ns") && profi_sample_uint(device, "span_ns"))
            write_account(out, report, device);
    write_waits(out, report);
}
