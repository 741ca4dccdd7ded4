/* What the CUDA driver and NVTX call in a program that `gpuprof run` has started. */
#include "core/names.h"
#include "inject/nccl.h"
#include "inject/running_numbers.h"
#include "inject/schemas.h"
#include "runtime/api.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define EXPORTED __attribute__((visibility("default")))
#define NO_NAME "(unnamed)"
/* A name that is cut to this length is still too long, and so is refused. */
#define ANY_LENGTH (PROF_MAX_NAME_BYTES + 1)

EXPORTED int InitializeInjection(void);
EXPORTED int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id));
EXPORTED int InitializeInjectionNvtxExtension(const profi_nvtx_extension *extension);

enum {
    CALLBACKS_TABLE = 1,
    CORE_MODULE = 1,
    DRIVER_MODULE = 2,
    RUNTIME_MODULE = 4,
    DOMAIN_MODULE = 5,
    PAYLOAD_EXTENSION = 2
};

/* A domain's handle is its registered name. NULL is the default domain. */
typedef struct {
    const prof_name *domain;
    uint64_t number;
} pushed_range;

typedef struct {
    profi_vector name;
    profi_vector pushed; /* pushed_range */
    uint64_t pushes;
    const profi_api *owner; /* kept here to save a call */
    profi_nccl_group nccl;
} thread_state;

static PROFI_THREAD_LOCAL thread_state *own_state;
static pthread_key_t thread_key; /* frees it when the thread ends */
static _Atomic(const prof_name *) nccl_domain;

static void free_thread_state(void *state)
{
    profi_vector_free(&((thread_state *)state)->name);
    profi_vector_free(&((thread_state *)state)->pushed);
    free(state);
    own_state = NULL;
}

static PROFI_NOINLINE thread_state *create_thread_state(void)
{
    PROFI_KEEP_ERRNO();
    thread_state *self = calloc(1, sizeof *self);
    if (self && pthread_setspecific(thread_key, self) == 0) {
        self->owner = profi_owner();
        return own_state = self;
    }
    free(self);
    return NULL;
}

static thread_state *this_thread(void)
{
    return PROFI_LIKELY(own_state) ? own_state : create_thread_state();
}

static PROFI_NOINLINE bool grow(profi_vector *vector, size_t size, size_t count)
{
    PROFI_KEEP_ERRNO();
    return profi_vector_reserve(vector, size, count);
}

static bool has_room(profi_vector *vector, size_t size, size_t count)
{
    return PROFI_LIKELY(count <= vector->capacity) || grow(vector, size, count);
}

/* ---- The names of ranges ---- */

/* Appends to a vector of bytes, and ends it with a NUL that the count leaves out. */
static bool append(profi_vector *text, const char *more, size_t length)
{
    if (!has_room(text, 1, text->count + length + 1))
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

/* The domain, and the message without its running numbers. The text is valid until this thread's
 * next call. Returns NULL without memory. */
static const char *text_of(const prof_name *domain, profi_nvtx_message message, size_t most_bytes)
{
    thread_state *self = this_thread();
    if (!self)
        return NULL;
    profi_vector *name = &self->name;
    name->count = 0;
    if (domain && !(append(name, domain->text, domain->length) && append(name, ":", 1)))
        return NULL;
    size_t start = name->count;
    int32_t type = message.text ? message.type : PROFI_NO_MESSAGE;
    const char *text = type == PROFI_ASCII_MESSAGE        ? message.text
                       : type == PROFI_REGISTERED_MESSAGE ? ((const prof_name *)message.text)->text
                                                          : "";
    if (type == PROFI_WIDE_MESSAGE ? !append_wide(name, message.text)
                                   : !append(name, text, strnlen(text, most_bytes)))
        return NULL;
    char *own = (char *)name->items + start;
    profi_strip_running_numbers(own);
    name->count = start;
    return *own || append(name, NO_NAME, strlen(NO_NAME)) ? name->items : NULL;
}

static const char *ascii(const char *text)
{
    return text_of(NULL, (profi_nvtx_message){PROFI_ASCII_MESSAGE, text}, ANY_LENGTH);
}

static const char *wide(const wchar_t *text)
{
    return text_of(NULL, (profi_nvtx_message){PROFI_WIDE_MESSAGE, text}, ANY_LENGTH);
}

static const char *payload_name(const prof_name *domain, const profi_nvtx_payload *payloads,
                                size_t count)
{
    size_t most_bytes = ANY_LENGTH;
    profi_nvtx_message message = profi_schema_message(domain, payloads, count, &most_bytes);
    return text_of(domain, message, most_bytes);
}

static bool is_whole(const profi_nvtx_event *event)
{
    return event && event->size >= sizeof *event;
}

static const profi_nvtx_payload *payload_of(const profi_nvtx_event *event)
{
    return is_whole(event) && event->payload_type == PROFI_EXTENDED_PAYLOAD ? event->payload : NULL;
}

static const char *event_name(const prof_name *domain, const profi_nvtx_event *event)
{
    if (is_whole(event) && event->message.type)
        return text_of(domain, event->message, ANY_LENGTH);
    return payload_name(domain, payload_of(event), payload_of(event) ? event->payload_count : 0);
}

/* ---- Pushes and pops ---- */

static int depth_in(const thread_state *self, const prof_name *domain)
{
    const pushed_range *pushed = self->pushed.items;
    int depth = 0;
    for (size_t i = 0; i < self->pushed.count; i++)
        depth += pushed[i].domain == domain;
    return depth;
}

static int push(const prof_name *domain, const char *name)
{
    thread_state *self = this_thread();
    if (!self || !has_room(&self->pushed, sizeof(pushed_range), self->pushed.count + 1))
        return -1;
    ((pushed_range *)self->pushed.items)[self->pushed.count++] =
        (pushed_range){domain, ++self->pushes};
    self->owner->range_push(name, self->pushes);
    return self->pushed.count > PROF_MAX_DEPTH ? PROF_MAX_DEPTH : depth_in(self, domain) - 1;
}

static int domain_pop(const prof_name *domain)
{
    thread_state *self = this_thread();
    const pushed_range *pushed = self ? self->pushed.items : NULL;
    size_t at = self ? self->pushed.count : 0;
    while (at && pushed[at - 1].domain != domain)
        at--;
    if (!at)
        return -1;
    self->owner->range_pop(pushed[at - 1].number);
    if (at < self->pushed.count)
        profi_vector_remove(&self->pushed, sizeof *pushed, at - 1);
    else
        self->pushed.count--;
    return self->pushed.count > PROF_MAX_DEPTH ? PROF_MAX_DEPTH : depth_in(self, domain);
}

static bool is_nccl(const prof_name *domain)
{
    return domain && domain == atomic_load_explicit(&nccl_domain, memory_order_relaxed);
}

static int domain_push(const prof_name *domain, const profi_nvtx_event *event)
{
    const char *name = event_name(domain, event);
    int depth = push(domain, name);
    if (is_nccl(domain) && name && depth >= 0) {
        PROFI_KEEP_ERRNO();
        profi_nccl_on_push(&this_thread()->nccl, name + domain->length + 1, payload_of(event));
    }
    return depth;
}

static int pop_payload(const prof_name *domain, const profi_nvtx_payload *payloads, size_t count)
{
    if (is_nccl(domain) && count)
        profi_nccl_on_pop(payloads);
    return domain_pop(domain);
}

/* ---- The other calls ---- */

static void mark(const char *name)
{
    prof_start(name, PROF_NO_STREAM);
    prof_stop();
}

static uint64_t start_range(const char *name)
{
    PROFI_KEEP_ERRNO();
    uint64_t id;
    profi_owner()->range_start(name, &id);
    return id;
}

static void end_range(uint64_t id)
{
    PROFI_KEEP_ERRNO();
    profi_owner()->range_end(id);
}

static const prof_name *handle_for(const char *text)
{
    const prof_name *handle;
    prof_name_register(text, &handle);
    return handle;
}

static const prof_name *create_domain(const char *text)
{
    const prof_name *domain = handle_for(text);
    if (domain && !strcmp(domain->text, "NCCL"))
        atomic_store(&nccl_domain, domain);
    return domain;
}

static void title_thread(uint32_t thread, const char *text)
{
    PROFI_KEEP_ERRNO();
    profi_owner()->title_thread(thread, text);
}

static void title_stream(prof_stream stream, const char *text)
{
    PROFI_KEEP_ERRNO();
    profi_owner()->title_stream(stream, text);
}

static uint64_t register_schema(const prof_name *domain, const profi_nvtx_schema *schema)
{
    PROFI_KEEP_ERRNO();
    return profi_schema_register(domain, schema);
}

/* clang-format off */
static void domain_mark(const prof_name *domain, const profi_nvtx_event *event) { mark(event_name(domain, event)); }
static void mark_ex(const profi_nvtx_event *event) { domain_mark(NULL, event); }
static void mark_ascii(const char *text) { mark(ascii(text)); }
static void mark_wide(const wchar_t *text) { mark(wide(text)); }
static void mark_payload(const prof_name *domain, const profi_nvtx_payload *all, size_t count) { mark(payload_name(domain, all, count)); }

static uint64_t domain_start(const prof_name *domain, const profi_nvtx_event *event) { return start_range(event_name(domain, event)); }
static uint64_t start_ex(const profi_nvtx_event *event) { return domain_start(NULL, event); }
static uint64_t start_ascii(const char *text) { return start_range(ascii(text)); }
static uint64_t start_wide(const wchar_t *text) { return start_range(wide(text)); }
static uint64_t start_payload(const prof_name *domain, const profi_nvtx_payload *all, size_t count) { return start_range(payload_name(domain, all, count)); }
static void domain_end(const prof_name *domain, uint64_t id) { (void)domain; end_range(id); }
static void end_payload(const prof_name *domain, uint64_t id, const profi_nvtx_payload *all, size_t count) { (void)all; (void)count; domain_end(domain, id); }

static int push_ex(const profi_nvtx_event *event) { return domain_push(NULL, event); }
static int push_ascii(const char *text) { return push(NULL, ascii(text)); }
static int push_wide(const wchar_t *text) { return push(NULL, wide(text)); }
static int push_payload(const prof_name *domain, const profi_nvtx_payload *all, size_t count) { return push(domain, payload_name(domain, all, count)); }
static int pop(void) { return domain_pop(NULL); }

static const prof_name *create_ascii(const char *text) { return create_domain(ascii(text)); }
static const prof_name *create_wide(const wchar_t *text) { return create_domain(wide(text)); }
static const prof_name *register_ascii(const prof_name *domain, const char *text) { (void)domain; return handle_for(ascii(text)); }
static const prof_name *register_wide(const prof_name *domain, const wchar_t *text) { (void)domain; return handle_for(wide(text)); }
static uint8_t is_enabled(const prof_name *domain) { (void)domain; return 1; }

static void title_thread_wide(uint32_t thread, const wchar_t *text) { title_thread(thread, wide(text)); }
static void title_stream_wide(prof_stream stream, const wchar_t *text) { title_stream(stream, wide(text)); }

#define ANY(function) ((profi_any_function)(function))
static const profi_any_function core_functions[] = {
    [1] = ANY(mark_ex), ANY(mark_ascii), ANY(mark_wide),
    ANY(start_ex), ANY(start_ascii), ANY(start_wide), ANY(end_range),
    ANY(push_ex), ANY(push_ascii), ANY(push_wide), ANY(pop),
    [14] = ANY(title_thread), ANY(title_thread_wide),
};
static const profi_any_function driver_functions[] = {[5] = ANY(title_stream), ANY(title_stream_wide)};
static const profi_any_function runtime_functions[] = {[3] = ANY(title_stream), ANY(title_stream_wide)};
static const profi_any_function domain_functions[] = {
    [1] = ANY(domain_mark), ANY(domain_start), ANY(domain_end), ANY(domain_push), ANY(domain_pop),
    [10] = ANY(register_ascii), ANY(register_wide), ANY(create_ascii), ANY(create_wide),
};
static const profi_any_function payload_functions[] = {
    [0] = ANY(register_schema),
    [2] = ANY(mark_payload), ANY(push_payload), ANY(pop_payload), ANY(start_payload), ANY(end_payload),
    ANY(is_enabled),
};
/* clang-format on */

/* ---- Attaching ---- */

static void install(const profi_nvtx_callbacks *callbacks, int module,
                    const profi_any_function *functions, size_t count)
{
    profi_any_function **slots;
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

static bool can_record(void)
{
    static atomic_bool has_said;
    if (!profi_owner() && !atomic_exchange(&has_said, true))
        fputs("gpuprof: a statically linked program cannot be profiled by injection; link it "
              "dynamically\n",
              stderr);
    return profi_owner() != NULL;
}

static bool begin_nvtx(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool started;
    if (!can_record())
        return false;
    pthread_once(&once, create_key);
    if (have_key && !atomic_load(&started))
        profi_owner()->inject(false);
    atomic_store(&started, true);
    return have_key;
}

/* Called once by each module that uses NVTX. */
int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id))
{
    PROFI_KEEP_ERRNO();
    const profi_nvtx_callbacks *callbacks = export_table(CALLBACKS_TABLE);
    if (!callbacks || callbacks->size < sizeof *callbacks || !begin_nvtx())
        return 0;
    install(callbacks, CORE_MODULE, core_functions, PROFI_COUNT(core_functions));
    install(callbacks, DRIVER_MODULE, driver_functions, PROFI_COUNT(driver_functions));
    install(callbacks, RUNTIME_MODULE, runtime_functions, PROFI_COUNT(runtime_functions));
    install(callbacks, DOMAIN_MODULE, domain_functions, PROFI_COUNT(domain_functions));
    return 1;
}

/* Called once by each module for each extension that it uses. NVTX ignores the calls whose slots
 * are left empty. */
int InitializeInjectionNvtxExtension(const profi_nvtx_extension *extension)
{
    PROFI_KEEP_ERRNO();
    if (extension->size < sizeof *extension || !begin_nvtx())
        return 0;
    /* NCCL has version 0x0103 of the payloads, and CUDA 13 has 0x0104. These calls are alike in
     * both. */
    if (extension->module != PAYLOAD_EXTENSION || extension->compatibility < 0x0103 ||
        extension->compatibility >> 8 != 1 || !extension->segment_count)
        return 1;
    const profi_nvtx_segment *segment = extension->segments;
    for (size_t i = 0; i < PROFI_MIN(segment->slot_count, PROFI_COUNT(payload_functions)); i++)
        if (payload_functions[i])
            segment->slots[i] = (intptr_t)payload_functions[i];
    return 1;
}

int InitializeInjection(void)
{
    PROFI_KEEP_ERRNO();
    if (can_record())
        profi_owner()->inject(true);
    return 1;
}
