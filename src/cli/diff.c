#include "cli/cli.h"

#include "report/diff.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

#define TRACE_ENDING ".gpuprof"

static const char help[] =
    "usage: gpuprof diff [OPTION]... A B\n"
    "       gpuprof diff [OPTION]... A... --vs B...\n"
    "\n"
    "Compare the time per call of each region, kernel and kind of copy, and say whether the\n"
    "change from A to B exceeds the noise (a 99% confidence interval). A side may have several\n"
    "runs, whose variation then counts as noise, and several ranks, each of which is compared\n"
    "with itself. A folder stands for the traces in it.\n"
    "\n"
    "  --fail-above PERCENT\n"
    "                     exit with 1 if a row is slower by more than this and the noise, or\n"
    "                     with 2 if the traces cannot rule that out\n"
    "  --ignore-below PERCENT\n"
    "                     let a change pass if it adds less than this to the run; 0.5 by default\n"
    "  --percentile P     compare and judge this percentile too, such as 99\n"
    "  --filter TEXT      compare only the rows whose names hold TEXT, in any letter case\n"
    "  --top N            print N rows of each table, not 25, and N that only A or only B has,\n"
    "                     not all; real changes come first, and every row is still "
    "judged\n" CLI_WINDOW_HELP "  --json             write JSON, with every row and the verdict\n"
    "  --markdown         write Markdown, for a pull request\n"
    "  -o, --output FILE  write to FILE, not to stdout\n"
    "\n"
    "Examples:\n"
    "  gpuprof diff before.gpuprof after.gpuprof\n"
    "  gpuprof diff --from 2s --filter step --fail-above 5 main*.gpuprof --vs new*.gpuprof\n"
    "  gpuprof diff --fail-above 10 --percentile 99 --markdown -o comment.md main/ new/\n";

typedef struct {
    profi_vector files[PROFI_SIDES]; /* char *, each for free() */
    prof_window window;
    double limit_percent, small_percent, percentile;
    const char *filter, *output;
    size_t top;
    bool json, markdown;
} diff_arguments;

static void add_file(profi_vector *files, char *path)
{
    if (!path || !profi_vector_push_pointer(files, path))
        cli_fail("out of memory");
}

static int is_trace(const struct dirent *entry)
{
    const char *ending = strrchr(entry->d_name, '.');
    return ending && !strcmp(ending, TRACE_ENDING);
}

static void add_operand(profi_vector *files, const char *operand)
{
    struct dirent **entries;
    int count = scandir(operand, &entries, is_trace, versionsort);
    if (count < 0) { /* opening it as a trace says what is wrong, if anything is */
        add_file(files, strdup(operand));
        return;
    }
    if (!count)
        cli_fail("%s has no file that ends in " TRACE_ENDING, profi_path_label_of(operand).text);
    const char *slash = operand[strlen(operand) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path;
        add_file(files,
                 asprintf(&path, "%s%s%s", operand, slash, entries[i]->d_name) < 0 ? NULL : path);
        free(entries[i]);
    }
    free(entries);
}

enum {
    FAIL_ABOVE = CLI_FIRST_FREE_OPTION,
    IGNORE_BELOW,
    PERCENTILE,
    FILTER,
    TOP,
    JSON,
    MARKDOWN,
    VERSUS
};

static void take_option(int option, diff_arguments *asked)
{
    cli_window_option(option, &asked->window);
    asked->json |= option == JSON;
    asked->markdown |= option == MARKDOWN;
    if (option == FAIL_ABOVE)
        asked->limit_percent = cli_number("--fail-above", optarg, 0, 1e6);
    else if (option == IGNORE_BELOW)
        asked->small_percent = cli_number("--ignore-below", optarg, 0, 100);
    else if (option == PERCENTILE)
        asked->percentile =
            cli_number("--percentile", optarg + (*optarg == 'p' || *optarg == 'P'), 1, 99.9);
    else if (option == FILTER)
        asked->filter = optarg;
    else if (option == TOP)
        asked->top = (size_t)cli_number("--top", optarg, 1, 1e9);
    else if (option == 'o')
        asked->output = optarg;
}

static diff_arguments read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"fail-above", required_argument, NULL, FAIL_ABOVE},
        {"ignore-below", required_argument, NULL, IGNORE_BELOW},
        {"percentile", required_argument, NULL, PERCENTILE},
        {"filter", required_argument, NULL, FILTER},
        {"top", required_argument, NULL, TOP},
        {"json", no_argument, NULL, JSON},
        {"markdown", no_argument, NULL, MARKDOWN},
        {"vs", no_argument, NULL, VERSUS},
        {"output", required_argument, NULL, 'o'},
        CLI_WINDOW_OPTIONS,
        {0},
    };
    diff_arguments asked = {.limit_percent = (double)NAN, .small_percent = (double)NAN};
    /* The operands are moved to the front of argv, over arguments that have been read already. */
    int operands = 0, before_versus = -1;
    for (bool only_operands = false; optind < argc;) {
        int at = optind;
        int option = only_operands ? -1 : cli_next_option(argc, argv, "+o:", options, help);
        only_operands |= option == -1 && optind > PROFI_MAX(at, 1); /* it has passed "--" */
        if (option == VERSUS && before_versus >= 0)
            cli_fail("--vs is given twice, but there are only two sides");
        before_versus = option == VERSUS ? operands : before_versus;
        if (option != -1)
            take_option(option, &asked);
        else if (optind < argc)
            argv[++operands] = argv[optind++];
    }
    if (before_versus < 0 && operands != PROFI_SIDES)
        cli_fail("diff takes two trace files, not %d, or else --vs between the two sides; see "
                 "`gpuprof diff --help`",
                 operands);
    if (!before_versus || before_versus == operands)
        cli_fail("--vs needs a trace file before it and one after it");
    if (asked.json && asked.markdown)
        cli_fail("--json cannot go with --markdown");
    if (isnan(asked.limit_percent) && !isnan(asked.small_percent))
        cli_fail("--ignore-below needs --fail-above");
    for (int i = 0; i < operands; i++)
        add_operand(&asked.files[i >= PROFI_MAX(before_versus, 1)], argv[i + 1]);
    return asked;
}

static int32_t rank_of(const prof_trace *trace, size_t process)
{
    return trace->processes[process].summary.process.rank;
}

static bool has_several_ranks(const prof_trace *side)
{
    size_t same = 1;
    while (same < side->process_count && rank_of(side, same) == rank_of(side, 0))
        same++;
    return same < side->process_count;
}

/* Each process is opened alone, so that --from and --to count from its own start. */
static void add_side(profi_diff *diff, int side, const prof_trace *all, bool by_rank,
                     const prof_window *window)
{
    char **paths = calloc(all->file_count + 1, sizeof *paths);
    if (!paths)
        cli_fail("out of memory");
    for (size_t process = 0; process < all->process_count; process++) {
        int count = 0;
        for (size_t i = 0; i < all->file_count; i++)
            if (all->files[i].process == process)
                paths[count++] = all->files[i].path;
        prof_trace *trace = cli_open_trace(paths, count, window);
        cli_check(profi_diff_add(diff, side, by_rank ? rank_of(trace, 0) : PROFI_NO_RANK, trace));
        cli_warn_if_incomplete(trace);
        prof_trace_close(trace);
    }
    free(paths);
}

static void read_traces(profi_diff *diff, const diff_arguments *asked)
{
    prof_trace *sides[PROFI_SIDES];
    bool by_rank = false;
    for (int side = 0; side < PROFI_SIDES; side++) {
        sides[side] = cli_open_trace(asked->files[side].items, (int)asked->files[side].count, NULL);
        by_rank |= has_several_ranks(sides[side]);
        for (size_t i = 0; i < sides[side]->file_count; i++)
            diff->comparison.without_helper_regions |= sides[side]->files[i].lacks_helpers;
    }
    for (int side = 0; side < PROFI_SIDES; side++) {
        add_side(diff, side, sides[side], by_rank, &asked->window);
        prof_trace_close(sides[side]);
    }
}

/* Returns the exit code. */
static int tell_outcome(const profi_diff *diff)
{
    static const int codes[] = {CLI_OK, CLI_ERROR, CLI_FINDING};
    static const char *const kinds[] = {"note", "in doubt", "regression"};
    const profi_reason *reason;
    for (size_t i = 0; (reason = profi_diff_reason(diff, i)); i++) {
        fprintf(stderr, "gpuprof: %s: ", kinds[reason->outcome]);
        profi_diff_write_reason(diff, reason, profi_write_plain, stderr);
        fputc('\n', stderr);
    }
    fputs("gpuprof: ", stderr);
    profi_diff_write_outcome(diff, stderr);
    fputc('\n', stderr);
    return codes[diff->judgement.outcome];
}

int cli_diff(int argc, char **argv)
{
    diff_arguments asked = read_arguments(argc, argv);
    cli_output output = cli_output_open(asked.output);
    profi_diff diff;
    profi_diff_init(&diff);
    diff.comparison.percentile = asked.percentile;
    diff.top = asked.top;
    diff.bold = cli_style(output.stream, CLI_BOLD);
    diff.plain = cli_style(output.stream, CLI_PLAIN);
    read_traces(&diff, &asked);
    bool is_text = !asked.json && !asked.markdown;
    cli_check(profi_diff_finish(&diff, asked.filter,
                                is_text ? profi_terminal_columns(output.stream) : 0));
    if (isnan(asked.small_percent))
        asked.small_percent = fmin(PROFI_USUAL_SMALL_PERCENT, asked.limit_percent);
    if (!isnan(asked.limit_percent))
        profi_diff_judge(&diff, asked.limit_percent, asked.small_percent);
    (is_text      ? profi_diff_write_text
     : asked.json ? profi_diff_write_json
                  : profi_diff_write_markdown)(&diff, output.stream);
    cli_output_commit(&output);
    int code = diff.judged ? tell_outcome(&diff) : CLI_OK;
    profi_diff_free(&diff);
    for (int side = 0; side < PROFI_SIDES; side++) {
        for (size_t i = 0; i < asked.files[side].count; i++)
            free(profi_vector_pointer(&asked.files[side], i));
        profi_vector_free(&asked.files[side]);
    }
    return code;
}
