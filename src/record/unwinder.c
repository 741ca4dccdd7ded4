#include "record/unwinder.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

typedef struct {
    void **addresses;
    int count, most;
} slow_walk;

static _Unwind_Reason_Code add_address(struct _Unwind_Context *context, void *argument)
{
    slow_walk *walk = argument;
    walk->addresses[walk->count++] = (void *)_Unwind_GetIP(context);
    return walk->count < walk->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

int profi_unwind_slowly(void **addresses, int most)
{
    slow_walk walk = {addresses, 0, most};
    _Unwind_Backtrace(add_address, &walk);
    return walk.count;
}

static profi_unwinder *use_compilers_unwinder(char *reason, size_t size, bool *lacks)
{
    *lacks = false;
    snprintf(reason, size, "the compiler's unwinder");
    return profi_unwind_slowly;
}

#ifdef __x86_64__

#define LIBUNWIND "libunwind.so.8"
#define PAGE_MASK (~(uintptr_t)4095)
#define LARGEST_STACK_BYTES (256 * PROFI_MIB)

/* How libunwind's table of callbacks begins. */
typedef struct {
    void (*others[3])(void);
    int (*access_memory)(void *space, uintptr_t address, uintptr_t *word, int writes, void *unused);
} unwinder_callbacks;

/* Nearly all that is read lies on the stack, so all from here up to it is checked at once. */
static bool is_mapped(uintptr_t address)
{
    static PROFI_THREAD_LOCAL uintptr_t mapped_from, mapped_to;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), end = address + sizeof address;
    if (mapped_from <= here && here <= address && address < end && end <= mapped_to)
        return true;
    uintptr_t from = here & PAGE_MASK;
    if (end - here < LARGEST_STACK_BYTES && address >= here &&
        msync((void *)from, end - from, MS_ASYNC) == 0) {
        mapped_from = from;
        mapped_to = (end + ~PAGE_MASK) & PAGE_MASK;
        return true;
    }
    return msync((void *)(address & PAGE_MASK), end - (address & PAGE_MASK), MS_ASYNC) == 0;
}

/* libunwind's own function tests an address by writing it to a pipe. The program may have closed
 * that pipe since, and given its descriptors to files of its own. */
__attribute__((no_sanitize("address", "thread", "alignment"))) static int
access_memory(void *space, uintptr_t address, uintptr_t *word, int writes, void *unused)
{
    (void)space, (void)unused;
    if (!is_mapped(address))
        return -1;
    if (writes)
        *(uintptr_t *)address = *word;
    else
        *word = *(const uintptr_t *)address;
    return 0;
}

static void keep_off_descriptors(void *library)
{
    void *symbol = dlsym(library, "_Ux86_64_get_accessors");
    void *const *space = dlsym(library, "_ULx86_64_local_addr_space");
    unwinder_callbacks *(*callbacks_of)(void *);
    memcpy(&callbacks_of, &symbol, sizeof symbol);
    if (symbol && space)
        callbacks_of(*space)->access_memory = access_memory;
}

profi_unwinder *profi_unwinder_load(char *reason, size_t size, bool *lacks)
{
    /* libunwind takes a lock so late in a thread's end that ThreadSanitizer crashes on it. */
    if (dlsym(RTLD_DEFAULT, "__tsan_init"))
        return use_compilers_unwinder(reason, size, lacks);
    /* It must stay local, or it would take over the host's C++ exceptions. A copy that the program
     * has loaded is the program's, and stays as it is. */
    int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    void *library = dlopen(LIBUNWIND, flags | RTLD_NOLOAD);
    if (!library && (library = dlopen(LIBUNWIND, flags)))
        keep_off_descriptors(library);
    void *symbol = library ? dlsym(library, "unw_backtrace") : NULL;
    profi_unwinder *unwinder = profi_unwind_slowly;
    if (symbol)
        memcpy(&unwinder, &symbol, sizeof symbol);
    *lacks = !symbol;
    snprintf(reason, size, "%s",
             symbol ? "libunwind" : "native stacks are slow, since " LIBUNWIND " is not installed");
    return unwinder;
}

#else

/* libunwind's fast path is known to crash on Arm. */
profi_unwinder *profi_unwinder_load(char *reason, size_t size, bool *lacks)
{
    return use_compilers_unwinder(reason, size, lacks);
}

#endif
