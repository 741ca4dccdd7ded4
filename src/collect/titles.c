#include "collect/titles.h"

#include "core/annotations.h"

/* Later titles are given out once, but not repeated. */
#define MOST_REPEATED 1024

static void give_out(const profi_collector *collector, const profi_sink *sinks, uint64_t key,
                     const prof_name *text)
{
    profi_title title = {
        {PROFI_KIND_TITLE, collector->clock.latest.ns}, text, (uint32_t)key, (uint8_t)(key >> 32)};
    PROFI_EMIT(sinks, note, &title.note);
}

static void set_title(profi_collector *collector, uint64_t key, const prof_name *text)
{
    if (collector->titles.count < MOST_REPEATED || profi_map_get(&collector->titles, key))
        profi_map_put(&collector->titles, key, (void *)text);
    give_out(collector, &collector->sink, key, text);
}

void profi_on_title(profi_collector *collector, profi_known_thread *thread,
                    const profi_entry *entry)
{
    (void)thread;
    set_title(collector, entry->value, profi_entry_subject(entry));
}

static void take_system_name(profi_collector *collector, uint64_t key, const char *name)
{
    const prof_name *text =
        *name ? profi_names_intern(&collector->recorder->names, name, strlen(name)) : NULL;
    if (text)
        set_title(collector, key, text);
}

void profi_titles_begin_thread(profi_collector *collector, const profi_log *log)
{
    uint64_t key = profi_map_key(PROFI_TITLE_OF_THREAD, log->thread);
    if (!profi_map_get(&collector->titles, key))
        take_system_name(collector, key, log->first_name);
}

void profi_titles_end_thread(profi_collector *collector, const profi_log *log)
{
    uint64_t key = profi_map_key(PROFI_TITLE_OF_THREAD, log->thread);
    const prof_name *title = profi_map_get(&collector->titles, key);
    if (!strcmp(title ? title->text : "", log->first_name) &&
        strcmp(log->first_name, log->last_name) != 0)
        take_system_name(collector, key, log->last_name);
    profi_map_remove(&collector->titles, key);
}

void profi_titles_repeat(const profi_collector *collector, size_t most, const profi_sink *sink)
{
    const profi_map_slot *slot;
    for (uint32_t cursor = 0; most-- && (slot = profi_map_next_slot(&collector->titles, &cursor));)
        give_out(collector, sink, slot->key, slot->value);
}
