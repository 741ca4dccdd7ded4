#include "checks.h"
#include "random.h"

#include "core/arena.h"
#include "core/pool.h"

#include <pthread.h>

#define BUFFERS 4
#define MOST_BYTES 48

typedef struct {
    unsigned char bytes[MOST_BYTES];
    size_t size;
    bool adopted;
} model;

static void release_and_count(void *data, void *live_blocks)
{
    free(data);
    --*(int *)live_blocks;
}

static void act_at_random(uint64_t *seed, prof_buffer **buffers, model *models, int *live_blocks)
{
    size_t to = random_below(seed, BUFFERS), from = random_below(seed, BUFFERS);
    model fresh = {.size = random_below(seed, MOST_BYTES)}, source = models[from];
    for (size_t i = 0; i < fresh.size; i++)
        fresh.bytes[i] = (unsigned char)random_next(seed);

    switch (random_below(seed, 4)) {
    case 0:
        assert_ok(prof_buffer_assign(buffers[to], fresh.bytes, fresh.size));
        models[to] = fresh;
        break;
    case 1:
        fresh.adopted = true;
        ++*live_blocks;
        void *block = malloc(MOST_BYTES);
        memcpy(block, fresh.bytes, MOST_BYTES);
        assert_ok(
            prof_buffer_adopt(buffers[to], block, fresh.size, release_and_count, live_blocks));
        assert_ptr_equal(prof_buffer_data(buffers[to]), block);
        models[to] = fresh;
        break;
    case 2:
        assert_ok(prof_buffer_copy(buffers[to], buffers[from]));
        source.adopted &= to == from;
        models[to] = source;
        break;
    default:
        assert_ok(prof_buffer_move(buffers[to], buffers[from]));
        models[from] = (model){0};
        models[to] = source;
    }
}

static void buffers_follow_a_naive_model(UNUSED_STATE)
{
    uint64_t seed = random_seed(0);
    prof_buffer *buffers[BUFFERS];
    model models[BUFFERS] = {0};
    int live_blocks = 0;
    for (size_t i = 0; i < BUFFERS; i++)
        assert_ok(prof_buffer_create(&buffers[i]));

    for (int step = 0; step < 20000; step++) {
        act_at_random(&seed, buffers, models, &live_blocks);
        int adopted = 0;
        for (size_t i = 0; i < BUFFERS; i++) {
            assert_int_equal(prof_buffer_size(buffers[i]), models[i].size);
            if (models[i].size)
                assert_memory_equal(prof_buffer_data(buffers[i]), models[i].bytes, models[i].size);
            else if (!models[i].adopted)
                assert_null(prof_buffer_data(buffers[i]));
            adopted += models[i].adopted;
        }
        assert_int_equal(live_blocks, adopted);
    }
    for (size_t i = 0; i < BUFFERS; i++)
        prof_buffer_destroy(buffers[i]);
    assert_int_equal(live_blocks, 0);
}

static void a_buffer_takes_part_of_itself_and_refuses_bad_input(UNUSED_STATE)
{
    prof_buffer *buffer;
    assert_ok(prof_buffer_create(&buffer));
    assert_ok(prof_buffer_assign(buffer, "abcdef", 7));
    assert_ok(prof_buffer_assign(buffer, (char *)prof_buffer_data(buffer) + 3, 4));
    assert_fails(prof_buffer_assign(buffer, NULL, 1), PROF_ERR_INVALID, "data");
    assert_fails(prof_buffer_adopt(buffer, prof_buffer_data(buffer), 1, NULL, NULL),
                 PROF_ERR_INVALID, "already owns");
    assert_fails(prof_buffer_move(NULL, buffer), PROF_ERR_INVALID, "NULL");
    assert_string_equal(prof_buffer_data(buffer), "def");
    prof_buffer_destroy(buffer);
    assert_int_equal(prof_buffer_size(NULL), 0);
}

static void a_pool_keeps_to_its_limit_and_reuses(UNUSED_STATE)
{
    profi_pool pool;
    assert_true(profi_pool_init(&pool, 64, 2, 8));
    uint32_t first = profi_pool_take(&pool);
    assert_true(first && profi_pool_take(&pool));
    assert_int_equal(profi_pool_take(&pool), 0);
    profi_pool_give(&pool, first);
    assert_int_equal(profi_pool_take(&pool), first);
    assert_int_equal(profi_pool_bytes(&pool), 128);
    profi_pool_destroy(&pool);
}

/* Returns non-NULL if another thread wrote to a buffer that this one held. */
static void *take_and_give(void *pool_pointer)
{
    profi_pool *pool = pool_pointer;
    for (int i = 0; i < 100000; i++) {
        uint32_t slot = profi_pool_take(pool);
        if (!slot)
            continue;
        volatile int *holders = pool->buffers[slot].data;
        if (++*holders != 1 || --*holders != 0)
            return pool;
        profi_pool_give(pool, slot);
    }
    return NULL;
}

static void a_pool_never_lends_a_buffer_twice(UNUSED_STATE)
{
    profi_pool pool;
    pthread_t threads[4];
    assert_true(profi_pool_init(&pool, sizeof(int), 3, 3));
    for (size_t i = 0; i < PROFI_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, take_and_give, &pool);
    for (size_t i = 0; i < PROFI_COUNT(threads); i++) {
        void *clash;
        pthread_join(threads[i], &clash);
        assert_null(clash);
    }
    assert_int_equal(pool.taken, 0);
    profi_pool_destroy(&pool);
}

static void an_arena_gives_aligned_zeros_that_do_not_overlap(UNUSED_STATE)
{
    static struct {
        unsigned char *at;
        size_t size;
    } taken[4000];
    profi_arena arena = {0};
    uint64_t random = random_seed(0);
    for (size_t i = 0; i < PROFI_COUNT(taken); i++) {
        size_t size = i == 2000 ? 3 * PROFI_MIB : 1 + random_below(&random, i % 100 ? 100 : 10000);
        size_t alignment = (size_t)1 << random_below(&random, 7);
        unsigned char *at = profi_arena_take(&arena, size, alignment);
        assert_non_null(at);
        assert_int_equal((uintptr_t)at % alignment, 0);
        assert_true(!*at && !memcmp(at, at + 1, size - 1));
        taken[i].at = memset(at, (int)(i % 255 + 1), taken[i].size = size);
    }
    for (size_t i = 0; i < PROFI_COUNT(taken); i++) {
        assert_int_equal(*taken[i].at, i % 255 + 1);
        assert_memory_equal(taken[i].at, taken[i].at + 1, taken[i].size - 1);
    }
    profi_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(buffers_follow_a_naive_model),
        TEST(a_buffer_takes_part_of_itself_and_refuses_bad_input),
        TEST(a_pool_keeps_to_its_limit_and_reuses),
        TEST(a_pool_never_lends_a_buffer_twice),
        TEST(an_arena_gives_aligned_zeros_that_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
