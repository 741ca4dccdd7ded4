#include "cuda/watch.h"

#include "cuda/tracing.h"

profi_watch profi_launch_watch, profi_stream_watch, profi_context_watch;

static atomic_bool are_live;
static _Atomic uint32_t teardowns;

void profi_watches_note_context_change(void)
{
    profi_watch_touch(&profi_stream_watch);
    profi_watch_touch(&profi_context_watch);
}

void profi_watches_set_live(bool live)
{
    profi_watches_note_context_change();
    atomic_store(&are_live, live);
}

void profi_watches_note_teardown(bool entering)
{
    /* A subscription can begin in the middle of a call, and then sees only its end. */
    static PROFI_THREAD_LOCAL uint32_t entered;
    profi_watches_note_context_change();
    if (entering) {
        entered++;
        atomic_fetch_add(&teardowns, 1);
    } else if (entered) {
        entered--;
        atomic_fetch_sub(&teardowns, 1);
    }
}

bool profi_contexts_are_unchanged(uint64_t mark)
{
    return !atomic_load(&teardowns) && profi_watch_is_untouched(&profi_context_watch, mark);
}

bool profi_streams_are_unchanged(uint64_t mark)
{
    return atomic_load(&are_live) && !atomic_load(&teardowns) && !profi_process_is_capturing() &&
           profi_watch_is_untouched(&profi_stream_watch, mark);
}
