#include "collect/open_launches.h"

#include "collect/waits.h"
#include "record/kernel_names.h"

#include <stdlib.h>

#define MOST_LAUNCHES_LISTED 1024 /* of a thread; this bounds the cost of a snapshot */

static profi_open_note open_of(const profi_launch *launch, profi_open_sort sort)
{
    return (profi_open_note){.path = launch->path,
                             .stack = launch->stack,
                             .start_ns = launch->start_ns,
                             .count = 1,
                             .thread = launch->thread,
                             .sort = (uint8_t)sort};
}

static void list_launch(const profi_collector *collector, const profi_known_thread *thread,
                        const profi_launch *launch, profi_open_launches *list)
{
    profi_open_note open = open_of(launch, PROFI_OPEN_LAUNCH);
    if (launch->flags & PROFI_LAUNCH_KERNEL)
        open.name = profi_kernel_names_find(thread->log, launch->serial);
    if (!open.name)
        open.name = profi_waits_call_name(collector, profi_launch_call(launch->flags));
    for (profi_open_note *row = list->rows; row < list->rows + list->count; row++) {
        if (row->name == open.name && row->path == open.path && row->stack == open.stack) {
            row->count++;
            return;
        }
    }
    /* A thread often stops soon after the launch that hangs, so the newer half of the rows rolls.
     */
    if (list->count == PROFI_OPEN_LAUNCH_ROWS) {
        profi_open_note *middle = &list->rows[PROFI_OPEN_LAUNCH_ROWS / 2];
        list->unlisted += middle->count;
        memmove(middle, middle + 1, (--list->count - PROFI_OPEN_LAUNCH_ROWS / 2) * sizeof *middle);
    }
    list->rows[list->count++] = open;
}

void profi_launches_list_open(const profi_collector *collector, const profi_known_thread *thread,
                              profi_open_launches *list)
{
    list->count = list->unlisted = 0;
    if (thread->given_up)
        *list = *thread->given_up;
    const profi_launch *launch =
        collector->tracing ? profi_launch_at(&collector->launches, thread->oldest_launch) : NULL;
    for (size_t left = MOST_LAUNCHES_LISTED; launch && left; left--) {
        if (profi_launch_lacks_records(launch))
            list_launch(collector, thread, launch, list);
        launch = profi_launch_at(&collector->launches, launch->next_of_thread);
    }
    if (launch && !(launch->flags & PROFI_LAUNCH_PAUSED))
        list->unlisted += thread->launches_read - launch->serial;
}

bool profi_launches_find_open_call(const profi_collector *collector,
                                   const profi_known_thread *thread, profi_open_note *wait)
{
    const profi_launch *launch = profi_launch_at(&collector->launches, thread->newest_launch);
    if (!launch || launch->flags & (PROFI_LAUNCH_RETURNED | PROFI_LAUNCH_PAUSED))
        return false;
    *wait = open_of(launch, PROFI_OPEN_WAIT);
    wait->name = profi_waits_call_name(collector, profi_launch_call(launch->flags));
    return true;
}

/* The last flush gives the work that is still running a record without times, or none. */
void profi_launches_keep_if_unfinished(const profi_collector *collector, profi_known_thread *thread,
                                       const profi_launch *launch)
{
    if (!(launch->flags & (PROFI_LAUNCH_FLAWED | PROFI_LAUNCH_MISSING)))
        return;
    if (thread->given_up || (thread->given_up = calloc(1, sizeof *thread->given_up)))
        list_launch(collector, thread, launch, thread->given_up);
}
