/* Serves so many requests of about 1 KB of trace each, and then has as many children do the same.
 */
#include "noise.h"

#include <sys/wait.h>
#include <unistd.h>

static void serve(long requests)
{
    uint64_t random = random_seed(0);
    for (long i = 0; i < requests; i++) {
        prof_start("request", PROF_NO_STREAM);
        prof_record_int("serial", i);
        record_noise(100, &random);
        prof_stop();
    }
}

int main(int argc, char **argv)
{
    long requests = strtol(argv[1], NULL, 10), children = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    serve(requests);
    for (int status; children; children--) {
        if (!fork()) {
            execl(argv[0], argv[0], argv[1], NULL);
            _exit(1);
        }
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}
