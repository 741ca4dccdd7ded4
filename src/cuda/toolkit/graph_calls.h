/* Follows CUDA graphs from capture to launch, as marks in the threads' logs. */
#ifndef PROFI_GRAPH_CALLS_H
#define PROFI_GRAPH_CALLS_H

#include "cuda/toolkit/cupti_library.h"

typedef enum {
    PROFI_CALL_BEGIN_CAPTURE,
    PROFI_CALL_END_CAPTURE,
    PROFI_CALL_INSTANTIATE,
    PROFI_CALL_UPDATE,
    PROFI_CALL_CLONE,
    PROFI_CALL_DESTROY_EXECUTABLE,
    PROFI_GRAPH_CALLS
} profi_graph_call;

void profi_on_graph_call(profi_graph_call which, const CUpti_CallbackData *call);

/* Just before the launch's own entry. */
void profi_on_graph_launch(const CUpti_CallbackData *call);

void profi_on_node_created(const CUpti_GraphData *data, bool by_launch);
void profi_on_graph_destroyed(const CUpti_GraphData *data);

/* For a new subscription, which has seen no capture begin. */
void profi_graph_calls_reset(void);

/* Whether any of them has ever been seen in this process. */
bool profi_graphs_were_used(void);

#endif
