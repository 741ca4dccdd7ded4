/* What the CUDA driver and NVTX call in a program that `gpuprof run` has started. The few parts of
 * NVTX's interface that this needs are written out, so that it works in a host-only build too. */
#include "core/names.h"
#include "runtime/api.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define EXPORTED __attribute__((visibility("default")))
#define NO_NAME "(unnamed)"

EXPORTED int InitializeInjection(void);
EXPORTED int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id));

typedef void (*any_function)(void);

typedef struct {
    size_t size;
    int (*module_table)(int module, any_function ***slots, unsigned *last_slot);
} nvtx_callbacks;

typedef struct {
    uint16_t version, size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
} nvtx_attributes;

enum {
    CALLBACKS_TABLE = 1,
    CORE_MODULE = 1,
    DOMAIN_MODULE = 5,
    ASCII_MESSAGE = 1,
    WIDE_MESSAGE = 2,
    REGISTERED_MESSAGE = 3
};

/* ---- The names of ranges ---- */

#define DIGITS "0123456789"

/* Appends to a vector of bytes, and ends it with a NUL that the count leaves out. */
static bool append(profi_vector *text, const char *more, size_t length)
{
    if (!profi_vector_reserve(text, 1, text->count + length + 1))
        return false;
    char *end = mempcpy((char *)text->items + text->count, more, length);
    *end = '\0';
    text->count += length;
    return true;
}

/* Appends as UTF-8. wcstombs() would follow the host's locale instead. */
static bool append_wide(profi_vector *text, const wchar_t *more)
{
    bool fits = append(text, "", 0);
    for (; *more && fits && text->count <= PROF_MAX_NAME_BYTES; more++) {
        uint32_t point = (uint32_t)*more > 0x10ffff ? 0xfffd : (uint32_t)*more;
        size_t length = 1 + (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        char bytes[4];
        for (size_t i = length - 1; i; i--, point >>= 6)
            bytes[i] = (char)(0x80 | (point & 0x3f));
        bytes[0] = (char)(length == 1 ? point : 0xf00U >> length | point);
        fits = append(text, bytes, length);
    }
    return fits;
}

/* Returns the length of the ", KEY = VALUE" at `at` if its value is a running number, and else 0.
 */
static size_t running_field(const char *at)
{
    static const char *const keys[] = {
        ", seq = ", ", stashed seq = ", ", op_id = ", ", input_op_ids = "};
    for (size_t i = 0; i < PROFI_COUNT(keys); i++) {
        size_t key = strlen(keys[i]);
        if (strncmp(at, keys[i], key) != 0)
            continue;
        const char *close = at[key] == '[' ? strchr(at + key, ']') : NULL;
        size_t value = close ? (size_t)(close + 1 - (at + key)) : strspn(at + key, "-" DIGITS);
        return value ? key + value : 0;
    }
    return 0;
}

/* Removes the numbers that PyTorch puts in its ranges' names and that rise with each call, as in
 * "ProfilerStep#12" and ", seq = 7". */
static void strip_running_numbers(char *name)
{
    for (char *at = name; (at = strpbrk(at, ",#"));) {
        size_t length = 0;
        if (*at == ',')
            length = running_field(at);
        else if (at - name >= 4 && !strncmp(at - 4, "Step", 4) && strspn(at + 1, DIGITS))
            length = 1 + strspn(at + 1, DIGITS);
        if (length)
            memmove(at, at + length, strlen(at + length) + 1);
        else
            at++;
    }
}

/* ---- NVTX's calls ---- */

/* The handles of domains and strings are registered names. NULL is the default domain. */
typedef struct {
    const prof_name *domain;
    uint64_t popped_ticks; /* if it was popped under a range of another domain */
} pushed_range;

typedef struct {
    profi_vector name;
    profi_vector pushed; /* pushed_range */
} thread_state;

static pthread_key_t thread_key;

static void free_thread_state(void *state)
{
    profi_vector_free(&((thread_state *)state)->name);
    profi_vector_free(&((thread_state *)state)->pushed);
    free(state);
}

static thread_state *this_thread(void)
{
    thread_state *self = pthread_getspecific(thread_key);
    if (!self && (self = calloc(1, sizeof *self)) && pthread_setspecific(thread_key, self) != 0) {
        free(self);
        return NULL;
    }
    return self;
}

/* The text is valid until this thread's next call. Returns NULL without memory. */
static const char *text_of(const prof_name *domain, int type, const void *message)
{
    thread_state *self = this_thread();
    if (!self)
        return NULL;
    profi_vector *name = &self->name;
    name->count = 0;
    bool fits = !domain || (append(name, domain->text, domain->length) && append(name, ":", 1));
    const char *text = type == ASCII_MESSAGE && message ? message : "";
    if (type == REGISTERED_MESSAGE && message)
        text = ((const prof_name *)message)->text;
    fits = fits && (type == WIDE_MESSAGE && message
                        ? append_wide(name, message)
                        : append(name, text, strnlen(text, PROF_MAX_NAME_BYTES + 1)));
    return fits ? name->items : NULL;
}

static const char *region_name(const prof_name *domain, int type, const void *message)
{
    char *name = (char *)text_of(domain, type, message);
    if (name)
        strip_running_numbers(name);
    return name && !*name ? NO_NAME : name;
}

static const char *name_in(const prof_name *domain, const nvtx_attributes *attributes)
{
    bool whole = attributes && attributes->size >= sizeof *attributes;
    return region_name(domain, whole ? attributes->message_type : 0,
                       whole ? attributes->message : NULL);
}

static int depth_in(const thread_state *self, const prof_name *domain)
{
    const pushed_range *pushed = self->pushed.items;
    int depth = 0;
    for (size_t i = 0; i < self->pushed.count; i++)
        depth += pushed[i].domain == domain && !pushed[i].popped_ticks;
    return depth;
}

static int push(const prof_name *domain, const char *name)
{
    thread_state *self = this_thread();
    pushed_range *range = self ? profi_vector_push(&self->pushed, sizeof *range) : NULL;
    if (!range)
        return -1;
    *range = (pushed_range){domain, 0};
    prof_start(name, PROF_NO_STREAM);
    return self->pushed.count > PROF_MAX_DEPTH ? PROF_MAX_DEPTH : depth_in(self, domain) - 1;
}

/* NVTX keeps a stack for each domain, but a thread has only one stack of regions. If a range is
 * popped while another domain's is open inside it, its time is noted, and its region closes after
 * the inner one. */
static int domain_pop(const prof_name *domain)
{
    thread_state *self = this_thread();
    pushed_range *pushed = self ? self->pushed.items : NULL;
    size_t at = self ? self->pushed.count : 0;
    while (at && (pushed[at - 1].domain != domain || pushed[at - 1].popped_ticks))
        at--;
    if (!at)
        return -1;
    if (at < self->pushed.count) {
        profi_owner()->ticks_now(&pushed[at - 1].popped_ticks);
    } else {
        prof_stop();
        while (--self->pushed.count && pushed[self->pushed.count - 1].popped_ticks)
            profi_owner()->past_stop(pushed[self->pushed.count - 1].popped_ticks);
    }
    return self->pushed.count > PROF_MAX_DEPTH ? PROF_MAX_DEPTH : depth_in(self, domain);
}

static void mark(const char *name)
{
    prof_start(name, PROF_NO_STREAM);
    prof_stop();
}

static uint64_t start_range(const char *name)
{
    uint64_t id;
    profi_owner()->range_start(name, &id);
    return id;
}

static const prof_name *handle_for(int type, const void *text)
{
    const prof_name *handle;
    prof_name_register(text_of(NULL, type, text), &handle);
    return handle;
}

/* clang-format off */
static void domain_mark(const prof_name *domain, const nvtx_attributes *about) { mark(name_in(domain, about)); }
static void mark_ex(const nvtx_attributes *about) { domain_mark(NULL, about); }
static void mark_ascii(const char *text) { mark(region_name(NULL, ASCII_MESSAGE, text)); }
static void mark_wide(const wchar_t *text) { mark(region_name(NULL, WIDE_MESSAGE, text)); }

static uint64_t domain_start(const prof_name *domain, const nvtx_attributes *about) { return start_range(name_in(domain, about)); }
static uint64_t start_ex(const nvtx_attributes *about) { return domain_start(NULL, about); }
static uint64_t start_ascii(const char *text) { return start_range(region_name(NULL, ASCII_MESSAGE, text)); }
static uint64_t start_wide(const wchar_t *text) { return start_range(region_name(NULL, WIDE_MESSAGE, text)); }
static void end_range(uint64_t id) { profi_owner()->range_end(id); }
static void domain_end(const prof_name *domain, uint64_t id) { (void)domain; end_range(id); }

static int domain_push(const prof_name *domain, const nvtx_attributes *about) { return push(domain, name_in(domain, about)); }
static int push_ex(const nvtx_attributes *about) { return domain_push(NULL, about); }
static int push_ascii(const char *text) { return push(NULL, region_name(NULL, ASCII_MESSAGE, text)); }
static int push_wide(const wchar_t *text) { return push(NULL, region_name(NULL, WIDE_MESSAGE, text)); }
static int pop(void) { return domain_pop(NULL); }

static const prof_name *create_ascii(const char *text) { return handle_for(ASCII_MESSAGE, text); }
static const prof_name *create_wide(const wchar_t *text) { return handle_for(WIDE_MESSAGE, text); }
static const prof_name *register_ascii(const prof_name *domain, const char *text) { (void)domain; return create_ascii(text); }
static const prof_name *register_wide(const prof_name *domain, const wchar_t *text) { (void)domain; return create_wide(text); }

#define ANY(function) ((any_function)(function))
static const any_function core_functions[] = {
    [1] = ANY(mark_ex), ANY(mark_ascii), ANY(mark_wide),
    ANY(start_ex), ANY(start_ascii), ANY(start_wide), ANY(end_range),
    ANY(push_ex), ANY(push_ascii), ANY(push_wide), ANY(pop),
};
static const any_function domain_functions[] = {
    [1] = ANY(domain_mark), ANY(domain_start), ANY(domain_end), ANY(domain_push), ANY(domain_pop),
    [10] = ANY(register_ascii), ANY(register_wide), ANY(create_ascii), ANY(create_wide),
};
/* clang-format on */

static void install(const nvtx_callbacks *callbacks, int module, const any_function *functions,
                    size_t count)
{
    any_function **slots;
    unsigned last_slot;
    if (!callbacks->module_table(module, &slots, &last_slot))
        return;
    for (size_t i = 1; i < count && i <= last_slot; i++)
        if (functions[i] && slots[i])
            *slots[i] = functions[i];
}

static bool have_key;

static void create_key(void)
{
    have_key = pthread_key_create(&thread_key, free_thread_state) == 0;
}

/* Called once by each module that uses NVTX. */
int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool started;
    pthread_once(&once, create_key);
    const nvtx_callbacks *callbacks = export_table(CALLBACKS_TABLE);
    if (!have_key || !callbacks || callbacks->size < sizeof *callbacks)
        return 0;
    if (!atomic_load(&started))
        profi_owner()->inject(false);
    atomic_store(&started, true);
    install(callbacks, CORE_MODULE, core_functions, PROFI_COUNT(core_functions));
    install(callbacks, DOMAIN_MODULE, domain_functions, PROFI_COUNT(domain_functions));
    return 1;
}

int InitializeInjection(void)
{
    profi_owner()->inject(true);
    return 1;
}
