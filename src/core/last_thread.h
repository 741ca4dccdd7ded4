/* After pthread_exit() from main, a process ends with its last thread. Threads that exist only for
 * our sake must not keep it alive. */
#pragma once

#include "core/base.h"

typedef struct {
    char text[16];
} profi_thread_name;

/* A new thread inherits its creator's name. So the threads that CUPTI starts between these two
 * calls can be told from the program's. */
profi_thread_name profi_adopt_threads_begin(void);
void profi_adopt_threads_end(const profi_thread_name *callers);

/* For one worker to call now and then. Once the program's last thread has ended, it calls exit(0)
 * on a new thread, as the C library would have done on that one. */
void profi_exit_after_last_thread(void);
