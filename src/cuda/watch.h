/* What CUPTI's callbacks tell the code that records events, so that it need not ask the driver. */
#pragma once

#include "core/base.h"

/* Says whether something has happened since a mark was taken. Taking a mark makes the value odd,
 * and a touch writes only to an odd value, so a program that records no events pays one load. */
typedef struct {
    _Alignas(64) _Atomic uint64_t value;
} profi_watch;

/* Touched when any launch returns. */
extern PROFI_HIDDEN profi_watch profi_launch_watch;

/* Touched by each call that can bring a stream into a capture, make it wait, or end a context. */
extern PROFI_HIDDEN profi_watch profi_stream_watch;

/* Touched when a context is created, and by each call that can end one. */
extern PROFI_HIDDEN profi_watch profi_context_watch;

/* A mark is never 0. */
static inline uint64_t profi_watch_mark(profi_watch *watch)
{
    uint64_t value = atomic_load(&watch->value);
    return value & 1 ? value : atomic_fetch_or(&watch->value, 1) | 1;
}

static inline void profi_watch_touch(profi_watch *watch)
{
    if (PROFI_UNLIKELY(atomic_load(&watch->value) & 1))
        atomic_fetch_add(&watch->value, 1);
}

static inline bool profi_watch_is_untouched(profi_watch *watch, uint64_t mark)
{
    return atomic_load(&watch->value) == mark;
}

/* Says whether the callbacks that touch the watches are all on. */
void profi_watches_set_live(bool live);

/* Touches both watches that depend on contexts. */
void profi_watches_note_context_change(void);

/* Call this as this thread enters or leaves a call that may destroy a context. */
void profi_watches_note_teardown(bool entering);

/* Whether no context can have begun or ended since this mark of profi_context_watch was taken. */
bool profi_contexts_are_unchanged(uint64_t mark);

/* Whether what the driver said of a stream or context still holds, if it was asked after this mark
 * of profi_stream_watch was taken. */
bool profi_streams_are_unchanged(uint64_t mark);
