/* Numbered threads that act one at a time, when told to, so that a test fixes the exact order. */
#ifndef PUPPETS_H
#define PUPPETS_H

#include <stddef.h>

#define MAX_PUPPETS 4096

/* Calls `act` on that thread, which is started if need be, and waits for it. */
void puppet_do(size_t thread, void (*act)(void *), void *argument);

/* Ends them all. */
void puppets_end(void);

#endif
