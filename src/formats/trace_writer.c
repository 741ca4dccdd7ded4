#include "formats/trace_writer.h"

#include "core/text.h"
#include "core/thread.h"
#include "formats/block_encoder.h"
#include "formats/trace_path.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define QUEUE_BYTES (32 * PROFI_MIB)
#define BLOCK_AGE_NS (700 * PROFI_MS)
#define COMPRESSION_LEVEL 1

struct profi_trace_writer {
    profi_sink sink;
    profi_summary_source source;
    profi_block_encoder encoder;
    profi_trace_summary summary;
    profi_map device_places; /* in the summary's list, from 1, as pointers */
    uint64_t cut_at_ns;

    pthread_t thread;
    int file;
    char path[PATH_MAX];
    _Atomic uint32_t references;
    _Atomic uint64_t queued, written, lost, queued_bytes;
    _Atomic int error;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    profi_raw_block *oldest, *newest;
    bool closing;
};

/* Each column ends a zstd block, and so gets entropy tables of its own. */
static bool pack(ZSTD_CCtx *context, profi_raw_block *block, profi_bytes *out)
{
    size_t most = ZSTD_compressBound(profi_raw_block_bytes(block)) + (size_t)PROFI_COLUMNS * 64;
    profi_block_header *header = &block->header;
    uint8_t *room = context ? profi_bytes_room(out, sizeof *header + most) : NULL;
    if (!room || profi_raw_block_bytes(block) > PROFI_MAX_BLOCK_BYTES)
        return false;
    ZSTD_outBuffer packed = {room + sizeof *header, most, 0};
    ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
    for (int i = 0; i < PROFI_COLUMNS; i++) {
        const profi_vector *data = &block->columns[i].data;
        uint8_t length[PROFI_MAX_VARINT_BYTES];
        ZSTD_inBuffer prefix = {length, (size_t)(profi_varint_write(length, data->count) - length),
                                0};
        ZSTD_inBuffer content = {data->items, data->count, 0};
        ZSTD_EndDirective after = data->count < 256 ? ZSTD_e_continue : ZSTD_e_flush;
        if (ZSTD_isError(ZSTD_compressStream2(context, &packed, &prefix, ZSTD_e_continue)) ||
            ZSTD_isError(ZSTD_compressStream2(context, &packed, &content,
                                              i == PROFI_COLUMNS - 1 ? ZSTD_e_end : after)))
            return false;
        header->unpacked_bytes += (uint32_t)(prefix.size + content.size);
    }
    memcpy(header->magic, PROFI_BLOCK_MAGIC, sizeof header->magic);
    header->packed_bytes = (uint32_t)packed.pos;
    header->checksum = profi_block_checksum(header);
    memcpy(room, header, sizeof *header);
    out->data.count = sizeof *header + packed.pos;
    return true;
}

static profi_raw_block *next_block(profi_trace_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->oldest && !writer->closing)
        pthread_cond_wait(&writer->changed, &writer->lock);
    profi_raw_block *block = writer->oldest;
    if (block)
        writer->oldest = block->next;
    pthread_mutex_unlock(&writer->lock);
    return block;
}

static void let_go(profi_trace_writer *writer)
{
    if (atomic_fetch_sub(&writer->references, 1) != 1)
        return;
    profi_encoder_destroy(&writer->encoder);
    profi_vector_free(&writer->summary.devices);
    profi_map_free(&writer->device_places, NULL);
    free(writer);
}

static void *write_blocks(void *argument)
{
    profi_trace_writer *writer = argument;
    profi_bytes packed = {0};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    }
    for (profi_raw_block *block; (block = next_block(writer));) {
        packed.data.count = 0;
        errno = ENOMEM;
        if (!pack(context, block, &packed) ||
            !profi_write_all(writer->file, packed.data.items, packed.data.count)) {
            writer->error = errno;
            writer->lost += block->header.records;
        }
        writer->queued_bytes -= profi_raw_block_bytes(block);
        profi_raw_block_free(block);
        writer->written++;
    }
    close(writer->file);
    writer->written++;
    ZSTD_freeCCtx(context);
    profi_vector_free(&packed.data);
    let_go(writer);
    return NULL;
}

static void queue_block(profi_trace_writer *writer)
{
    profi_trace_summary *summary = &writer->summary;
    writer->source.state(writer->source.context, &summary->state);
    profi_listed_device *devices = summary->devices.items;
    for (size_t i = 0; i < summary->devices.count; i++)
        devices[i].identity = writer->source.identify(writer->source.context, devices[i].id);

    uint32_t records = writer->encoder.block.header.records;
    profi_raw_block *block = profi_encoder_finish(&writer->encoder, summary);
    writer->cut_at_ns = profi_real_ns();
    if (!block || (writer->queued_bytes > QUEUE_BYTES && !summary->ended)) {
        writer->lost += records;
        profi_raw_block_free(block);
        return;
    }
    writer->queued_bytes += profi_raw_block_bytes(block);
    writer->queued++;
    pthread_mutex_lock(&writer->lock);
    *(writer->oldest ? &writer->newest->next : &writer->oldest) = block;
    writer->newest = block;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

static void cut_if_full(profi_trace_writer *writer)
{
    if (PROFI_UNLIKELY(profi_encoder_is_full(&writer->encoder)))
        queue_block(writer);
}

static bool on_path_added(void *context, const profi_path *path)
{
    profi_encode_path(&((profi_trace_writer *)context)->encoder, path);
    cut_if_full(context);
    return true;
}

static bool list_device(profi_trace_writer *writer, uint32_t id)
{
    profi_vector *devices = &writer->summary.devices;
    if (PROFI_LIKELY(profi_map_get(&writer->device_places, id)))
        return true;
    if (devices->count == PROFI_MAX_TRACE_DEVICES || !profi_map_make_room(&writer->device_places))
        return false;
    profi_listed_device *device = profi_vector_push(devices, sizeof *device);
    if (device)
        device->id = id;
    return device && profi_map_put(&writer->device_places, id, (void *)(uintptr_t)devices->count);
}

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    profi_trace_writer *writer = context;
    writer->encoder.failed |= !list_device(writer, operation->device);
    profi_encode_operation(&writer->encoder, origin, operation);
    cut_if_full(writer);
}

static void on_other_work(void *context, const profi_path *path, uint64_t time_ns,
                          const profi_work *work)
{
    profi_encode_other_work(&((profi_trace_writer *)context)->encoder, path, time_ns, work);
    cut_if_full(context);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    profi_trace_writer *writer = context;
    if (!(steps & PROFI_REGION_RESOLVED))
        return;
    if (profi_work_operations(&region->work))
        writer->encoder.failed |= !list_device(writer, region->device);
    profi_encode_region(&writer->encoder, region);
    cut_if_full(writer);
}

static void on_sync(void *context, const profi_sync *sync)
{
    profi_encode_sync(&((profi_trace_writer *)context)->encoder, sync);
    cut_if_full(context);
}

static void on_reading(void *context, const profi_reading *reading)
{
    profi_encode_reading(&((profi_trace_writer *)context)->encoder, reading);
    cut_if_full(context);
}

prof_status profi_trace_writer_open(const char *pattern, profi_summary_source source,
                                    profi_trace_writer **result)
{
    profi_trace_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return PROFI_FAIL_NO_MEMORY();
    writer->sink = (profi_sink){writer,    on_path_added, on_operation, on_other_work,
                                on_region, on_sync,       on_reading,   NULL};
    writer->source = source;
    writer->summary.process = profi_process_info_now();
    writer->references = 2;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->changed, NULL);
    prof_status status =
        profi_trace_create(pattern, &writer->summary.process, writer->path, &writer->file);
    if (status == PROF_OK &&
        !profi_thread_start(&writer->thread, "gpuprof-write", write_blocks, writer)) {
        close(writer->file);
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread");
    }
    if (status != PROF_OK) {
        profi_trace_list_add(profi_last_error());
        free(writer);
        return status;
    }
    queue_block(writer); /* so that even the shortest run leaves a trace that opens */
    *result = writer;
    return PROF_OK;
}

profi_sink *profi_trace_writer_sink(profi_trace_writer *writer)
{
    return &writer->sink;
}

void profi_trace_writer_cut(profi_trace_writer *writer, bool now)
{
    if (!writer->encoder.block.header.records)
        writer->cut_at_ns = profi_real_ns();
    else if (now || profi_real_ns() - writer->cut_at_ns >= BLOCK_AGE_NS)
        queue_block(writer);
}

void profi_trace_writer_end(profi_trace_writer *writer)
{
    writer->summary.ended = true;
    queue_block(writer);
    writer->sink = (profi_sink){.next = writer->sink.next};
    writer->queued++; /* closing the file counts as one more block */
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

const char *profi_trace_writer_path(const profi_trace_writer *writer)
{
    return writer ? writer->path : "";
}

uint64_t profi_trace_writer_queued(const profi_trace_writer *writer)
{
    return writer ? writer->queued : 0;
}

uint64_t profi_trace_writer_written(const profi_trace_writer *writer)
{
    return writer ? writer->written : 0;
}

uint64_t profi_trace_writer_lost(const profi_trace_writer *writer)
{
    return writer ? writer->lost : 0;
}

uint64_t profi_trace_writer_bytes(const profi_trace_writer *writer)
{
    return writer ? writer->queued_bytes : 0;
}

void profi_trace_writer_trouble(const profi_trace_writer *writer, profi_source_state *source)
{
    if (!writer || (!writer->error && !writer->lost))
        return;
    source->on = source->warning = true;
    snprintf(source->reason, sizeof source->reason, "parts of %s could not be written: %s",
             profi_path_label_of(writer->path).text,
             writer->error ? strerror(writer->error) : "the disk did not keep up");
}

void profi_trace_writer_disown(profi_trace_writer *writer)
{
    if (writer && !writer->closing)
        close(writer->file);
}

void profi_trace_writer_release(profi_trace_writer *writer)
{
    if (!writer)
        return;
    profi_source_state trouble = {0};
    profi_trace_writer_trouble(writer, &trouble);
    if (trouble.warning)
        profi_trace_list_add(trouble.reason);
    if (writer->written == writer->queued)
        pthread_join(writer->thread, NULL);
    else
        pthread_detach(writer->thread);
    let_go(writer);
}
