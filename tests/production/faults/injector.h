/* Makes the library's calls fail. The linker sends those to the C library and zstd through here. */
#ifndef TEST_INJECTOR_H
#define TEST_INJECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum {
    FAULT_NONE,
    FAULT_MEMORY, /* allocations and threads */
    FAULT_FILE,   /* opening, reading, writing and renaming */
    FAULT_GPU     /* the driver, CUPTI and NVML */
} fault_kind;

typedef struct {
    fault_kind kind;
    int after;    /* so many calls of that kind succeed first */
    bool lasting; /* all later ones fail too; not for FAULT_GPU */
} fault;

void fault_arm(fault wanted);
bool fault_is_lasting(void);

/* Returns the function that failed first, or NULL if the fault never came. */
const char *fault_disarm(void);

/* While it is set, this thread's allocations and files neither fail nor count. */
extern _Thread_local bool fault_spares_thread;

/* Takes output, with writes that can fail. One at a time. */
FILE *faulty_stream_open(void);

/* Returns whether all was written, and gives how much was. */
bool faulty_stream_close(FILE *stream, size_t *bytes);

#endif
