#include "report/width.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>

/* On a narrower terminal a line wraps, since a shorter label would say too little. */
#define NARROWEST_LABEL 36
#define WIDEST_LABEL 250

size_t profi_terminal_columns(FILE *out)
{
    int callers_errno = errno;
    const char *variable = getenv("COLUMNS");
    long columns = variable ? strtol(variable, NULL, 10) : 0;
    struct winsize size;
    if (columns <= 0)
        columns = ioctl(fileno(out), TIOCGWINSZ, &size) ? 0 : size.ws_col;
    errno = callers_errno;
    return (size_t)columns;
}

size_t profi_label_width(size_t columns, size_t used)
{
    if (!columns)
        return PROFI_LABEL_CHARACTERS;
    return PROFI_MIN(PROFI_MAX(columns, used + NARROWEST_LABEL) - used, WIDEST_LABEL);
}
