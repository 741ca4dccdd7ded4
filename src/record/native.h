/* A thread's own native frames, from inside one of CUPTI's callbacks. */
#pragma once

#include "record/stack_table.h"

/* Loads the unwinder, and gives a text for the health sample. Returns false if only a slow one is
 * there. The caller must hold no lock, since this takes the dynamic loader's. */
bool profi_native_load(char *reason, size_t size);

/* Room for the frames of CUDA, CUPTI and this library, which are left out. */
#define PROFI_HIDDEN_FRAMES 32

typedef struct {
    size_t first, end; /* the program's own, among the addresses */
    bool is_cut;
    void *addresses[PROFI_HIDDEN_FRAMES + PROFI_MOST_FRAMES + 1]; /* innermost first */
} profi_native_frames;

/* Adds the frames to a key, which then differs whenever their code does. Unless `stop` is 0, they
 * end where the stack enters the binary that holds that address. */
uint64_t profi_native_read(profi_native_frames *frames, uint64_t key, uintptr_t stop);

/* The thread must still be in the call in which it read the frames. */
void profi_native_list_sites(profi_stack_table *table, const profi_native_frames *frames,
                             profi_site_list *sites);
