/* The finished files that a run may delete again to stay within a budget. All zero is none. */
#ifndef PROFI_OWN_FILES_H
#define PROFI_OWN_FILES_H

#include "core/containers.h"

typedef struct {
    profi_vector files; /* oldest first */
    uint64_t bytes;
} profi_own_files;

/* After this, the next add needs no memory. */
bool profi_own_files_prepare(profi_own_files *own);
void profi_own_files_add(profi_own_files *own, const char *path);

/* Deletes the oldest until at most `bytes` are left, and returns how many. One that was moved,
 * replaced or changed is somebody else's by now, and is only forgotten. */
uint64_t profi_own_files_trim(profi_own_files *own, uint64_t bytes);

/* Leaves the files. */
void profi_own_files_free(profi_own_files *own);

#endif
