/* A block's host records, and its end. */
#include "trace/encoding.h"

#include <stdlib.h>

/* After a longer name, profi_encode_leaves() returns, so that its caller can cut a full block. */
#define LONG_NAME_BYTES 256

/* Where the next host record goes, and the end and the thread of the previous one. */
typedef struct {
    uint8_t *heads, *times;
    uint64_t end_ns;
    uint32_t thread;
} host_pen;

PROFI_INLINE bool take_pen(profi_block_encoder *encoder, size_t records, host_pen *pen)
{
    *pen = (host_pen){profi_encoder_room(encoder, PROFI_COLUMN_HOST_HEADS, 3 * records),
                      profi_encoder_room(encoder, PROFI_COLUMN_HOST_TIMES, 2 * records),
                      encoder->host_end_ns, encoder->host_thread};
    return pen->heads && pen->times;
}

PROFI_INLINE void write_host_record(host_pen *pen, unsigned head, uint32_t path, uint32_t thread,
                                    uint64_t start_ns, uint64_t ns)
{
    pen->heads = profi_write_three(pen->heads, head, path, profi_change_code(pen->thread, thread));
    pen->times = profi_varint_write(profi_change_write(pen->times, pen->end_ns, start_ns), ns);
    pen->thread = thread;
    pen->end_ns = start_ns + ns;
}

PROFI_INLINE void return_pen(profi_block_encoder *encoder, const host_pen *pen)
{
    profi_encoder_end_at(encoder, PROFI_COLUMN_HOST_HEADS, pen->heads);
    profi_encoder_end_at(encoder, PROFI_COLUMN_HOST_TIMES, pen->times);
    encoder->host_end_ns = pen->end_ns;
    encoder->host_thread = pen->thread;
}

static void put_host_record(profi_block_encoder *encoder, unsigned head, const profi_path *path,
                            uint32_t thread, uint64_t start_ns, uint64_t ns)
{
    host_pen pen;
    profi_encoder_count(encoder, start_ns, start_ns + ns);
    encoder->host_records++;
    if (!take_pen(encoder, 1, &pen))
        return;
    write_host_record(&pen, head, path ? profi_path_number(encoder, path) : 0, thread, start_ns,
                      ns);
    return_pen(encoder, &pen);
}

size_t profi_encode_leaves(profi_block_encoder *encoder, const profi_leaves *leaves)
{
    const profi_leaf *items = leaves->items;
    size_t count =
        PROFI_MIN(leaves->count, (size_t)PROFI_MAX_BLOCK_RECORDS - encoder->block.header.records);
    unsigned head =
        PROFI_HOST_REGION | (leaves->traced ? PROFI_OWN_WORK_WHOLE | PROFI_OTHER_WORK_WHOLE : 0U);
    uint32_t thread = leaves->thread;
    host_pen pen;
    if (take_pen(encoder, count, &pen)) {
        for (size_t i = 0; i < count; i++) {
            uint32_t path = profi_number_in(encoder, &encoder->paths, items[i].path->id);
            if (PROFI_UNLIKELY(!path)) {
                path = profi_any_path_number(encoder, items[i].path);
                count = items[i].path->name->length > LONG_NAME_BYTES ? i + 1 : count;
            }
            write_host_record(&pen, head, path, thread, items[i].start_ns, items[i].host_ns);
        }
        return_pen(encoder, &pen);
    }
    profi_encoder_count(encoder, items->start_ns,
                        items[count - 1].start_ns + items[count - 1].host_ns);
    encoder->block.header.records += (uint32_t)count - 1;
    encoder->host_records += (uint32_t)count;
    return count;
}

static void put_value(profi_block_encoder *encoder, const profi_user_value *item)
{
    profi_bytes *details = profi_encoder_column(encoder, PROFI_COLUMN_HOST_DETAILS);
    if (!item->recordings)
        return;
    profi_put(details, profi_name_number(encoder, item->name));
    profi_put(details, atomic_load(&item->name->counter_type));
    profi_put(details, item->value.u);
}

static void put_values(profi_block_encoder *encoder, const profi_vector *values)
{
    for (size_t i = 0; i < values->count; i++)
        put_value(encoder, (const profi_user_value *)values->items + i);
    profi_put(profi_encoder_column(encoder, PROFI_COLUMN_HOST_DETAILS), 0);
}

static void put_gpu_figures(profi_block_encoder *encoder, const profi_region *region, bool has_work)
{
    const profi_work *work = &region->work;
    uint8_t *at = profi_encoder_room(encoder, PROFI_COLUMN_HOST_DETAILS, PROFI_WORK_NUMBERS + 4);
    if (!at)
        return;
    if (region->has_event)
        at = profi_varint_write(at, region->event_ns);
    if (has_work)
        at = profi_work_write(at, work);
    if (profi_work_operations(work)) {
        at = profi_varint_write(at, region->device);
        at = profi_change_write(at, region->start_ns, region->gpu_start_ns);
        at = profi_change_write(at, work->gpu_ns, region->gpu_span_ns);
    }
    profi_encoder_end_at(encoder, PROFI_COLUMN_HOST_DETAILS, at);
}

void profi_encode_region(profi_block_encoder *encoder, const profi_region *region)
{
    const profi_work *work = &region->work;
    bool has_work = profi_work_operations(work) | work->failed_launches |
                    work->other_threads_gpu_ns | work->sync_ns | work->disturbed;
    bool has_values = region->values.count || region->energy.recordings;
    unsigned head = PROFI_HOST_REGION | (has_work ? PROFI_HAS_WORK : 0U) |
                    (has_values ? PROFI_HAS_VALUES : 0U) |
                    (region->own_work_whole ? PROFI_OWN_WORK_WHOLE : 0U) |
                    (region->other_work_whole ? PROFI_OTHER_WORK_WHOLE : 0U) |
                    (region->has_event ? PROFI_HAS_EVENT_TIME : 0U) |
                    (region->detached ? PROFI_IS_DETACHED : 0U) |
                    (region->replayed ? PROFI_IS_REPLAYED : 0U);
    if (profi_sets_a_field(PROFI_KIND_REGION, region))
        profi_encode_fields(encoder, PROFI_KIND_REGION, encoder->host_records, region);
    put_host_record(encoder, head, region->path, region->thread, region->start_ns, region->host_ns);
    if (has_work || region->has_event)
        put_gpu_figures(encoder, region, has_work);
    if (has_values) {
        put_value(encoder, &region->energy);
        put_values(encoder, &region->values);
    }
}

void profi_encode_other_work(profi_block_encoder *encoder, const profi_path *path, uint64_t time_ns,
                             const profi_work *work)
{
    put_host_record(encoder, PROFI_HOST_OTHER_WORK | PROFI_HAS_WORK, path, encoder->host_thread,
                    time_ns, 0);
    uint8_t *at = profi_encoder_room(encoder, PROFI_COLUMN_HOST_DETAILS, PROFI_WORK_NUMBERS);
    if (at)
        profi_encoder_end_at(encoder, PROFI_COLUMN_HOST_DETAILS, profi_work_write(at, work));
}

void profi_encode_sync(profi_block_encoder *encoder, const profi_sync *sync)
{
    profi_encode_fields(encoder, PROFI_KIND_SYNC, encoder->host_records, sync);
    put_host_record(encoder, PROFI_HOST_SYNC, sync->path, sync->thread, sync->start_ns, sync->ns);
}

void profi_encode_reading(profi_block_encoder *encoder, const profi_reading *reading)
{
    put_host_record(encoder, PROFI_HOST_READING | PROFI_HAS_VALUES, NULL, encoder->host_thread,
                    reading->time_ns, 0);
    put_values(encoder, &reading->values);
    profi_put(profi_encoder_column(encoder, PROFI_COLUMN_HOST_DETAILS),
              reading->kernel ? profi_name_number(encoder, reading->kernel) : 0);
}

static void free_columns(profi_raw_block *block)
{
    for (int i = 0; i < PROFI_COLUMNS; i++)
        profi_vector_free(&block->columns[i].data);
}

/* The columns keep their memory, since fresh pages cost more than copying the block out. */
static void reset(profi_block_encoder *encoder)
{
    encoder->failed = false;
    encoder->host_end_ns = encoder->host_thread = encoder->host_records = 0;
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        encoder->block.columns[i].data.count = 0;
        encoder->block.columns[i].failed = false;
    }
    profi_block_header *header = &encoder->block.header;
    *header = (profi_block_header){.records_before = header->records_before + header->records};
}

static profi_raw_block *copy_block(const profi_raw_block *block)
{
    profi_raw_block *copy = calloc(1, sizeof *copy);
    if (!copy)
        return NULL;
    copy->header = block->header;
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        if (block->columns[i].failed ||
            !profi_vector_assign(&copy->columns[i].data, &block->columns[i].data, 1)) {
            profi_raw_block_free(copy);
            return NULL;
        }
    }
    return copy;
}

profi_raw_block *profi_encoder_finish(profi_block_encoder *encoder,
                                      const profi_trace_summary *summary)
{
    profi_waiting_finish(encoder);
    profi_tables_finish(encoder);
    profi_summary_put(profi_encoder_column(encoder, PROFI_COLUMN_SUMMARY), summary);
    profi_raw_block *block = encoder->failed ? NULL : copy_block(&encoder->block);
    reset(encoder);
    return block;
}

void profi_encoder_destroy(profi_block_encoder *encoder)
{
    free_columns(&encoder->block);
    profi_waiting_free(&encoder->waiting);
    profi_tables_free(encoder);
}

size_t profi_raw_block_bytes(const profi_raw_block *block)
{
    size_t bytes = 0;
    for (int i = 0; i < PROFI_COLUMNS; i++)
        bytes += PROFI_MAX_VARINT_BYTES + block->columns[i].data.count;
    return bytes;
}

void profi_raw_block_free(profi_raw_block *block)
{
    if (block)
        free_columns(block);
    free(block);
}
