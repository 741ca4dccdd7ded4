#include "cli/cli.h"

#include "core/amounts.h"
#include "core/text.h"

#include <stdlib.h>
#include <strings.h>

#define MOST_OPTIONS 32

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options,
                    const char *help)
{
    struct option all[MOST_OPTIONS] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; options[i].name && i + 2 < MOST_OPTIONS; i++)
        all[i + 1] = options[i];
    char short_options[64];
    bool stops_at_operand = *letters == '+';
    snprintf(short_options, sizeof short_options, "%s:h%s", stops_at_operand ? "+" : "",
             letters + stops_at_operand);

    int option = getopt_long(argc, argv, short_options, all, NULL);
    if (option == 'h') {
        fputs(help, stdout);
        exit(CLI_OK);
    }
    if (option == ':')
        cli_fail("%s needs a value", profi_label_of(argv[optind - 1]).text);
    for (size_t i = 0; option == '?' && optopt && all[i].name; i++)
        if (all[i].val == optopt && !strncmp(argv[optind - 1], "--", 2))
            cli_fail("--%s takes no value", all[i].name);
    if (option == '?')
        cli_fail("%s is not an option of `gpuprof %s`; see `gpuprof %s --help`",
                 profi_label_of(optopt > 0 && optopt < 128 ? (char[]){'-', (char)optopt, '\0'}
                                                           : argv[optind - 1])
                     .text,
                 argv[0], argv[0]);
    return option;
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, PROFI_SPACES);
    size_t length = strlen(word);
    return !strncasecmp(text, word, length) && !text[length + strspn(text + length, PROFI_SPACES)];
}

uint64_t cli_duration_ns(const char *option, const char *text)
{
    uint64_t ns;
    if (profi_parse_time(text, PROFI_SECOND, &ns))
        return ns;
    cli_fail("%s is \"%s\"; it must be a time, such as 2s, 150ms or 40us", option,
             profi_label_of(text).text);
}

double cli_number(const char *option, const char *text, double least, double most)
{
    char *rest;
    double number = strtod(text, &rest);
    if (rest == text || !(is_word(rest, "") || is_word(rest, "%")) ||
        !(number >= least && number <= most))
        cli_fail("%s is \"%s\"; it must be a number from %g to %g", option,
                 profi_label_of(text).text, least, most);
    return number;
}

size_t cli_choice(const char *option, const char *text, const char *const *choices)
{
    char valid[256] = "";
    for (size_t i = 0; choices[i]; i++) {
        if (is_word(text, choices[i]))
            return i;
        size_t used = strlen(valid);
        snprintf(valid + used, sizeof valid - used, "%s%s",
                 !i               ? ""
                 : choices[i + 1] ? ", "
                                  : " or ",
                 choices[i]);
    }
    cli_fail("%s is \"%s\"; it must be %s", option, profi_label_of(text).text, valid);
}

bool cli_window_option(int option, prof_window *window)
{
    if (option == CLI_FROM)
        window->from_ns = cli_duration_ns("--from", optarg);
    if (option == CLI_TO && !(window->to_ns = cli_duration_ns("--to", optarg)))
        cli_fail("--to is 0, which leaves nothing");
    return option == CLI_FROM || option == CLI_TO;
}
