/* Records a region for each line of stdin, named by the line, and flushes. It answers each with the
 * instances so far, the records that the trace has lost, and what its source says. */
#include <gpuprof.h>

#include <err.h>
#include <inttypes.h>
#include <string.h>

static uint64_t number_in(const prof_sample *sample, const char *counter)
{
    uint64_t number = 0;
    prof_counter_uint(prof_sample_find(sample, counter), &number);
    return number;
}

static void answer(void)
{
    prof_sample *tree, *health;
    if (prof_flush(NULL) || prof_read_tree(&tree) || prof_read_health(&health))
        errx(1, "%s", prof_last_error());
    uint64_t instances = 0;
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(tree, i)); i++)
        instances += number_in(row, "calls");
    printf("%" PRIu64 " %" PRIu64 " ", instances, number_in(health, "lost.trace"));
    for (size_t i = 0; (row = prof_sample_child(health, i)); i++)
        if (!strcmp(prof_sample_name(row), "trace"))
            fputs(prof_sample_detail(row), stdout);
    putchar('\n');
    fflush(stdout);
    prof_sample_free(tree);
    prof_sample_free(health);
}

/* With an argument, it first asks for that trace. */
int main(int argc, char **argv)
{
    if (argc > 1) {
        prof_status status =
            prof_init(&(prof_options){.size = sizeof(prof_options), .output = argv[1]});
        if (status != PROF_OK)
            warnx("%s: %s", prof_status_text(status), prof_last_error());
    }
    for (char name[256]; scanf("%255s", name) == 1;) {
        prof_start(name, PROF_NO_STREAM);
        prof_stop();
        answer();
    }
    return 0;
}
