/* Writes the page's timeline in the form that page/tracks.js reads. */
#include "report/page_timeline.h"

#include "analysis/names/demangle.h"
#include "core/annotations.h"
#include "core/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_NAME 200

typedef enum {
    NAME,
    KERNEL_NAME,
    PATH,
    LINE
} text_sort;

/* The texts that slices refer to, each written once. They are numbered from 1, and 0 is none. */
typedef struct {
    FILE *out;
    const profi_labels *labels;
    profi_map numbers; /* by sort and id, as pointers */
    bool out_of_memory;
} text_table;

static uintptr_t number_of(const text_table *table, text_sort sort, uint32_t id)
{
    return (uintptr_t)profi_map_get(&table->numbers, profi_map_key(sort, id));
}

/* Returns whether the text is new, in which case the caller writes it. */
static bool begin_text(text_table *table, text_sort sort, uint32_t id)
{
    if (number_of(table, sort, id))
        return false;
    void *number = (void *)((uintptr_t)table->numbers.count + 1); /* NOLINT(*-no-int-to-ptr) */
    table->out_of_memory |= !profi_map_put(&table->numbers, profi_map_key(sort, id), number);
    fputc(',', table->out);
    return true;
}

static void write_short(FILE *out, const char *text)
{
    profi_write_json_string(
        out, strnlen(text, LONGEST_NAME) < LONGEST_NAME ? text : profi_label_of(text).text);
}

static void add_name(text_table *table, text_sort sort, const prof_name *name)
{
    if (!name || !begin_text(table, sort, name->id))
        return;
    char *readable = sort == KERNEL_NAME ? profi_demangle(name->text) : NULL;
    const char *text = readable ? readable : name->text;
    write_short(table->out, sort == KERNEL_NAME ? profi_labels_find(table->labels, text) : text);
    free(readable);
}

static uintptr_t name_number(const text_table *table, text_sort sort, const prof_name *name)
{
    return name ? number_of(table, sort, name->id) : 0;
}

/* A path is written as the numbers of its parent and of its name. */
static void add_path(text_table *table, const profi_path *path)
{
    if (!path || !path->parent || number_of(table, PATH, path->id))
        return;
    add_path(table, path->parent);
    add_name(table, NAME, path->name);
    begin_text(table, PATH, path->id);
    fprintf(table->out, "[%" PRIuPTR ",%" PRIuPTR "]", number_of(table, PATH, path->parent->id),
            name_number(table, NAME, path->name));
}

static void add_line(text_table *table, const profi_stack *stack)
{
    profi_frame frame;
    if (stack && begin_text(table, LINE, stack->definition.id))
        write_short(table->out,
                    profi_stack_line(stack, &frame) ? profi_frame_text_of(&frame).text : "");
}

static text_sort sort_of_name(const profi_page_slice *slice)
{
    return slice->kind <= PROFI_SLICE_LAUNCH ? KERNEL_NAME : NAME;
}

/* A slice's start counts from that of the one before it on its track. */
static void write_slice(const text_table *table, const profi_page_slice *slice, uint64_t from_ns)
{
    FILE *out = table->out;
    fprintf(out, "[%" PRId64 ",%" PRIu64 ",%d,%d,%" PRIuPTR ",%" PRIuPTR ",%" PRIuPTR,
            (int64_t)(slice->period.start_ns - from_ns), profi_period_ns(slice->period),
            slice->kind, slice->open, name_number(table, sort_of_name(slice), slice->name),
            slice->path ? number_of(table, PATH, slice->path->id) : 0,
            slice->stack ? number_of(table, LINE, slice->stack->definition.id) : 0);
    if (slice->kind < PROFI_SLICE_LAUNCH)
        fprintf(out, ",%d,%" PRId64, slice->launch_track,
                (int64_t)(slice->period.start_ns - slice->launch_ns));
    if (slice->kind == PROFI_KERNEL || slice->kind == PROFI_SLICE_COMMUNICATION)
        fprintf(out, ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%d,%d,%d", slice->grid[0],
                slice->grid[1], slice->grid[2], slice->block[0], slice->block[1], slice->block[2]);
    else if (slice->kind == PROFI_SLICE_REGION)
        fprintf(out, ",%" PRIu64 ",%" PRIu64, slice->amount, slice->others_gpu_ns);
    else if (slice->amount)
        fprintf(out, ",%" PRIu64, slice->amount);
    fputc(']', out);
}

static void begin_track(const profi_page_timeline *line, const profi_page_track *track,
                        bool with_overview, FILE *out)
{
    static const char *const kinds[PROFI_GROUP_KINDS] = {[PROFI_GROUP_THREAD] = "regions",
                                                         [PROFI_GROUP_CALLS] = "calls",
                                                         [PROFI_GROUP_RANGES] = "ranges",
                                                         [PROFI_GROUP_STREAM] = "stream"};
    profi_group_key group = track->group;
    const prof_name *title = profi_map_get(&line->processes[track->process].titles,
                                           group.kind == PROFI_GROUP_STREAM
                                               ? profi_map_key(PROFI_TITLE_OF_STREAM, group.number)
                                               : profi_map_key(PROFI_TITLE_OF_THREAD, group.owner));
    fprintf(out,
            "\n{\"kind\": \"%s\", \"process\": %" PRIu32 ", \"owner\": %" PRIu32
            ", \"stream\": %" PRIu32 ", \"title\": ",
            kinds[group.kind], track->process, group.owner, group.number);
    write_short(out, title ? title->text : "");
    fputs(", \"program\": ", out);
    write_short(
        out, profi_process_title_of(&line->trace->processes[track->process].summary.process).text);
    fputs(", \"percent\": [", out);
    /* It is rounded up, so that only a bin with nothing in it shows 0. */
    uint64_t bin_ns = line->axis.bin_ns;
    for (size_t i = 0; with_overview && i < PROFI_PAGE_BINS; i++)
        fprintf(out, "%s%" PRIu64, i ? "," : "",
                (PROFI_MIN(track->taken_ns[i], bin_ns) * 100 + bin_ns - 1) / bin_ns);
    fputs("], \"slices\": [", out);
}

static void write_tracks(const profi_page_timeline *line, const text_table *table,
                         const profi_vector *slices)
{
    const profi_page_slice *all = slices->items;
    for (size_t i = 0, at = 0; i < line->tracks.count; i++) {
        const profi_page_track *track = profi_vector_pointer(&line->tracks, i);
        fputs(i ? "," : "", table->out);
        begin_track(line, track, slices->count < line->detail.offered, table->out);
        for (size_t first = at; at < slices->count && all[at].track == track->id; at++) {
            fputs(at > first ? "," : "", table->out);
            write_slice(table, &all[at],
                        at > first ? all[at - 1].period.start_ns : line->trace->run.start_ns);
        }
        fputs("]}", table->out);
    }
}

static void write_detail(const profi_page_timeline *line, size_t kept, FILE *out)
{
    const profi_detail *detail = &line->detail;
    uint64_t zero_ns = line->trace->run.start_ns;
    fprintf(out,
            "\"start_ns\": %" PRIu64 ", \"end_ns\": %" PRIu64 ", \"bin_ns\": %" PRIu64
            ", \"without_track\": %" PRIu64 ", \"left_out\": %" PRIu64 ", \"least_ns\": %" PRIu64
            ", \"reach_ns\": %" PRIu64 ", \"times_ns\": [",
            line->extent.start_ns - zero_ns, line->extent.end_ns - zero_ns, line->axis.bin_ns,
            line->without_track, detail->offered - kept, profi_detail_least_ns(detail),
            detail->nearest.limit);
    for (size_t i = 0; i < detail->time_count; i++)
        fprintf(out, "%s%" PRId64, i ? "," : "", (int64_t)(detail->times_ns[i] - zero_ns));
    fputc(']', out);
}

prof_status profi_page_timeline_write(profi_page_timeline *line, const profi_labels *labels,
                                      FILE *out)
{
    const profi_vector *slices = profi_detail_finish(&line->detail);
    text_table table = {out, labels, .out_of_memory = line->detail.out_of_memory};
    fputc('{', out);
    write_detail(line, slices->count, out);
    fputs(", \"texts\": [\"\"", out);
    for (size_t i = 0; i < slices->count && !table.out_of_memory; i++) {
        const profi_page_slice *slice = (const profi_page_slice *)slices->items + i;
        add_name(&table, sort_of_name(slice), slice->name);
        add_path(&table, slice->path);
        add_line(&table, slice->stack);
    }
    fputs("], \"tracks\": [", out);
    write_tracks(line, &table, slices);
    fputs("], \"utilization\": ", out);
    profi_utilization_write(&line->utilization, line->trace, out);
    fputc('}', out);
    profi_map_free(&table.numbers, NULL);
    return table.out_of_memory ? PROFI_FAIL_NO_MEMORY() : PROF_OK;
}
