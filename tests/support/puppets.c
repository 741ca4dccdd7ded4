#include "puppets.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    pthread_t thread;
    sem_t go, done;
    void (*act)(void *);
    void *argument;
    bool started;
} puppet;

static puppet puppets[MAX_PUPPETS];

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        ;
}

static void *obey(void *argument)
{
    puppet *self = argument;
    for (take(&self->go); self->act; take(&self->go)) {
        self->act(self->argument);
        sem_post(&self->done);
    }
    return NULL;
}

void puppet_do(size_t thread, void (*act)(void *), void *argument)
{
    puppet *actor = &puppets[thread];
    if (!actor->started && (sem_init(&actor->go, 0, 0) || sem_init(&actor->done, 0, 0) ||
                            pthread_create(&actor->thread, NULL, obey, actor)))
        abort();
    actor->started = true;
    actor->act = act;
    actor->argument = argument;
    sem_post(&actor->go);
    take(&actor->done);
}

void puppets_end(void)
{
    for (puppet *actor = puppets; actor < puppets + MAX_PUPPETS; actor++) {
        if (!actor->started)
            continue;
        actor->act = NULL;
        sem_post(&actor->go);
        pthread_join(actor->thread, NULL);
        actor->started = false;
    }
}
