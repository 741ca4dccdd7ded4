#include "core/large_stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Enough for our deepest call, and for the loader, the driver or libdw under it. */
#define ENOUGH_BYTES (512 * PROFI_KIB)
#define STACK_BYTES (2 * PROFI_MIB)
#define GUARD_BYTES (64 * PROFI_KIB)

typedef prof_status (*word_function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                                     uintptr_t);

/* Lies at the top of the large stack, since the small one may lack even the room for this. */
typedef struct {
    ucontext_t caller, callee;
    word_function function;
    uintptr_t words[6];
    prof_status status;
} detour;

static PROFI_THREAD_LOCAL uintptr_t stack_low, stack_high;
static PROFI_THREAD_LOCAL word_function next_function;
static PROFI_THREAD_LOCAL detour *next_detour;
static _Atomic(char *) spare_stack;

static PROFI_NOINLINE void find_stack(void)
{
    PROFI_KEEP_ERRNO();
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 1; /* a stack that cannot be found holds no frame */
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    stack_low = (uintptr_t)low;
    stack_high = stack_low + size;
}

static char *take_stack(void)
{
    char *stack = atomic_exchange(&spare_stack, NULL);
    if (stack)
        return stack;
    stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK,
                 -1, 0);
    if (stack == MAP_FAILED)
        return NULL;
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    return stack;
}

static void make_call(void)
{
    detour *call = next_detour;
    const uintptr_t *word = call->words;
    call->status = call->function(word[0], word[1], word[2], word[3], word[4], word[5]);
}

static prof_status switch_to(char *stack, detour *call)
{
    uintptr_t own_low = stack_low, own_high = stack_high;
    getcontext(&call->callee);
    call->callee.uc_link = &call->caller;
    call->callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES - sizeof *call};
    makecontext(&call->callee, make_call, 0);
    stack_low = (uintptr_t)stack;
    stack_high = (uintptr_t)call;
    next_detour = call;
    swapcontext(&call->caller, &call->callee);
    stack_low = own_low;
    stack_high = own_high;
    return call->status;
}

/* Integers and pointers travel in the same registers, so six words carry any such arguments. */
static prof_status stand_in(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                            uintptr_t f)
{
    char *stack = take_stack();
    if (!stack)
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "this thread's stack is small, and the system "
                                              "refused the memory for a larger one");
    detour *call = (detour *)(void *)(stack + STACK_BYTES) - 1;
    call->function = next_function;
    uintptr_t *word = call->words;
    word[0] = a, word[1] = b, word[2] = c, word[3] = d, word[4] = e, word[5] = f;
    prof_status status = switch_to(stack, call);
    if ((stack = atomic_exchange(&spare_stack, stack)))
        munmap(stack, STACK_BYTES);
    return status;
}

profi_any_function profi_with_large_stack(profi_any_function function)
{
    if (PROFI_UNLIKELY(!stack_high))
        find_stack();
    /* A frame outside the thread's stack is on a fiber's, whose size is unknown. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (PROFI_LIKELY(here < stack_high && here > stack_low + ENOUGH_BYTES))
        return function;
    next_function = (word_function)function;
    return (profi_any_function)stand_in;
}
