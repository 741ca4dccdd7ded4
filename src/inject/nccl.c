#include "inject/nccl.h"

#include "runtime/api.h"

#include <string.h>

#define FIRST_SCHEMA (1 << 24)
#define COMMUNICATOR_BITS 10
#define SLOTS_TRIED 16

/* What NCCL's schemas of fixed ids hold. A call's payload begins with the communicator's hash and
 * the bytes. Before NCCL 2.25 it has no hash, and is that much smaller. */
static const struct {
    uint8_t kind;     /* profi_collective_kind, for a call that moves data */
    uint8_t size;     /* with the hash */
    uint8_t ranks_at; /* for a call that makes a communicator, the offset of its size */
    bool receives;
} schemas[] = {
    [0] = {.size = 24, .ranks_at = 8}, /* ncclCommInitRank */
    [4] = {PROFI_ALL_GATHER, .size = 16},
    [5] = {PROFI_ALL_REDUCE, .size = 24},
    [6] = {PROFI_BROADCAST, .size = 24},
    [7] = {PROFI_REDUCE_SCATTER, .size = 24},
    [8] = {PROFI_REDUCE, .size = 24},
    [9] = {PROFI_SEND_RECEIVE, .size = 24},
    [10] = {PROFI_SEND_RECEIVE, 24, .receives = true},
    [11] = {.size = 24, .ranks_at = 8},  /* ncclCommInitRankConfig */
    [12] = {.size = 24, .ranks_at = 8},  /* ncclCommInitRankScalable */
    [13] = {.size = 36, .ranks_at = 16}, /* ncclCommSplit */
    [15] = {.size = 24, .ranks_at = 8},  /* ncclCommShrink */
    [16] = {PROFI_ALL_TO_ALL, .size = 16},
    [17] = {PROFI_GATHER, .size = 24},
    [18] = {PROFI_SCATTER, .size = 24},
    /* The same calls with a configuration. */
    [25] = {PROFI_ALL_REDUCE, .size = 24},
    [26] = {PROFI_BROADCAST, .size = 24},
    [27] = {PROFI_REDUCE, .size = 24},
    [28] = {PROFI_ALL_GATHER, .size = 16},
    [29] = {PROFI_REDUCE_SCATTER, .size = 24},
    [30] = {PROFI_ALL_TO_ALL, .size = 16},
    [31] = {PROFI_GATHER, .size = 24},
    [32] = {PROFI_SCATTER, .size = 24},
};

typedef struct {
    _Atomic uint64_t hash;  /* 0 in a free slot; set last */
    _Atomic uint64_t calls; /* that all ranks make, so that the count is the same in each */
    _Atomic uint32_t ranks, own_rank;
    atomic_bool is_shared; /* this process is several of its ranks */
} communicator;

static communicator communicators[1 << COMMUNICATOR_BITS];

static communicator *slot_for(uint64_t hash, uint64_t step)
{
    uint64_t home = hash * PROFI_GOLDEN_RATIO >> (64 - COMMUNICATOR_BITS);
    return &communicators[(home + step) % PROFI_COUNT(communicators)];
}

static communicator *find(uint64_t hash)
{
    for (uint64_t step = 0; hash && step < SLOTS_TRIED; step++)
        if (atomic_load(&slot_for(hash, step)->hash) == hash)
            return slot_for(hash, step);
    return NULL;
}

/* With no free slot, the least used communicator gives way. */
static void add_communicator(uint64_t hash, uint32_t ranks, uint32_t own_rank)
{
    communicator *slot = find(hash);
    if (slot) {
        slot->is_shared = slot->is_shared || slot->own_rank != own_rank;
        return;
    }
    for (uint64_t step = 0; step < SLOTS_TRIED && !(slot && !slot->hash); step++) {
        communicator *other = slot_for(hash, step);
        slot = !slot || !other->hash || other->calls < slot->calls ? other : slot;
    }
    slot->calls = 0;
    slot->ranks = ranks;
    slot->own_rank = own_rank;
    slot->is_shared = false;
    slot->hash = hash;
}

static uint64_t number_at(const profi_nvtx_payload *payload, size_t offset, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, (const char *)payload->bytes + offset, size);
    return number;
}

static bool is_known(const profi_nvtx_payload *payload)
{
    return payload && payload->bytes && payload->schema - FIRST_SCHEMA < PROFI_COUNT(schemas);
}

void profi_nccl_on_pop(const profi_nvtx_payload *payload)
{
    if (!is_known(payload))
        return;
    size_t id = payload->schema - FIRST_SCHEMA, at = schemas[id].ranks_at;
    if (!at || payload->size < schemas[id].size)
        return;
    uint64_t hash = number_at(payload, 0, sizeof hash);
    uint32_t ranks = (uint32_t)number_at(payload, at, sizeof ranks);
    if (hash && ranks <= PROFI_MOST_RANKS)
        add_communicator(hash, ranks,
                         (uint32_t)number_at(payload, at + sizeof ranks, sizeof ranks));
}

/* Calls are counted even while nothing is recorded, since ranks may begin recording at different
 * calls. */
static void add_call(profi_nccl_group *group, const profi_nvtx_payload *payload)
{
    size_t id = payload->schema - FIRST_SCHEMA;
    size_t hash_bytes = payload->size >= schemas[id].size ? sizeof(uint64_t) : 0;
    if (!schemas[id].kind || payload->size < hash_bytes + sizeof(uint64_t))
        return;
    uint64_t hash = number_at(payload, 0, hash_bytes);
    *(schemas[id].receives ? &group->received_bytes : &group->sum.bytes) +=
        number_at(payload, hash_bytes, sizeof(uint64_t));

    communicator *known = find(hash);
    profi_collective_call call = {.kind = schemas[id].kind, .ranks = known ? known->ranks : 0};
    if (known && call.kind != PROFI_SEND_RECEIVE && !known->is_shared)
        call.id = hash + (atomic_fetch_add(&known->calls, 1) + 1) * PROFI_GOLDEN_RATIO;

    profi_collective_call *sum = &group->sum;
    if (!sum->kind) {
        call.bytes = sum->bytes;
        *sum = call;
        group->communicator = hash;
    } else if (hash != group->communicator ||
               (known ? known->is_shared : call.kind != PROFI_SEND_RECEIVE)) {
        /* The calls on an unknown communicator may be those of several ranks. */
        *sum = (profi_collective_call){.bytes = sum->bytes, .kind = PROFI_MIXED_GROUP};
    } else if (call.kind != sum->kind) {
        sum->kind = PROFI_MIXED_GROUP;
    }
}

void profi_nccl_on_push(profi_nccl_group *group, const char *function,
                        const profi_nvtx_payload *payload)
{
    if (is_known(payload))
        add_call(group, payload);
    else if (!strcmp(function, "ncclGroupStart"))
        group->depth++;
    else if (!strcmp(function, "ncclGroupEnd"))
        group->depth -= group->depth != 0;

    /* The calls of a group launch together, in the outermost ncclGroupEnd. */
    if (group->depth || !group->sum.kind)
        return;
    group->sum.bytes = PROFI_MAX(group->sum.bytes, group->received_bytes);
    profi_owner()->collective(&group->sum);
    *group = (profi_nccl_group){0};
}
