/* A serving loop that leaves the profiler on. It keeps its totals in serving.prom, and its one slow
 * request saves the moments around it as a trace. Without a GPU, the model only takes time. */
#include <gpuprof.h>

#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 2
#define REQUESTS 200
#define LONG_REQUEST 150

typedef struct {
    prof_span span;
    unsigned tokens;
} request;

static int queue[2]; /* a pipe of requests */

#ifdef HOST_ONLY
#define decode_on_gpu(tokens) false
#else
bool decode_on_gpu(unsigned tokens); /* in serving.cu; false if there is no GPU */
#endif

static void sleep_us(long us)
{
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
}

static void *work(void *unused)
{
    for (request next; read(queue[0], &next, sizeof next) == sizeof next;) {
        prof_span_enter(next.span); /* what this thread does now belongs to the request */
        prof_record_uint("tokens", next.tokens);
        if (!decode_on_gpu(next.tokens)) {
            prof_start("decode", PROF_NO_STREAM);
            sleep_us(100L * next.tokens);
            prof_stop();
        }
        prof_span_leave();
        prof_span_end(next.span);
    }
    return unused;
}

static void accept_requests(void)
{
    for (unsigned id = 0; id < REQUESTS; id++) {
        request next = {.tokens = id == LONG_REQUEST ? 4000 : 5 + id % 20};
        prof_span_begin("request", &next.span); /* its time includes the wait in the queue */
        if (write(queue[1], &next, sizeof next) != sizeof next)
            err(1, "the queue");
        sleep_us(5000);
    }
    close(queue[1]);
}

int main(void)
{
    prof_options options = {.size = sizeof options,
                            .prometheus = "serving.prom",
                            .prometheus_ms = 500,
                            .flight_output = "slow.gpuprof",
                            .flight_when = "request > 250ms"};
    if (prof_init(&options) != PROF_OK)
        errx(1, "%s", prof_last_error());
    if (pipe(queue) != 0)
        err(1, "the queue");

    /* CUDA takes a while to start, which the first request should not have to wait for. */
    (void)decode_on_gpu(1);

    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&workers[i], NULL, work, NULL) != 0)
            errx(1, "no thread for a worker");
    accept_requests();
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);

    prof_shutdown();
    printf("Served %d requests. Now try:\n"
           "  grep 'latency.*request' serving.prom\n"
           "  gpuprof report slow*.gpuprof\n",
           REQUESTS);
    return 0;
}
