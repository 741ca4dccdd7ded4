/* Accounts for each device's time. Records come out of order, so the newest operations wait here,
 * with the host's history, until older ones are no longer expected. A read enters them in a copy of
 * the ledger, so it changes no later figure. For one thread at a time. */
#pragma once

#include "analysis/idle/ledger.h"
#include "core/sink.h"

/* The time that one call blocked the host in one path. */
typedef struct {
    const profi_path *path;
    const prof_name *call; /* NULL if it is unknown */
    uint8_t cause;         /* profi_wait_cause */
    uint64_t calls, ns;
} profi_blocked;

typedef struct profi_accounts {
    profi_losses *losses;
    size_t process_count;
    const uint32_t *process; /* the one that the next record comes from; NULL if there is one */
    size_t most_waiting, most_history_bytes; /* for each process */
    profi_vector paths;                      /* profi_path_facts, by path id */
    profi_vector histories; /* profi_history *, by process; NULL until it has a record */
    profi_vector waiting;   /* size_t, by process: its devices' operations that wait */
    profi_map devices;
    struct profi_device_account *recent[8]; /* by the low bits of their ids */
    profi_map blocked;                      /* profi_blocked */
    profi_vector pageable; /* by name id: 0 until it has been looked at, then 1 + whether it is */
    profi_vector scratch;
    bool changed;    /* since the copies of the ledgers were made */
    bool incomplete; /* a record found no memory, which counts as one loss, so no ledger is given
                        out */
} profi_accounts;

/* False without memory. Paths must come in order of id. */
bool profi_accounts_add_path(profi_accounts *accounts, const profi_path *path);

void profi_accounts_add_operations(profi_accounts *accounts, const profi_joined *items,
                                   size_t count);

/* For an instance that is resolved. */
void profi_accounts_add_instance(profi_accounts *accounts, const profi_region *region);
void profi_accounts_add_leaf(profi_accounts *accounts, const profi_leaves *leaves,
                             const profi_leaf *leaf);
void profi_accounts_add_wait(profi_accounts *accounts, const profi_sync *sync);

/* Enters all the operations for good, and frees what only further records would need. */
void profi_accounts_close(profi_accounts *accounts);

/* The ledger with all the operations so far, which lasts until the next record. NULL if memory ran
 * out, now or earlier. */
const profi_ledger *profi_accounts_ledger(profi_accounts *accounts, uint32_t device);

uint64_t profi_accounts_bytes(const profi_accounts *accounts);
void profi_accounts_free(profi_accounts *accounts);
