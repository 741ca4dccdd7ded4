#include "runtime/api.h"

#include "core/large_stack.h"
#include "core/names.h"
#include "cuda/process.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#define NOTE_NAME "gpuprof"
#define TEXT_OF(number) #number
#define TEXT_OF_MACRO(macro) TEXT_OF(macro)

_Static_assert(offsetof(prof_name, length) == 8 && offsetof(prof_name, text) == 36,
               "other copies read the owner's names, so raise PROFI_API_REVISION");

#define ENTRY(name, parameters, arguments) profi_##name,
static const profi_api this_copy = {PROFI_FORWARDED_CALLS(ENTRY) PROFI_OTHER_CALLS(ENTRY)
                                        profi_last_error};

typedef _Atomic(const profi_api *) owner_pointer;
PROFI_HIDDEN __attribute__((used)) owner_pointer profi_known_owner;

/* An ELF note leads other copies to that pointer, even where no symbol is exported. */
/* clang-format off */
__asm__(".pushsection .note.gpuprof, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 4, " TEXT_OF_MACRO(PROFI_API_REVISION) "\n"
        ".asciz \"" NOTE_NAME "\"\n"
        ".long profi_known_owner - .\n"
        ".popsection");
/* clang-format on */

static const profi_api *owner_in_notes(const char *at, const char *end)
{
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        const char *name = at + sizeof *note;
        const char *payload = name + ((note->n_namesz + 3) & ~3U);
        at = payload + ((note->n_descsz + 3) & ~3U);
        if (at <= end && note->n_type == PROFI_API_REVISION && note->n_namesz == sizeof NOTE_NAME &&
            !memcmp(name, NOTE_NAME, sizeof NOTE_NAME)) {
            int32_t offset;
            memcpy(&offset, payload, sizeof offset);
            return atomic_load((owner_pointer *)((uintptr_t)payload + (uintptr_t)(intptr_t)offset));
        }
    }
    return NULL;
}

static int find_owner(struct dl_phdr_info *object, size_t size, void *result)
{
    (void)size;
    const profi_api **owner = result;
    for (size_t i = 0; i < object->dlpi_phnum && !*owner; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const char *start = (const char *)(object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE && segment->p_align == 4)
            *owner = owner_in_notes(start, start + segment->p_memsz);
    }
    return *owner != NULL;
}

/* Runs inside dl_iterate_phdr, whose lock keeps two copies from both finding no owner. */
static int elect(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    const profi_api *owner = NULL;
    dl_iterate_phdr(find_owner, &owner);
    atomic_store(&profi_known_owner, owner ? owner : &this_copy);
    return 1;
}

static prof_status join_process(void)
{
    /* Threads, callbacks and exit handlers point into this code, so it must stay loaded. */
    Dl_info info;
    struct link_map *object;
    if (dladdr1(&this_copy, &info, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name)
        dlopen(object->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    dl_iterate_phdr(elect, NULL);
    pthread_atfork(NULL, NULL, profi_cuda_after_fork);
    return PROF_OK;
}

const profi_api *profi_owner(void)
{
    const profi_api *owner = atomic_load(&profi_known_owner);
    if (PROFI_LIKELY(owner))
        return owner;
    /* Not under pthread_once: a thread that holds the loader's lock could then wait for ever. */
    PROFI_KEEP_ERRNO();
    if (PROFI_WITH_STACK(join_process)() != PROF_OK)
        join_process();
    return atomic_load(&profi_known_owner);
}

prof_status profi_relay_status(prof_status status)
{
    if (status != PROF_OK && profi_owner() != &this_copy)
        profi_set_error("%s", profi_owner()->last_error());
    return status;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are parameter lists */
#define FORWARD(name, parameters, arguments)                                                       \
    prof_status(prof_##name) parameters                                                            \
    {                                                                                              \
        int cancel_state;                                                                          \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);                             \
        prof_status status = profi_relay(PROFI_WITH_STACK(profi_owner()->name) arguments);         \
        pthread_setcancelstate(cancel_state, NULL);                                                \
        return status;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
PROFI_FORWARDED_CALLS(FORWARD)

void prof_interval_destroy(prof_interval *interval)
{
    PROFI_KEEP_ERRNO();
    if (interval)
        profi_owner()->interval_destroy(interval);
}

void prof_timer_destroy(prof_timer *timer)
{
    PROFI_KEEP_ERRNO();
    if (timer)
        profi_owner()->timer_destroy(timer);
}
