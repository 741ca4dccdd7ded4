#include "record/native.h"

#include "record/binaries.h"
#include "record/unwinder.h"

/* The stack begins with a run of our own frames, and then a run of CUPTI's. */
#define OWN_BINARIES 2

static _Atomic(profi_unwinder *) best_unwinder = profi_unwind_slowly;

bool profi_native_load(char *reason, size_t size)
{
    bool lacks;
    profi_binaries_load();
    atomic_store(&best_unwinder, profi_unwinder_load(reason, size, &lacks));
    return !lacks;
}

static bool holds(const profi_binary *binary, uintptr_t address)
{
    return address - binary->start < binary->end - binary->start;
}

/* The unwinder has seen the frames past the end too, so their binaries must be known. */
static void note_binaries(const profi_native_frames *frames, size_t count)
{
    const profi_binary *binary = NULL;
    bool failed = false;
    for (size_t at = frames->end; at < count; at++)
        if (!binary || !holds(binary, (uintptr_t)frames->addresses[at]))
            binary = profi_binary_at((uintptr_t)frames->addresses[at], &failed);
}

/* Finds the program's own frames among the addresses, and adds them to the key. */
PROFI_INLINE uint64_t scan(profi_native_frames *frames, size_t count, uintptr_t stop, uint64_t key)
{
    uint64_t identity = 0;
    uintptr_t start = 0, size = 0;
    size_t binaries = 0, at = 0;
    bool failed = false;
    frames->first = count;
    for (; at < count; at++) {
        uintptr_t address = (uintptr_t)frames->addresses[at];
        if (address - start >= size) {
            const profi_binary *binary = profi_binary_at(address, &failed);
            if (failed || (binary && holds(binary, stop)))
                break;
            identity = (uintptr_t)binary;
            start = binary ? binary->start : 0;
            size = binary ? binary->end - start : 0;
            if (binaries++ == OWN_BINARIES)
                frames->first = at;
        }
        key = profi_key_add_frame(key, address, identity);
    }
    frames->end = at;
    frames->is_cut = failed || at == PROFI_COUNT(frames->addresses);
    return profi_key_add(key, frames->is_cut, 0);
}

/* libunwind never forgets the shape of the frame at an address, and can crash if other code comes
 * to lie there. So it is used only while all the code that it has seen is in place. */
uint64_t profi_native_read(profi_native_frames *frames, uint64_t key, uintptr_t stop)
{
    profi_unwinder *unwind = atomic_load_explicit(&best_unwinder, memory_order_relaxed);
    if (unwind != profi_unwind_slowly)
        profi_binaries_look_for_unloads();
    for (;;) {
        unwind = profi_binaries_are_stable() ? unwind : profi_unwind_slowly;
        int found = unwind(frames->addresses, PROFI_COUNT(frames->addresses));
        size_t count = (size_t)PROFI_MAX(found, 0);
        uint64_t whole_key = scan(frames, count, stop, key);
        if (unwind == profi_unwind_slowly)
            return whole_key;
        note_binaries(frames, count);
        if (PROFI_LIKELY(profi_binaries_are_stable()))
            return whole_key;
    }
}

static const profi_site *add_site(profi_stack_table *table, const profi_binary *binary,
                                  uintptr_t address)
{
    char id[2 * PROFI_MOST_BUILD_ID_BYTES];
    for (size_t i = 0; i < 2 * binary->id_bytes; i++)
        id[i] = "0123456789abcdef"[binary->id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    profi_site site = {.file = profi_stack_table_name(table, binary->path, strlen(binary->path)),
                       .build_id = binary->id_bytes
                                       ? profi_stack_table_name(table, id, 2 * binary->id_bytes)
                                       : NULL,
                       .offset = address - binary->bias,
                       .installed = binary->installed};
    return site.file && (site.build_id || !binary->id_bytes) ? profi_stack_table_site(table, &site)
                                                             : NULL;
}

void profi_native_list_sites(profi_stack_table *table, const profi_native_frames *frames,
                             profi_site_list *sites)
{
    bool is_cut = frames->is_cut;
    const profi_binary *binary = NULL;
    for (size_t at = frames->first; at < frames->end; at++) {
        uintptr_t address = (uintptr_t)frames->addresses[at];
        if (!binary || !holds(binary, address))
            binary = profi_binary_at(address, &is_cut);
        if (!binary || binary->hidden)
            continue;
        if (sites->count == PROFI_MOST_FRAMES) {
            is_cut = true;
            break;
        }
        uint64_t key = profi_key_add(0, address, (uintptr_t)binary);
        const profi_site *site = profi_stack_table_recall(table, key);
        if (!site && (site = add_site(table, binary, address)))
            profi_stack_table_remember(table, key, site);
        if (!site)
            profi_names_fold(table->names);
        sites->items[sites->count++] = site;
    }
    if (is_cut)
        sites->items[sites->count++] = NULL;
}
