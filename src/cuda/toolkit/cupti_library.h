/* CUPTI, found and loaded at run time and never unloaded. */
#ifndef PROFI_CUPTI_LIBRARY_H
#define PROFI_CUPTI_LIBRARY_H

#include "core/base.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

/* The API versions of releases. */
enum {
    PROFI_CUPTI_12_1 = 18,
    PROFI_CUPTI_12_6 = 24,
    PROFI_CUPTI_12_9 = 28,
    PROFI_CUPTI_13_0 = 130000, /* the first in decimal */
    PROFI_CUPTI_13_1 = 130100
};

#define PROFI_CUPTI_FUNCTIONS(X)                                                                   \
    X(cuptiGetVersion)                                                                             \
    X(cuptiGetResultString)                                                                        \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)                                                                            \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiGetGraphId)                                                                             \
    X(cuptiGetGraphNodeId)                                                                         \
    X(cuptiFinalize)                                                                               \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivitySetAttribute)                                                                   \
    X(cuptiActivityGetAttribute)                                                                   \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)

typedef struct {
#define PROFI_CUPTI_FIELD(function) __typeof__(function) *(function);
    PROFI_CUPTI_FUNCTIONS(PROFI_CUPTI_FIELD)
#undef PROFI_CUPTI_FIELD
    CUptiResult (*executable_id)(CUgraphExec, uint32_t *); /* NULL before 12.3 */
    uint32_t version;                                      /* of its API */
    void *library;
    const char *path;
    char description[PROFI_MESSAGE_BYTES / 2]; /* its version and file */
} profi_cupti_api;

extern PROFI_HIDDEN profi_cupti_api profi_cupti;

/* A copy that the process has already loaded wins; then the one chosen, if any; else the usual
 * places are searched. Some versions crash in this without a driver. */
bool profi_cupti_load(char reason[PROFI_MESSAGE_BYTES]);

#endif
