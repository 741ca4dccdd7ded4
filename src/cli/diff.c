#include "cli/cli.h"

int cli_diff(int argc, char **argv)
{
    (void)argc;
    cli_fail("%s is not written yet", argv[0]);
}
