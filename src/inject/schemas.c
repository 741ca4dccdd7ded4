#include "inject/schemas.h"

#include "core/containers.h"

#include <stdlib.h>
#include <string.h>

#define BUCKET_BITS 8
#define MOST_SCHEMAS 65536

enum {
    HAS_NAME = 1 << 1,
    HAS_FIELDS = 1 << 4 | 1 << 5,
    HAS_ALIGNMENT = 1 << 7,
    HAS_ID = 1 << 8
};

enum {
    IS_POINTER = 1 << 1,
    IS_OFFSET = 3 << 2,
    ARRAY_BITS = 7 << 4,
    FIXED_ARRAY = 1 << 4,
    ROLE_BITS = 3 << 10,
    IS_MESSAGE = 1 << 10
};

enum {
    TYPE_TEXT = 75,
    TYPE_UTF8 = 76,
    TYPE_UTF32 = 78,
    TYPE_REGISTERED = 80
};

typedef struct known_schema {
    const struct known_schema *next;
    const prof_name *domain, *name;
    uint64_t id;
    profi_message_type message_type;
    size_t message_offset;
    size_t embedded_bytes; /* 0 if the field points to the message */
} known_schema;

/* A schema is complete before it is linked in, and is never removed. */
static _Atomic(const known_schema *) buckets[1 << BUCKET_BITS];

static _Atomic(const known_schema *) *bucket_of(uint64_t id)
{
    return &buckets[id * PROFI_GOLDEN_RATIO >> (64 - BUCKET_BITS)];
}

static bool is_embedded_text(const profi_nvtx_field *field)
{
    return field->type >= TYPE_TEXT && field->type <= TYPE_UTF32 && !(field->flags & IS_POINTER) &&
           (field->array_length || field->flags & ARRAY_BITS);
}

/* The size of one element, which is also its alignment. It is 0 for a nested schema. */
static size_t element_bytes(const profi_nvtx_field *field)
{
    /* clang-format off */
    static const uint8_t by_type[] = {
        0, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 16, 8, 8, 4, 1, 2, 4,
        [32] = 1, 16, 16, [42] = 2, 4, 8, 16, [50] = 2, [52] = 4,
        [68] = 4, 4, 8, 4, 8, 4, 8, 8, 8, 8, 8, [80] = 8};
    /* clang-format on */
    if (field->flags & IS_POINTER)
        return sizeof(void *);
    if (is_embedded_text(field))
        return field->type <= TYPE_UTF8 ? 1 : (size_t)1 << (field->type - TYPE_UTF8);
    return field->type < PROFI_COUNT(by_type) ? by_type[field->type] : 0;
}

static void take_message_field(known_schema *known, const profi_nvtx_field *field, size_t offset)
{
    bool narrow = field->type == TYPE_TEXT || field->type == TYPE_UTF8;
    if (field->flags & IS_OFFSET || !(narrow || field->type == TYPE_REGISTERED))
        return;
    known->message_type = narrow ? PROFI_ASCII_MESSAGE : PROFI_REGISTERED_MESSAGE;
    known->message_offset = offset;
    if (is_embedded_text(field))
        known->embedded_bytes = field->array_length ? field->array_length : SIZE_MAX;
}

/* A field whose offset is 0 follows the one before it, as in a C struct. */
static void find_message(known_schema *known, const profi_nvtx_schema *schema)
{
    size_t end = 0;
    bool end_is_known = true;
    size_t packing = schema->valid & HAS_ALIGNMENT && schema->alignment ? schema->alignment : 16;
    for (size_t i = 0; i < schema->field_count; i++) {
        const profi_nvtx_field *field = &schema->fields[i];
        size_t bytes = element_bytes(field), alignment = PROFI_MIN(PROFI_MAX(bytes, 1), packing);
        size_t offset =
            field->offset ? field->offset : (end + alignment - 1) / alignment * alignment;
        end_is_known |= field->offset != 0;
        if ((field->flags & ROLE_BITS) == IS_MESSAGE && end_is_known)
            take_message_field(known, field, offset);
        uint64_t array = field->flags & IS_POINTER ? 0 : field->flags & ARRAY_BITS;
        end = offset + bytes * (array || is_embedded_text(field) ? field->array_length : 1);
        end_is_known &= bytes && array <= FIXED_ARRAY && !(field->flags & IS_OFFSET);
    }
}

uint64_t profi_schema_register(const prof_name *domain, const profi_nvtx_schema *schema)
{
    static _Atomic uint64_t registered;
    if (!schema)
        return 0;
    uint64_t number = atomic_fetch_add(&registered, 1);
    uint64_t id = schema->valid & HAS_ID && schema->id ? schema->id : (UINT64_C(1) << 32) + number;
    known_schema *known = number < MOST_SCHEMAS ? calloc(1, sizeof *known) : NULL;
    if (!known)
        return id;
    *known = (known_schema){atomic_load(bucket_of(id)), domain, .id = id};
    if (schema->valid & HAS_NAME && schema->name && *schema->name)
        prof_name_register(schema->name, &known->name);
    if ((schema->valid & HAS_FIELDS) == HAS_FIELDS && schema->fields)
        find_message(known, schema);
    while (!atomic_compare_exchange_weak(bucket_of(id), &known->next, known))
        ;
    return id;
}

static const known_schema *find(const prof_name *domain, uint64_t id)
{
    const known_schema *known = atomic_load(bucket_of(id));
    while (known && (known->id != id || known->domain != domain))
        known = known->next;
    return known;
}

profi_nvtx_message profi_schema_message(const prof_name *domain, const profi_nvtx_payload *payloads,
                                        size_t count, size_t *most_bytes)
{
    profi_nvtx_message message = {PROFI_NO_MESSAGE, NULL};
    for (size_t i = 0; payloads && i < count; i++) {
        const known_schema *known = find(domain, payloads[i].schema);
        if (!known)
            continue;
        if (!message.text)
            message = (profi_nvtx_message){PROFI_REGISTERED_MESSAGE, known->name};
        size_t room = payloads[i].size - PROFI_MIN(known->message_offset, payloads[i].size);
        if (!known->message_type || !payloads[i].bytes ||
            room < (known->embedded_bytes ? 1 : sizeof(void *)))
            continue;
        const char *field = (const char *)payloads[i].bytes + known->message_offset;
        message = (profi_nvtx_message){(int32_t)known->message_type, field};
        if (known->embedded_bytes)
            *most_bytes = PROFI_MIN(*most_bytes, PROFI_MIN(known->embedded_bytes, room));
        else
            memcpy(&message.text, field, sizeof message.text);
        break;
    }
    return message;
}
