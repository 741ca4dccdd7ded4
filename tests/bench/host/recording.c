/* The recording calls that need no GPU. */
#include "job.h"
#include "random.h"

#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>
#include <stdlib.h>

#define VALUES_IN_REGION 1000
#define SAMPLES_A_FLUSH 5000 /* fewer than a subscriber may fall behind */

static const prof_name **handles;
static prof_gauge *integer_gauge, *real_gauge;
static prof_span shared_span;
static uint64_t order;
static prof_buffer *buffers[2];

static void register_names(void)
{
    if (!(handles = calloc(settings.names, sizeof *handles)))
        err(1, "handles");
    for (uint64_t i = 0; i < settings.names; i++)
        must(prof_name_register(region_names[i], &handles[i]));
}

static void seed_order(void)
{
    order = random_seed(0);
}

static void pause_run(void)
{
    must(prof_pause());
}

/* The fences stand for the region's work, or the compiler would cancel start against stop. */
REPEATED(paused_region, prof_start(region_names[at], PROF_NO_STREAM);
         atomic_signal_fence(memory_order_seq_cst); prof_stop();
         atomic_signal_fence(memory_order_seq_cst))
REPEATED(region, prof_start(region_names[at], PROF_NO_STREAM); prof_stop())
REPEATED(shuffled_region, prof_start(region_names[random_below(&order, names)], PROF_NO_STREAM);
         prof_stop())
REPEATED(registered_region, prof_start_registered(handles[at], PROF_NO_STREAM); prof_stop())
REPEATED(register_again, must(prof_name_register(region_names[at], &handles[at])))
REPEATED(pause_and_resume, must(prof_pause()); must(prof_resume()))
REPEATED(nvtx_range, nvtxRangePushA(region_names[at]); nvtxRangePop())
REPEATED(nvtx_free_range, nvtxRangeEnd(nvtxRangeStartA(region_names[at])))

static void open_region(uint64_t count)
{
    (void)count;
    must(prof_start(*region_names, PROF_NO_STREAM));
}

static void close_region(uint64_t count)
{
    (void)count;
    must(prof_stop());
}

REPEATED(record_int, must(prof_record_int("value", 1)))
REPEATED(record_uint, must(prof_record_uint("value", 1)))
REPEATED(record_double, must(prof_record_double("value", 1)))
REPEATED(record_percent, must(prof_record_percent("value", 1)))

REPEATED(span, prof_span one; prof_span_begin(region_names[at], &one); prof_span_end(one))
REPEATED(entered_span, prof_span one; prof_span_begin(region_names[at], &one); prof_span_enter(one);
         prof_span_leave(); prof_span_end(one))
REPEATED(enter_span, must(prof_span_enter(shared_span)); must(prof_span_leave()))

static void begin_shared_span(void)
{
    must(prof_span_begin(*region_names, &shared_span));
}

static void register_gauges(void)
{
    must(prof_gauge_register(&(prof_counter_info){"queued", .type = PROF_COUNTER_INT},
                             &integer_gauge));
    must(prof_gauge_register(&(prof_counter_info){"load", .type = PROF_COUNTER_DOUBLE},
                             &real_gauge));
}

REPEATED(gauge_set, must(prof_gauge_set(integer_gauge, (int64_t)at)))
REPEATED(gauge_add, must(prof_gauge_add(integer_gauge, 1)))
REPEATED(gauge_set_double, must(prof_gauge_set_double(real_gauge, (double)at)))
REPEATED(gauge_add_double, must(prof_gauge_add_double(real_gauge, 1)))
REPEATED_READ(read_gauges, prof_read_gauges("queued,load", NULL, &sample))
REPEATED(sample_every, must(prof_sample_every("queued", 100)); must(prof_sample_every(NULL, 0)))

static void ignore_sample(const prof_sample *sample, void *context)
{
    (void)sample, (void)context;
}

static void subscribe(void)
{
    must(prof_subscribe(ignore_sample, NULL));
}

static void flush(uint64_t count)
{
    (void)count;
    must(prof_flush(NULL));
}

REPEATED(subscribe_briefly, subscribe(); must(prof_unsubscribe(ignore_sample, NULL)))

static void fill_buffer(void)
{
    static const char page[4096];
    must(prof_buffer_create(&buffers[0]));
    must(prof_buffer_create(&buffers[1]));
    must(prof_buffer_assign(buffers[0], page, sizeof page));
}

REPEATED(copy_buffer, must(prof_buffer_copy(buffers[1], buffers[0]));
         must(prof_buffer_move(buffers[0], buffers[1])))

#define IN_A_REGION .batch = VALUES_IN_REGION, .before = open_region, .after = close_region

const job recording_jobs[] = {
    {"region", region, .counter = "calls"},
    {"shuffled_region", shuffled_region, "calls", .prepare = seed_order},
    {"registered_region", registered_region, "calls", .prepare = register_names},
    {"paused_region", paused_region, .prepare = pause_run},
    {"register_again", register_again, .prepare = register_names},
    {"pause_and_resume", .timed = pause_and_resume},
    {"nvtx_range", nvtx_range, .counter = "calls"},
    {"nvtx_free_range", nvtx_free_range, .counter = "calls"},
    {"record_int", record_int, IN_A_REGION},
    {"record_uint", record_uint, "value.total", IN_A_REGION},
    {"record_double", record_double, IN_A_REGION},
    {"record_percent", record_percent, IN_A_REGION},
    {"span", span, .counter = "calls"},
    {"entered_span", entered_span, .counter = "calls"},
    {"enter_span", enter_span, .prepare = begin_shared_span},
    {"gauge_set", gauge_set, .prepare = register_gauges},
    {"gauge_add", gauge_add, .prepare = register_gauges},
    {"gauge_set_double", gauge_set_double, .prepare = register_gauges},
    {"gauge_add_double", gauge_add_double, .prepare = register_gauges},
    {"read_gauges", read_gauges, .prepare = register_gauges},
    {"sample_every", sample_every, .prepare = register_gauges},
    {"subscribed_region", region, "calls", subscribe, SAMPLES_A_FLUSH, .after = flush},
    {"subscribe_briefly", .timed = subscribe_briefly},
    {"copy_buffer", copy_buffer, .prepare = fill_buffer, .no_run = true},
    {0},
};
