/* Perfetto's protobuf trace. The field numbers are those of its perfetto_trace.proto. */
#include "core/text.h"
#include "export/encoding.h"
#include "export/timeline.h"

#define PACKET_BYTES (16 * PROFI_FIELD_BYTES) /* apart from texts, details and arrows */
#define DETAIL_BYTES (8 * PROFI_FIELD_BYTES)

enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
    FLAG_STATE_CLEARED = 1,
    FLAG_NEEDS_STATE = 2,

    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_KEY = 3,
    INTERNED_DETAIL_TEXT = 29,
    INTERNED_ID = 1,
    INTERNED_TEXT = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    OWNER_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    PROCESS_NAME = 6,

    EVENT_CATEGORY = 3,
    EVENT_DETAIL = 4,
    EVENT_TYPE = 9,
    EVENT_NAME = 10,
    EVENT_TRACK = 11,
    EVENT_VALUE = 44,
    EVENT_FLOW = 47,
    EVENT_FLOW_END = 48,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_COUNTER = 4,

    DETAIL_KEY = 1,
    DETAIL_UINT = 3,
    DETAIL_INT = 4,
    DETAIL_DOUBLE = 5,
    DETAIL_ITEM = 12,
    DETAIL_TEXT = 17
};

/* A packet, and the one message in it. */
typedef struct {
    uint8_t *outer, *inner;
} packet;

PROFI_INLINE packet open_packet(uint8_t *at, uint32_t field, uint64_t time_ns)
{
    uint8_t *outer = profi_proto_open(at, TRACE_PACKET);
    at = profi_proto_uint(outer, PACKET_SEQUENCE, 1);
    if (field == PACKET_EVENT)
        at = profi_proto_large(at, PACKET_TIMESTAMP, time_ns);
    if (field != PACKET_TRACK)
        at = profi_proto_uint(at, PACKET_FLAGS, FLAG_NEEDS_STATE);
    return (packet){outer, profi_proto_open(at, field)};
}

PROFI_INLINE uint8_t *close_packet(packet open, uint8_t *end)
{
    return profi_proto_close(open.outer, profi_proto_close(open.inner, end));
}

static void intern(profi_export *job, uint32_t table, const profi_text *text)
{
    uint8_t *at = profi_export_room(job, PACKET_BYTES + text->length);
    if (!at)
        return;
    packet open = open_packet(at, PACKET_INTERNED, 0);
    uint8_t *interned = profi_proto_open(open.inner, table);
    at = profi_proto_uint(interned, INTERNED_ID, text->id);
    at = profi_proto_string(at, INTERNED_TEXT, text->bytes, text->length);
    profi_export_commit(job, close_packet(open, profi_proto_close(interned, at)));
}

static void intern_name(const profi_texts *texts, const profi_text *text)
{
    intern(texts->job, INTERNED_NAME, text);
}

static void intern_category(const profi_texts *texts, const profi_text *text)
{
    intern(texts->job, INTERNED_CATEGORY, text);
}

static void intern_key(const profi_texts *texts, const profi_text *text)
{
    intern(texts->job, INTERNED_KEY, text);
}

static void intern_lines(const profi_texts *texts, const profi_text *text)
{
    intern(texts->job, INTERNED_DETAIL_TEXT, text);
}

static void write_lines(FILE *out, const char *text)
{
    profi_write_plain_replacing(out, text, "\n", "\n");
}

static void write_track(profi_export *job, profi_track *track)
{
    const profi_text *name = track->name;
    uint8_t *at = profi_export_room(job, PACKET_BYTES + name->length);
    if (!at)
        return;
    packet open = open_packet(at, PACKET_TRACK, 0);
    at = profi_proto_uint(open.inner, TRACK_UUID, track->id);
    bool is_thread = track->kind == PROFI_TRACK_THREAD;
    if (is_thread || track->kind == PROFI_TRACK_PROCESS) {
        uint8_t *owner = profi_proto_open(at, is_thread ? TRACK_THREAD : TRACK_PROCESS);
        at = profi_proto_uint(owner, OWNER_PID, track->pid);
        if (is_thread)
            at = profi_proto_uint(at, THREAD_TID, track->tid);
        at = profi_proto_string(at, is_thread ? THREAD_NAME : PROCESS_NAME, name->bytes,
                                name->length);
        at = profi_proto_close(owner, at);
    } else {
        at = profi_proto_uint(at, TRACK_PARENT, track->parent->id);
        at = profi_proto_string(at, TRACK_NAME, name->bytes, name->length);
        if (track->kind == PROFI_TRACK_COUNTER)
            at = profi_proto_string(at, TRACK_COUNTER, "", 0);
    }
    profi_export_commit(job, close_packet(open, at));
}

PROFI_INLINE uint8_t *write_detail(uint8_t *at, const profi_slice_detail *detail)
{
    if (!detail->key)
        return profi_write_text(at, detail->text);
    uint8_t *contents = profi_proto_open(at, EVENT_DETAIL);
    at = profi_proto_uint(contents, DETAIL_KEY, detail->key->id);
    if (detail->text) {
        at = profi_proto_uint(at, DETAIL_TEXT, detail->text->id);
    } else if (detail->triple) {
        for (int i = 0; i < 3; i++) {
            uint8_t *item = profi_proto_open(at, DETAIL_ITEM);
            at = profi_proto_close(item, profi_proto_uint(item, DETAIL_UINT, detail->triple[i]));
        }
    } else if (profi_type_is_real(detail->type)) {
        at = profi_proto_fixed64(at, DETAIL_DOUBLE, detail->value.u);
    } else {
        at = detail->type == PROF_COUNTER_INT ? profi_proto_uint(at, DETAIL_INT, detail->value.u)
                                              : profi_proto_uint(at, DETAIL_UINT, detail->value.u);
    }
    return profi_proto_close(contents, at);
}

static uint8_t *write_details(uint8_t *at, const profi_slice_detail *details, size_t count)
{
    for (size_t i = 0; i < count; i++)
        at = write_detail(at, &details[i]);
    return at;
}

PROFI_INLINE uint8_t *start_event(packet open, uint32_t type, const profi_track *track)
{
    return profi_proto_uint(profi_proto_uint(open.inner, EVENT_TYPE, type), EVENT_TRACK, track->id);
}

static void write_slice(profi_export *job, const profi_slice *slice)
{
    const profi_arrows *arrows = &slice->arrows;
    uint8_t *at = profi_export_room(job, 2 * PACKET_BYTES + PROFI_SHAPE_TEXT_BYTES +
                                             slice->detail_count * DETAIL_BYTES +
                                             arrows->count * PROFI_FIELD_BYTES);
    if (!at)
        return;
    packet open = open_packet(at, PACKET_EVENT, slice->period.start_ns);
    at = start_event(open, TYPE_BEGIN, slice->track);
    at = profi_proto_uint(at, EVENT_CATEGORY, slice->category->id);
    at = profi_proto_uint(at, EVENT_NAME, slice->name->id);
    at = write_details(at, slice->details, slice->detail_count);
    /* A flow that ends before it starts is dropped; one that is left open points backwards. */
    bool ends = arrows->role == PROFI_ARROW_ENDS && arrows->delay_ns >= 0;
    for (size_t i = 0; i < arrows->count; i++)
        at = profi_proto_fixed64(at, ends ? EVENT_FLOW_END : EVENT_FLOW, arrows->first + i);

    open = open_packet(close_packet(open, at), PACKET_EVENT, slice->period.end_ns);
    profi_export_commit(job, close_packet(open, start_event(open, TYPE_END, slice->track)));
}

static void write_counter(profi_export *job, const profi_track *track, uint64_t time_ns,
                          double value)
{
    uint8_t *at = profi_export_room(job, PACKET_BYTES);
    if (!at)
        return;
    packet open = open_packet(at, PACKET_EVENT, time_ns);
    at = start_event(open, TYPE_COUNTER, track);
    at = profi_proto_fixed64(at, EVENT_VALUE, (profi_value){.d = value}.u);
    profi_export_commit(job, close_packet(open, at));
}

prof_status profi_export_perfetto(profi_export *job)
{
    static const profi_timeline_format format = {profi_write_plain,
                                                 intern_name,
                                                 intern_category,
                                                 intern_key,
                                                 write_track,
                                                 write_details,
                                                 write_slice,
                                                 .counter = write_counter,
                                                 .escape_lines = write_lines,
                                                 .lines_added = intern_lines};
    uint8_t first[PACKET_BYTES], *contents = profi_proto_open(first, TRACE_PACKET);
    uint8_t *end = profi_proto_uint(profi_proto_uint(contents, PACKET_SEQUENCE, 1), PACKET_FLAGS,
                                    FLAG_STATE_CLEARED);
    profi_export_put(job, first, (size_t)(profi_proto_close(contents, end) - first));
    return profi_export_timeline(job, &format);
}
