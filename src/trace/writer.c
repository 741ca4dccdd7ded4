#include "trace/writer.h"

#include "core/text.h"
#include "core/thread.h"

#include <errno.h>
#include <stdlib.h>

#define QUEUE_BYTES (32 * PROFI_MIB)
/* Each block repeats its names and stacks, so short blocks would make large traces. While drafts
 * keep the file up to date, a block may last longer. If more than DRAFT_RECORDS records
 * come between two drafts, the writer cuts short blocks instead. */
#define BLOCK_AGE_NS (500 * PROFI_MS)
#define DRAFTED_BLOCK_AGE_NS (4 * PROFI_SECOND)
#define DRAFT_AGE_NS (18 * PROFI_MS)
#define DRAFT_RECORDS 16384
#define DRAFT_QUEUE_BYTES (2 * PROFI_MIB)
#define BLOCK_TEXT_BYTES (4 * PROFI_MIB)
/* Space is given back a block at a time, so a block must be a small part of any budget. */
#define BUDGET_PER_RECORD 256
#define BUDGET_PER_TEXT_BYTE 16
#define BUDGET_PER_DRAFTED_BYTE 32
#define BLOCKS_PER_WINDOW 4
#define SNAPSHOT_ROOM 4096 /* records that a full block leaves for its snapshot */

typedef struct {
    profi_raw_block *raw;
    profi_block_context context;
} cut_block;

struct profi_trace_writer {
    profi_sink sink;
    profi_summary_source source;
    profi_snapshot_function snapshot;
    bool snapshot_is_outdated;
    profi_block_encoder encoder;
    profi_block_context open; /* of the block in the encoder */
    profi_trace_summary summary;
    profi_map device_numbers; /* positions in the summary's list, from 1, as pointers */
    uint64_t listed_device;   /* the one that was last looked for, plus 1 */
    uint64_t cut_at_ns, block_age_ns;
    uint64_t most_records, most_text_bytes; /* of a block */

    profi_block_encoder draft; /* a copy of the records since the last draft, while `drafts` */
    bool drafts, draft_is_outdated;
    uint64_t drafted_at_ns;
    /* The size of the open block's drafts before compression. Past the limit, the block does not
     * outlast `block_age_ns`, since the drafts take room from a disk budget. */
    uint64_t drafted_bytes, most_drafted_bytes;

    _Atomic(profi_trace_output *) output;
    profi_block_ring ring;
    _Atomic uint64_t ring_budget;

    profi_worker worker;
    profi_packer packer;   /* the worker's own */
    uint64_t records_kept; /* likewise: where its last block ends */
    _Atomic uint64_t lost;
    atomic_bool lacked_memory;
    atomic_bool closed; /* closing the file counts as one more block */
};

static void pack_and_hand_on(profi_trace_writer *writer, const cut_block *queued)
{
    profi_packed_block *block = profi_pack(&writer->packer, queued->raw, queued->context.is_draft);
    if (!block && queued->context.is_draft)
        return;
    if (!block) {
        writer->lacked_memory = true;
        writer->lost += queued->raw->header.records;
        return;
    }
    block->context = queued->context;
    block->context.records_kept_before = writer->records_kept;
    if (!block->context.is_draft)
        writer->records_kept = block->header.records_before + block->header.records;
    if (writer->ring_budget && !block->context.is_draft)
        profi_ring_add(&writer->ring, block, writer->ring_budget);
    if (writer->output)
        profi_output_add(writer->output, block);
    profi_packed_release(block);
}

static void handle_block(void *writer, void *item)
{
    const cut_block *queued = item;
    pack_and_hand_on(writer, queued);
    profi_raw_block_free(queued->raw);
}

static void finish_packing(void *context)
{
    profi_trace_writer *writer = context;
    profi_packer_destroy(&writer->packer);
    if (writer->output)
        profi_output_close(writer->output, writer->worker.done + 1);
    writer->closed = true;
}

static void update_summary(profi_trace_writer *writer)
{
    profi_trace_summary *summary = &writer->summary;
    writer->source.state(writer->source.context, &summary->state);
    profi_listed_device *devices = summary->devices.items;
    for (size_t i = 0; i < summary->devices.count; i++)
        devices[i].identity = writer->source.identify(writer->source.context, devices[i].id);
}

/* Brings the summary up to date, and makes that the state before the next block. */
static void summarise(profi_trace_writer *writer)
{
    const profi_trace_summary *summary = &writer->summary;
    update_summary(writer);
    writer->open = (profi_block_context){.from_ns = summary->state.now_ns,
                                         .first_operation_ns = UINT64_MAX,
                                         .folded_before = summary->state.folded};
    memcpy(writer->open.lost_before, summary->state.lost, sizeof summary->state.lost);
}

/* Decides whether the next block gets drafts, from the size and the age of the last block. When
 * records come fast, drafts would cost more than short blocks do. */
static void restart_drafts(profi_trace_writer *writer, uint64_t records, uint64_t age_ns)
{
    if (writer->draft.block.header.records)
        profi_raw_block_free(profi_encoder_finish(&writer->draft, &writer->summary));
    writer->draft.block.header.records_before = writer->encoder.block.header.records_before;
    writer->drafts = profi_output_state_of(writer->output).takes_drafts &&
                     records * DRAFT_AGE_NS <= DRAFT_RECORDS / 2 * PROFI_MAX(age_ns, PROFI_MS);
    writer->draft_is_outdated = false;
    writer->drafted_at_ns = profi_real_ns();
    writer->drafted_bytes = 0;
}

static void queue_block(profi_trace_writer *writer)
{
    profi_block_context context = writer->open;
    summarise(writer);
    context.to_ns = writer->summary.state.now_ns;
    context.ends_run = writer->summary.ended;

    uint32_t records = writer->encoder.block.header.records;
    profi_raw_block *raw = profi_encoder_finish(&writer->encoder, &writer->summary);
    restart_drafts(writer, records, profi_real_ns() - writer->cut_at_ns);
    writer->cut_at_ns = profi_real_ns();
    context.sequence = writer->worker.posted + 1;
    bool has_room = writer->worker.bytes <= QUEUE_BYTES || context.ends_run;
    if (raw &&
        profi_worker_post(&writer->worker, &(cut_block){raw, context}, sizeof(cut_block),
                          profi_raw_block_bytes(raw), context.ends_run ? PROFI_POST_ALWAYS : 0))
        return;
    writer->lacked_memory |= has_room;
    writer->lost += records;
    profi_raw_block_free(raw);
}

static PROFI_NOINLINE bool add_device(profi_trace_writer *writer, uint32_t id)
{
    profi_vector *devices = &writer->summary.devices;
    if (devices->count == PROFI_MAX_TRACE_DEVICES || !profi_map_make_room(&writer->device_numbers))
        return false;
    profi_listed_device *device = profi_vector_push(devices, sizeof *device);
    if (device)
        device->id = id;
    return device && profi_map_put(&writer->device_numbers, id, (void *)(uintptr_t)devices->count);
}

static void list_device(profi_trace_writer *writer, uint32_t id)
{
    if (PROFI_LIKELY(writer->listed_device == id + UINT64_C(1)))
        return;
    if (profi_map_get(&writer->device_numbers, id) || add_device(writer, id))
        writer->listed_device = id + UINT64_C(1);
    else
        writer->encoder.failed = true;
}

static void list_devices_of(profi_trace_writer *writer, const profi_note *note)
{
    for (const profi_field *field = profi_layouts[note->kind].fields; field->number; field++)
        if (field->type == PROFI_FIELD_DEVICE)
            list_device(writer, (uint32_t)profi_field_number(field, note));
}

/* A snapshot may take a full block to twice its size. What is left goes into further blocks. */
static void on_snapshot_note(void *context, const profi_note *note)
{
    profi_trace_writer *writer = context;
    if (writer->encoder.block.header.records >=
            PROFI_MIN(2 * writer->most_records, PROFI_MAX_BLOCK_RECORDS) ||
        profi_encoder_text_bytes(&writer->encoder) >= 2 * writer->most_text_bytes)
        queue_block(writer);
    list_devices_of(writer, note);
    profi_encode_note(&writer->encoder, note);
}

static void take_snapshot(profi_trace_writer *writer)
{
    writer->snapshot_is_outdated = false;
    if (writer->snapshot)
        writer->snapshot(writer->source.context, &(profi_sink){writer, .note = on_snapshot_note});
}

static void cut(profi_trace_writer *writer)
{
    take_snapshot(writer);
    queue_block(writer);
}

static void on_draft_note(void *context, const profi_note *note)
{
    list_devices_of(context, note);
    profi_encode_note(&((profi_trace_writer *)context)->draft, note);
}

static void queue_draft(profi_trace_writer *writer)
{
    if (writer->snapshot)
        writer->snapshot(writer->source.context, &(profi_sink){writer, .note = on_draft_note});
    update_summary(writer);
    cut_block draft = {profi_encoder_finish(&writer->draft, &writer->summary), writer->open};
    draft.context.is_draft = true;
    draft.context.sequence = writer->worker.posted + 1;
    writer->draft_is_outdated = false;
    writer->drafted_at_ns = profi_real_ns();
    size_t bytes = draft.raw ? profi_raw_block_bytes(draft.raw) : 0;
    writer->drafted_bytes += bytes;
    if (!draft.raw || writer->worker.bytes > DRAFT_QUEUE_BYTES ||
        !profi_worker_post(&writer->worker, &draft, sizeof draft, bytes, 0))
        profi_raw_block_free(draft.raw);
}

/* Whether the draft takes `count` more records. If they do not fit, this block's drafts end. */
static bool draft_takes(profi_trace_writer *writer, size_t count)
{
    if (writer->drafts && writer->draft.block.header.records + count > DRAFT_RECORDS)
        writer->drafts = false;
    return writer->drafts;
}

/* Gives one record to the open block and to its draft. */
#define ENCODE(writer, kind, ...)                                                                  \
    do {                                                                                           \
        profi_trace_writer *to = (writer);                                                         \
        profi_encode_##kind(&to->encoder, __VA_ARGS__);                                            \
        if (draft_takes(to, 1))                                                                    \
            profi_encode_##kind(&to->draft, __VA_ARGS__);                                          \
    } while (0)

static void cut_if_full(profi_trace_writer *writer)
{
    if (PROFI_UNLIKELY(writer->encoder.block.header.records >= writer->most_records ||
                       profi_encoder_text_bytes(&writer->encoder) >= writer->most_text_bytes))
        cut(writer);
}

static void fit_blocks_to(profi_trace_writer *writer, uint64_t budget)
{
    writer->most_drafted_bytes =
        PROFI_MIN(writer->most_drafted_bytes, budget / BUDGET_PER_DRAFTED_BYTE);
    writer->most_records = PROFI_MIN(writer->most_records, budget / BUDGET_PER_RECORD);
    writer->most_text_bytes = PROFI_MIN(writer->most_text_bytes, budget / BUDGET_PER_TEXT_BYTE);
}

static bool on_path_added(void *context, const profi_path *path)
{
    ENCODE(context, path, path);
    cut_if_full(context);
    return true;
}

static void on_operations(void *context, const profi_joined *items, size_t left)
{
    profi_trace_writer *writer = context;
    for (size_t count; left; items += count, left -= count) {
        uint64_t records = writer->encoder.block.header.records;
        uint64_t room = records < writer->most_records ? writer->most_records - records : 1;
        count = profi_encode_operations(&writer->encoder, items, PROFI_MIN(left, room),
                                        writer->most_text_bytes);
        if (draft_takes(writer, count))
            profi_encode_operations(&writer->draft, items, count, UINT64_MAX);
        for (size_t i = 0; i < count; i++) {
            list_device(writer, items[i].operation.device);
            writer->open.first_operation_ns =
                PROFI_MIN(writer->open.first_operation_ns, items[i].operation.start_ns);
        }
        cut_if_full(writer);
    }
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    on_operations(context, &(profi_joined){*operation, origin ? *origin : (profi_origin){0}}, 1);
}

static void on_other_work(void *context, const profi_path *path, uint64_t time_ns,
                          const profi_work *work)
{
    ENCODE(context, other_work, path, time_ns, work);
    cut_if_full(context);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    profi_trace_writer *writer = context;
    if (!(steps & PROFI_REGION_RESOLVED))
        return;
    if (profi_work_operations(&region->work))
        list_device(writer, region->device);
    ENCODE(writer, region, region);
    cut_if_full(writer);
}

static void draft_leaves(profi_trace_writer *writer, profi_leaves rest, size_t count)
{
    for (rest.count = draft_takes(writer, count) ? count : 0; rest.count; rest.count -= count) {
        count = profi_encode_leaves(&writer->draft, &rest);
        rest.items += count;
    }
}

static void on_leaves(void *context, const profi_leaves *all)
{
    profi_trace_writer *writer = context;
    for (profi_leaves rest = *all; rest.count;) {
        size_t count = profi_encode_leaves(&writer->encoder, &rest);
        draft_leaves(writer, rest, count);
        rest.items += count;
        rest.count -= count;
        cut_if_full(writer);
    }
}

static void on_sync(void *context, const profi_sync *sync)
{
    ENCODE(context, sync, sync);
    cut_if_full(context);
}

static void on_reading(void *context, const profi_reading *reading)
{
    ENCODE(context, reading, reading);
    cut_if_full(context);
}

static void on_note(void *context, const profi_note *note)
{
    list_devices_of(context, note);
    ENCODE(context, note, note);
    cut_if_full(context);
}

prof_status profi_trace_writer_create(profi_summary_source source, profi_trace_writer **result)
{
    profi_trace_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return PROFI_FAIL_NO_MEMORY();
    writer->sink = (profi_sink){.context = writer,
                                .path_added = on_path_added,
                                .operation = on_operation,
                                .operations = on_operations,
                                .other_work = on_other_work,
                                .region = on_region,
                                .sync = on_sync,
                                .reading = on_reading,
                                .leaves = on_leaves,
                                .note = on_note};
    writer->source = source;
    writer->summary.process = profi_process_info_now();
    writer->block_age_ns = BLOCK_AGE_NS;
    writer->most_records = PROFI_MAX_BLOCK_RECORDS;
    writer->most_text_bytes = BLOCK_TEXT_BYTES;
    writer->most_drafted_bytes = UINT64_MAX;
    profi_ring_init(&writer->ring);
    writer->worker = (profi_worker){.context = writer,
                                    .handle = handle_block,
                                    .finish = finish_packing,
                                    .queue_bytes = QUEUE_BYTES};
    if (!profi_worker_start(&writer->worker, "gpuprof-pack")) {
        free(writer);
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread");
    }
    *result = writer;
    return PROF_OK;
}

prof_status profi_trace_writer_open_file(const profi_trace_writer *writer, const char *pattern,
                                         uint64_t budget, profi_trace_output **output)
{
    prof_status status =
        profi_output_open(pattern, &writer->summary.process, budget, !writer->ring_budget, output);
    if (status != PROF_OK)
        profi_trace_list_failure(profi_last_error());
    return status;
}

void profi_trace_writer_start_file(profi_trace_writer *writer, profi_trace_output *output,
                                   uint64_t budget)
{
    writer->output = output;
    if (budget)
        fit_blocks_to(writer, budget);
    cut(writer);                      /* so that even the shortest run leaves a trace that opens */
    writer->draft_is_outdated = true; /* the sources are about to start */
}

profi_block_ring *profi_trace_writer_keep(profi_trace_writer *writer, uint64_t budget,
                                          uint64_t window_ns)
{
    writer->ring_budget = budget;
    fit_blocks_to(writer, budget);
    writer->most_drafted_bytes = 0; /* a ring takes no drafts, so blocks stay short */
    writer->block_age_ns = PROFI_MIN(BLOCK_AGE_NS, window_ns / BLOCKS_PER_WINDOW);
    return &writer->ring;
}

profi_sink *profi_trace_writer_begin(profi_trace_writer *writer)
{
    summarise(writer);
    return &writer->sink;
}

void profi_trace_writer_add_snapshots(profi_trace_writer *writer, profi_snapshot_function snapshot)
{
    writer->snapshot = snapshot;
    writer->most_records = PROFI_MIN(writer->most_records, PROFI_MAX_BLOCK_RECORDS - SNAPSHOT_ROOM);
}

void profi_trace_writer_outdate_snapshot(profi_trace_writer *writer)
{
    writer->snapshot_is_outdated = writer->draft_is_outdated = true;
}

void profi_trace_writer_cut(profi_trace_writer *writer, bool now)
{
    uint64_t now_ns = profi_real_ns();
    bool has_news = writer->encoder.block.header.records || writer->snapshot_is_outdated;
    profi_output_state output = profi_output_state_of(writer->output);
    bool draft_is_due = now_ns - writer->drafted_at_ns >= DRAFT_AGE_NS && !writer->summary.ended &&
                        (output.takes_drafts || output.is_stream);
    if (!has_news)
        writer->cut_at_ns = now_ns;
    bool may_last = writer->drafts && writer->drafted_bytes < writer->most_drafted_bytes;
    uint64_t most_age_ns = may_last ? DRAFTED_BLOCK_AGE_NS : writer->block_age_ns;
    if (has_news &&
        (now || now_ns - writer->cut_at_ns >= most_age_ns || (draft_is_due && !writer->drafts)))
        cut(writer);
    else if (draft_is_due && writer->drafts &&
             (writer->draft.block.header.records || writer->draft_is_outdated))
        queue_draft(writer);
}

uint64_t profi_trace_writer_mark(profi_trace_writer *writer)
{
    if (!writer->summary.ended)
        cut(writer);
    return writer->encoder.block.header.records_before;
}

void profi_trace_writer_seem_ended(profi_trace_writer *writer, bool ended)
{
    if (!writer->worker.running)
        return;
    writer->summary.ended = ended;
    cut(writer);
}

void profi_trace_writer_end(profi_trace_writer *writer)
{
    take_snapshot(writer);
    writer->summary.ended = true;
    queue_block(writer);
    writer->sink = (profi_sink){.next = writer->sink.next};
    profi_worker_stop(&writer->worker);
}

static profi_output_state output_of(const profi_trace_writer *writer)
{
    return profi_output_state_of(writer ? writer->output : NULL);
}

const char *profi_trace_writer_path(const profi_trace_writer *writer)
{
    return output_of(writer).path;
}

uint64_t profi_trace_writer_queued(const profi_trace_writer *writer)
{
    return writer ? writer->worker.posted + writer->closed : 0;
}

uint64_t profi_trace_writer_packed(const profi_trace_writer *writer)
{
    return writer ? writer->worker.done + writer->closed : 0;
}

uint64_t profi_trace_writer_written(const profi_trace_writer *writer)
{
    /* In this order: a block is with the output before it counts as packed. */
    uint64_t packed = profi_trace_writer_packed(writer);
    uint64_t awaited = output_of(writer).awaited;
    return awaited ? PROFI_MIN(packed, awaited - 1) : packed;
}

uint64_t profi_trace_writer_lost(const profi_trace_writer *writer)
{
    return writer ? writer->lost + output_of(writer).lost : 0;
}

uint64_t profi_trace_writer_bytes(const profi_trace_writer *writer)
{
    return writer ? writer->worker.bytes + output_of(writer).bytes : 0;
}

void profi_trace_writer_trouble(const profi_trace_writer *writer, profi_source_state *source)
{
    profi_output_state output = output_of(writer);
    int error = output.error ? output.error : writer && writer->lacked_memory ? ENOMEM : 0;
    if (!error && !output.was_deleted && !profi_trace_writer_lost(writer))
        return;
    source->on = source->warning = true;
    if (output.was_deleted) {
        snprintf(source->reason, sizeof source->reason, "%s was deleted while it was being written",
                 profi_path_label_of(output.path).text);
        return;
    }
    snprintf(source->reason, sizeof source->reason, "parts of %s could not be written: %s",
             *output.path ? profi_path_label_of(output.path).text : "the flight record",
             error         ? strerror(error)
             : output.lost ? "the disk did not keep up"
                           : "compression did not keep up");
}

void profi_trace_writer_disown(profi_trace_writer *writer)
{
    if (writer)
        profi_output_disown(writer->output);
}

void profi_trace_writer_release(profi_trace_writer *writer)
{
    if (!writer)
        return;
    profi_worker_stop(&writer->worker);
    profi_source_state trouble = {0};
    profi_trace_writer_trouble(writer, &trouble);
    if (trouble.warning && !output_of(writer).was_deleted) /* the command sees that itself */
        profi_trace_list_failure(trouble.reason);
    profi_output_release(writer->output);
    profi_ring_destroy(&writer->ring);
    profi_encoder_destroy(&writer->encoder);
    profi_encoder_destroy(&writer->draft);
    profi_vector_free(&writer->summary.devices);
    profi_map_free(&writer->device_numbers, NULL);
    free(writer);
}
