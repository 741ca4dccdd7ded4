/* The parts of NVTX's binary interface that this folder needs. They are written out, since CUDA
 * 12.1 has no header for payloads, and a host-only build has no headers at all. */
#pragma once

#include "core/base.h"

typedef enum {
    PROFI_NO_MESSAGE,
    PROFI_ASCII_MESSAGE,
    PROFI_WIDE_MESSAGE,
    PROFI_REGISTERED_MESSAGE /* the handles of strings and domains are registered names */
} profi_message_type;

typedef struct {
    int32_t type; /* profi_message_type */
    const void *text;
} profi_nvtx_message;

typedef struct {
    uint64_t schema;
    size_t size;
    const void *bytes;
} profi_nvtx_payload;

/* The `payload_type` of an event whose `payload` points to a profi_nvtx_payload. */
#define PROFI_EXTENDED_PAYLOAD 0xdfbd0009U

typedef struct {
    uint16_t version, size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    uint32_t payload_type, payload_count;
    const profi_nvtx_payload *payload;
    profi_nvtx_message message;
} profi_nvtx_event;

typedef struct {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t array_length, offset;
    const void *semantics, *reserved;
} profi_nvtx_field;

typedef struct {
    uint64_t valid; /* a bit for each of the members below, from bit 1 */
    const char *name;
    uint64_t type, flags;
    const profi_nvtx_field *fields;
    size_t field_count, size, alignment;
    uint64_t id;
} profi_nvtx_schema;

typedef void (*profi_any_function)(void);

typedef struct {
    size_t size;
    int (*module_table)(int module, profi_any_function ***slots, unsigned *last_slot);
} profi_nvtx_callbacks;

typedef struct {
    size_t id, slot_count;
    intptr_t *slots;
} profi_nvtx_segment;

typedef struct {
    uint16_t version, size, module, compatibility;
    size_t segment_count;
    profi_nvtx_segment *segments;
} profi_nvtx_extension;
