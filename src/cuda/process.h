/* What the CUDA layer must know about the process: its exit, and forks. */
#ifndef PROFI_PROCESS_H
#define PROFI_PROCESS_H

#include "core/base.h"

/* `handler` runs at exit if CUDA or CUPTI was used: first while the driver still works, if it
 * was seen to be initialised. */
void profi_cuda_before_exit(void (*handler)(void));

/* To be called whenever the program is seen to have initialised the driver. */
void profi_cuda_note_initialised(void);
bool profi_cuda_is_initialised(void);

/* Events or CUPTI have state in this process that a forked child cannot use. */
void profi_cuda_note_attached(void);

void profi_cuda_after_fork(void);

/* Why no CUDA or CUPTI call may be made any more, or NULL. */
const char *profi_cuda_forbidden(void);

#endif
