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

/* Returns false if the stack passes through a binary that shares its addresses with another.
 * libunwind never forgets the shape of a frame, so it may have taken the other's. */
PROFI_INLINE bool scan(profi_native_frames *frames, size_t count, uintptr_t stop, uint64_t *key)
{
    uint64_t sum = *key, identity = 0;
    uintptr_t start = 0, size = 0;
    size_t binaries = 0, at = 0;
    bool trusted = true, failed = false;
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
            trusted &= !binary || !binary->shares_addresses;
            if (binaries++ == OWN_BINARIES)
                frames->first = at;
        }
        sum = profi_key_add_frame(sum, address, identity);
    }
    frames->end = at;
    frames->is_cut = failed || at == PROFI_COUNT(frames->addresses);
    *key = profi_key_add(sum, frames->is_cut, 0);
    return trusted;
}

uint64_t profi_native_read(profi_native_frames *frames, uint64_t key, uintptr_t stop)
{
    profi_unwinder *unwind = atomic_load_explicit(&best_unwinder, memory_order_relaxed);
    for (;; unwind = profi_unwind_slowly) {
        uint64_t sum = key;
        int count = unwind(frames->addresses, PROFI_COUNT(frames->addresses));
        if (PROFI_LIKELY(scan(frames, (size_t)PROFI_MAX(count, 0), stop, &sum)) ||
            unwind == profi_unwind_slowly)
            return sum;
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
