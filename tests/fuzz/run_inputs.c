/* Stands in for libFuzzer in the other builds: gives the target each file that is named. */
#include "fuzz.h"

#include <err.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: %s INPUT...", argv[0]);
    for (int i = 1; i < argc; i++) {
        static uint8_t data[1 << 16];
        FILE *file = fopen(argv[i], "r");
        if (!file)
            err(2, "%s", argv[i]);
        size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        puts(argv[i]);
        fflush(stdout);
        LLVMFuzzerTestOneInput(data, size);
    }
    return 0;
}
