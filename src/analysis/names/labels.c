#include "analysis/names/labels.h"

#include "analysis/names/brief_name.h"

#include <stdlib.h>
#include <string.h>

#define GAP "..."
#define GAP_BYTES (sizeof GAP - 1)
#define LONGEST_WORD 24
#define MOST_FORKS 16
#define NUMBER_BYTES 12

/* A brief name, and which of its bytes the label keeps. */
typedef struct {
    const char *text;
    size_t length, width;
    bool kept[PROFI_BRIEF_NAME_BYTES];
} draft;

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Writes the label to `out`, unless that is NULL, and returns its length. */
static size_t render(const draft *label, char *out)
{
    size_t used = 0;
    for (size_t at = 0; at < label->length; at++) {
        size_t bytes = label->kept[at] ? 1 : !at || label->kept[at - 1] ? GAP_BYTES : 0;
        if (out)
            memcpy(out + used, label->kept[at] ? label->text + at : GAP, bytes);
        used += bytes;
    }
    if (out)
        out[used] = '\0';
    return used;
}

/* Keeps these bytes too, if the label still fits. */
static bool keep(draft *label, size_t from, size_t to)
{
    bool before[PROFI_BRIEF_NAME_BYTES];
    memcpy(before, label->kept + from, to - from);
    memset(label->kept + from, true, to - from);
    bool fits = render(label, NULL) <= label->width;
    if (!fits)
        memcpy(label->kept + from, before, to - from);
    return fits;
}

/* The end of the word at `at`, which may begin with an underscore, or of a mark and its space. */
static size_t word_end(const char *text, size_t at)
{
    size_t end = at + 1;
    if (!profi_is_identifier_byte(text[at]))
        return end + (text[end] == ' ');
    while (profi_is_identifier_byte(text[end]) && text[end] != '_' &&
           (end - at < LONGEST_WORD || ((text[end] & 0xc0) == 0x80 && end - at < LONGEST_WORD + 3)))
        end++;
    /* A long run of letters is split where a capital begins a word. */
    for (size_t split = at + 2; end - at >= LONGEST_WORD && split < end; split++)
        if (text[split] >= 'A' && text[split] <= 'Z' && text[split - 1] >= 'a')
            return split;
    return end;
}

static size_t identifier_end(const char *text, size_t at)
{
    while (profi_is_identifier_byte(text[at]))
        at++;
    return at;
}

/* Keeps the words from `from` on, until one does not fit or goes past `to`. */
static void keep_words(draft *label, size_t from, size_t to)
{
    for (size_t end; from < label->length && (end = word_end(label->text, from)) <= to; from = end)
        if (!keep(label, from, end))
            return;
}

/* Keeps the identifier that holds a byte, or else the word. Returns whether either fits. */
static bool keep_around(draft *label, size_t at)
{
    if (at >= label->length)
        return true;
    const char *text = label->text;
    size_t first = at, end = identifier_end(text, at);
    while (first && profi_is_identifier_byte(text[first - 1]))
        first--;
    if (end - first <= label->width / 2 && keep(label, first, PROFI_MAX(end, at + 1)))
        return true;
    size_t word = first;
    while (word_end(text, word) <= at)
        word = word_end(text, word);
    return keep(label, word + (word < at && text[word] == '_'), word_end(text, word));
}

static void keep_fork(draft *label, size_t at)
{
    if (!keep_around(label, at) && !(label->text[at] & 0x80))
        keep(label, at, at + 1);
}

static bool is_plain_type(const char *text, size_t length)
{
    static const char types[] = " bool char const double false float half int long short signed "
                                "true unsigned void BFloat16 Half complex ";
    const char *found = memmem(types, sizeof types, text, length);
    while (found && (found[-1] != ' ' || found[length] != ' '))
        found = memmem(found + 1, strlen(found + 1), text, length);
    return found || is_digit(*text) || *text == '_';
}

/* Frameworks wrap a functor in others, so it is the last name in the first argument that has any.
 * Returns the text's length if there is none. */
static size_t find_functor(const draft *label)
{
    const char *text = label->text;
    size_t functor = label->length;
    int depth = 0;
    for (size_t at = strcspn(text, "<"), end; at < label->length; at = PROFI_MAX(end, at + 1)) {
        end = identifier_end(text, at);
        depth += (text[at] == '<') - (text[at] == '>');
        if (depth == 1 && text[at] == ',' && functor < label->length)
            break;
        if (end > at && !is_plain_type(text + at, end - at))
            functor = at;
    }
    return functor;
}

/* The first size such as 128x64, or the text's length. */
static size_t find_tile(const draft *label)
{
    for (size_t at = 1; at < label->length; at++)
        if (label->text[at] == 'x' && is_digit(label->text[at - 1]) &&
            is_digit(label->text[at + 1]))
            return at;
    return label->length;
}

/* `forks` are the bytes at which the table's other names leave this one, the latest first. `out`
 * has room for `width` bytes and a terminator. */
static void shorten(const profi_brief_name *brief, const uint16_t *forks, size_t fork_count,
                    size_t width, char *out)
{
    const char *text = brief->text + (strlen(brief->text) <= width ? 0 : brief->own_name);
    draft label = {text, strlen(text), width, {false}};
    if (!keep(&label, 0, label.length)) {
        size_t arguments = strcspn(text, "<(");
        keep_words(&label, 0, PROFI_MIN(arguments + 1, width / 2));
        if (label.kept[PROFI_MIN(arguments, label.length - 1)] && text[label.length - 1] == '>')
            keep(&label, label.length - 1, label.length);
        size_t next = 0;
        if (fork_count && (forks[0] > arguments || !text[arguments]))
            keep_fork(&label, forks[next++]);
        keep_around(&label, find_tile(&label));
        keep_around(&label, find_functor(&label));
        while (next < fork_count)
            keep_around(&label, forks[next++]);
        keep_words(&label, 0, label.length);
    }
    /* A gap that hides no more than its own length is of no use. */
    for (size_t at = 0, end; at < label.length; at = end + 1) {
        for (end = at; end < label.length && !label.kept[end];)
            end++;
        if (end > at && end - at <= GAP_BYTES)
            keep(&label, at, end);
    }
    render(&label, out);
}

profi_label profi_kernel_label(const char *name)
{
    profi_brief_name brief;
    char text[PROFI_LABEL_CHARACTERS + 1];
    profi_brief_name_of(name, false, &brief);
    shorten(&brief, NULL, 0, PROFI_LABEL_CHARACTERS, text);
    return profi_label_of(text);
}

/* ---- Tables ---- */

typedef struct {
    char *name;
    char *text; /* its brief name without the namespace, and in the end its label */
    bool whole; /* only its whole name differs from another's */
    uint16_t forks[MOST_FORKS];
    size_t fork_count;
} table_row;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const table_row *)a)->name, ((const table_row *)b)->name);
}

static int by_text(const void *a, const void *b)
{
    int order = strcmp(((const table_row *)a)->text, ((const table_row *)b)->text);
    return order ? order : by_name(a, b);
}

void profi_labels_add(profi_labels *labels, const char *name)
{
    char *copy = strdup(name);
    table_row *row = copy ? profi_vector_push(&labels->rows, sizeof *row) : NULL;
    if (row)
        *row = (table_row){.name = copy};
    else
        free(copy);
    labels->out_of_memory |= !row;
}

static void drop_repeats(profi_vector *table)
{
    table_row *rows = table->items;
    qsort(rows, table->count, sizeof *rows, by_name);
    size_t kept = 1;
    for (size_t i = 1; i < table->count; i++)
        if (by_name(&rows[i], &rows[kept - 1]))
            rows[kept++] = rows[i];
        else
            free(rows[i].name);
    table->count = kept;
}

/* Leaves the rows in order of text. False without memory. */
static bool set_brief_names(table_row *rows, size_t count)
{
    for (table_row *row = rows; row < rows + count; row++) {
        if (row->text && !row->whole)
            continue;
        profi_brief_name brief;
        profi_brief_name_of(row->name, row->whole, &brief);
        free(row->text);
        if (!(row->text = strdup(brief.text + brief.own_name)))
            return false;
    }
    qsort(rows, count, sizeof *rows, by_text);
    return true;
}

/* Goes through the sorted rows one way. `stack` holds the bytes at which the rows that have been
 * passed leave the current one, in rising order. */
static void find_forks(table_row *rows, size_t count, bool backwards)
{
    uint16_t stack[PROFI_BRIEF_NAME_BYTES];
    size_t depth = 0;
    for (size_t i = 1; i < count; i++) {
        table_row *row = &rows[backwards ? count - 1 - i : i];
        const char *neighbour = (backwards ? row + 1 : row - 1)->text;
        uint16_t same = 0;
        while (row->text[same] && row->text[same] == neighbour[same])
            same++;
        while (depth && stack[depth - 1] >= same)
            depth--;
        stack[depth++] = same;
        for (size_t taken = 0; taken < depth && taken < MOST_FORKS / 2; taken++)
            row->forks[row->fork_count++] = stack[depth - 1 - taken];
    }
}

static int latest_first(const void *a, const void *b)
{
    return PROFI_ORDER(*(const uint16_t *)b, *(const uint16_t *)a);
}

/* A `number` that is not 0 ends the label. False without memory. */
static bool set_label(table_row *row, size_t width, size_t number)
{
    char suffix[2 * NUMBER_BYTES] = "";
    if (number)
        snprintf(suffix, sizeof suffix, " #%zu", number);
    free(row->text);
    if (!(row->text = malloc(width + 1)))
        return false;
    profi_brief_name brief;
    profi_brief_name_of(row->name, row->whole, &brief);
    qsort(row->forks, row->fork_count, sizeof *row->forks, latest_first);
    shorten(&brief, row->forks, row->fork_count, width - strlen(suffix), row->text);
    memcpy(row->text + strlen(row->text), suffix, strlen(suffix) + 1);
    return true;
}

/* Labels that are still alike get numbers, which are unique in the table. */
static bool number_alike(table_row *rows, size_t count, size_t width)
{
    qsort(rows, count, sizeof *rows, by_text);
    size_t numbered = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !strcmp(rows[end].text, rows[first].text);)
            end++;
        for (size_t i = first; end > first + 1 && i < end; i++)
            if (!set_label(&rows[i], width, ++numbered))
                return false;
    }
    return true;
}

static bool make_labels(table_row *rows, size_t count, size_t width)
{
    if (!set_brief_names(rows, count))
        return false;
    for (size_t i = 1; i < count; i++)
        if (!strcmp(rows[i].text, rows[i - 1].text))
            rows[i].whole = rows[i - 1].whole = true;
    if (!set_brief_names(rows, count))
        return false;
    find_forks(rows, count, false);
    find_forks(rows, count, true);
    for (size_t i = 0; i < count; i++)
        if (!set_label(&rows[i], width, 0))
            return false;
    return number_alike(rows, count, width);
}

void profi_labels_make(profi_labels *labels, size_t width)
{
    profi_vector *table = &labels->rows;
    if (!table->count)
        return;
    drop_repeats(table);
    labels->out_of_memory |=
        !make_labels(table->items, table->count, PROFI_MIN(width, PROFI_BRIEF_NAME_BYTES));
    qsort(table->items, table->count, sizeof(table_row), by_name);
}

const char *profi_labels_find(const profi_labels *labels, const char *name)
{
    const table_row *row = labels->out_of_memory || !labels->rows.count
                               ? NULL
                               : bsearch(&(table_row){.name = (char *)name}, labels->rows.items,
                                         labels->rows.count, sizeof *row, by_name);
    return row ? row->text : name;
}

void profi_labels_free(profi_labels *labels)
{
    table_row *rows = labels->rows.items;
    for (size_t i = 0; i < labels->rows.count; i++) {
        free(rows[i].name);
        free(rows[i].text);
    }
    profi_vector_free(&labels->rows);
}
