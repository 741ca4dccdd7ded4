/* A buffer holds a header, the operations, and then their strings. In place of each pointer, an
 * operation there has the string's offset from the first string, which is "". */
#include "export/operations.h"

#include "analysis/names/demangle.h"
#include "core/pool.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC UINT64_C(0x73706f666f727067)

typedef struct {
    uint64_t magic, lost;
    uint32_t count, operation_bytes;
} header;

typedef struct {
    char *demangled;
    uint64_t buffer; /* the number of the last buffer that holds it, or 0 */
    size_t symbol_at, name_at;
} packed_name;

_Static_assert(PROFI_KERNEL + 1 == PROF_OPERATION_KERNEL &&
                   PROFI_MEMCPY + 1 == PROF_OPERATION_MEMCPY &&
                   PROFI_MEMSET + 1 == PROF_OPERATION_MEMSET,
               "the public kinds follow ours");

profi_operations *profi_operations_create(void)
{
    profi_operations *list = malloc(profi_operations_bytes(PROFI_OPERATIONS_IN_BUFFER));
    if (list)
        list->count = 0;
    return list;
}

bool profi_operations_add(profi_operations *list, const profi_origin *origin,
                          const profi_operation *operation)
{
    const profi_shape *shape = &operation->shape;
    profi_prefetch_ahead(&list->items[list->count], sizeof *list->items);
    /* Every member is named, or the compiler would clear the struct first, which is slow. */
    list->items[list->count++] = (prof_operation){
        .name = NULL,
        .symbol = operation->symbol->text,
        .region = origin && origin->path->name ? origin->path->name->text : NULL,
        .start_ns = operation->start_ns,
        .duration_ns = operation->end_ns - operation->start_ns,
        .launch_ns = origin ? origin->start_ns : 0,
        .bytes = operation->bytes,
        .kind = (prof_operation_kind)(operation->kind + 1),
        .device = operation->device,
        .stream = operation->stream,
        .correlation = operation->correlation,
        .thread = origin ? origin->thread : 0,
        .grid = {shape->grid[0], shape->grid[1], shape->grid[2]},
        .block = {shape->block[0], shape->block[1], shape->block[2]},
        .registers = shape->registers,
        .shared_bytes = shape->shared_bytes,
        .reserved = 0,
    };
    return list->count == PROFI_OPERATIONS_IN_BUFFER;
}

static bool append(profi_vector *text, const char *more, size_t *at)
{
    size_t bytes = strlen(more) + 1;
    if (!profi_vector_reserve(text, 1, text->count + bytes))
        return false;
    *at = text->count;
    memcpy((char *)text->items + text->count, more, bytes);
    text->count += bytes;
    return true;
}

/* Puts a name among this buffer's strings, if it is not there yet. NULL without memory. */
static const packed_name *pack_name(profi_operation_packer *packer, const char *text)
{
    packed_name *name = profi_map_ensure(&packer->names, (uintptr_t)text, sizeof *name);
    if (!name || PROFI_LIKELY(name->buffer == packer->buffers))
        return name;
    if (!name->buffer)
        name->demangled = profi_demangle(text);
    name->buffer = packer->buffers;
    if (!append(&packer->text, text, &name->symbol_at))
        return NULL;
    name->name_at = name->symbol_at;
    return !name->demangled || append(&packer->text, name->demangled, &name->name_at) ? name : NULL;
}

static const char *as_pointer(size_t offset)
{
    return (const char *)offset;
}

static bool pack_operation(profi_operation_packer *packer, prof_operation *operation)
{
    static const packed_name no_region;
    const packed_name *kernel = pack_name(packer, operation->symbol);
    const packed_name *region =
        operation->region ? pack_name(packer, operation->region) : &no_region;
    if (!kernel || !region)
        return false;
    operation->name = as_pointer(kernel->name_at);
    operation->symbol = as_pointer(kernel->symbol_at);
    operation->region = as_pointer(region->symbol_at);
    return true;
}

static void release(void *data, void *context)
{
    (void)context;
    free(data);
}

bool profi_operations_give(profi_operation_packer *packer, const prof_operation *items,
                           size_t count, uint64_t lost, prof_operations_subscriber subscriber,
                           void *context)
{
    /* The strings of the last buffer are a good guess at the room that these will need. */
    size_t text_at = sizeof(header) + count * sizeof *items, room = packer->text.count;
    header *head = malloc(text_at + room);
    packer->buffers++;
    packer->text.count = 0;
    bool packed = head && append(&packer->text, "", &(size_t){0});
    for (size_t i = 0; packed && i < count; i++) {
        prof_operation *operation = (prof_operation *)(head + 1) + i;
        profi_prefetch_ahead(&items[i], sizeof *items);
        *operation = items[i];
        packed = pack_operation(packer, operation);
    }
    size_t bytes = text_at + packer->text.count;
    header *whole = packed && packer->text.count > room ? realloc(head, bytes) : head;
    if (!packed || !whole) {
        free(head);
        return false;
    }
    *whole = (header){MAGIC, lost, (uint32_t)count, sizeof *items};
    memcpy((char *)whole + text_at, packer->text.items, packer->text.count);
    prof_buffer buffer = {whole, bytes, release, NULL};
    subscriber(&buffer, context);
    prof_buffer_assign(&buffer, NULL, 0);
    return true;
}

static void free_name(void *name)
{
    free(((packed_name *)name)->demangled);
    free(name);
}

void profi_operation_packer_free(profi_operation_packer *packer)
{
    profi_map_free(&packer->names, free_name);
    profi_vector_free(&packer->text);
}

/* All zero if the buffer holds something else. Its bytes may be a copy that is not aligned. */
static header header_of(const prof_buffer *buffer)
{
    header head;
    if (!buffer || buffer->size <= sizeof head)
        return (header){0};
    memcpy(&head, buffer->data, sizeof head);
    bool is_whole = head.magic == MAGIC &&
                    (uint64_t)head.count * head.operation_bytes < buffer->size - sizeof head &&
                    !((const char *)buffer->data)[buffer->size - 1];
    return is_whole ? head : (header){0};
}

size_t prof_operations_count(const prof_buffer *operations)
{
    return header_of(operations).count;
}

uint64_t prof_operations_lost(const prof_buffer *operations)
{
    return header_of(operations).lost;
}

prof_status prof_operations_get(const prof_buffer *operations, size_t index,
                                prof_operation *operation, size_t size)
{
    if (!operation || size < offsetof(prof_operation, reserved))
        return PROFI_FAIL(PROF_ERR_INVALID, "pass an operation to fill, and its size");
    header head = header_of(operations);
    if (index >= head.count)
        return PROFI_FAIL(PROF_ERR_NOT_FOUND, "the buffer holds %u operations", head.count);
    /* The caller and the buffer may each be of another version, with fewer or more fields. */
    const char *first = (const char *)operations->data + sizeof head;
    size_t known = PROFI_MIN(size, head.operation_bytes);
    memcpy(operation, first + index * head.operation_bytes, known);
    if (known < size)
        memset((char *)operation + known, 0, size - known);

    size_t text_at = (size_t)head.count * head.operation_bytes;
    const char **strings[] = {&operation->name, &operation->symbol, &operation->region};
    bool is_whole = true;
    for (size_t i = 0; i < PROFI_COUNT(strings); i++) {
        size_t offset = (size_t)*strings[i];
        is_whole &= offset < operations->size - sizeof head - text_at;
        *strings[i] = is_whole ? first + text_at + offset : "";
    }
    return is_whole ? PROF_OK : PROFI_FAIL(PROF_ERR_FORMAT, "the buffer's bytes have been changed");
}
