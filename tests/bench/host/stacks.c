/* Launches from many different call stacks. A walk down to each launch would dwarf the launch, so
 * each is timed by itself, first sights of a stack included. */
#include "job.h"
#include "random.h"

#include <stdlib.h>
#include <time.h>

#define FUNCTIONS 64
#define CALLS_IN_FUNCTION 4
#define OTHER_FRAMES 9           /* of the benchmark and the C library, on each native stack */
#define LONGEST_LAUNCH_NS 200000 /* a longer one was interrupted, and is left out */

/* For each of `settings.names` stacks, the function and the call in it at each depth. */
uint8_t (*stack_shapes)[STACK_DEPTH];
void (*walk_in_python)(uint64_t stack);

static uint64_t launches, interrupted, order;
static double launch_ns;

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void launch_and_time(void)
{
    double began = now_ns();
    launch_next_of_batch();
    double ns = now_ns() - began;
    launch_ns += ns < LONGEST_LAUNCH_NS ? ns : 0;
    interrupted += ns >= LONGEST_LAUNCH_NS;
}

double mean_launch_ns(void)
{
    return launch_ns / (double)(launches - interrupted);
}

/* As in a program, each stack shares its outer frames with an earlier one. */
void make_stack_shapes(void)
{
    uint64_t random = order = random_seed(STACK_DEPTH);
    if (!(stack_shapes = calloc(settings.names, sizeof *stack_shapes)))
        err(1, "stacks");
    for (uint64_t i = 0; i < settings.names; i++) {
        uint64_t shared = i ? STACK_DEPTH / 2 + random_below(&random, STACK_DEPTH / 2) : 0;
        const uint8_t *earlier = stack_shapes[i ? random_below(&random, i) : 0];
        for (uint64_t depth = 0; depth < STACK_DEPTH; depth++)
            stack_shapes[i][depth] =
                depth < shared
                    ? earlier[depth]
                    : (uint8_t)random_below(&random, (uint64_t)FUNCTIONS * CALLS_IN_FUNCTION);
    }
}

typedef void walker(const uint8_t *shape, int left);
static walker *const walkers[FUNCTIONS];

/* Each has a frame of its own size, and makes its call from one of four places. */
#define CALL_ON(place)                                                                             \
    if (*shape / FUNCTIONS == (place)) {                                                           \
        left ? walkers[shape[1] % FUNCTIONS](shape + 1, left - 1) : launch_and_time();             \
        room[place] = (place);                                                                     \
    }
#define DEFINE_WALKER(number)                                                                      \
    static void walk_##number(const uint8_t *shape, int left)                                      \
    {                                                                                              \
        __attribute__((unused)) volatile char room[16 + 4 * (number)];                             \
        CALL_ON(0) else CALL_ON(1) else CALL_ON(2) else CALL_ON(3)                                 \
    }
#define NAME_WALKER(number) walk_##number,
/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define ALL(X)                                                                                     \
    EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7) EIGHT(X, 8)
/* clang-format on */

ALL(DEFINE_WALKER)
static walker *const walkers[FUNCTIONS] = {ALL(NAME_WALKER)};

static void launch_from(uint64_t stack)
{
    const uint8_t *shape = stack_shapes[stack] + OTHER_FRAMES;
    launches++;
    if (walk_in_python)
        walk_in_python(stack);
    else
        walkers[shape[0] % FUNCTIONS](shape, STACK_DEPTH - OTHER_FRAMES - 1);
}

void launch_from_each_stack(uint64_t count)
{
    while (count--)
        launch_from(launches % settings.names);
}

void launch_from_random_stacks(uint64_t count)
{
    while (count--)
        launch_from(random_below(&order, settings.names));
}
