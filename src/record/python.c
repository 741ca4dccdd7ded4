#include "record/python.h"

#include "record/python_objects.h"

#include <dlfcn.h>
#include <stdlib.h>

#define FIRST_HIDDEN_OWNER 3 /* frames that the interpreter makes for its own use */
#define TYPE_BASIC_SIZE 32
#define TYPE_DESTRUCTOR 48
#define PUBLISHED_FINALIZING 32
#define OBJECT_ALIGNMENT 16
#define GENERATIONS 4096
/* The interpreter may put a hidden frame before each of the others. */
#define MOST_RAW_FRAMES (2 * PROFI_MOST_FRAMES + 1)

typedef void destructor(void *object);

/* The offsets are for 64-bit builds with the GIL, from each version's headers. */
/* clang-format off */
static const profi_python_layout layouts[] = {
    {.minor = 10, .frame = 24, .previous = 24, .code = 32, .position = 96,
     .file = 104, .function = 112, .lines = 120, .first_line = 40, .code_size = 176,
     .ascii_text = 48, .other_text = 72, .finalizing = 16},
    {.minor = 11, .c_frame = 56, .frame = 8, .previous = 48, .code = 32, .position = 56, .owner = 69,
     .file = 112, .function = 128, .lines = 136, .first_line = 72, .code_size = 184,
     .ascii_text = 48, .other_text = 72, .finalizing = 24},
    {.minor = 12, .c_frame = 56, .frame = 0, .previous = 8, .code = 0, .position = 56, .owner = 70,
     .file = 112, .function = 128, .lines = 136, .first_line = 68, .code_size = 192,
     .ascii_text = 40, .other_text = 56, .finalizing = 24},
    {.minor = 13, .frame = 72, .previous = 8, .code = 0, .position = 56, .owner = 70,
     .file = 112, .function = 128, .lines = 136, .first_line = 68, .code_size = 200,
     .ascii_text = 40, .other_text = 56,
     .published = {184, 232, 240, 248, 264, 280, 296, 304, 312}},
    {.minor = 14, .frame = 72, .previous = 8, .code = 0, .position = 56, .owner = 74,
     .file = 112, .function = 128, .lines = 136, .first_line = 68, .code_size = 208,
     .ascii_text = 40, .other_text = 56,
     .published = {208, 256, 264, 272, 288, 320, 336, 344, 352}},
};
/* clang-format on */

typedef struct {
    profi_python_layout layout;
    const char *(*thread_state)(void);
    _Atomic(const char *) *finalizing_state; /* of the thread that shuts Python down */
    int (*is_finalizing)(void);
    _Atomic(destructor *) *code_destructor;
    destructor *original_destructor;
} interpreter;

static interpreter python;

/* Python gives the address of freed code to new code, and nothing in the object need differ but
 * its contents. So each free is counted under its address, and the count is part of a frame's key.
 * Addresses that share a count cost each other a new look at their code, and nothing worse. */
static _Atomic uint32_t generations[GENERATIONS];

PROFI_INLINE _Atomic uint32_t *generation_of(const void *code)
{
    return &generations[(uintptr_t)code / OBJECT_ALIGNMENT % GENERATIONS];
}

/* The library is never unloaded, so this stays in place for the life of the process. */
static void free_code(void *code)
{
    atomic_fetch_add_explicit(generation_of(code), 1, memory_order_relaxed);
    python.original_destructor(code);
}

static bool find_function(void *function, const char *name, const char *earlier_name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    if (!found && earlier_name)
        found = dlsym(RTLD_DEFAULT, earlier_name);
    memcpy(function, &found, sizeof found);
    return found != NULL;
}

/* From 3.13, the runtime begins with a table of its own offsets. */
static bool agrees_with_runtime(const profi_python_layout *layout, const char *table)
{
    if (!*layout->published)
        return true;
    const uint64_t expected[] = {layout->frame,    layout->previous, layout->code,
                                 layout->position, layout->owner,    layout->file,
                                 layout->function, layout->lines,    layout->first_line};
    bool agrees = !memcmp(table, "xdebugpy", strlen("xdebugpy"));
    for (size_t i = 0; agrees && i < PROFI_COUNT(expected); i++)
        agrees = profi_word_at(table, layout->published[i]) == expected[i];
    return agrees;
}

/* Takes only final releases, such as "3.12.4" and "3.12.4+", since layouts change until then. */
static const profi_python_layout *layout_of(const char *version)
{
    size_t digits = strspn(version, "0123456789.");
    for (size_t i = 0; i < PROFI_COUNT(layouts); i++)
        if (!strncmp(version, "3.", 2) && strtol(version + 2, NULL, 10) == layouts[i].minor &&
            strchr("+ ", version[digits]) && sizeof(void *) == sizeof(uint64_t))
            return &layouts[i];
    return NULL;
}

/* A build whose objects have a longer header has something else in place of the size of code. */
static bool examine(const profi_python_layout *layout, interpreter *found)
{
    char *code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    if (!code_type || profi_word_at(code_type, TYPE_BASIC_SIZE) != layout->code_size)
        return false;
    found->layout = *layout;
    found->code_destructor = (void *)(code_type + TYPE_DESTRUCTOR);
    char *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    if (!runtime || !agrees_with_runtime(layout, runtime))
        return false;
    found->finalizing_state =
        (void *)(runtime + (*layout->published ? profi_word_at(runtime, PUBLISHED_FINALIZING)
                                               : layout->finalizing));
    return find_function(&found->is_finalizing, "Py_IsFinalizing", "_Py_IsFinalizing") &&
           find_function(&found->thread_state, "PyGILState_GetThisThreadState", NULL);
}

static void adopt(const interpreter *found)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool adopted;
    if (atomic_load(&adopted)) /* so that a forked child never needs the lock */
        return;
    pthread_mutex_lock(&lock);
    if (!atomic_load(&adopted)) {
        python = *found;
        python.original_destructor = atomic_load(python.code_destructor);
        atomic_store(python.code_destructor, free_code);
        atomic_store(&adopted, true);
    }
    pthread_mutex_unlock(&lock);
}

bool profi_python_load(char *reason, size_t size)
{
    const char *(*get_version)(void);
    if (!find_function(&get_version, "Py_GetVersion", NULL)) {
        snprintf(reason, size, PROFI_NO_PYTHON);
        return false;
    }
    const char *version = get_version();
    int length = (int)strcspn(version, " ");
    const profi_python_layout *layout = layout_of(version);
    interpreter found = {0};
    if (!layout) {
        snprintf(reason, size,
                 "Python %.*s is not supported; stacks need a release of 3.10 to 3.14", length,
                 version);
    } else if (!examine(layout, &found)) {
        snprintf(
            reason, size,
            "this build of Python %.*s is not supported; stacks need a usual one, with the GIL",
            length, version);
    } else {
        adopt(&found);
        snprintf(reason, size, "Python %.*s", length, version);
    }
    return found.thread_state != NULL;
}

uintptr_t profi_python_address(void)
{
    return (uintptr_t)python.thread_state;
}

/* As Python shuts down, it frees the states of other threads, though not their frames. So a word of
 * the state counts only if the shutdown had not begun after it was read, or is this thread's. */
PROFI_INLINE bool is_alive(const char *state)
{
#ifndef __SANITIZE_THREAD__ /* which has no fences, and cannot be loaded into Python */
    atomic_thread_fence(memory_order_acquire);
#endif
    return PROFI_LIKELY(!python.is_finalizing()) || atomic_load(python.finalizing_state) == state;
}

PROFI_INLINE const char *innermost_frame(void)
{
    const profi_python_layout *layout = &python.layout;
    const char *state = python.thread_state();
    if (!state || !is_alive(state))
        return NULL;
    const char *found = profi_pointer_at(state, layout->c_frame ? layout->c_frame : layout->frame);
    if (!found || !is_alive(state))
        return NULL;
    return layout->c_frame ? profi_pointer_at(found, layout->frame) : found;
}

PROFI_INLINE uint64_t add_frame(uint64_t key, const profi_python_layout *layout, const char *frame)
{
    const char *code = profi_pointer_at(frame, layout->code);
    uint64_t generation = atomic_load_explicit(generation_of(code), memory_order_relaxed);
    /* The low half of the position tells the instructions of one code object apart. */
    uint32_t position = (uint32_t)profi_word_at(frame, layout->position);
    return profi_key_add_frame(key, generation << 32 | position, (uintptr_t)code);
}

uint64_t profi_python_read(profi_python_frames *frames)
{
    /* If another tool has replaced the destructor, frees may go uncounted, so no key may repeat. */
    static _Atomic uint64_t unguarded_reads;
    bool guarded = atomic_load_explicit(python.code_destructor, memory_order_relaxed) == free_code;
    uint64_t key = frames->salt =
        PROFI_LIKELY(guarded) ? 0 : profi_key_add(0, atomic_fetch_add(&unguarded_reads, 1), 0);

    const profi_python_layout layout = python.layout;
    const char *frame = frames->innermost = innermost_frame();
    for (size_t left = MOST_RAW_FRAMES; frame && left; left--) {
        key = add_frame(key, &layout, frame);
        frame = profi_pointer_at(frame, layout.previous);
    }
    /* The last step also keeps the key of a stack of one frame apart from that frame's. */
    return profi_key_add(key, frame != NULL, 0);
}

static const profi_site *add_site(profi_stack_table *table, const char *code, uint32_t line)
{
    const profi_python_layout *layout = &python.layout;
    profi_site site = {
        .line = line,
        .file = profi_python_name(table, layout, profi_pointer_at(code, layout->file)),
        .function = profi_python_name(table, layout, profi_pointer_at(code, layout->function))};
    if (!site.file || !site.function)
        return NULL;
    site.installed = profi_file_is_installed(site.file->text);
    return profi_stack_table_site(table, &site);
}

/* Returns false for a frame that Python's own tracebacks leave out. */
static bool find_site(profi_stack_table *table, const char *frame, uint64_t salt,
                      const profi_site **site)
{
    const profi_python_layout *layout = &python.layout;
    if (layout->owner && frame[layout->owner] >= FIRST_HIDDEN_OWNER)
        return false;
    uint64_t key = add_frame(salt, layout, frame);
    if ((*site = profi_stack_table_recall(table, key)))
        return true;
    uint32_t line = profi_python_line(layout, frame);
    if (!line) /* the compiler made this code, as it does for the end of an __init__ */
        return false;
    if ((*site = add_site(table, profi_python_code_of(layout, frame), line)))
        profi_stack_table_remember(table, key, *site);
    else
        profi_names_fold(table->names);
    return true;
}

void profi_python_list_sites(profi_stack_table *table, const profi_python_frames *frames,
                             profi_site_list *sites)
{
    size_t most = sites->count + PROFI_MOST_FRAMES;
    const char *frame = frames->innermost;
    for (size_t left = MOST_RAW_FRAMES; frame && left; left--) {
        const profi_site *site;
        if (find_site(table, frame, frames->salt, &site)) {
            if (sites->count == most)
                break;
            sites->items[sites->count++] = site;
        }
        frame = profi_pointer_at(frame, python.layout.previous);
    }
    if (frame)
        sites->items[sites->count++] = NULL;
}
