/* The report as one web page: the files of page/, and the data as JSON, from which they draw it. */
#include "analysis/demangle.h"
#include "cli/report_parts.h"

#include <stdlib.h>

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" PAGE_FOLDER "/" file "\"\n"            \
            ".byte 0\n.popsection");                                                               \
    extern const char symbol[] PROFI_HIDDEN /* NOLINT(bugprone-macro-parentheses) */

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");

static void add_kernels(const profi_map *table, prof_sample *parent)
{
    const profi_kernel_totals *kernel;
    for (uint32_t cursor = 0; (kernel = profi_map_next(table, &cursor));) {
        const char *symbol = kernel->symbol->text;
        char *name = profi_demangle(symbol);
        prof_sample *leaf = profi_sample_add_child(
            parent, PROF_SOURCE_KERNEL, profi_kernel_label(name ? name : symbol).text, "");
        free(name);
        profi_sample_add_uint(leaf, "gpu_ns", (uint64_t)kernel->durations.sum.integer);
        profi_sample_add_uint(leaf, "communication", profi_kernel_is_communication(symbol));
    }
}

static prof_sample *flame_of(const profi_totals *totals)
{
    prof_sample **frames = cli_allocated(calloc(totals->paths.count, sizeof *frames));
    prof_sample *root = frames[0] = profi_sample_create(PROF_SOURCE_RUN, 0, "", "");
    for (size_t id = 0; id < totals->paths.count; id++) {
        const profi_path_totals *place = profi_totals_of_path(totals, id);
        const profi_path *path = place->path;
        prof_sample *frame =
            profi_sample_add_child(id ? frames[path->parent->id] : root, PROF_SOURCE_REGION,
                                   id ? path->name->text : PROFI_NO_REGION_NAME, "");
        profi_sample_add_uint(frame, "gpu_ns", place->totals.work.gpu_ns);
        profi_sample_add_uint(frame, "host_ns",
                              (uint64_t)place->totals.times[PROFI_HOST_TIME].sum.integer);
        add_kernels(id ? &place->kernels : &totals->other_kernels, frame);
        frames[id] = id ? frame : root;
    }
    free(frames);
    return cli_finished(root);
}

/* In JSON, "<" can only be in a string; escaped, no name can end the script element. */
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

static void write_data(prof_trace *trace, const profi_report_data *report, FILE *page)
{
    FILE *out =
        cli_allocated(fopencookie(page, "w", (cookie_io_functions_t){.write = write_escaped}));
    fputs("{\"files\": ", out);
    for (size_t i = 0; i < trace->file_count; i++) {
        fputc(i ? ',' : '[', out);
        profi_write_json_string(out, basename(trace->files[i].path));
    }
    fprintf(out, "], \"by_shape\": %d, \"timeline\": ", report->by_shape);
    cli_write_timeline(trace, out);
    fputs(", \"report\": ", out);
    profi_report_write_json(report, out);
    fputc('}', out);
    fclose(out);
}

/* Copies the template up to a marker, and returns what follows that. */
static const char *write_up_to(const char *rest, const char *marker, FILE *out)
{
    const char *at = strstr(rest, marker);
    fwrite(rest, 1, (size_t)(at - rest), out);
    return at + strlen(marker);
}

void cli_write_page(prof_trace *trace, profi_report_data *report, FILE *out)
{
    report->flame = flame_of(&trace->totals);
    const char *rest = write_up_to(page_html, "@STYLE@", out);
    fputs(page_css, out);
    rest = write_up_to(rest, "@DATA@", out);
    write_data(trace, report, out);
    rest = write_up_to(rest, "@SCRIPT@", out);
    fputs(page_js, out);
    fputs(rest, out);
}
