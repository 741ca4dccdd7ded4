#include "collect/helpers.h"

const profi_path *profi_helpers_path(profi_collector *collector, const profi_instance *host)
{
    const profi_path *path = profi_paths_helpers(&collector->paths, host->region.path);
    return path ? path : &collector->paths.root;
}

static void set_independent(profi_known_thread *thread)
{
    thread->independent = thread->needs_no_order = true;
}

/* Threads that are in regions of one name do the same job, for the region around it. */
static const profi_instance *host_for(const profi_known_thread *leader, const prof_name *name)
{
    const profi_instance *host = leader->innermost;
    for (const profi_instance *open = host; open; open = open->parent)
        if (open->region.path->name == name)
            host = open->parent;
    return host;
}

const profi_path *profi_helpers_begin(profi_collector *collector, profi_known_thread *thread,
                                      profi_known_thread *leader, prof_name *name)
{
    const profi_instance *host = host_for(leader, name);
    if (!host) {
        set_independent(thread);
        set_independent(leader);
        return NULL;
    }
    const profi_path *helpers = profi_helpers_path(collector, host);
    return helpers->helpers ? profi_paths_child(&collector->paths, helpers, name) : NULL;
}

static void report_outliving(profi_collector *collector, const profi_instance *outermost,
                             const profi_path *host)
{
    profi_outliving note = {
        {PROFI_KIND_OUTLIVING, outermost->region.start_ns}, outermost->region.path, host};
    PROFI_EMIT(&collector->sink, note, &note.note);
}

void profi_helpers_end_help(profi_collector *collector, profi_known_thread *thread,
                            profi_instance *outermost)
{
    const profi_path *first_host = outermost->region.path->parent->parent;
    profi_instance *host = thread->leader->innermost;
    while (host->parent && (host->opened_at > outermost->opened_at ||
                            host->region.path->id > first_host->id || host->region.path->catch_all))
        host = host->parent;
    if (host->region.path != first_host)
        report_outliving(collector, outermost, host->region.path);
    outermost->host = host;
    host->awaited++;
    thread->leader->helpers--;
    thread->leader = NULL;
}

void profi_helpers_dismiss(profi_collector *collector, profi_known_thread *leader,
                           const profi_instance *outermost)
{
    set_independent(leader);
    report_outliving(collector, outermost, &collector->paths.root);
    for (size_t i = 0; i < collector->threads.count; i++) {
        profi_known_thread *thread = profi_known_at(collector, i);
        if (thread->leader != leader)
            continue;
        const profi_instance *open = thread->innermost;
        while (open->parent)
            open = open->parent;
        report_outliving(collector, open, &collector->paths.root);
        set_independent(thread);
        thread->leader = NULL;
        profi_helpers_lead(collector, thread);
    }
    leader->helpers = 0;
}
