#include "record/binaries.h"

#include "core/stacks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define BUCKET_BITS 8
#define MOST_BINARIES 4096
#define FIRST_PAGE_BYTES 4096

/* What the loader knows of a binary. */
typedef struct {
    uintptr_t start, end, bias;
    const char *name; /* empty for the executable */
} mapping;

/* glibc's struct dl_find_object on 64-bit machines, which its headers lack before 2.35. */
typedef struct {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *link;
    uint64_t rest[8];
} found_object;

static _Atomic(int (*)(uintptr_t, found_object *)) find_object;
static _Atomic(profi_binary *) buckets[1 << BUCKET_BITS];
static _Atomic uint32_t binary_count;
static atomic_bool unstable, has_users_library;

/* Those that are never unloaded need no question to the loader. */
static _Atomic(const profi_binary *) permanent[4];

static int match_headers(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    mapping *wanted = context, found = {UINTPTR_MAX, 0, info->dlpi_addr, info->dlpi_name};
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        if (header->p_type != PT_LOAD)
            continue;
        found.start = PROFI_MIN(found.start, found.bias + header->p_vaddr - header->p_offset);
        found.end = PROFI_MAX(found.end, found.bias + header->p_vaddr + header->p_memsz);
    }
    if (wanted->start < found.start || wanted->start >= found.end)
        return 0;
    *wanted = found;
    return 1;
}

/* This takes the loader's lock. */
static bool search_mappings(uintptr_t address, mapping *found)
{
    *found = (mapping){.start = address};
    return dl_iterate_phdr(match_headers, found);
}

static bool find_mapping(uintptr_t address, mapping *found)
{
    int (*find)(uintptr_t, found_object *) =
        atomic_load_explicit(&find_object, memory_order_relaxed);
    if (!find)
        return search_mappings(address, found);
    found_object object;
    if (find(address, &object) != 0)
        return false;
    *found = (mapping){object.start, object.end, object.link->l_addr, object.link->l_name};
    return true;
}

static void take_build_id(profi_binary *binary, const ElfW(Phdr) * notes)
{
    size_t padding = notes->p_align == 8 ? 7 : 3;
    uintptr_t at = binary->bias + notes->p_vaddr, end = at + notes->p_memsz;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        uintptr_t contents = ((uintptr_t)(note + 1) + note->n_namesz + padding) & ~padding;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            !memcmp(note + 1, "GNU", sizeof "GNU") && note->n_descsz <= sizeof binary->id) {
            binary->loaded_id = (const uint8_t *)contents;
            binary->id_bytes = note->n_descsz;
            memcpy(binary->id, binary->loaded_id, binary->id_bytes);
        }
        at = (contents + note->n_descsz + padding) & ~padding;
    }
}

static int match_notes(struct dl_phdr_info *info, size_t size, void *context)
{
    profi_binary *binary = context;
    if (!match_headers(info, size, &(mapping){.start = binary->end - 1}))
        return 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_NOTE)
            take_build_id(binary, &info->dlpi_phdr[i]);
    return 1;
}

static bool has_name(const char *path, const char *const *beginnings)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    while (*beginnings && strncmp(name, *beginnings, strlen(*beginnings)) != 0)
        beginnings++;
    return *beginnings != NULL;
}

/* The path is made absolute now, since the program may change its folder. */
static bool name_binary(profi_binary *binary, const char *name)
{
    static const char *const hidden[] = {"libcuda.so", "libcudart.",    "libcudart-",
                                         "libcupti",   "libgpuprof.so", NULL};
    static const char *const interpreters[] = {"python3", "libpython3", NULL};
    binary->loaded_name = strdup(name);
    binary->path = realpath(*name ? name : "/proc/self/exe", NULL);
    if (!binary->path)
        binary->path = strdup(*name ? name : program_invocation_name);
    if (!binary->loaded_name || !binary->path)
        return false;
    binary->hidden = has_name(name, hidden);
    binary->installed =
        profi_file_is_installed(binary->path) || has_name(binary->path, interpreters);
    return true;
}

static bool have_same_id(const profi_binary *binary, const uint8_t *id)
{
    return !memcmp(binary->id, id, binary->id_bytes);
}

static void note_shared_addresses(const profi_binary *added)
{
    for (size_t i = 0; i < PROFI_COUNT(buckets); i++)
        for (const profi_binary *other = atomic_load(&buckets[i]); other; other = other->next)
            if (other->start < added->end && added->start < other->end &&
                (other->start != added->start || !have_same_id(other, added->id) ||
                 strcmp(other->loaded_name, added->loaded_name) != 0))
                unstable = true;
}

/* Two threads may each add the same binary, which does no harm. */
static PROFI_NOINLINE const profi_binary *add_binary(_Atomic(profi_binary *) *bucket,
                                                     const mapping *mapped)
{
    profi_binary *binary =
        atomic_load(&binary_count) < MOST_BINARIES ? calloc(1, sizeof *binary) : NULL;
    if (!binary)
        return NULL;
    *binary = (profi_binary){.start = mapped->start, .end = mapped->end, .bias = mapped->bias};
    if (!name_binary(binary, mapped->name)) {
        free(binary->loaded_name);
        free(binary->path);
        free(binary);
        return NULL;
    }
    dl_iterate_phdr(match_notes, binary);
    note_shared_addresses(binary);
    atomic_fetch_add(&binary_count, 1);
    binary->next = atomic_load(bucket);
    while (!atomic_compare_exchange_weak(bucket, &binary->next, binary))
        ;
    return binary;
}

/* Whatever binary now begins at that address has its first page mapped. */
static bool is_loaded(const profi_binary *binary, const mapping *mapped)
{
    if (binary->start != mapped->start || binary->end != mapped->end)
        return false;
    uintptr_t id_end = (uintptr_t)binary->loaded_id + binary->id_bytes;
    if (binary->loaded_id && id_end - binary->start <= FIRST_PAGE_BYTES)
        return have_same_id(binary, binary->loaded_id);
    return !strcmp(binary->loaded_name, mapped->name) &&
           (!binary->loaded_id || have_same_id(binary, binary->loaded_id));
}

static const profi_binary *find_binary(const mapping *mapped)
{
    _Atomic(profi_binary *) *bucket =
        &buckets[mapped->start * PROFI_GOLDEN_RATIO >> (64 - BUCKET_BITS)];
    const profi_binary *binary = atomic_load(bucket);
    while (binary && !is_loaded(binary, mapped))
        binary = binary->next;
    return binary ? binary : add_binary(bucket, mapped);
}

const profi_binary *profi_binary_at(uintptr_t address, bool *failed)
{
    const profi_binary *binary;
    for (size_t i = 0; i < PROFI_COUNT(permanent) && (binary = atomic_load(&permanent[i])); i++)
        if (address - binary->start < binary->end - binary->start)
            return binary;
    mapping mapped;
    if (!find_mapping(address, &mapped))
        return NULL;
    binary = find_binary(&mapped);
    if (!binary)
        unstable = *failed = true;
    else if (!binary->hidden && !binary->installed && !has_users_library)
        has_users_library = true;
    return binary;
}

bool profi_binaries_are_stable(void)
{
    return !unstable;
}

/* A child that was forked while another thread held the loader's lock could never load a library.
 * So forks wait for this lock, which is held around the loader's. */
static pthread_mutex_t asking_loader = PTHREAD_MUTEX_INITIALIZER;

static void begin_asking(void)
{
    pthread_mutex_lock(&asking_loader);
}

static void end_asking(void)
{
    pthread_mutex_unlock(&asking_loader);
}

static void guard_forks(void)
{
    pthread_atfork(begin_asking, end_asking, end_asking);
}

/* Without a build id, a binary cannot be told from another build of it. */
static int match_binary(struct dl_phdr_info *info, size_t size, void *context)
{
    const profi_binary *binary = context;
    mapping mapped = {.start = binary->end - 1};
    return match_headers(info, size, &mapped) && (binary->id_bytes || !*mapped.name) &&
           is_loaded(binary, &mapped);
}

/* Runs inside dl_iterate_phdr, whose lock keeps every binary in place. */
static int check_unloads(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    static uint64_t checked_unloads;
    for (size_t i = 0; info->dlpi_subs != checked_unloads && i < PROFI_COUNT(buckets); i++)
        for (profi_binary *binary = atomic_load(&buckets[i]); binary; binary = binary->next)
            if (!dl_iterate_phdr(match_binary, binary))
                unstable = true;
    checked_unloads = info->dlpi_subs;
    return 1;
}

void profi_binaries_look_for_unloads(void)
{
    if (!has_users_library || unstable)
        return;
    begin_asking();
    dl_iterate_phdr(check_unloads, NULL);
    end_asking();
}

/* Returns 0 unless the library is loaded already. It then stays loaded. */
static uintptr_t address_in(const char *library)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    const struct link_map *link = NULL;
    return handle && !dlinfo(handle, RTLD_DI_LINKMAP, &link) ? (uintptr_t)link->l_ld : 0;
}

void profi_binaries_load(void)
{
    void *symbol = dlsym(RTLD_DEFAULT, "_dl_find_object");
    int (*find)(uintptr_t, found_object *);
    memcpy(&find, &symbol, sizeof symbol);
    atomic_store(&find_object, find);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);

    const uintptr_t addresses[] = {getauxval(AT_ENTRY), (uintptr_t)profi_binary_at,
                                   address_in("libc.so.6"), address_in("libcuda.so.1")};
    size_t count = 0;
    mapping mapped;
    for (size_t i = 0; i < PROFI_COUNT(addresses); i++) {
        const profi_binary *binary =
            search_mappings(addresses[i], &mapped) ? find_binary(&mapped) : NULL;
        if (binary)
            atomic_store(&permanent[count++], binary);
    }
}
