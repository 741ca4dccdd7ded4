/* Runs with a trace, then opens it. Prints what each read gives, live and saved, a sample a line.
 */
#include <gpuprof.h>
#ifdef WITH_GPU
#include "fake_gpu.h"
#endif

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define STEPS 200

static const char *side = "live";
static atomic_int ticks;

static void check(prof_status status)
{
    if (status != PROF_OK)
        errx(1, "%s", prof_last_error());
}

static void print_counter(const prof_counter *counter)
{
    int64_t whole;
    uint64_t natural;
    double real;
    printf("\t%s=%s ", prof_counter_name(counter),
           prof_counter_type_name(prof_counter_type_of(counter)));
    if (prof_counter_int(counter, &whole) == PROF_OK)
        printf("%" PRId64, whole);
    else if (prof_counter_uint(counter, &natural) == PROF_OK)
        printf("%" PRIu64, natural);
    else if (prof_counter_double(counter, &real) == PROF_OK)
        printf("%.12g", real);
}

static void print_sample(const char *read, const prof_sample *sample, int depth)
{
    printf("%s\tread=%s\tdepth=%d\tsource=%d\tname=%s\tdetail=%s\tverdict=%s\ttimestamp=%" PRIu64,
           side, read, depth, prof_sample_source(sample), prof_sample_name(sample),
           prof_sample_detail(sample), prof_sample_verdict(sample), prof_sample_timestamp(sample));
    for (size_t i = 0; i < prof_sample_counter_count(sample); i++)
        print_counter(prof_sample_counter(sample, i));
    putchar('\n');
    for (size_t i = 0; i < prof_sample_child_count(sample); i++)
        print_sample(read, prof_sample_child(sample, i), depth + 1);
}

static void on_sample(const prof_sample *sample, void *unused)
{
    (void)unused;
    flockfile(stdout);
    print_sample("subscriber", sample, 0);
    funlockfile(stdout);
    ticks += prof_sample_source(sample) == PROF_SOURCE_TICK;
}

static void print_read(const char *read, prof_status status, prof_sample **sample)
{
    check(status);
    print_sample(read, *sample, 0);
    prof_sample_free(*sample);
}

static void *work(void *device)
{
    prof_stream stream = PROF_NO_STREAM;
#ifdef WITH_GPU
    fake_use_device(*(int *)device);
    stream = fake_stream_create();
#endif
    for (int step = 0; step < STEPS; step++) {
        check(prof_start("step", stream));
        check(prof_record_int("change", *(int *)device - step));
        check(prof_record_percent("hits", step % 100));
        check(prof_start("solve", PROF_NO_STREAM));
        check(prof_record_uint("bytes", 4096));
        check(prof_record_double("residual", 1.0 / (step + 1)));
#ifdef WITH_GPU
        fake_kernel(stream, step % 3 ? "_Z4gemmPf" : "relu", 1000 + (uint64_t)step);
#endif
        check(prof_stop());
        check(prof_stop());
    }
    return NULL;
}

static void run_live(const char *path)
{
    check(prof_init(&(prof_options){.size = sizeof(prof_options), .output = path}));
    check(prof_subscribe(on_sample, NULL));
    prof_gauge *queue;
    check(prof_gauge_register(&(prof_counter_info){.name = "queue", .type = PROF_COUNTER_INT},
                              &queue));
    check(prof_gauge_set(queue, -7));
    check(prof_sample_every("queue", 1));
    pthread_t other;
    int devices[] = {0, 1};
    if (pthread_create(&other, NULL, work, &devices[1]))
        errx(1, "no thread");
    work(&devices[0]);
    pthread_join(other, NULL);
    while (!ticks)
        usleep(1000);
    check(prof_sample_every(NULL, 0));
    check(prof_flush(NULL));

    prof_sample *sample;
    flockfile(stdout);
    print_read("region", prof_read("solve", &sample), &sample);
    print_read("tree", prof_read_tree(&sample), &sample);
    print_read("kernels", prof_read_kernels(NULL, &sample), &sample);
    print_read("kernels of a region", prof_read_kernels("step", &sample), &sample);
    print_read("devices", prof_read_devices(&sample), &sample);
    funlockfile(stdout);
    check(prof_shutdown());
}

static void read_saved(const char *path)
{
    prof_trace *trace;
    prof_sample *sample;
    check(prof_trace_open(&path, 1, NULL, &trace));
    check(prof_trace_replay(trace, on_sample, NULL));
    print_read("region", prof_trace_read(trace, "solve", &sample), &sample);
    print_read("tree", prof_trace_read_tree(trace, &sample), &sample);
    print_read("kernels", prof_trace_read_kernels(trace, NULL, &sample), &sample);
    print_read("kernels of a region", prof_trace_read_kernels(trace, "step", &sample), &sample);
    print_read("devices", prof_trace_read_devices(trace, &sample), &sample);
    if (prof_trace_read(trace, "absent", &sample) != PROF_ERR_NOT_FOUND || sample)
        errx(1, "a region that never ran was found");
    prof_trace_close(trace);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: live_and_saved OUT.gpuprof");
    run_live(argv[1]);
    side = "saved";
    read_saved(argv[1]);
    return 0;
}
