#include "trace/format.h"

#define MOST_LISTED 256 /* of loss causes, of sources, and of a device's properties */

/* FNV-1a. */
uint32_t profi_block_checksum(const profi_block_header *header)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < offsetof(profi_block_header, checksum); i++)
        hash = (hash ^ ((const uint8_t *)header)[i]) * 16777619U;
    return hash;
}

enum {
    ENDED = 1,
    PENDING = 2,
    TRACED = 4
};

void profi_summary_put(profi_bytes *bytes, const profi_trace_summary *summary)
{
    const profi_process_info *process = &summary->process;
    const profi_run_state *state = &summary->state;
    profi_put_text(bytes, process->host);
    profi_put_text(bytes, process->boot);
    profi_put_text(bytes, process->program);
    profi_put(bytes, process->pid);
    profi_put(bytes, (uint64_t)process->rank + 1);
    profi_put(bytes, (uint64_t)process->wall_offset_ns);
    profi_put(bytes, state->start_ns);
    profi_put(bytes, state->now_ns);
    profi_put(bytes, (summary->ended ? ENDED : 0U) | (state->pending ? PENDING : 0U) |
                         (state->traced ? TRACED : 0U));
    profi_put(bytes, state->folded);
    profi_put(bytes, PROFI_LOSS_CAUSES);
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        profi_put(bytes, state->lost[cause]);
    profi_put(bytes, PROFI_SOURCES);
    for (int i = 0; i < PROFI_SOURCES; i++) {
        profi_put(bytes, state->sources[i].on + 2U * state->sources[i].warning);
        profi_put_text(bytes, state->sources[i].reason);
    }
    const profi_listed_device *devices = summary->devices.items;
    profi_put(bytes, summary->devices.count);
    for (size_t i = 0; i < summary->devices.count; i++) {
        profi_put(bytes, devices[i].id);
        profi_put_text(bytes, devices[i].identity.name);
        profi_put_text(bytes, devices[i].identity.uuid);
        profi_put(bytes, PROFI_DEVICE_PROPERTIES);
        for (int at = 0; at < PROFI_DEVICE_PROPERTIES; at++)
            profi_put(bytes, devices[i].identity.properties[at]);
    }
    profi_put(bytes, state->skipped.start_ns);
    profi_put(bytes, state->skipped.end_ns);
    profi_put_text(bytes, state->communication);
}

static uint64_t get_count(profi_cursor *cursor, uint64_t most)
{
    uint64_t count = profi_get(cursor);
    *cursor->failed |= count > most;
    return count > most ? 0 : count;
}

static void get_sources(profi_cursor *cursor, profi_trace_summary *summary)
{
    for (uint64_t i = 0, count = get_count(cursor, MOST_LISTED); i < count; i++) {
        uint64_t flags = profi_get(cursor);
        profi_source_state source = {.on = flags & 1, .warning = flags & 2};
        profi_get_text(cursor, source.reason, sizeof source.reason);
        if (i < PROFI_SOURCES)
            summary->state.sources[i] = source;
        else
            summary->has_unknown |= *source.reason != '\0';
    }
}

static void get_devices(profi_cursor *cursor, profi_trace_summary *summary)
{
    summary->devices.count = 0;
    for (uint64_t left = get_count(cursor, PROFI_MAX_TRACE_DEVICES); left; left--) {
        profi_listed_device *device = profi_vector_push(&summary->devices, sizeof *device);
        if (!device) {
            *cursor->failed = true;
            return;
        }
        *device = (profi_listed_device){.id = (uint32_t)profi_get(cursor)};
        profi_get_text(cursor, device->identity.name, sizeof device->identity.name);
        profi_get_text(cursor, device->identity.uuid, sizeof device->identity.uuid);
        for (uint64_t i = 0, count = get_count(cursor, MOST_LISTED); i < count; i++) {
            if (i < PROFI_DEVICE_PROPERTIES)
                device->identity.properties[i] = get_count(cursor, UINT32_MAX);
            else
                summary->has_unknown |= profi_get(cursor) != 0;
        }
    }
}

/* A new field goes at the end, and is read only if the column goes on. */
void profi_summary_get(profi_cursor *cursor, profi_trace_summary *summary)
{
    profi_process_info *process = &summary->process;
    profi_run_state *state = &summary->state;
    profi_get_text(cursor, process->host, sizeof process->host);
    profi_get_text(cursor, process->boot, sizeof process->boot);
    profi_get_text(cursor, process->program, sizeof process->program);
    process->pid = (uint32_t)profi_get(cursor);
    process->rank = (int32_t)get_count(cursor, INT32_MAX) - 1;
    process->wall_offset_ns = (int64_t)profi_get(cursor);
    *state = (profi_run_state){.start_ns = profi_get(cursor)};
    state->now_ns = profi_get(cursor);
    uint64_t flags = profi_get(cursor);
    summary->ended = flags & ENDED;
    state->pending = flags & PENDING;
    state->traced = flags & TRACED;
    state->folded = profi_get(cursor);
    /* A later release may list more causes, sources and properties than this one knows. */
    for (uint64_t i = 0, count = get_count(cursor, MOST_LISTED); i < count; i++)
        state->lost[i < PROFI_LOSS_CAUSES ? i : PROFI_LOST_UNKNOWN] += profi_get(cursor);
    summary->has_unknown = false;
    get_sources(cursor, summary);
    get_devices(cursor, summary);
    if (cursor->at != cursor->end) { /* since version 2 */
        state->skipped.start_ns = profi_get(cursor);
        state->skipped.end_ns = profi_get(cursor);
    }
    if (cursor->at != cursor->end) /* since version 3 */
        profi_get_text(cursor, state->communication, sizeof state->communication);
    for (; cursor->at != cursor->end; cursor->at++)
        summary->has_unknown |= *cursor->at != 0;
}

uint8_t *profi_work_write(uint8_t *at, const profi_work *work)
{
    const uint64_t *counts = work->operations;
    at = profi_write_three(at, counts[PROFI_KERNEL], counts[PROFI_MEMCPY], counts[PROFI_MEMSET]);
    at = profi_varint_write(profi_varint_write(at, work->gpu_ns), work->memcpy_bytes);
    at = profi_write_three(at, work->failed_launches, work->other_threads_gpu_ns, work->sync_ns);
    return profi_varint_write(at, work->disturbed);
}

void profi_work_get(profi_cursor *cursor, profi_work *work)
{
    for (int kind = 0; kind < PROFI_OPERATION_KINDS; kind++)
        work->operations[kind] = profi_get(cursor);
    work->gpu_ns = profi_get(cursor);
    work->memcpy_bytes = profi_get(cursor);
    work->failed_launches = profi_get(cursor);
    work->other_threads_gpu_ns = profi_get(cursor);
    work->sync_ns = profi_get(cursor);
    work->disturbed = profi_get(cursor);
}
