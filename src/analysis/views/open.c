#include "analysis/views/open.h"

#include "analysis/names/demangle.h"
#include "analysis/views/views.h"
#include "core/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#define PATH_TEXT_BYTES 1024
#define LIST_TEXT_BYTES 256
#define MOST_PATHS_NAMED 4

static void on_note(void *context, const profi_note *note)
{
    profi_open_set *set = context;
    const profi_open_note *open = (const profi_open_note *)note;
    if (note->kind != PROFI_KIND_OPEN || note->time_ns != set->time_ns)
        return;
    if (open->begins_snapshot)
        set->notes.count = 0;
    bool needs_path = open->sort != PROFI_OPEN_UNLISTED && open->sort < PROFI_OPEN_WAIT;
    if (!open->count || open->sort >= PROFI_OPEN_SORTS || (needs_path && !open->path->name))
        return;
    profi_open_note *copy = profi_vector_push(&set->notes, sizeof *copy);
    if (copy)
        *copy = *open;
    set->out_of_memory |= !copy;
}

profi_sink profi_open_set_sink(profi_open_set *set)
{
    return (profi_sink){set, .note = on_note};
}

/* Appends to the text, which is cut if it does not fit. */
static void append(char *text, size_t size, const char *separator, const char *more)
{
    size_t length = strlen(text);
    snprintf(text + length, size - length, "%s%s", length ? separator : "", more);
}

static void write_path(char text[PATH_TEXT_BYTES], const profi_path *path)
{
    *text = '\0';
    if (!path->parent)
        return;
    write_path(text, path->parent);
    append(text, PATH_TEXT_BYTES, " > ", path->name->text);
}

static const char *name_of(const profi_open_note *open)
{
    const prof_name *name = open->sort >= PROFI_OPEN_WAIT ? open->name : open->path->name;
    return name ? name->text : PROFI_OTHER_NAME;
}

/* For free(). NULL unless it is the launch of a kernel with a mangled name. */
static char *demangled(const profi_open_note *open)
{
    return open->sort == PROFI_OPEN_LAUNCH ? profi_demangle(name_of(open)) : NULL;
}

profi_label profi_open_label(const profi_open_note *open)
{
    char *readable = demangled(open);
    profi_label label = readable ? profi_kernel_label(readable) : profi_label_of(name_of(open));
    free(readable);
    return label;
}

static prof_sample *add_row(const profi_open_note *open, prof_sample *parent)
{
    static const char *const counters[PROFI_OPEN_SORTS] = {
        "unlisted", "regions", "visits", "spans", "ranges", "waits", "launches"};
    char *readable = demangled(open);
    char path[PATH_TEXT_BYTES];
    write_path(path, open->path);
    profi_frame line;
    if (profi_stack_line(open->stack, &line))
        append(path, sizeof path, ", at ", profi_frame_text_of(&line).text);
    prof_sample *row =
        profi_sample_add_child(parent, PROF_SOURCE_OPEN, readable ? readable : name_of(open), path);
    free(readable);
    profi_sample_add_uint(row, counters[open->sort], open->count);
    if (open->sort != PROFI_OPEN_UNLISTED) {
        profi_sample_add_uint(row, "age_ns", profi_open_age(open));
        profi_sample_add_uint(row, "thread", open->thread);
    }
    return row;
}

void profi_open_describe(const profi_open_set *sets, size_t count, prof_sample *parent)
{
    for (const profi_open_set *set = sets; set < sets + count; set++) {
        if (set->out_of_memory)
            profi_sample_spoil(parent);
        for (size_t i = 0; i < set->notes.count; i++) {
            prof_sample *row = add_row((const profi_open_note *)set->notes.items + i, parent);
            if (count > 1)
                profi_sample_add_uint(row, "pid", set->process->pid);
            if (count > 1 && set->process->rank != PROFI_NO_RANK)
                profi_sample_add_uint(row, "rank", (uint64_t)set->process->rank);
        }
    }
}

/* Where one process is: the innermost region of each of its threads. */
typedef struct {
    const profi_open_set *set;
    uint64_t hash; /* of the distinct paths, in any order */
    size_t group_size;
} location;

/* The note's path, if it is the innermost of its thread and no earlier thread is there too. */
static const profi_path *new_innermost(const profi_open_set *set, size_t index, profi_map *seen)
{
    const profi_open_note *open = (const profi_open_note *)set->notes.items + index;
    bool has_inner = index + 1 < set->notes.count && profi_open_nests(open + 1) &&
                     open[1].thread == open->thread;
    if (has_inner || !profi_open_nests(open) || profi_map_get(seen, open->path->id))
        return NULL;
    profi_map_put(seen, open->path->id, seen);
    return open->path;
}

/* Also names the first few paths, unless `text` is NULL. False without memory. */
static bool locate(location *where, char text[PATH_TEXT_BYTES])
{
    profi_map seen = {0};
    bool has_room = true;
    where->hash = 0;
    for (size_t i = 0; i < where->set->notes.count && (has_room = profi_map_make_room(&seen));
         i++) {
        const profi_path *path = new_innermost(where->set, i, &seen);
        if (!path)
            continue;
        uint64_t mixed = path->id * PROFI_GOLDEN_RATIO;
        where->hash += (mixed ^ mixed >> 29) * PROFI_GOLDEN_RATIO;
        char own[PATH_TEXT_BYTES] = "...";
        if (text && seen.count <= MOST_PATHS_NAMED)
            write_path(own, path);
        if (text && seen.count <= MOST_PATHS_NAMED + 1)
            append(text, PATH_TEXT_BYTES, "; ", own);
    }
    profi_map_free(&seen, NULL);
    return has_room;
}

static int smallest_group_first(const void *left, const void *right)
{
    const location *a = left, *b = right;
    if (a->group_size != b->group_size)
        return PROFI_ORDER(a->group_size, b->group_size);
    if (a->hash != b->hash)
        return PROFI_ORDER(a->hash, b->hash);
    const profi_process_info *of_a = a->set->process, *of_b = b->set->process;
    return of_a->rank != of_b->rank ? PROFI_ORDER(of_a->rank, of_b->rank)
                                    : PROFI_ORDER(of_a->pid, of_b->pid);
}

static void form_groups(location *all, size_t count)
{
    qsort(all, count, sizeof *all, smallest_group_first);
    for (size_t from = 0, to = 0; from < count;) {
        while (to < count && all[to].hash == all[from].hash)
            to++;
        for (size_t size = to - from; from < to; from++)
            all[from].group_size = size;
    }
    qsort(all, count, sizeof *all, smallest_group_first);
}

static int64_t number_of(const location *where, bool by_rank)
{
    return by_rank ? where->set->process->rank : (int64_t)where->set->process->pid;
}

/* Such as "ranks 0-2, 4". */
static void name_group(char text[LIST_TEXT_BYTES], const location *group, bool by_rank)
{
    char list[LIST_TEXT_BYTES - 16] = "";
    size_t from = 0, size = group->group_size;
    for (size_t to = 0; from < size && strlen(list) < sizeof list / 2; from = ++to) {
        int64_t first = number_of(&group[from], by_rank), last = first;
        while (to + 1 < size && number_of(&group[to + 1], by_rank) <= last + 1)
            last = number_of(&group[++to], by_rank);
        char run[48];
        int length = snprintf(run, sizeof run, "%" PRId64, first);
        if (last != first)
            snprintf(run + length, sizeof run - (size_t)length, "-%" PRId64, last);
        append(list, sizeof list, ", ", run);
    }
    snprintf(text, LIST_TEXT_BYTES, "%s%s %s%s", by_rank ? "rank" : "pid", size > 1 ? "s" : "",
             list, from < size ? ", ..." : "");
}

static void describe_groups(location *all, size_t count, bool by_rank, prof_sample *parent)
{
    form_groups(all, count);
    for (location *group = all; group < all + count; group += group->group_size) {
        char members[LIST_TEXT_BYTES], paths[PATH_TEXT_BYTES] = "";
        name_group(members, group, by_rank);
        if (!locate(group, paths))
            profi_sample_spoil(parent);
        prof_sample *row = profi_sample_add_child(parent, PROF_SOURCE_OPEN, members,
                                                  *paths ? paths : PROFI_NO_REGION_NAME);
        profi_sample_add_uint(row, "processes", group->group_size);
        profi_sample_add_uint(row, "elsewhere", group->group_size < all[count - 1].group_size);
    }
}

prof_sample *profi_open_whereabouts(const profi_open_set *sets, size_t count, uint64_t time_ns)
{
    prof_sample *groups = profi_sample_create(PROF_SOURCE_RUN, time_ns, "", "");
    size_t ranked = 0, compared = 0;
    for (size_t i = 0; i < count; i++)
        ranked += sets[i].process->rank != PROFI_NO_RANK;
    /* A launcher or another helper process is not expected to be where the ranks are. */
    bool by_rank = ranked > 1, any_open = false;
    location *all = calloc(count + 1, sizeof *all);
    bool complete = all != NULL;
    for (size_t i = 0; complete && i < count; i++) {
        if (by_rank && sets[i].process->rank == PROFI_NO_RANK)
            continue;
        all[compared].set = &sets[i];
        complete = locate(&all[compared], NULL);
        any_open |= all[compared++].hash != 0;
    }
    if (!complete)
        profi_sample_spoil(groups);
    else if (any_open)
        describe_groups(all, compared, by_rank, groups);
    free(all);
    return groups;
}
