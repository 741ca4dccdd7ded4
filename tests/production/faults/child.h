/* Runs part of a cmocka test in a process of its own. The test's own process must have no threads.
 */
#ifndef TEST_CHILD_H
#define TEST_CHILD_H

#include <sys/types.h>

/* The child exits with 0 when `run` returns. A failed assertion aborts it, and a hang kills it. */
pid_t child_start(void (*run)(void));

/* Its exit code, or 128 and the signal that ended it. */
int child_wait(pid_t child);

/* Of this process. */
size_t library_thread_count(void);

/* Memory that the parent and its children share. */
void *shared_memory(size_t bytes);

/* A path in a folder that is removed when the test program ends. It lasts for three more calls. */
const char *scratch_path(const char *name);
void scratch_clear(void);

#endif
