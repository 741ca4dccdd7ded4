/* A program that links the library, and reads its own lines. It prints what it expects, then what
 * it has read, and the frames of the first line. */
#include "gpu.h"

#include <gpuprof.h>

#include <err.h>
#include <inttypes.h>
#include <pthread.h>

static void must(prof_status status)
{
    if (status != PROF_OK)
        errx(99, "%s", prof_last_error());
}

static uint64_t number(const prof_sample *row, const char *counter)
{
    uint64_t value;
    must(prof_counter_uint(prof_sample_find(row, counter), &value));
    return value;
}

static void *print_lines(void *region)
{
    prof_sample *table;
    must(prof_read_lines(region, &table));
    printf("--\n");
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(table, i)); i++)
        printf("%s %" PRIu64 " %s %" PRIu64 "\n", prof_sample_name(row), number(row, "line"),
               prof_sample_detail(row), number(row, "gpu_ns.total"));
    printf("--\n");
    for (size_t i = 0; (row = prof_sample_child(prof_sample_child(table, 0), i)); i++)
        printf("%s\n", prof_sample_detail(row));
    prof_sample_free(table);
    return NULL;
}

static __attribute__((noinline)) void step(void)
{
    must(prof_start("step", PROF_NO_STREAM));
    LAUNCH(2000);
    must(prof_start("inner", PROF_NO_STREAM));
    LAUNCH(30);
    must(prof_stop());
    must(prof_stop());
}

int main(int argc, char **argv)
{
    (void)argv;
    must(prof_init(NULL));
    if (argc > 1) /* it joins the run */
        must(prof_init(&(prof_options){sizeof(prof_options), .stacks = PROF_STACKS_NATIVE}));
    gpu_start();
    step();
    step();
    LAUNCH(7);

    /* Reading a table of lines takes libdw more stack than this. */
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)280 << 10);
    pthread_t thread;
    if (pthread_create(&thread, &small, print_lines, NULL) || pthread_join(thread, NULL))
        errx(99, "the system refused a thread");
    print_lines((char[]){"inner"});
    return 0;
}
