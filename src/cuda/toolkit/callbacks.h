/* CUPTI's callbacks on the application's threads. */
#ifndef PROFI_CALLBACKS_H
#define PROFI_CALLBACKS_H

#include "cuda/toolkit/cupti_library.h"

/* Becomes CUPTI's subscriber. On failure, it is not. */
CUptiResult profi_callbacks_subscribe(void);
void profi_callbacks_unsubscribe(void);

/* A new subscriber follows only graphs and contexts. */
CUptiResult profi_callbacks_follow_launches(bool followed);

/* Says whether launches are sure to give records. They are not at first. */
void profi_callbacks_expect_records(bool expected);

#endif
